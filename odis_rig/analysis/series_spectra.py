"""The spectra of the same areas in every cube of a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from odis_rig.analysis.notes import REMEDIES, listed
from odis_rig.analysis.series import Series, open_series
from odis_rig.analysis.spectra import Areas, MeasuredArea, Spectra, measure_spectra
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.progress import Advance, ignore
from odis_rig.core.shown import Shown
from odis_rig.core.values import Floats
from odis_rig.files.cubes import LabelledCube


@dataclass(frozen=True, eq=False, repr=False)
class SeriesSpectra(Shown):
    series: Series
    first: Spectra
    by_cube: tuple[tuple[MeasuredArea, ...], ...]
    """For each of the series' members, each area."""

    def __repr__(self) -> str:
        return f"<SeriesSpectra of {len(self.series)} cubes, from {self.first!r}>"

    @property
    def mean(self) -> Floats:
        """(cube, area, band), NaN where there are no values."""
        return self.gathered("mean")

    @property
    def expected_error(self) -> Floats:
        """(cube, area), NaN where there is none."""
        return self.gathered("expected_error")

    def gathered(self, field: str) -> Floats:
        return np.array([[getattr(one, field) for one in areas] for areas in self.by_cube], float)

    @property
    def notes(self) -> list[str]:
        notes, withheld = list(self.series.notes), self.gathered("withheld")
        inferred, blank = self.gathered("inferred"), self.gathered("blank_pixels")
        partly = (self.gathered("measured_share") < 1) & (withheld + inferred == 0)
        for applies, note in (
            (blank, "Pixels that hold no data are left out"),
            (partly, "The values are over the measured pixels alone"),
            (inferred, "Inferred: these values take in the solver's guesses"),
            (withheld, "No values, as under half was measured"),
        ):
            counts = zip(self.first.areas, np.count_nonzero(applies, axis=0), strict=True)
            total = len(self.series)
            if cases := [f"{one.area.name} in {n} of {total} cubes" for one, n in counts if n]:
                notes.append(f"{note}: {listed(cases)}.")
        compared = (one.comparison for areas in self.by_cube for one in areas if one.comparison)
        of_references = dict.fromkeys(note for one in compared for note in one.notes)
        return [*notes, *[REMEDIES] * bool(withheld.any()), *of_references]


def measure_series(
    series: Series | Path | str | Sequence[Path | str | Cube | LabelledCube],
    areas: Areas,
    *,
    inferred: bool = False,
    normalise: str | float | None = None,
    advance: Advance = ignore,
) -> SeriesSpectra:
    """`measure_spectra` on each cube in turn. It takes what `open_series` takes, or gives."""
    series = series if isinstance(series, Series) else open_series(series)

    def measured(index: int) -> Spectra:
        member = series.members[index]
        cube = member.open() if index else series.first
        try:
            return measure_spectra(cube, areas, inferred=inferred, normalise=normalise)
        except InputError as error:
            raise type(error)(f"{member.name}: {error}") from error
        finally:
            advance(1 / len(series))

    first = measured(0)
    others = (measured(index).areas for index in range(1, len(series)))
    return SeriesSpectra(series, first, (first.areas, *others))

"""The spectra of the same areas in every cube of a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from odis_rig.analysis.notes import INFERRED, PARTLY_MEASURED, REMEDIES, WITHHELD, listed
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
    """The spectra of the same areas in every cube of a series, from `measure_series`.

    Attributes
    ----------
    series : Series
        The series that was measured.
    first : Spectra
        The spectra of the first cube, which also give the wavelengths and the unit.
    by_cube : tuple of tuple of MeasuredArea
        The result for each cube and area, indexed as ``by_cube[cube][area]``.
    """

    series: Series
    first: Spectra
    by_cube: tuple[tuple[MeasuredArea, ...], ...]

    def __repr__(self) -> str:
        return f"<SeriesSpectra of {len(self.series)} cubes, from {self.first!r}>"

    @property
    def mean(self) -> Floats:
        """The spectra, of shape (cubes, areas, bands), in ``first.unit``. NaN for no value."""
        return self.gathered("mean")

    @property
    def expected_error(self) -> Floats:
        """The expected errors, of shape (cubes, areas), in ``first.unit``. NaN for none."""
        return self.gathered("expected_error")

    def gathered(self, field: str) -> Floats:
        """Collect one attribute of every area in every cube.

        Parameters
        ----------
        field : str
            The name of a numeric attribute of `MeasuredArea`, such as "spread" or "measured_share".

        Returns
        -------
        numpy.ndarray
            Floats of shape (cubes, areas), followed by the attribute's own shape. A single value of
            None becomes NaN.
        """
        return np.array([[getattr(one, field) for one in areas] for areas in self.by_cube], float)

    @property
    def notes(self) -> list[str]:
        """What a reader of these numbers has to know, as a list of sentences."""
        notes, withheld = list(self.series.notes), self.gathered("withheld")
        inferred, blank = self.gathered("inferred"), self.gathered("blank_pixels")
        partly = (self.gathered("measured_share") < 1) & (withheld + inferred == 0)
        for applies, note in (
            (blank, "Pixels that hold no data are left out"),
            (partly, PARTLY_MEASURED),
            (inferred, INFERRED),
            (withheld, WITHHELD),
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
    """Measure the mean spectra of the same areas in every cube of a series.

    The areas stay in place, so they do not follow a sample that moves. One cube is open at a time,
    and only the box around each area is read.

    Parameters
    ----------
    series : Series, Path, str or sequence
        A series, or the folder or list that `open_series` takes.
    areas : sequence of areas, or mapping
        The areas, as in `measure_spectra`.
    inferred : bool, default False
        Whether to include the pixels whose spectra were not measured, as in `measure_spectra`.
    normalise : str or float, optional
        What to divide each spectrum by, as in `measure_spectra`. By default, nothing.
    advance : callable, optional
        A progress callback. After each cube, it is called with that cube's share of the work.

    Returns
    -------
    SeriesSpectra
        The spectra. Pass them to `track_series` to follow a quantity through time.

    Raises
    ------
    OdisError
        If `open_series` refuses the cubes, or if `measure_spectra` fails on one of them.

    Examples
    --------
    >>> area = odis.Rectangle(88, 86, 6, 6, label="sample")
    >>> odis.measure_series([cube, cube], [area]).mean.shape
    (2, 1, 21)
    """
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

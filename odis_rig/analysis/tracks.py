"""One number for each area, followed through a series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from odis_rig.analysis.notes import listed
from odis_rig.analysis.quantities import Formula, QuantityValue
from odis_rig.analysis.quantities.angles import angles
from odis_rig.analysis.quantities.colours import colour_difference
from odis_rig.analysis.quantities.materials import LibraryMaterial
from odis_rig.analysis.quantities.request import Quantity
from odis_rig.analysis.series_spectra import SeriesSpectra
from odis_rig.analysis.spectra import MeasuredArea
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Mask

_CHANGES = {
    "angle": (angles, "Spectral angle", "degrees"),
    "delta-e": (colour_difference, "Colour difference", "CIEDE2000"),
}


@dataclass(frozen=True, eq=False)
class Track:
    quantity: str
    unit: str
    values: Floats
    """(cube, area), NaN where the area has no values."""
    expected_error: Floats
    """The same: one standard deviation, or NaN where the cube has no error draws."""
    notes: tuple[str, ...] = ()
    """Why measured areas have no values, and what else a reader has to know."""

    @property
    def label(self) -> str:
        return f"{self.quantity} [{self.unit}]" if self.unit else self.quantity


def track_series(spectra: SeriesSpectra, track: Quantity | str | float | None = None) -> Track:
    """Compute one quantity of each area in each cube.

    Parameters
    ----------
    spectra : SeriesSpectra
        As `measure_series` gives them.
    track : Quantity, str or float, optional
        Any quantity with one value, such as "620/540", "peak" or "lab@a*". The default is the
        mean of all bands. With no reference, "angle" and "delta-e" are from the first spectrum
        that each area has. An area that is a reference is measured in the first cube.

    Returns
    -------
    Track
        Its `values` and `expected_error` have the shape (cubes, areas).
    """
    quantity = Quantity.of("mean" if track is None or track == "" else track)
    courses = list(zip(*spectra.by_cube, strict=True))
    bands = replace(spectra.first, areas=tuple(one for its in courses for one in its)).bands
    if quantity.lacks_reference and quantity.kind in _CHANGES:
        make, name, unit = _CHANGES[quantity.kind]
        name += " from the start"
        shown = spectra.mean[spectra.gathered("withheld") == 0]
        bands = bands.narrowed(np.isfinite(shown).all(axis=0))
        formulas = [make(bands, [_start(course, bands.used)]) for course in courses]
    else:
        formula = quantity.among([one.area for one in spectra.first.areas]).formula(bands)
        formulas = [formula] * len(courses)
        first, *others = (one for one in formula.outputs if not one.is_check)
        if others:
            raise InputError(
                f"A track follows one value, and this quantity has {len(others) + 1}: "
                f"{listed([one.name for one in (first, *others)])}. Choose one after an @, by its "
                f"name or its number, as in {quantity.text}@1."
            )
        name, unit = first.name, "ratio" if quantity.kind == "ratio" else first.unit
    found = [
        [*map(partial(_value, it), course)] for it, course in zip(formulas, courses, strict=True)
    ]
    reasons = (
        f"{one.area.name} has no value in some cubes. {value.reason}"
        for course, values in zip(courses, found, strict=True)
        for one, value in zip(course, values, strict=True)
        if value.reason and not one.withheld
    )
    notes = tuple(dict.fromkeys((*formulas[0].bands.notes, *reasons)))
    numbers = np.array([[(one.value, one.error) for one in values] for values in found], float)
    return Track(name, unit, numbers[..., 0].T, numbers[..., 1].T, notes)


def _start(course: Sequence[MeasuredArea], used: Mask) -> LibraryMaterial:
    for one in course:
        if one.mean[used].sum() > 0:
            draws = None if one.draws is None else one.draws[:, used]
            return LibraryMaterial(one.area.name, one.mean[used], draws)
    return LibraryMaterial(course[0].area.name, np.full(used.sum(), np.nan))


def _value(formula: Formula, area: MeasuredArea) -> QuantityValue:
    """Two cubes' draws are not related, so a reference's are taken in another order."""
    references = [
        one if one.draws is None else replace(one, draws=np.roll(one.draws, len(one.draws) // 2, 0))
        for one in formula.references
    ]
    return replace(formula, references=references).of_areas([area])[0][0]

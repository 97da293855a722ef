"""Follows one quantity of each area through a series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from odis_rig.analysis.notes import listed
from odis_rig.analysis.quantities import Formula, QuantityValue, with_unit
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
    """One quantity of each area in each cube of a series, from `track_series`.

    Attributes
    ----------
    quantity : str
        The name of the quantity.
    unit : str
        Its unit. It is "ratio" for a band ratio, and may be empty for other pure numbers.
    values : numpy.ndarray
        The values, of shape (cubes, areas). NaN where an area has no value.
    expected_error : numpy.ndarray
        One standard deviation of each value, of the same shape and unit. NaN where there is no
        value, or where the cube has no error draws.
    notes : tuple of str
        Why measured areas have no value, and what else a reader has to know.
    """

    quantity: str
    unit: str
    values: Floats
    expected_error: Floats
    notes: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """The name of the quantity, followed by its unit in square brackets if it has one."""
        return with_unit(self.quantity, self.unit)


def track_series(spectra: SeriesSpectra, track: Quantity | str | float | None = None) -> Track:
    """Compute one quantity of each area in each cube of a series.

    Parameters
    ----------
    spectra : SeriesSpectra
        The result of `measure_series`.
    track : Quantity, str or float, optional
        Any quantity with one value, such as "620/540", "peak" or ``"lab@a*"``. The default is the
        mean of all bands. With no reference, "angle" and "delta-e" compare each area with its own
        first spectrum. An area that is given as a reference is measured in the first cube.

    Returns
    -------
    Track
        Its ``values`` and ``expected_error`` have the shape (cubes, areas).

    Raises
    ------
    OdisError
        If the quantity has several values, or if the cubes cannot give it.

    Notes
    -----
    Each error is that of one cube, and the errors of different cubes are treated as independent. In
    practice, much of the error is the same in every cube. To see how small a change you can detect,
    also track an area that does not change.

    Examples
    --------
    >>> area = odis.Rectangle(88, 86, 6, 6, label="sample")
    >>> spectra = odis.measure_series([cube, cube], [area])
    >>> track = odis.track_series(spectra, "620/540")
    >>> track.label, track.values.shape
    ('620 nm / 540 nm [ratio]', (2, 1))
    """
    quantity = Quantity.of("mean" if track is None or track == "" else track)
    histories = list(zip(*spectra.by_cube, strict=True))
    bands = replace(spectra.first, areas=tuple(one for its in histories for one in its)).bands
    if quantity.lacks_reference and quantity.kind in _CHANGES:
        make, name, unit = _CHANGES[quantity.kind]
        name += " from the start"
        shown = spectra.mean[spectra.gathered("withheld") == 0]
        bands = bands.narrowed(np.isfinite(shown).all(axis=0))
        formulas = [make(bands, [_start(history, bands.used)]) for history in histories]
    else:
        formula = quantity.among([one.area for one in spectra.first.areas]).formula(bands)
        formulas = [formula] * len(histories)
        first, *others = (one for one in formula.outputs if not one.is_check)
        if others:
            raise InputError(
                f"A track follows one value, and this quantity has {len(others) + 1}: "
                f"{listed([one.name for one in (first, *others)])}. Choose one after an @, by its "
                f"name or its number, as in {quantity.text}@1."
            )
        name, unit = first.name, "ratio" if quantity.kind == "ratio" else first.unit
    found = [
        [*map(partial(_value, it), history)]
        for it, history in zip(formulas, histories, strict=True)
    ]
    reasons = (
        f"{one.area.name} has no value in some cubes. {value.reason}"
        for history, values in zip(histories, found, strict=True)
        for one, value in zip(history, values, strict=True)
        if value.reason and not one.withheld
    )
    notes = tuple(dict.fromkeys((*formulas[0].bands.notes, *reasons)))
    numbers = np.array([[(one.value, one.error) for one in values] for values in found], float)
    return Track(name, unit, numbers[..., 0].T, numbers[..., 1].T, notes)


def _start(history: Sequence[MeasuredArea], used: Mask) -> LibraryMaterial:
    for one in history:
        if one.mean[used].sum() > 0:
            draws = None if one.draws is None else one.draws[:, used]
            return LibraryMaterial(one.area.name, one.mean[used], draws)
    return LibraryMaterial(history[0].area.name, np.full(used.sum(), np.nan))


def _value(formula: Formula, area: MeasuredArea) -> QuantityValue:
    """Evaluate the formula on one area.

    Different cubes have independent errors, so the references' draws are reordered to remove any
    correlation.
    """
    references = [
        one if one.draws is None else replace(one, draws=np.roll(one.draws, len(one.draws) // 2, 0))
        for one in formula.references
    ]
    return replace(formula, references=references).of_areas([area])[0][0]

"""A spectrometer's spectrum in a cube's own bands and unit, where the two can be compared."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from odis_rig.core.cube import CubeUnit
from odis_rig.core.errors import CalibrationError, InputError, MissingOptionError, Remedy
from odis_rig.core.values import Floats
from odis_rig.files.cubes import AnyCube
from odis_rig.files.tables.spectra import (
    ABSORBANCE,
    FILL_GAPS,
    UNIT_OF,
    Quantity,
    Spectrum,
    read_spectrum,
)
from odis_rig.files.tables.spectra import Reference as Reference

ReferenceUnit = Quantity | Literal["percent", "fraction"]
"""The last two are of reflectance, unless the file says transmittance."""
_RADIANCES = {UNIT_OF["energy"], UNIT_OF["photons"]}
_LEAST_BANDS = 3
_NO_GAPS_NM = (450, 650)
"""A gap in a band in this range is a mistake. Elsewhere, libraries leave out noisy values."""
_SHARES = ("reflectance", "transmittance")
_HIGHEST_FRACTION = 1.2
"""A white a little above the white reference. Fluorescence and gloss go higher."""
_SURELY_PERCENT = (2, 10)
"""No fraction's median and peak lie above these."""
_HIGHEST_PERCENT = 300
_LIKE_PERCENT = (1 / 1000, 1 / 15)
"""Stray light can make a black sample several times too bright."""


@dataclass(frozen=True, eq=False)
class BandedReference:
    name: str
    values: Floats
    """One for each band; NaN where the reference does not reach."""
    absolute: bool
    """Whether it shares the cube's scale. If not, only its shape counts."""
    notes: tuple[str, ...] = ()
    may_be_percent: bool = False
    """It names no scale and was taken as a fraction, though a black sample's percent is as low."""

    def refuse_percent(self, level_ratio: float) -> None:
        """`level_ratio` is the measured level over this one's."""
        if self.may_be_percent and _LIKE_PERCENT[0] < level_ratio < _LIKE_PERCENT[1]:
            raise _no_scale(f"{self.name} is {1 / level_ratio:.0f} times as bright as its area")


def _no_scale(evidence: str) -> MissingOptionError:
    return MissingOptionError(
        f"{evidence}, and does not say on what scale.",
        advice="Give `quantity=percent` or `quantity=fraction`, or convert it to one of them.",
        remedies=[Remedy.CHOOSE_QUANTITY],
    )


def read_reference(
    path: Path | str, quantity: ReferenceUnit | None = None, column: str | int | None = None
) -> Reference:
    """A spectrometer's export. `quantity` is for a file that does not name its own.

    `column` chooses one of several spectra: by heading or number, or its sample's or sheet's name.
    """
    try:
        spectrum = read_spectrum(Path(path), None if column is None else str(column))
        return as_reference(spectrum, Path(path), quantity)
    except MissingOptionError as error:
        raise MissingOptionError(
            str(error), advice="Or choose with `column=`.", remedies=[Remedy.CHOOSE_COLUMN]
        ) from None


def as_reference(spectrum: Spectrum, path: Path, quantity: ReferenceUnit | None) -> Reference:
    stated, values = spectrum.quantity, spectrum.values
    scale = quantity if quantity in ("percent", "fraction") else None
    if quantity == "percent" or quantity == "fraction":
        quantity = stated if stated in _SHARES else "reflectance"
    if (quantity and stated not in (quantity, "unknown")) or (
        scale == "fraction" and spectrum.was_percent
    ):
        raise InputError(
            f"{path} says that it holds {'percent' if stated == quantity else stated}, not "
            f"{scale or quantity}.",
            advice="Leave out `quantity=`, or correct the file's heading.",
            remedies=[Remedy.CHOOSE_QUANTITY],
        )
    quantity = quantity or stated
    if quantity not in ("absorbance", "unknown") and re.search(ABSORBANCE, spectrum.remarks):
        raise InputError(
            f"{path} speaks of absorbance above its table.",
            advice=f"Give `quantity=absorbance`, or head the column {quantity}.",
            remedies=[Remedy.CHOOSE_QUANTITY],
        )
    is_oceans = ">>>>>" in spectrum.remarks  # Ocean's programs write shares in percent alone
    is_percent = scale == "percent" or (is_oceans and quantity in _SHARES and not scale)
    if is_percent and not spectrum.was_percent:
        values = values / 100
    is_fraction = bool(scale) or is_percent or spectrum.was_percent
    return Reference(path.name, replace(spectrum, quantity=quantity, values=values), is_fraction)


def in_bands(reference: Reference, cube: AnyCube) -> BandedReference:
    """Raises CalibrationError where the two measure different things."""
    name, quantity, unit = reference.name, reference.spectrum.quantity, cube.unit
    _refuse_unlike(name, quantity, unit)
    wavelengths_nm, values = reference.spectrum.wavelengths_nm, reference.spectrum.values
    if quantity == "absorbance":
        values = 10.0 ** -values.clip(-10, 10)
    elif unit in _RADIANCES and unit != UNIT_OF[quantity]:
        values = values * wavelengths_nm ** (1 if quantity == "energy" else -1)
    banded = _band_means(replace(reference.spectrum, values=values), name, cube)
    notes = []
    if left_out := int(np.isnan(banded).sum()):
        notes.append(f"{name} does not reach {left_out} of the bands, which are left out.")
    if unit == "sensor signal":
        banded *= cube.widths_nm
        notes.append(
            "Counts carry each instrument's own spectral response, so this comparison is only "
            "rough. For a true one, run `odis calibrate response` and compare reflectance."
        )
    if quantity in ("transmittance", "absorbance"):
        notes.append(
            f"{name} holds {quantity}. It is compared as a share of the white reference's light, "
            "which is right where both instruments saw the sample the same way."
        )
    absolute = unit == "reflectance" and "relative_to" not in cube.labels
    has_no_scale = quantity in _SHARES and not reference.is_fraction
    if has_no_scale and _is_percent(banded, name):
        notes.append(f"{name} is taken to be in percent.")
        return BandedReference(name, banded / 100, absolute, tuple(notes))
    if may_be_percent := has_no_scale and absolute:
        notes.append("A reference that names no scale is taken as a fraction, with 1 for white.")
    return BandedReference(name, banded, absolute, tuple(notes), may_be_percent)


def absorbance_in_bands(reference: Reference, cube: AnyCube) -> BandedReference:
    """An absorber's spectrum. A table that names no quantity is taken to hold extinction."""
    name, quantity = reference.name, reference.spectrum.quantity
    if quantity in ("absorbance", "unknown"):
        values = _band_means(reference.spectrum, name, cube)
    elif quantity in _SHARES and np.nanmin(light := in_bands(reference, cube).values) > 0:
        values = -np.log10(light)
    else:
        raise InputError(
            f"{name} holds {quantity}, which gives no absorbance in every band. Give a table of "
            "absorbance or extinction."
        )
    left_out = int(np.isnan(values).sum())
    notes = [f"{name} does not reach {left_out} of the bands, which are left out."] * bool(left_out)
    return BandedReference(name, values, True, tuple(notes))


def _is_percent(banded: Floats, name: str) -> bool:
    """Where the level leaves no doubt."""
    median, peak = np.nanmedian(banded), np.nanmax(banded)
    if peak <= _HIGHEST_FRACTION:
        return False
    if (median > _SURELY_PERCENT[0] or peak > _SURELY_PERCENT[1]) and peak <= _HIGHEST_PERCENT:
        return True
    raise _no_scale(f"{name} reaches {peak:.4g}")


def _band_means(spectrum: Spectrum, name: str, cube: AnyCube) -> Floats:
    """Average over each band, never across a gap. A band whose centre has no value gets NaN."""
    centres_nm, halves_nm = cube.wavelengths_nm, np.maximum(cube.widths_nm, 1e-3) / 2
    low_nm, high_nm = centres_nm - halves_nm, centres_nm + halves_nm
    spectrum.refuse_gaps(max(low_nm.min(), _NO_GAPS_NM[0]), min(high_nm.max(), _NO_GAPS_NM[1]))
    first_nm, last_nm = spectrum.stretch_at(centres_nm)
    reached = (first_nm <= centres_nm) & (centres_nm <= last_nm) & (first_nm < last_nm)
    if reached.sum() < _LEAST_BANDS:
        raise InputError(
            f"{name} covers {first_nm[0]:g} to {last_nm[0]:g} nm and the cube {centres_nm[0]:g} to "
            f"{centres_nm[-1]:g} nm. They share under {_LEAST_BANDS} bands, which is too few to "
            f"compare. {FILL_GAPS}"
        )
    low_nm, high_nm = (ends_nm.clip(first_nm, last_nm)[reached] for ends_nm in (low_nm, high_nm))
    means = np.full(len(centres_nm), np.nan)
    means[reached] = spectrum.means(low_nm, high_nm)
    if not np.nanmax(means) > 0:
        raise InputError(f"{name} has no light in the cube's bands. Check the export.")
    return means


def _refuse_unlike(name: str, quantity: Quantity, unit: CubeUnit | None) -> None:
    choices = "counts, energy, photons or reflectance"
    if quantity == "unknown":
        raise InputError(
            f"{name} does not say what it measured.",
            advice="Say so with `quantity=`: counts, energy, photons, reflectance, percent, "
            "transmittance or absorbance.",
            remedies=[Remedy.CHOOSE_QUANTITY],
        )
    if unit is None:
        raise InputError(f"The cube does not say what it holds. Say so with `unit=`: {choices}.")
    if unit == UNIT_OF[quantity] or {unit, UNIT_OF[quantity]} == _RADIANCES:
        return
    held = f"irradiance ({quantity})" if UNIT_OF[quantity] in _RADIANCES else quantity
    cause = f"{name} holds {held} and the cube holds {unit}, so they cannot be compared."
    if quantity == "counts":
        missing = "a white reference" if unit == "reflectance" else "an irradiance calibration"
        raise CalibrationError(
            f"{cause} The spectrometer needs {missing}: take it, and export the spectrum again."
        )
    option = "" if UNIT_OF[quantity] == "reflectance" else " with `lamp_spectrum=FILE`"
    raise CalibrationError(
        cause,
        advice="The rig needs a response calibration for that: run `odis calibrate response`"
        f"{option}, then capture again.",
        remedies=[Remedy.CALIBRATE_RESPONSE],
    )

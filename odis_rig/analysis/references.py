"""A spectrometer's spectrum in a cube's own bands and unit, where the two can be compared."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from odis_rig.core.cube import CubeUnit
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.values import Floats
from odis_rig.files.cubes import LabelledCube
from odis_rig.files.tables.spectra import Quantity, Spectrum, read_spectrum

UNIT_OF: dict[Quantity, CubeUnit] = {
    "counts": "sensor signal",
    "energy": "relative radiance (energy)",
    "photons": "relative radiance (photons)",
    "reflectance": "reflectance",
    "transmittance": "reflectance",
    "absorbance": "reflectance",
}
"""The unit of the cube that each quantity is like."""
_RADIANCES = {UNIT_OF["energy"], UNIT_OF["photons"]}
_LEAST_BANDS = 3
_HIGHEST_FRACTION = 2.0


@dataclass(frozen=True, eq=False)
class Reference:
    name: str
    spectrum: Spectrum


@dataclass(frozen=True, eq=False)
class BandedReference:
    name: str
    values: Floats
    """One for each band; NaN where the reference does not reach."""
    absolute: bool
    """Whether it shares the cube's scale. If not, only its shape counts."""
    notes: tuple[str, ...] = ()


def read_reference(path: Path | str, quantity: Quantity | None = None) -> Reference:
    """A spectrometer's text export. `quantity` is for a file that does not name its own."""
    spectrum = read_spectrum(Path(path))
    if quantity and spectrum.quantity not in (quantity, "unknown"):
        raise InputError(
            f"{path} says that it holds {spectrum.quantity}, not {quantity}. "
            "Leave out --reference-unit, or correct the file's heading."
        )
    return Reference(Path(path).name, replace(spectrum, quantity=quantity or spectrum.quantity))


def in_bands(reference: Reference, cube: LabelledCube) -> BandedReference:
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
    if unit == "reflectance" and quantity != "absorbance" and np.nanmax(banded) > _HIGHEST_FRACTION:
        banded /= 100
        notes.append(f"{name} is taken to be in percent.")
    absolute = unit == "reflectance" and "relative_to" not in cube.labels
    return BandedReference(name, banded, absolute, tuple(notes))


def _band_means(spectrum: Spectrum, name: str, cube: LabelledCube) -> Floats:
    first_nm, last_nm = spectrum.wavelengths_nm[[0, -1]]
    centres_nm, halves_nm = cube.wavelengths_nm, np.maximum(cube.widths_nm, 1e-3) / 2
    reached = (first_nm <= centres_nm) & (centres_nm <= last_nm)
    if reached.sum() < _LEAST_BANDS:
        raise InputError(
            f"{name} covers {first_nm:g} to {last_nm:g} nm and the cube {centres_nm[0]:g} to "
            f"{centres_nm[-1]:g} nm, so they share under {_LEAST_BANDS} bands, too few to compare."
        )
    low_nm, high_nm = (
        (centres_nm + side * halves_nm)[reached].clip(first_nm, last_nm) for side in (-1, 1)
    )
    means = np.full(len(centres_nm), np.nan)
    means[reached] = spectrum.means(low_nm, high_nm)
    if not np.nanmax(means) > 0:
        raise InputError(f"{name} has no light in the cube's bands. Check the export.")
    return means


def _refuse_unlike(name: str, quantity: Quantity, unit: CubeUnit | None) -> None:
    choices = "counts, energy, photons or reflectance"
    if quantity == "unknown":
        raise InputError(
            f"{name} does not say what it measured. Say so with --reference-unit: {choices}."
        )
    if unit is None:
        raise InputError(f"The cube does not say what it holds. Say so with --unit: {choices}.")
    if unit == UNIT_OF[quantity] or {unit, UNIT_OF[quantity]} == _RADIANCES:
        return
    if quantity == "counts":
        missing = "a white reference" if unit == "reflectance" else "an irradiance calibration"
        remedy = f"The spectrometer needs {missing}: take it, and export the spectrum again."
    else:
        option = "" if UNIT_OF[quantity] == "reflectance" else " --lamp-spectrum FILE"
        remedy = (
            f"The rig needs a response calibration for that: run `odis calibrate response{option}`"
            ", then capture again."
        )
    held = f"irradiance ({quantity})" if UNIT_OF[quantity] in _RADIANCES else quantity
    raise CalibrationError(
        f"{name} holds {held} and the cube holds {unit}, so they cannot be compared. {remedy}"
    )

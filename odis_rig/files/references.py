"""Reading a reference spectrum, and converting it to a cube's bands and unit."""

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
    Reference,
    Spectrum,
    read_spectrum,
)

ReferenceUnit = Quantity | Literal["percent", "fraction"]
"""Percent and fraction mean reflectance, unless the file says transmittance."""
_RADIANCES = {UNIT_OF["energy"], UNIT_OF["photons"]}
_LEAST_BANDS = 3
_NO_GAPS_NM = (450, 650)
"""A gap in a band in this range is a mistake. Elsewhere, libraries leave out noisy values."""
_SHARES = ("reflectance", "transmittance")
_HIGHEST_FRACTION = 1.2
"""A white can be a little above the white reference. Only fluorescence and gloss go higher."""
_SURELY_PERCENT = (2, 10)
"""A median or a peak above these limits cannot be a fraction."""
_HIGHEST_PERCENT = 300
_LIKE_PERCENT = (1 / 1000, 1 / 15)
"""The range is wide, because stray light can make a black sample several times too bright."""


@dataclass(frozen=True, eq=False)
class BandedReference:
    """A reference, averaged over each band of a cube."""

    name: str
    values: Floats
    """One value for each band, or NaN where the reference has none."""
    absolute: bool
    """Whether it has the cube's scale. If not, only its shape is compared."""
    notes: tuple[str, ...] = ()
    may_be_percent: bool = False
    """Whether it was assumed to be a fraction, but could be a black sample in percent."""

    def refuse_percent(self, level_ratio: float) -> None:
        """Raise if `level_ratio`, the area's level over the reference's, suggests percent."""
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
    """Read one spectrum from a spectrometer's export or from a table.

    Parameters
    ----------
    path : Path or str
        A text table, such as a CSV file or an Avantes or Ocean export; an ``.xlsx`` workbook; or a
        NumPy, MATLAB, HDF5 or netCDF file of vectors.
    quantity : str, optional
        What the values are, if the file does not say: ``"counts"``, ``"energy"``, ``"photons"``,
        ``"reflectance"``, ``"transmittance"`` or ``"absorbance"``. ``"percent"`` and
        ``"fraction"`` mean reflectance on that scale, or transmittance if the file says so.
    column : str or int, optional
        Which spectrum to read, if the file holds several. Give a column's heading or its number
        from 1, a sample's name, a sheet's name, or ``"SHEET/HEADING"``. Letter case is ignored,
        unless two names differ in nothing else.

    Returns
    -------
    Reference
        The spectrum at the file's own wavelengths, named after the file.

    Raises
    ------
    OdisError
        If the file holds no usable spectrum, if it holds several and `column` does not choose
        one, or if `quantity` contradicts the file.

    See Also
    --------
    read_library : Read all the spectra of a file or a folder.

    Notes
    -----
    **Layout.** Columns may be separated by commas, semicolons, tabs, bars or spaces. Rows and
    columns may be in any order, and the wavelengths may run along a row, as in CGATS. Decimal
    commas, titles, comments, a row of units, empty rows and a meter's summary are accepted. A
    broken line or an ambiguous number, such as ``1,234``, is refused with its line number. Text
    may be UTF-8, UTF-16 with a byte order mark, or Windows-1252. A table has at most 4 MiB,
    100,000 lines and 4096 columns.

    **Columns.** Wavelengths are in nm, unless their heading or a line such as ``X Units:`` names
    another length. From an instrument's export, the processed column is read. A dark column is
    subtracted from a sample column, and columns of standard deviations are ignored. Values are
    averaged only at repeated wavelengths, such as where two spectrometers overlap. A table of
    `save_spectra` is accepted, unless its values are inferred. Packed or scaled JCAMP-DX,
    wavenumbers and Kubelka-Munk values are refused.

    **Quantity.** The column's heading gives the quantity, or else a line above the table does,
    such as ``Mode: Absorbance``. SpectraSuite, OceanView and plain Jaz exports need `quantity`.

    **Percent.** Values are divided by 100 if the heading, such a line, or the cells' format says
    percent, and for reflectance or transmittance from Ocean's programs. A column that mixes
    percent cells with plain numbers is refused. If the scale is not stated, the level in the
    cube's bands decides it when the two are compared. A peak up to 1.2 means a fraction. A median
    above 2 or a peak above 10 means percent, up to a peak of 300. Any other level needs
    ``"percent"`` or ``"fraction"``. So does a supposed fraction that is 15 to 1000 times as bright
    as its area, because it may be a black sample in percent.

    **Missing values.** An empty cell, NaN, ``#N/A`` or -9999 is a gap, and never counts as zero.
    Write 0 where there is no light. Gaps outside the cube's bands do not matter. A comparison or
    a map refuses a gap in a band from 450 to 650 nm, and leaves out any other band whose centre
    lies in a gap. The spectrum of a known area or a material may have no gap in the bands.

    Examples
    --------
    >>> rows = ["wavelength_nm,reflectance (%)", "400,5", "550,15", "700,8"]
    >>> _ = Path("leaf.csv").write_text("\\n".join(rows))
    >>> leaf = odis.read_reference("leaf.csv")
    >>> leaf.spectrum.quantity, leaf.spectrum.values.tolist()
    ('reflectance', [0.05, 0.15, 0.08])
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
            advice=f"Give `quantity=absorbance`, or give the column the heading {quantity}.",
            remedies=[Remedy.CHOOSE_QUANTITY],
        )
    is_oceans = ">>>>>" in spectrum.remarks  # Ocean's programs write shares in percent alone
    is_percent = scale == "percent" or (is_oceans and quantity in _SHARES and not scale)
    if is_percent and not spectrum.was_percent:
        values = values / 100
    is_fraction = bool(scale) or is_percent or spectrum.was_percent
    return Reference(path.name, replace(spectrum, quantity=quantity, values=values), is_fraction)


def in_bands(reference: Reference, cube: AnyCube) -> BandedReference:
    """Convert to the cube's bands and unit. Raise CalibrationError if the quantities differ."""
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
            "Counts depend on each instrument's own spectral response, so this comparison is only "
            "rough. For a reliable one, run `odis calibrate response` and compare reflectance."
        )
    if quantity in ("transmittance", "absorbance"):
        notes.append(
            f"{name} holds {quantity}. It is compared as a share of the white reference's light, "
            "which is correct only if both instruments saw the sample the same way."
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
    """Return the absorbance in each band. A table that names no quantity counts as extinction."""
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
    """Decide between percent and fraction from the level, and raise if it is ambiguous."""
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

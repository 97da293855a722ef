"""A dispersion that the user states: a table of wavelength_nm,shift_px, or a uniform step."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.dispersion import Axis, Dispersion
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats
from odis_rig.files.atomic import write_text
from odis_rig.files.tables import read_table
from odis_rig.files.tables.columns import value_column, wavelength_column

_SPREADS_PX = (4, 60, 400)
"""The smallest, the usual and the largest shift between the first and the last band."""
_MAX_COMMON_SHIFT_PX = 100
_MAX_EXTRAPOLATION_NM = 5
_WRITTEN_NM = np.arange(440, 661, 5)
_SHIFT_HEADINGS = (r"^shift[ _(\[]*(px|pixels?)?[)\]]?$", "shift|offset|displacement", "px|pixel")
_LENGTH_UNIT = re.compile(r"(?<![a-z])([numμ]m|microns?)[)\]]?$")


def read_dispersion(path: Path, axis: Axis = "columns", bands: Bands = PAPER_BANDS) -> Dispersion:
    table = read_table(path)
    shift_index, wavelengths_nm = value_column(table, _SHIFT_HEADINGS), wavelength_column(table)[1]
    heading = table.names[shift_index]
    if _LENGTH_UNIT.search(heading) and not re.search("px|pixel", heading):
        raise InputError(
            f"{path}: the shifts are headed {heading!r}, and must be in pixels. Divide them by "
            "the pixel pitch, and name the column shift_px."
        )
    wavelengths_nm, shifts_px = np.unique([wavelengths_nm, table.column(shift_index)], axis=1)
    return checked_curve(path, wavelengths_nm.tolist(), shifts_px.tolist(), bands, axis)


def checked_curve(
    path: Path,
    wavelengths_nm: Sequence[float],
    shifts_px: Sequence[float],
    bands: Bands,
    axis: Axis = "columns",
) -> Dispersion:
    """Build a dispersion, and refuse a curve that no prism can give."""
    _check_curve(path, np.array(wavelengths_nm), np.array(shifts_px), bands)
    dispersion = Dispersion(
        wavelengths_nm=tuple(wavelengths_nm), shifts_px=tuple(shifts_px), axis=axis, bands=bands
    )
    _check_step(dispersion.mean_step_px, bands, f"The mean step in {path}")
    return dispersion


def write_dispersion(dispersion: Dispersion, path: Path, *, overwrite: bool) -> None:
    """Write the curve as a table, without its axis, its tilt or its shift across the axis."""
    at_nm = dispersion.bands.stretched(_WRITTEN_NM).round(2)
    rows = zip(at_nm, dispersion.shift_px(at_nm), strict=True)
    text = "".join(f"{wavelength_nm:g},{shift_px:.4f}\n" for wavelength_nm, shift_px in rows)
    write_text(f"wavelength_nm,shift_px\n{text}", path, overwrite=overwrite)


def uniform_dispersion(
    step_px: float, axis: Axis, pan: tuple[int, ...], dispersed: tuple[int, ...], bands: Bands
) -> Dispersion:
    """Build a dispersion with a uniform step. `pan` and `dispersed` are the frames' shapes."""
    _check_step(step_px, bands, "`step_px=`")
    if pan == dispersed:
        return Dispersion.uniform(step_px, unshifted_nm=bands.middle_nm, axis=axis, bands=bands)
    along = 0 if axis == "rows" else 1
    spread_px = step_px * (bands.count - 1)
    if (
        pan[1 - along] != dispersed[1 - along]
        or abs(dispersed[along] - pan[along] - spread_px) >= 1
    ):
        raise size_refusal(pan, dispersed, bands, "They must have one size, or the paper's layout.")
    if spread_px < 0:
        raise size_refusal(
            pan, dispersed, bands, "With a negative `step_px=` they must have one size."
        )
    return Dispersion.uniform(step_px, unshifted_nm=bands.first_nm, axis=axis, bands=bands)


def _check_step(step_px: float, bands: Bands, subject: str) -> None:
    low_px, usual_px, high_px = np.divide(_SPREADS_PX, bands.count - 1)
    if not low_px <= abs(step_px) <= high_px:  # also refuses NaN
        raise InputError(
            f"{subject} is {step_px:.3g} px per {bands.step_nm:g} nm. It must be {low_px:.2g} to "
            f"{high_px:.2g}, of either sign; about {usual_px:.2g} is usual. Check that it "
            "is in pixels, and that the prism had moved."
        )


def _check_curve(path: Path, wavelengths_nm: Floats, shifts_px: Floats, bands: Bands) -> None:
    blue_nm, red_nm = bands.ends_nm
    if max(wavelengths_nm[0] - blue_nm, red_nm - wavelengths_nm[-1]) > _MAX_EXTRAPOLATION_NM:
        raise InputError(
            f"{path} covers {wavelengths_nm[0]:g} to {wavelengths_nm[-1]:g} nm, and must cover "
            f"{blue_nm:g} to {red_nm:g} nm. Extend it, or give the frames' own bands with "
            "`wavelengths=`."
        )
    if (repeated := wavelengths_nm[1:][np.diff(wavelengths_nm) == 0]).size:
        raise InputError(f"{path} gives two shifts for {repeated[0]:g} nm. Keep one of them.")
    if max(shifts_px.min(), -shifts_px.max()) > _MAX_COMMON_SHIFT_PX:
        raise InputError(
            f"{path}: every shift is over {_MAX_COMMON_SHIFT_PX} px. If these are positions on "
            "the sensor, subtract the position in the PAN frame."
        )
    direction = np.sign(shifts_px[-1] - shifts_px[0])
    if (backwards := np.flatnonzero(direction * np.diff(shifts_px) < 0)).size:
        first_nm, second_nm = wavelengths_nm[backwards[0] :][:2]
        raise InputError(
            f"{path}: the shift turns back between {first_nm:g} and {second_nm:g} nm, and a "
            "prism's curve is monotonic. Check those rows for a wrong sign or digit."
        )


def size_refusal(
    pan: tuple[int, ...], dispersed: tuple[int, ...], bands: Bands, rule: str
) -> InputError:
    extra_rows, extra_columns = dispersed[0] - pan[0], dispersed[1] - pan[1]
    if extra_rows and extra_columns:
        hint = "Record both with the same region and binning."
    elif (extra := extra_rows + extra_columns) < 0:
        hint = "Check whether `pan=` and `dispersed=` are swapped."
    else:
        axis = "rows" if extra_rows else "columns"
        hint = (
            f"The paper's layout fits with `step_px={extra / (bands.count - 1):g}` `axis={axis}`."
        )
    return InputError(
        f"The frames differ in size: PAN is {pan[0]} × {pan[1]} and the dispersed frame is "
        f"{dispersed[0]} × {dispersed[1]} (rows × columns). {rule} {hint}"
    )

"""Checks that the fitted lines have the wavelengths that the user stated.

Some curve passes through any three lines, so a curve must pass two of three tests:

- Its bend is within 2.5 standard deviations of what the glasses give (0.50 to 0.66 for the paper's
  prism). This detects a middle line that is 3 nm off, or a blue line that is 5 nm off.
- It leaves the middle wavelength nearly undeviated, as a direct-vision prism does.
- It has four lines with gaps of 20 to 110 nm, which check each other.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from odis_rig.calibrate.estimators import regress
from odis_rig.calibrate.geometry.curve import Curve
from odis_rig.calibrate.geometry.grid import GridFit
from odis_rig.calibrate.geometry.streak import FREQUENCIES, shifts_px, transfers
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import CalibrationError
from odis_rig.core.values import Floats, Mask

SIGMAS = 2.5
_MAX_OFFSET_SHARE = 0.2
"""The largest common shift, as a share of the spread. It allows a prism undeviated at 589 nm."""
_HALF_SENSOR_PX = 1024
_MAX_LINE_MISS_PX = 0.15
_RESOLVED_PX = 3


def check_lines(grid: GridFit, curve: Dispersion) -> None:
    """Refuse lines that miss the curve, and a curve that no direct-vision prism has."""
    source = grid.source
    if not source.is_lamp and (miss_px := _worst_miss_px(grid)):
        raise CalibrationError(
            f"The lines of {source.name} do not lie on one curve: they miss the best fit by up to "
            f"{miss_px:.1f} px. Check each wavelength."
        )
    # A fourth line can justify another glass, or a prism that deviates. A curve that needs both
    # is a mirrored one, which can fit a wrong wavelength better than the true curve does.
    spare, like_glass = source.has_a_line_to_spare, bends_like_glass(grid)
    is_direct = _is_direct(curve, anywhere=like_glass)
    if spare + like_glass + is_direct >= 2:
        return
    advice = (
        "Check that this is the lamp, or describe the source with `lines=` or `spectrum=`."
        if source.is_lamp
        else "Check each wavelength."
        + " If they are right, add a fourth line between them." * (not spare)
    )
    raise CalibrationError(
        f"The spots' spectra do not show the lines of {source.name}: only a curve unlike any "
        f"direct-vision prism's would fit them. {advice}"
    )


def bends_like_glass(grid: GridFit) -> bool:
    bend, error = Curve.of(grid.fit, grid.source).bend
    return bool(abs(bend - np.clip(bend, *grid.source.form.bends)) <= SIGMAS * error)


def _is_direct(curve: Dispersion, *, anywhere: bool) -> bool:
    """Whether the middle wavelength is nearly undeviated on the optical axis.

    The axis is assumed to cross the frame's centre or, with `anywhere`, any point of the sensor.
    """
    assert curve.field is not None
    rows, columns = curve.field.lattice
    stretch_px = anywhere * _HALF_SENSOR_PX * abs(np.mean(curve.magnification(columns, rows)) - 1)
    length_px = abs(curve.spread_px)
    return bool(
        abs(curve.shift_px(curve.bands.middle_nm)) <= _MAX_OFFSET_SHARE * length_px + stretch_px
    )


def _worst_miss_px(grid: GridFit) -> float:
    """How far a line lies from the curve, where that is more than its tolerance explains."""
    lines_nm, misses_px, errors_px, alone = line_misses(grid)
    places_px, moved_px = (
        shifts_px(grid.source.form, grid.fit.parameters, lines_nm + off_nm)
        for off_nm in (0, grid.source.tolerance_nm)
    )
    allowed_px = _MAX_LINE_MISS_PX + abs(moved_px - places_px) + SIGMAS * errors_px
    return float(abs(misses_px[alone & (abs(misses_px) > allowed_px)]).max(initial=0))


class LineMisses(NamedTuple):
    lines_nm: Floats
    misses_px: Floats
    """Each line's measured shift, minus the fitted curve's."""
    errors_px: Floats
    alone: Mask
    """Whether the line is resolved from the other lines in the same frame."""


def line_misses(grid: GridFit) -> LineMisses:
    """Measure each line's distance from the curve, for a source that is a list of lines."""
    fit, by_light = grid.fit, []
    for streak, strengths, modelled in zip(grid.streaks, fit.strengths, fit.modelled, strict=True):
        light = streak.light
        parts = light.parts[: light.known]
        lines_nm = parts @ light.wavelengths_nm / parts.sum(axis=1)
        spectra = strengths[: light.known, None] * parts
        spectra = spectra @ transfers(light.form, fit.parameters, light.wavelengths_nm)
        moved = fft.irfft(spectra * fft.rfft(streak.spot) * -2j * np.pi * FREQUENCIES)
        misses = regress(list(moved[:, fit.cell]), streak.observed[fit.cell] - modelled)
        places_px = shifts_px(light.form, fit.parameters, lines_nm)
        alone = (abs(places_px - places_px[:, None]) < _RESOLVED_PX).sum(axis=1) == 1
        by_light.append((lines_nm, misses.values, misses.uncertainties, alone))
    return LineMisses(*map(np.concatenate, zip(*by_light, strict=True)))

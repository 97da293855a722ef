"""Whether the lines that were fitted are the ones that the source was said to have."""

import numpy as np
from scipy import fft

from odis_rig.calibrate.estimators import regress
from odis_rig.calibrate.geometry.curve import GLASS_BENDS, Curve
from odis_rig.calibrate.geometry.grid import GridFit
from odis_rig.calibrate.geometry.streak import FREQUENCIES, shifts_px, transfers
from odis_rig.core.bands import BAND_COUNT
from odis_rig.core.dispersion import PIVOT_NM, Dispersion
from odis_rig.core.errors import CalibrationError

_SIGMAS = 2.5
_MAX_OFFSET_SHARE = 0.2
"""Of the spectrum's length. It allows a prism that leaves 589 nm undeviated."""
_HALF_SENSOR_PX = 1024
_MAX_LINE_MISS_PX = 0.15
_RESOLVED_PX = 3


def check_lines(grid: GridFit, curve: Dispersion) -> None:
    """Some curve passes through any three lines, so its shape has to check them."""
    source = grid.source
    if not source.is_lamp and (miss_px := _worst_miss_px(grid)):
        raise CalibrationError(
            f"The lines of {source.name} do not lie on one curve: they miss the best by up to "
            f"{miss_px:.1f} px. Check each wavelength."
        )
    if source.has_a_line_to_spare or (_bends_like_glass(grid) and _is_direct(curve)):
        return
    advice = (
        "Check that this is the lamp, or describe the source with `lines=` or `spectrum=`."
        if source.is_lamp
        else "Check each wavelength. If they are right, add a fourth line between them."
    )
    raise CalibrationError(
        f"The spots' spectra do not show the lines of {source.name}: only a curve unlike any "
        f"direct-vision prism's would fit them. {advice}"
    )


def _bends_like_glass(grid: GridFit) -> bool:
    bend, error = Curve.of(grid.fit, grid.source).bend
    return bool(abs(bend - np.clip(bend, *GLASS_BENDS)) <= _SIGMAS * error)


def _is_direct(curve: Dispersion) -> bool:
    """Whether the middle of the band stays near its place on the axis, wherever that may be."""
    assert curve.field is not None
    rows, columns = curve.field.lattice
    stretch_px = _HALF_SENSOR_PX * abs(np.mean(curve.magnification(columns, rows)) - 1)
    length_px = abs(curve.mean_step_px) * (BAND_COUNT - 1)
    return bool(abs(curve.shift_px(PIVOT_NM)) <= _MAX_OFFSET_SHARE * length_px + stretch_px)


def _worst_miss_px(grid: GridFit) -> float:
    """How far a line lies from the curve, where that is more than its tolerance explains."""
    fit, worst_px = grid.fit, 0.0
    for streak, strengths, modelled in zip(grid.streaks, fit.strengths, fit.modelled, strict=True):
        light = streak.light
        lines_nm = light.parts @ light.wavelengths_nm / light.parts.sum(axis=1)
        spectra = strengths[:, None] * light.parts @ transfers(fit.parameters, light.wavelengths_nm)
        moved = fft.irfft(spectra * fft.rfft(streak.spot) * -2j * np.pi * FREQUENCIES)
        misses = regress(list(moved[:, fit.cell]), streak.observed[fit.cell] - modelled)
        places_px = shifts_px(fit.parameters, lines_nm)
        alone = (abs(places_px - places_px[:, None]) < _RESOLVED_PX).sum(axis=1) == 1
        loose_px = abs(shifts_px(fit.parameters, lines_nm + grid.source.tolerance_nm) - places_px)
        allowed_px = _MAX_LINE_MISS_PX + loose_px + _SIGMAS * misses.uncertainties
        wrong = alone & (abs(misses.values) > allowed_px)
        worst_px = abs(misses.values[wrong]).max(initial=worst_px)
    return float(worst_px)

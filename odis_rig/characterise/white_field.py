"""Linearity and stray light, from a white field with a light trap in it, at many exposures."""

import numpy as np
from scipy import ndimage

from odis_rig.calibrate.estimators import regress
from odis_rig.calibrate.recorder import Recorder, Request
from odis_rig.characterise.datasheet import Reading, TargetResult
from odis_rig.characterise.intervals import student_factor
from odis_rig.characterise.session import Session
from odis_rig.core.errors import CalibrationError
from odis_rig.core.values import Floats, Mask
from odis_rig.reconstruct.corrections import correct_frame

_TRAP = Request(
    "Fill the field with a white card that has a hole about 30 px wide near its middle. Put a deep "
    "box, lined with black, behind the hole. Focus on the card, and light it with a steady white "
    "lamp.",
    scene="light-trap",
)
_FULL_FILL = 0.85
_SHARES = np.linspace(0.1, 1, 8)
_PASSES = 4
"""The passes go up and down in turn, so that a lamp's slow drift cancels."""
_SMOOTHING_PX = 5
_DARK_SHARE = 0.25
_LEAST_WHITE_SHARE = 0.8
_LEAST_DEPTH_PX = 6
_NO_TRAP = (
    "The white field has no dark hole of at least 12 px, so the stray light was not measured."
)


def measure_white_field(session: Session) -> TargetResult:
    recorder = session.recorder
    recorder.attend(_TRAP)
    recorder.positioner().go_to("conjugate")
    longest_s = recorder.find_exposure_s(_FULL_FILL)
    if _SHARES[0] * longest_s < recorder.instrument.camera.exposure_range_s()[0]:
        raise CalibrationError(
            "The camera's exposures cannot span the sensor's range. Dim the light."
        )
    picture = recorder.signal(recorder.lit_frames(longest_s, 2), longest_s)
    white, trap = _white_and_trap(picture)
    areas = [white] if trap is None else [white, trap]
    levels = np.zeros((_PASSES, len(_SHARES), 1 + len(areas)))
    for number, one_pass in enumerate(levels):
        for step in np.arange(len(_SHARES))[:: -1 if number % 2 else 1]:
            one_pass[step] = _levels(recorder, longest_s, _SHARES[step], areas)
        session.advance(1 / _PASSES)
    exposures_s, whites_dn, *traps_dn = np.moveaxis(levels, -1, 0)
    readings = {"linearity_error_percent": [_linearity(exposures_s, whites_dn)]}
    if not traps_dn:
        return TargetResult(readings, [_NO_TRAP])
    # Fit a slope, so that a drift of the black level does not count as stray light.
    fit = regress([1.0, whites_dn.ravel() / 100], traps_dn[0].ravel())
    interval = student_factor(whites_dn.size - 2) * fit.uncertainties[1]
    readings["stray_light_percent"] = [Reading(value=fit.values[1], uncertainty=interval)]
    return TargetResult(readings)


def _white_and_trap(picture: Floats) -> tuple[Mask, Mask | None]:
    """Return the white around the hole (or in the middle), and the hole's inner half (or None)."""
    smooth = ndimage.uniform_filter(picture, _SMOOTHING_PX)
    dark = smooth < _DARK_SHARE * np.quantile(smooth, 0.99)
    if 1 - dark.mean() < _LEAST_WHITE_SHARE:
        raise CalibrationError("The frame does not show an even white field.")
    holes = ndimage.binary_fill_holes(~dark) & dark
    depths_px = ndimage.distance_transform_edt(holes)
    deepest = np.unravel_index(depths_px.argmax(), picture.shape)
    radius_px = depths_px[deepest] + _SMOOTHING_PX / 4
    has_trap = radius_px >= _LEAST_DEPTH_PX
    centre = deepest if has_trap else np.divide(picture.shape, 2)
    rows, columns = np.ogrid[: picture.shape[0], : picture.shape[1]]
    distances_px = np.hypot(rows - centre[0], columns - centre[1])
    clear = ~ndimage.maximum_filter(dark, 4 * _SMOOTHING_PX + 1)
    white = clear & (distances_px < max(3 * radius_px, 10 * _SMOOTHING_PX))
    if not white.any():
        raise CalibrationError("The frame does not show an even white field.")
    return white, distances_px <= radius_px / 2 if has_trap else None


def _levels(recorder: Recorder, longest_s: float, share: float, areas: list[Mask]) -> list[float]:
    """The exposure that the camera reports, and each area's mean signal."""
    (frame,) = recorder.frames(share * longest_s, 1)
    exposure_s = recorder.conditions.exposure_s or share * longest_s
    signal = correct_frame(frame, recorder.in_force(longest_s), exposure_s)[0]
    return [exposure_s, *(float(signal[area].mean(dtype=np.float64)) for area in areas)]


def _linearity(exposures_s: Floats, signals_dn: Floats) -> Reading:
    """The greatest departure from a straight line, as a share of the highest signal."""
    fit = regress([1.0, exposures_s.ravel()], signals_dn.ravel())
    departures = 100 * fit.residuals.reshape(signals_dn.shape) / signals_dn.max()
    passes, steps = departures.shape
    worst = int(abs(departures.mean(axis=0)).argmax())
    scatter = float(np.sqrt(departures.var(axis=0, ddof=1).mean() / passes))
    interval = student_factor(steps * (passes - 1), comparisons=steps) * scatter
    return Reading(value=abs(departures[:, worst].mean()), uncertainty=interval)

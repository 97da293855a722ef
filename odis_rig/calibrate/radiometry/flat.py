"""The `flat` routine: shading, pixel gain and the planes' throughput ratio, from a white field.

Shading is the smooth part of the PAN flat, and is divided out of the cube. It acts before the
prism, so in a dispersed flat it has moved by an amount that depends on the lamp. Pixel gain is what
remains of each flat after its own smooth part is divided out, and is divided out of the frames.
Neither then depends on the lamp. Uneven lighting cannot be told from shading.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from odis_rig.calibrate.estimators import mean_of, median_and_spread
from odis_rig.calibrate.findings import Findings, Panel
from odis_rig.calibrate.keeping import Calibrated, keep_from_files
from odis_rig.calibrate.recorded import read_above_black
from odis_rig.calibrate.recorder import WHITE_FIELD, Recorder, unsteadiness
from odis_rig.core.calibration import CalibrationPlanes, Part
from odis_rig.core.calibration_record import Estimate, FlatResult
from odis_rig.core.errors import CalibrationError
from odis_rig.core.values import Floats
from odis_rig.reconstruct.corrections import correct_frame, fill_from_neighbours

_SHADING_DEGREE = 6
_USABLE_GAINS = (0.6, 1.4)
_LEAST_SHADING = 0.15
_MAX_TEXTURE = 0.006
_MAX_GAIN_SPREAD = 0.08
_THROUGHPUT_LIMITS = (0.7, 1.3)
_LAMP_SHIFT_PX = 12.0
"""The prior standard deviation of the mean shift of a white lamp's light."""
_UNKNOWN_STRETCH = (
    "The dispersion has not been measured, so the throughput may be wrong by up to 2%, because "
    "the prism stretches the frame. Run `odis calibrate flat` again after `odis calibrate "
    "dispersion`."
)


def measure_flat(recorder: Recorder, exposure_s: float | None = None) -> Findings:
    recorder.require(Part.BLACK_LEVEL)
    pans, shifted, exposure_s = recorder.at_both_planes(WHITE_FIELD, exposure_s)
    calibration = recorder.in_force(exposure_s)
    scatter = unsteadiness(pans, calibration.values.black_level_dn)
    # The current flat must not affect the new one.
    dark_only = replace(calibration.planes, pixel_gain=None, bad_pixels=None)
    pan, dispersed = (
        correct_frame(mean_of(frames), replace(calibration, planes=dark_only))[0]
        for frames in (pans, shifted)
    )
    # The prism's stretch changes the irradiance, but that is no change of throughput.
    curve = calibration.values.dispersion
    dispersed *= curve.magnification(*np.divide(pan.shape[::-1], 2))
    findings = fit_flat(pan, dispersed, ratio_error=scatter * (2 / len(pans)) ** 0.5)
    return replace(findings, notes=(*findings.notes, *[_UNKNOWN_STRETCH] * curve.nominal))


def flat_from_files(pan: Path, dispersed: Path, black_level_dn: float | None) -> Calibrated:
    findings = fit_flat(*read_above_black(pan, dispersed, black_level_dn))
    return keep_from_files(findings, [pan, dispersed])


def fit_flat(pan: Floats, dispersed: Floats, ratio_error: float = 0.0) -> Findings:
    """Fit mean frames above their dark level. `ratio_error` is the lamp's own unsteadiness."""
    smooth_pan, smooth_dispersed = _smooth(pan), _smooth(dispersed)
    if min(one.min() / abs(one).max() for one in (smooth_pan, smooth_dispersed)) < _LEAST_SHADING:
        raise _uneven()
    gains = [pan / smooth_pan, dispersed / smooth_dispersed]
    gain, difference = (gains[0] + gains[1]) / 2, (gains[0] - gains[1]) / 2
    bad = (gain < _USABLE_GAINS[0]) | (gain > _USABLE_GAINS[1])
    if bad.mean() > 0.02 or gain[~bad].std() > _MAX_GAIN_SPREAD:
        raise _uneven()
    difference[bad] = 0
    noise = float(difference.std(dtype=np.float64))
    # A pattern that moves with the prism is on the target. This mean cuts the noise eightfold.
    texture = ndimage.uniform_filter(2 * difference, 8).std()
    if texture > _MAX_TEXTURE + noise / 4:
        raise _uneven()
    variance = max(float(gain[~bad].var(dtype=np.float64)) - noise**2, 0)
    kept = variance / (variance + noise**2 or 1)  # The rest is the flats' own noise.
    gain = np.where(bad, 1, 1 + kept * (gain - 1)).astype(np.float32)

    ratio, shift_error = _throughput_ratio(smooth_pan, smooth_dispersed)
    if not _THROUGHPUT_LIMITS[0] < ratio < _THROUGHPUT_LIMITS[1]:
        raise CalibrationError(
            f"The defocused plane passes {ratio:.0%} of the conjugate plane's light. Check that "
            "the lamp is steady, and that the prism's mount stays clear of the beam."
        )
    shading = smooth_pan / smooth_pan.max()
    ratio_error = float(np.hypot(ratio_error, shift_error))
    figures = (
        Estimate("throughput_ratio", "Throughput, defocused over conjugate", ratio, ratio_error),
        Estimate("pixel_gain_percent", "Pixel gain, RMS", 100 * variance**0.5, unit="%"),
        Estimate(
            "pixel_gain_error_percent", "Uncertainty of a pixel's gain", 100 * noise, unit="%"
        ),
        Estimate("least_shading_percent", "Darkest corner", 100 * float(shading.min()), unit="%"),
        Estimate("dead_pixels", "Dead pixels (no or wrong response)", int(bad.sum())),
        Estimate("bad_pixels_percent", "Share of dead pixels", 100 * float(bad.mean()), unit="%"),
    )
    return Findings(
        FlatResult(throughput_ratio=ratio),
        figures,
        (
            Panel("Shading", "Column", "Row", image=shading),
            Panel("Pixel gain", "Column", "Row", image=gain),
        ),
        planes=CalibrationPlanes(bad_pixels=bad, pixel_gain=gain, shading=shading),
    )


def _smooth(frame: Floats) -> Floats:
    """Fit a polynomial in row and column, and fit it again without the outliers."""
    down, right = (
        np.linalg.qr(np.vander(np.linspace(-1, 1, side), min(_SHADING_DEGREE + 1, side)))[0].astype(
            np.float32
        )
        for side in frame.shape
    )
    first = down @ (down.T @ frame @ right) @ right.T
    departure = frame - first
    good = frame.copy()
    fill_from_neighbours(
        good, abs(departure) > 8 * median_and_spread(departure)[1] + 0.1 * abs(first)
    )
    return np.asarray(down @ (down.T @ good @ right) @ right.T)


def _throughput_ratio(pan: Floats, dispersed: Floats) -> tuple[float, float]:
    """Return the ratio of dispersed to PAN throughput, and its error.

    A shift of sloping shading looks like a change of throughput, so the shift is fitted too.
    """
    stride = max(max(pan.shape) // 32, 1)
    logs = np.log(pan[::stride, ::stride].astype(np.float64))
    change = (np.log(dispersed[::stride, ::stride]) - logs).ravel()
    slopes = [
        np.gradient(logs, stride, axis=axis).ravel() for axis in (0, 1) if logs.shape[axis] > 1
    ]
    design = np.column_stack([np.ones_like(change), *slopes])
    shape_error = 3e-4
    precision = design.T @ design / len(change) / shape_error**2
    covariance = np.linalg.inv(precision + np.diag([0, *[_LAMP_SHIFT_PX**-2] * len(slopes)]))
    log_ratio = (covariance @ design.T @ change)[0] / len(change) / shape_error**2
    return float(np.exp(log_ratio)), float(np.sqrt(covariance[0, 0]))


def _uneven() -> CalibrationError:
    return CalibrationError(
        "The field is not even. Fill it, and a little beyond, with a plain white surface or a "
        "diffuser, lit evenly and out of focus."
    )

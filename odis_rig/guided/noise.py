"""Noise estimation for uncalibrated frames, and a PAN denoiser that needs no training."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.optimize import nnls

from odis_rig.core.measurement import DispersedFrame, Measurement, Variance
from odis_rig.core.threads import side_by_side
from odis_rig.core.values import Floats

_PROBE_PX = 9
_LEVELS = 12
_MOST_SAMPLES = 400_000
MEDIAN_OF_CHI_SQUARED = 0.4549
_STEPS_PER_SIGMA = 16


def with_variances(measurement: Measurement) -> Measurement:
    """Estimate the noise if it is not calibrated. PAN gets the mean of the dispersed frames'."""
    if measurement.pan.variance:
        return measurement
    variances = side_by_side(estimate_variance, measurement.frames)
    frames = zip(measurement.frames, variances, strict=True)
    slope, floor = np.mean([(one.slope, one.floor) for one in variances], 0).tolist()
    return replace(
        measurement,
        pan=replace(measurement.pan, variance=Variance(slope, floor)),
        frames=tuple(replace(frame, variance=variance) for frame, variance in frames),
    )


def estimate_variance(dispersed: DispersedFrame) -> Variance:
    """Fit shot and read noise to the dispersed frame's finest checkerboard pattern.

    Dispersion has smeared the scene out of that pattern, but not the noise.
    """
    curve, images = dispersed.dispersion, np.array([dispersed.pixels, dispersed.valid], np.float32)
    images = images.swapaxes(1, 2) if curve.axis == "rows" else images
    frame, valid = np.ascontiguousarray(images[..., :: -1 if curve.mean_step_px < 0 else 1])
    window = np.hanning(_PROBE_PX + 2)[1:-1]
    along = window * (-1) ** np.arange(_PROBE_PX)
    along, across = along / np.linalg.norm(along), np.array([1, -2, 1]) / 6**0.5
    usable = cv2.erode(valid.astype(np.uint8), np.ones((_PROBE_PX,) * 2)) > 0
    stride = frame.size // _MOST_SAMPLES + 1
    power = cv2.sepFilter2D(frame, -1, along, across)[usable][::stride].astype(np.float64) ** 2
    signal = cv2.blur(frame, (5, 5))[usable][::stride].astype(np.float64).clip(0)
    if signal.size < _LEVELS or not power.any():
        return Variance(0.0, 0.0)

    # Equal counts would leave out the few bright pixels of a dark scene, and with them the slope.
    edges = np.linspace(0, np.sqrt(np.quantile(signal, 0.999)), _LEVELS + 1)[1:-1] ** 2
    level = np.digitize(signal, edges)
    groups = [level == index for index in np.unique(level)]
    signals = np.array([signal[group].mean() for group in groups])
    variances = np.array([np.median(power[group]) for group in groups]) / MEDIAN_OF_CHI_SQUARED
    counts = np.array([min(group.sum(), 5000) for group in groups])
    weights = np.sqrt(counts) / (variances + 1e-3 * power.mean())
    unit = max(signals.max(), np.sqrt(power.mean()))
    design = np.c_[signals / unit, np.ones_like(signals)] * weights[:, None]
    (slope, floor), _ = nnls(design / weights.max(), variances * weights / weights.max())
    return Variance(float(slope / unit), float(floor))


def non_local_means(pan: Floats, variance: Variance) -> Floats:
    """Apply a variance-stabilising transform, denoise, and invert the transform without bias."""
    peak = float(pan.max())
    # The floors keep the stabilised frame within 16 bits.
    slope = max(variance.slope, 1e-6 * peak)
    floor = max(variance.floor, 1e-10 * peak**2)
    sigmas = 2 * pan / (np.sqrt((slope * pan + floor).clip(floor / 20)) + floor**0.5)
    lowest = max(float(sigmas.min()), -100.0)
    steps = ((sigmas - lowest) * _STEPS_PER_SIGMA + 0.5).clip(0, 65535).astype(np.uint16)
    smoothed = cv2.fastNlMeansDenoising(
        steps,
        h=[1.1 * _STEPS_PER_SIGMA],
        templateWindowSize=3,
        searchWindowSize=13,
        normType=cv2.NORM_L1,
    )
    change = (smoothed.astype(np.float32) - steps) / _STEPS_PER_SIGMA
    denoised = sigmas + change
    return np.asarray(denoised * (slope / 4 * denoised + floor**0.5) + slope / 4, np.float32)

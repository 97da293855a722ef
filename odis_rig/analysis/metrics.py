"""Measures of the difference between spectra or cubes. The first axis is the band."""

from functools import partial

import numpy as np

from odis_rig.core.values import Floats, Mask

_ROUNDING_SQUARED = 1e-15
"""The squared rounding error of float32. It keeps the PSNR of a perfect band finite."""


def spectral_angle_deg(first: Floats, second: Floats) -> Floats:
    """Return the spectral angle (SAM). It is 90° where either spectrum is zero."""
    dot, first_squares, second_squares = (
        np.einsum("b...,b...->...", one, other, dtype=np.float64)
        for one, other in ((first, second), (first, first), (second, second))
    )
    lengths = np.maximum(np.sqrt(first_squares * second_squares), np.finfo(np.float64).tiny)
    return np.asarray(np.degrees(np.arccos(np.clip(dot / lengths, -1, 1))))


def lit_pixels(truth: Floats, lit_share: float = 0.05) -> Mask:
    """Mark the pixels whose true brightness is above `lit_share` of the brightest pixels'."""
    brightness = truth.sum(0)
    return np.asarray(brightness > lit_share * np.quantile(brightness, 0.999))


def mean_spectral_angle_deg(bands: Floats, truth: Floats, lit_share: float = 0.05) -> float:
    return float(spectral_angle_deg(bands, truth)[lit_pixels(truth, lit_share)].mean())


def psnr_db(bands: Floats, truth: Floats, peak: float | None = None) -> float:
    """Return the PSNR, averaged over the bands. `peak` defaults to the true cube's maximum."""
    squares = (((bands - truth) / (peak or truth.max())) ** 2).mean((1, 2))
    return float(np.mean(-10 * np.log10(np.maximum(squares, _ROUNDING_SQUARED))))


def ssim(bands: Floats, truth: Floats, peak: float | None = None) -> float:
    """Return the structural similarity of Wang et al., averaged over all bands and pixels.

    The window is a Gaussian of 11 px with σ = 1.5 px, and the borders are mirrored.
    """
    from scipy.ndimage import gaussian_filter  # slow to import

    local_mean = partial(gaussian_filter, sigma=1.5, radius=5)
    scale, total = float(peak or truth.max()), 0.0
    for band, true_band in zip(bands, truth, strict=True):
        found, true = band.astype(np.float64) / scale, true_band.astype(np.float64) / scale
        # Each of the two factors of SSIM is 1 − (squared difference) / (sum of squares).
        mean_found, mean_true = local_mean(found), local_mean(true)
        level_gap, levels = (mean_found - mean_true) ** 2, mean_found**2 + mean_true**2
        detail_gap = local_mean((found - true) ** 2) - level_gap
        details = local_mean(found**2 + true**2) - levels
        total += np.mean((1 - level_gap / (levels + 1e-4)) * (1 - detail_gap / (details + 9e-4)))
    return float(total / len(truth))


def root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


def correlation(first: Floats, second: Floats) -> float | None:
    """Return Pearson's r of two spectra, or None if either is flat."""
    if any(np.ptp(one) <= 1e-6 * abs(one).max() for one in (first, second)):
        return None
    return float(np.corrcoef(first, second)[0, 1])

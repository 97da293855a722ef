"""How far spectra lie from each other. The band is the first axis."""

from functools import partial

import numpy as np

from odis_rig.core.values import Floats, Mask

_ROUNDING_SQUARED = 1e-15
"""float32's, so that a perfect band has a finite PSNR."""


def spectral_angle_deg(first: Floats, second: Floats) -> Floats:
    """SAM, which ignores brightness. It is 90° where either spectrum is zero."""
    dot, first_squares, second_squares = (
        np.einsum("b...,b...->...", one, other, dtype=np.float64)
        for one, other in ((first, second), (first, first), (second, second))
    )
    lengths = np.maximum(np.sqrt(first_squares * second_squares), np.finfo(np.float64).tiny)
    return np.asarray(np.degrees(np.arccos(np.clip(dot / lengths, -1, 1))))


def lit_pixels(truth: Floats, lit_share: float = 0.05) -> Mask:
    """Those whose true brightness is above `lit_share` of the brightest ones'."""
    brightness = truth.sum(0)
    return np.asarray(brightness > lit_share * np.quantile(brightness, 0.999))


def mean_spectral_angle_deg(bands: Floats, truth: Floats, lit_share: float = 0.05) -> float:
    return float(spectral_angle_deg(bands, truth)[lit_pixels(truth, lit_share)].mean())


def psnr_db(bands: Floats, truth: Floats, peak: float | None = None) -> float:
    """The mean over the bands of a cube. `peak` is the true cube's unless it is given."""
    squares = (((bands - truth) / (peak or truth.max())) ** 2).mean((1, 2))
    return float(np.mean(-10 * np.log10(np.maximum(squares, _ROUNDING_SQUARED))))


def ssim(bands: Floats, truth: Floats, peak: float | None = None) -> float:
    """Wang and others' structural similarity, in a Gaussian window of 11 px and σ = 1.5 px.

    It is the mean over all bands and pixels, with mirrored borders.
    """
    from scipy.ndimage import gaussian_filter  # slow to import

    local_mean = partial(gaussian_filter, sigma=1.5, radius=5)
    scale, total = float(peak or truth.max()), 0.0
    for band, true_band in zip(bands, truth, strict=True):
        found, true = band.astype(np.float64) / scale, true_band.astype(np.float64) / scale
        # Each of its two factors is one less a squared difference over a sum of squares.
        mean_found, mean_true = local_mean(found), local_mean(true)
        level_gap, levels = (mean_found - mean_true) ** 2, mean_found**2 + mean_true**2
        detail_gap = local_mean((found - true) ** 2) - level_gap
        details = local_mean(found**2 + true**2) - levels
        total += np.mean((1 - level_gap / (levels + 1e-4)) * (1 - detail_gap / (details + 9e-4)))
    return float(total / len(truth))


def root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


def correlation(first: Floats, second: Floats) -> float | None:
    """Pearson's r of two spectra. None where either is flat."""
    if any(np.ptp(one) <= 1e-6 * abs(one).max() for one in (first, second)):
        return None
    return float(np.corrcoef(first, second)[0, 1])

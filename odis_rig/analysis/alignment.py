"""What one raw frame says about the exposure, the focus and the prism's place."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from odis_rig.core.dispersion import Axis
from odis_rig.core.values import Floats, Pixels

HISTOGRAM_BINS = 128
_BRIGHTEST_SHARE = 1e-4
_SMALLEST_SIDE_PX = 32
_FINE_PX, _COARSE_PX, _STREAK_PX = 1.0, 4.0, 20.0
"""Gaussian scales at which the gradient's energy is compared."""
_LAYOUT_PX = 1.2
"""The smear that a target's layout alone may feign at the widest scale."""
_CLEARLY_LESS = 0.8
_TAPERED_SHARE = 0.15
_NOISE_FROM_CYCLES_PER_PX = 0.35
_LEAST_SIGNAL_TO_NOISE = 12.0
_TRIAL_SMEARS_PX = np.concatenate([[0], np.geomspace(0.05, 30, 120)])


@dataclass(frozen=True, eq=False)
class Histogram:
    counts: NDArray[np.int64]
    """Equal bins from 0 DN to the clipping level. The last also holds the clipped pixels."""
    clipped_fraction: float
    highlight_dn: int
    """The level that one pixel in 10,000 exceeds, so that hot pixels do not set it."""


@dataclass(frozen=True)
class Meters:
    sharpness: float
    """Across the dispersion, where the prism changes it least. 1 for perfect step edges."""
    residual_dispersion_px: float
    """The Gaussian σ by which the frame is softer along the dispersion than across it."""


def histogram(pixels: NDArray[np.uint16], clip_dn: float) -> Histogram:
    clip_level = int(np.ceil(clip_dn))
    per_level = np.bincount(pixels.ravel(), minlength=clip_level + 1)
    below = np.concatenate([[0], per_level.cumsum()])
    edges = np.linspace(0, clip_level, HISTOGRAM_BINS + 1).round().astype(int)
    edges[-1] = len(per_level)
    return Histogram(
        counts=np.diff(below[edges]),
        clipped_fraction=float(1 - below[clip_level] / pixels.size),
        highlight_dn=int(np.searchsorted(below[1:], (1 - _BRIGHTEST_SHARE) * pixels.size)),
    )


def meters(pixels: Pixels, axis: Axis = "columns") -> Meters | None:
    """None where the frame shows too little detail above its noise.

    Neither figure depends on the light's level. The residual dispersion is true for a target that
    is alike in both directions, in white light; other targets add an offset, of either sign.
    """
    if min(pixels.shape) < _SMALLEST_SIDE_PX:
        return None
    across, along, noise = _spectra(pixels.T if axis == "rows" else pixels)
    least = _LEAST_SIGNAL_TO_NOISE * noise / np.sqrt(pixels.size)
    for spectrum in (across, along):
        for scale_px in (_FINE_PX, _COARSE_PX, _STREAK_PX):
            white = np.ones_like(spectrum)
            if _edge_energy(spectrum, scale_px) <= least * _edge_energy(white, scale_px):
                return None
    residual_px = _smear_px(across, along, _COARSE_PX)
    # Close up, the separate spots of a line lamp pass for sharp ones.
    if (streak_px := _smear_px(across, along, _STREAK_PX)) > _LAYOUT_PX:
        residual_px = max(residual_px, float(np.sqrt(streak_px**2 - _LAYOUT_PX**2)))
    return Meters(float(_sharpness(across, _COARSE_PX)), residual_px)


def dispersion_axis(pan: Pixels, dispersed: Pixels) -> Axis | None:
    """The axis along which the prism smears the frame. None where the two do not show it."""
    if meters(pan) is None:
        return None
    down, right = (
        _edge_energy(smeared, _FINE_PX) / _edge_energy(sharp, _FINE_PX)
        for smeared, sharp in zip(_spectra(dispersed)[:2], _spectra(pan)[:2], strict=True)
    )
    if min(down, right) > _CLEARLY_LESS * max(down, right):
        return None
    return "columns" if right < down else "rows"


def _spectra(pixels: Pixels) -> tuple[Floats, Floats, float]:
    """The power above the noise, down the frame and to the right; and the noise's power."""
    power = _power_spectrum(pixels)
    fine_down, fine_right = (
        abs(np.fft.fftfreq(side)) > _NOISE_FROM_CYCLES_PER_PX for side in power.shape
    )
    # Noise and hot pixels are white, and the optics pass almost nothing into the corners.
    noise = float(power[np.ix_(fine_down, fine_right)].mean())
    return power.mean(axis=1) - noise, power.mean(axis=0) - noise, noise


def _power_spectrum(pixels: Pixels) -> Floats:
    down, right = map(_taper, pixels.shape)
    window = np.outer(down, right)
    centred = pixels - np.average(pixels, weights=window)
    return np.asarray(abs(np.fft.fft2(centred * window)) ** 2)


def _taper(side: int) -> Floats:
    """Falls to zero at the borders, which would otherwise count as edges."""
    inside = np.minimum(np.arange(side), np.arange(side)[::-1]) / (_TAPERED_SHARE * side)
    return np.asarray(np.sin(np.pi / 2 * inside.clip(0, 1)) ** 2)


def _edge_energy(spectrum: Floats, scale_px: Floats | float) -> Floats:
    """The energy of the gradient, after a Gaussian blur of each σ in `scale_px`."""
    radians_per_px = 2 * np.pi * np.fft.fftfreq(len(spectrum))
    blur = np.exp(-(np.multiply.outer(scale_px, radians_per_px) ** 2))
    return np.asarray(blur @ (radians_per_px**2 * spectrum))


def _sharpness(spectrum: Floats, coarse_px: float, smear_px: Floats | float = 0.0) -> Floats:
    fine, coarse = (
        scale_px * _edge_energy(spectrum, np.hypot(scale_px, smear_px))
        for scale_px in (_FINE_PX, coarse_px)
    )
    return np.asarray(fine / coarse)


def _smear_px(across: Floats, along: Floats, coarse_px: float) -> float:
    """The blur that makes `across` as soft as `along`; negative where `along` needs it."""

    def blur_px(sharper: Floats, softer: Floats) -> float:
        falling = np.minimum.accumulate(_sharpness(sharper, coarse_px, _TRIAL_SMEARS_PX))
        return float(np.interp(-_sharpness(softer, coarse_px), -falling, _TRIAL_SMEARS_PX))

    return blur_px(across, along) - blur_px(along, across)

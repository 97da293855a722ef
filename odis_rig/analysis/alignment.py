"""Meters that read the exposure, the focus and the residual dispersion from one raw frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from odis_rig.core.dispersion import Axis
from odis_rig.core.values import Floats, Pixels

HISTOGRAM_BINS = 128
_BRIGHTEST_SHARE = 1e-4
_SMALLEST_SIDE_PX = 32
_FINE_PX, _COARSE_PX, _STREAK_PX = 1.0, 4.0, 20.0
"""The Gaussian scales at which the energies of the gradient are compared."""
_TARGET_SMEAR_PX = 1.2
"""The apparent smear that a target's own pattern can cause at the widest scale."""
_CLEARLY_LESS = 0.8
_TAPERED_SHARE = 0.15
_NOISE_FROM_CYCLES_PER_PX = 0.35
_LEAST_SIGNAL_TO_NOISE = 12.0
_TRIAL_SMEARS_PX = np.concatenate([[0], np.geomspace(0.05, 30, 120)])


@dataclass(frozen=True, eq=False)
class Histogram:
    counts: NDArray[np.int64]
    """The counts in equal bins from 0 DN to the clipping level. The last has the clipped pixels."""
    clipped_fraction: float
    highlight_dn: int
    """The level that one pixel in 10,000 exceeds, so that hot pixels do not set it."""


@dataclass(frozen=True)
class Meters:
    """The readings of the focus and dispersion meters for one frame.

    Attributes
    ----------
    sharpness : float
        The energy of the gradient across the dispersion at a scale of 1 px, relative to that at 4
        px. It peaks at the best focus. Perfect step edges give 1 and fine detail gives more, so
        compare only readings of the same scene.
    residual_dispersion_px : float
        The σ, in pixels, of the Gaussian blur by which the frame is softer along the dispersion
        than across it. It is lowest at the conjugate plane.
    """

    sharpness: float
    residual_dispersion_px: float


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
    """Read the focus and the residual dispersion from one raw frame.

    These are the two meters of the page of ``odis live``. The noise is subtracted, so neither
    reading depends on the light level.

    Parameters
    ----------
    pixels : numpy.ndarray
        The frame, or a part of it, of shape (rows, columns). Clipped pixels distort both readings.
    axis : {"columns", "rows"}, default "columns"
        The direction of the dispersion: "columns" is sideways, and "rows" is down the frame.

    Returns
    -------
    Meters or None
        The readings. None if a side is shorter than 32 px, or if the frame has too little detail
        above its noise.

    Notes
    -----
    The residual dispersion is 0 at the conjugate plane only for a target that looks the same in
    both directions, such as pinholes in white light. Other targets add an offset of either sign.
    With a line lamp, the reading levels off once the lines have separated.

    Examples
    --------
    >>> from odis_rig.analysis.alignment import meters
    >>> sharp, dispersed = meters(pair.pan), meters(pair.dispersed)
    >>> sharp.residual_dispersion_px < dispersed.residual_dispersion_px
    True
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
    # At a fine scale, the separated spots of a line lamp look sharp, so try a wide scale too.
    if (streak_px := _smear_px(across, along, _STREAK_PX)) > _TARGET_SMEAR_PX:
        residual_px = max(residual_px, float(np.sqrt(streak_px**2 - _TARGET_SMEAR_PX**2)))
    return Meters(float(_sharpness(across, _COARSE_PX)), residual_px)


def dispersion_axis(pan: Pixels, dispersed: Pixels) -> Axis | None:
    """Return the axis along which the prism smears the frame, or None if that is not clear."""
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
    """Return the vertical and horizontal power spectra less the noise, and the noise power."""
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
    """Return a window that falls to zero at the borders, which would otherwise count as edges."""
    inside = np.minimum(np.arange(side), np.arange(side)[::-1]) / (_TAPERED_SHARE * side)
    return np.asarray(np.sin(np.pi / 2 * inside.clip(0, 1)) ** 2)


def _edge_energy(spectrum: Floats, scale_px: Floats | float) -> Floats:
    """Return the energy of the gradient after a Gaussian blur of each σ in `scale_px`."""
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
    """Return the σ that makes `across` as blurred as `along`.

    It is negative if `along` is the sharper one.
    """

    def blur_px(sharper: Floats, softer: Floats) -> float:
        falling = np.minimum.accumulate(_sharpness(sharper, coarse_px, _TRIAL_SMEARS_PX))
        return float(np.interp(-_sharpness(softer, coarse_px), -falling, _TRIAL_SMEARS_PX))

    return blur_px(across, along) - blur_px(along, across)

"""Estimates the spectrum that a whole scene shares, directly from its frames.

Along a strip of rows, the dispersed frame is the PAN frame convolved with that spectrum, plus a
term from the colours of single objects. Those colours are assumed to be smooth in wavelength, and
to change mostly at PAN's edges. That gives their covariance, for a generalised least-squares fit.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg, ndimage

from odis_rig.core.measurement import Measurement
from odis_rig.core.values import Floats
from odis_rig.quality.aligned import Aligned
from odis_rig.quality.checks import widest_frames
from odis_rig.quality.streak import BLUR_PX
from odis_rig.quality.uniform import Uniform, mean_blur_px2

# These are for the default bands. `Bands.stretched` converts them for others.
SAMPLES_NM = np.arange(442.0, 659, 2)
_MOST_PIECES = 32
# How an object's spectrum differs from the scene's: (relative size, correlation length in nm).
_BROAD_COLOURS, _FINE_COLOURS = (0.4, 80), (0.02, 8)
# The rate at which colours decorrelate along a strip: per squared step of log PAN, and per px.
_CHANGE_AT_EDGE, _CHANGE_PER_PX = 6, 0.002
# The model error is relative to the peak of a piece.
_MODEL_ERROR = 0.001


@dataclass(frozen=True, eq=False)
class SharedSpectrum:
    """Shares `s` at `SAMPLES_NM` have the log likelihood `gradient @ s - s @ precision @ s / 2`."""

    precision: Floats
    gradient: Floats


def smooth_covariance(wavelengths_nm: Floats, length_nm: float) -> Floats:
    """Return a Matérn covariance of order 5/2 and unit variance."""
    distance = 5**0.5 * abs(wavelengths_nm[:, None] - wavelengths_nm) / length_nm
    return np.asarray((1 + distance + distance**2 / 3) * np.exp(-distance))


def shared_spectrum(measurement: Measurement) -> SharedSpectrum | None:
    """Return None if the frames are too small to show the spectrum."""
    frame = measurement.frames[widest_frames(measurement.frames)[0]]
    uniform = Uniform.of(measurement.pan.pixels, [frame], white_noise=True)
    aligned, shifts_px = Aligned.of_uniform(uniform), uniform.curves[0].shifts_like(SAMPLES_NM)
    first = math.floor(min(shifts_px.min(), 0)) - BLUR_PX
    lags_px = np.arange(first, math.ceil(max(shifts_px.max(), 0)) + BLUR_PX + 1)
    landing = np.exp(-((lags_px[:, None] - shifts_px) ** 2) / (2 * mean_blur_px2(frame) + 0.4))
    landing /= landing.sum(axis=0)
    if not aligned.large_enough or aligned.pan.shape[1] <= len(lags_px):
        return None
    reach = len(aligned.streak) // 2
    streak = np.interp(lags_px, np.arange(-reach, reach + 1), aligned.streak, 0, 0)
    colours = _colour_covariance(streak, landing)
    pieces = [
        _whitened(*piece, lags_px, streak, colours) for piece in _pieces(aligned, len(lags_px))
    ]
    weights = np.ones(len(pieces))
    edges, noise, seen = map(np.array, zip(*pieces, strict=True))
    for _ in range(2):  # A piece that fits worse than its covariance allows counts for less.
        gram, noise_gram = (
            np.tensordot(weights, one.swapaxes(1, 2) @ one, 1) for one in (edges, noise)
        )
        products = np.einsum("p,pxl,px->l", weights, edges, seen)
        inverse = np.linalg.pinv(gram, hermitian=True)
        weights = 1 / np.mean((seen - edges @ (inverse @ products)) ** 2, axis=1).clip(min=1)
    # PAN's noise adds to the Gram matrix, and would make every spectrum look smoother.
    response = (gram - noise_gram) @ landing
    return SharedSpectrum(response.T @ inverse @ response, response.T @ inverse @ products)


def _pieces(aligned: Aligned, lags: int) -> list[tuple[Floats, Floats]]:
    """Return the strip segments with the strongest edges, as (mean or noise, column) per frame."""
    pan, dispersed = aligned.pan_strips.both, aligned.dispersed_strips.both
    length = min(pan.shape[2], 3 * lags)
    count = math.ceil((pan.shape[2] - lags) / (2 * lags))
    starts = np.linspace(0, pan.shape[2] - length, count).astype(int)
    slopes = np.diff(ndimage.uniform_filter1d(pan[0], 3)) ** 2
    strengths = np.array(
        [slopes[:, start + lags // 2 : start + length - lags // 2].sum(axis=1) for start in starts]
    )
    chosen = np.unravel_index(np.argsort(-strengths, axis=None)[:_MOST_PIECES], strengths.shape)
    places = [
        np.s_[:, strip, start : start + length]
        for start, strip in zip(starts[chosen[0]], chosen[1], strict=True)
    ]
    return [(pan[place], dispersed[place]) for place in places]


def _colour_covariance(streak: Floats, landing: Floats) -> Floats:
    """Return the covariance, between lags, of an object's streak. Every streak sums to 1."""
    per_sample = landing.T @ (streak / landing.sum(axis=1).clip(min=0.1))
    level = ndimage.gaussian_filter1d(per_sample, 3.5) + 0.15 * per_sample.mean()
    level /= level.sum()
    change = landing @ (np.diag(level) - np.outer(level, level))
    relative = sum(
        share**2 * smooth_covariance(SAMPLES_NM, nm)
        for share, nm in (_BROAD_COLOURS, _FINE_COLOURS)
    )
    return np.asarray(change @ relative @ change.T)


def _whitened(
    pan: Floats, dispersed: Floats, lags_px: Floats, streak: Floats, colours: Floats
) -> tuple[Floats, Floats, Floats]:
    """Whiten the shifted copies of PAN, those of its noise, and the dispersed segment."""
    seen, seen_noise = dispersed[:, lags_px[-1] : pan.shape[1] + lags_px[0]]
    peak, count = abs(pan[0]).max() + 1e-9, len(seen)
    # Steps in the dark are noise, not edges.
    level = ndimage.gaussian_filter1d(pan[0], 1).clip(min=0) + 5 * pan[1].std() + 0.02 * peak
    apart = np.r_[0, np.cumsum(_CHANGE_AT_EDGE * np.diff(np.log(level)) ** 2 + _CHANGE_PER_PX)]
    objects = np.exp(-abs(apart[:, None] - apart)) * np.outer(pan[0], pan[0])
    shape = (fft.next_fast_len(len(objects), real=True),) * 2
    smeared = fft.irfft2(fft.rfft2(objects, shape) * fft.rfft2(colours, shape), shape)
    inside = slice(len(lags_px) - 1, len(objects))
    overlaps = np.pad(np.correlate(streak, streak, "full")[len(streak) - 1 :], (0, count))
    covariance = smeared[inside, inside] + pan[1].var() * linalg.toeplitz(overlaps[:count])
    covariance += np.eye(count) * (seen_noise.var() + (_MODEL_ERROR * peak) ** 2)
    root = linalg.cholesky(covariance, lower=True)
    copies = sliding_window_view(pan, len(lags_px), axis=1)[..., ::-1]
    edges, noise, white = (linalg.solve_triangular(root, x, lower=True) for x in (*copies, seen))
    return edges, noise, white

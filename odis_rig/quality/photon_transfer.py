"""The noise of a frame at each level of its signal, measured from the frame's finest detail."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from odis_rig.core.images import blocks_of
from odis_rig.core.values import Floats

SIDE_PX = 8
_MOST_SQUARES = 16_000
_LEVELS = 12
_LEAST_SQUARES = 6
_LEAST_ERROR = 0.02
_SPARED_SHARE = 1 / 4
"""A denoiser leaves in coarse detail at least this share of what it takes from fine detail."""
_PATTERN_SIDE_PX = 256
_PATTERN_ERRORS = 5
_ORDERS = np.indices((SIDE_PX, SIDE_PX))
_ORDER, _IS_MIXED = _ORDERS.sum(axis=0), _ORDERS.min(axis=0) > 0
_BANDS = (
    ~_IS_MIXED & (_ORDER > 0),
    _IS_MIXED & (_ORDER <= 5),
    _IS_MIXED & (_ORDER > 5) & (_ORDER <= 8),
    _IS_MIXED & (_ORDER > 8),
)
"""The bands of a block's cosine transform: straight edges, and coarse, middle and fine detail."""
_MEDIAN_ERRORS = [1.25 * (2 / band.sum()) ** 0.5 for band in _BANDS]
"""The relative error of the median of n blocks' variances, times the square root of n."""


@dataclass(frozen=True, eq=False)
class Squares:
    levels: Floats
    variances: Floats
    """(band, square). Under white noise, the bands are independent and have the same median."""
    step: float
    """The quantisation step of the pixel values."""

    @classmethod
    def of(cls, frame: Floats) -> "Squares":
        rows = blocks_of(frame, SIDE_PX)[:: frame.size // (_MOST_SQUARES * SIDE_PX**2) + 1]
        pixels = rows.swapaxes(1, 2).reshape(-1, SIDE_PX, SIDE_PX).astype(np.float64)
        powers = fft.dctn(pixels, axes=(1, 2), norm="ortho") ** 2
        # The divisor is the median of a chi-squared variable over its mean.
        variances = [powers[:, band].mean(1) / (1 - 2 / (9 * band.sum())) ** 3 for band in _BANDS]
        steps = abs(np.diff(pixels[:, 0]))
        step = float(steps[steps > 0].min()) if steps.any() else 0.0
        return cls(pixels.mean(axis=(1, 2)), np.array(variances), step)


@dataclass(frozen=True, eq=False)
class PhotonTransfer:
    """The variance of shot noise and read noise together, at rising levels of the signal.

    Texture and uneven pixel gains add to the measured variance, and denoising takes from it. So
    each level has a range, and each end of that range has a standard error.
    """

    levels: Floats
    least: Floats
    most: Floats
    errors: Floats

    @classmethod
    def of(cls, pan: Floats, dispersed: Floats) -> "PhotonTransfer":
        """Measure the dispersed frame, which has less texture than the PAN frame."""
        squares = Squares.of(dispersed)
        roots = np.sqrt(squares.levels - squares.levels.min())
        steps = np.digitize(roots, np.linspace(0, roots.max(), _LEVELS + 1)[1:-1])
        groups = []
        for step in np.flatnonzero(np.bincount(steps) >= _LEAST_SQUARES):
            levels, variances = squares.levels[steps == step], squares.variances[:, steps == step]
            plain = variances[0] <= 2 * np.median(variances[0])
            groups.append(
                [plain.sum(), np.median(levels[plain]), *np.median(variances[1:, plain], 1)]
            )
        counts, levels, coarse, middle, fine = np.reshape(groups, (-1, 5)).T
        _, coarse_error, middle_error, error = np.outer(_MEDIAN_ERRORS, fine / np.sqrt(counts))
        # Texture weakens towards the finest detail, and denoising leaves the coarsest.
        texture = (middle - fine - 2 * middle_error).clip(0) + _shared_variance(
            pan, dispersed
        ) * levels**2
        removed = (coarse - fine - coarse_error).clip(0) / _SPARED_SHARE
        rounding = squares.step**2 / 4
        errors = np.hypot(error, _LEAST_ERROR * fine)
        return cls(levels, fine - texture - rounding, fine + removed + rounding, errors)


def _shared_variance(pan: Floats, dispersed: Floats) -> float:
    """Return the relative variance of the finest detail that both frames share, at any shift.

    Uneven pixel gains and laser speckle look like noise, but they grow as the square of the light.
    """
    middle = tuple(
        slice(max(length - _PATTERN_SIDE_PX, 0) // 2, min((length + _PATTERN_SIDE_PX) // 2, length))
        for length in pan.shape
    )
    parts = np.array([pan[middle], dispersed[middle]], np.float64)
    details = np.diff(np.diff(parts, 2, axis=1), 2, axis=2) / 6
    spectra = fft.rfft2(details)
    shared = fft.irfft2(spectra[0].conj() * spectra[1], details.shape[1:])
    if not shared.max() > _PATTERN_ERRORS * shared.std():
        return 0.0
    # A shift by part of a pixel shares the peak between neighbouring shifts.
    return float(2 * shared.max() / (parts[1] ** 2).sum())

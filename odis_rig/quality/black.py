"""Whether the black level agrees with the frames.

Too high a level leaves negative light. Too low a one leaves signal that has no shot noise.
"""

import math

import numpy as np

from odis_rig.core.values import Floats
from odis_rig.core.verdict import Finding
from odis_rig.quality.strips import squares_of

_CHECK = "black"
_SIDE_PX = 8
_MOST_SQUARES = 16_000
_DARKEST_SHARE = 0.005
_NEGATIVE_OF_PEAK = 0.01
_NEGATIVE_NOISES = 1.2
_PEDESTAL_OF_PEAK = 0.02
_LEVELS = 12
_LEAST_LEVELS = 5
_LEAST_SQUARES = 30
_STRAIGHT = 0.15
_WHITE = 1.5
_STEEP = 1.3
_STEEP_ERRORS = 4
_MEDIAN_ERROR = 0.8
"""Of the median of n squares' variances, relative to it, times the root of n."""
_WAY_OUT = "Check `black_level=`; on a rig, run `odis calibrate dark`."


def check_black(pan: Floats, dispersed: Floats) -> Finding:
    if min(pan.shape) < 2 * _SIDE_PX:
        return Finding(check=_CHECK, outcome="cannot tell", message="The frames are too small.")
    squares = _sampled_squares(pan)
    levels = squares.mean(axis=(1, 2))
    darkest, peak = np.quantile(levels, [_DARKEST_SHARE, 0.999])
    noise = math.sqrt(_fine_variances(squares[levels <= np.quantile(levels, 0.05)], 2).mean())
    if -darkest > _NEGATIVE_OF_PEAK * abs(peak) + _NEGATIVE_NOISES * noise:
        message = (
            f"The black level is at least {-darkest:.4g} too high: the darkest parts of the PAN "
            f"frame lie that far below it. {_WAY_OUT}"
        )
        return Finding(check=_CHECK, outcome="refused", message=message)
    if (pedestal := _pedestal(_sampled_squares(dispersed))) > _PEDESTAL_OF_PEAK * abs(peak):
        message = (
            f"The black level is at least {pedestal:.4g} too low: that much of the frames' signal "
            f"has no shot noise, so it is not light. {_WAY_OUT}"
        )
        return Finding(check=_CHECK, outcome="refused", message=message)
    return Finding(check=_CHECK, outcome="sound")


def _sampled_squares(frame: Floats) -> Floats:
    """(square, row, column)"""
    squares = squares_of(frame, _SIDE_PX)[:: frame.size // (_MOST_SQUARES * _SIDE_PX**2) + 1]
    return squares.swapaxes(1, 2).reshape(-1, _SIDE_PX, _SIDE_PX).astype(np.float64)


def _fine_variances(squares: Floats, order: int) -> Floats:
    """That of white noise at any order. The higher the order, the less texture gets through."""
    finest = np.diff(np.diff(squares, order, axis=1), order, axis=2) / math.comb(2 * order, order)
    return np.asarray((finest**2).mean(axis=(1, 2)))


def _pedestal(squares: Floats) -> float:
    """The level at which the noise would vanish; 0 unless nothing else can explain its growth."""
    levels = squares.mean(axis=(1, 2))
    roots = np.sqrt(levels - levels.min())
    steps = np.digitize(roots, np.linspace(0, np.quantile(roots, 0.99), _LEVELS + 1)[1:-1])
    counts = np.bincount(steps)
    groups = [steps == step for step in np.flatnonzero(counts >= _LEAST_SQUARES)]
    signal, coarser, variance = (
        np.array([np.median(values[group]) for group in groups])
        for values in (levels, _fine_variances(squares, 2), _fine_variances(squares, 3))
    )
    if len(groups) < _LEAST_LEVELS or not min(variance.min(), signal[0]) > 0:
        return 0.0
    line = np.polynomial.Polynomial.fit(signal, variance, 1, w=variance.min() / variance)
    straight = np.sqrt(np.mean((line(signal) / variance - 1) ** 2)) < _STRAIGHT
    white = (coarser < _WHITE * variance).all()
    # Uneven pixel gains make the variance grow as the square of the light, and no faster.
    squared_errors = _MEDIAN_ERROR**2 / counts[counts >= _LEAST_SQUARES]
    chance = np.exp(_STEEP_ERRORS * np.sqrt(squared_errors + squared_errors[0]))
    steep = (variance / variance[0] > np.maximum(_STEEP, chance) * (signal / signal[0]) ** 2).any()
    return float(line.roots()[0].real) if straight and white and steep else 0.0

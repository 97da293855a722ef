"""The estimators that the fits share: means, robust spreads and linear least squares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.core.values import Floats, Pixels

_SAMPLE_SIZE = 200_000


@dataclass(frozen=True, eq=False)
class Regression:
    values: Floats
    covariance: Floats
    residuals: Floats

    @property
    def uncertainties(self) -> Floats:
        return np.asarray(np.sqrt(np.diag(self.covariance)))


def regress(columns: list[ArrayLike], observed: ArrayLike, weights: ArrayLike = 1.0) -> Regression:
    """Fit by least squares. A scalar column is a constant, and `weights` are 1/σ up to a factor."""
    target, weight, *terms = np.broadcast_arrays(observed, weights, *columns)
    design = np.stack(terms, axis=1).astype(np.float64)
    inverse = np.linalg.pinv(design * weight[:, None])
    values = inverse @ (target * weight)
    residuals = target - design @ values
    variance = np.sum((residuals * weight) ** 2) / max(len(target) - len(terms), 1)
    return Regression(values, variance * inverse @ inverse.T, residuals)


def median_and_spread(plane: Pixels) -> tuple[float, float]:
    """Return the median, and a robust standard deviation from the median absolute deviation."""
    sample = plane.reshape(-1)[:: plane.size // _SAMPLE_SIZE | 1].astype(np.float64)
    median = np.median(sample)
    return float(median), float(1.4826 * np.median(abs(sample - median)))


def standard_error(samples: ArrayLike) -> float:
    """Return the standard error of the mean, or zero for a single sample."""
    values = np.asarray(samples, np.float64)
    return float(values.std(ddof=1) / np.sqrt(values.size)) if values.size > 1 else 0.0


def mean_of(frames: Sequence[Pixels]) -> Floats:
    total = frames[0].astype(np.float32)
    for frame in frames[1:]:
        total += frame
    return total / np.float32(len(frames))


def hat_functions(knots: Sequence[float] | Floats, places: Floats) -> Floats:
    """Return the basis of linear interpolation, as (knot, place). It sums to one."""
    return np.array([np.interp(places, knots, one) for one in np.eye(len(knots))])

"""Half-widths of 95% intervals. Independent ones add in quadrature."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

SIGMAS = 1.96
"""The 95% factor for a standard deviation that is known, and not estimated from a few samples."""


def student_factor(degrees_of_freedom: int, comparisons: int = 1) -> float:
    """With several `comparisons`, the interval holds for the worst of them."""
    return float(special.stdtrit(degrees_of_freedom, 1 - 0.025 / comparisons))


def interval_of_mean(samples: ArrayLike) -> float:
    """Return the half-width of the mean's 95% interval, or zero for a single sample."""
    values = np.asarray(samples, np.float64)
    if values.size < 2:
        return 0.0
    return student_factor(values.size - 1) * float(values.std(ddof=1) / np.sqrt(values.size))

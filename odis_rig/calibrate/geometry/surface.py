"""Fits a polynomial surface to values that were measured at the openings.

The surface has the lowest order, up to 5, that fits the values and whose error stays small out to
the frame's corners.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial.polynomial import polyvander2d

from odis_rig.core.geometry import TERMS
from odis_rig.core.values import Floats

_SIGNIFICANCE = 8.0
"""A term must reduce χ² by this much."""
_MAX_LEVERAGE = 6.0
"""The surface's largest allowed error in the frame, as a multiple of one opening's error."""
SAME_PLACE_PX = 48


@dataclass(frozen=True, eq=False)
class FieldSurface:
    coefficients: Floats
    """The polynomial's coefficients, ordered as in `FieldVariation`."""
    residuals: Floats
    centre_error: float


def fit_surface(
    places_px: Floats,
    shape: tuple[int, int],
    values: Floats,
    errors: Floats,
    *,
    negligible: float,
    highest: int = 5,
) -> FieldSurface:
    """`places_px` is (row or column, opening). A term must be significant, and not `negligible`."""
    y, x = (2 * places_px + 1) / np.array(shape)[:, None] - 1
    degrees = [TERMS - 1] * 2
    design = polyvander2d(x, y, degrees)
    down, right = np.mgrid[-1:1:5j, -1:1:5j].reshape(2, -1)
    frame = polyvander2d(right, down, degrees)
    of_x, of_y = np.indices((TERMS, TERMS)).reshape(2, -1)
    most_y, most_x = (min(_supported_degree(places), highest) for places in places_px)
    trials = []
    for in_x, in_y, in_all in product(range(most_x + 1), range(most_y + 1), range(highest + 1)):
        kept = (of_x <= in_x) & (of_y <= in_y) & (of_x + of_y <= in_all)
        if not max(in_x, in_y) <= in_all <= in_x + in_y or kept.sum() > len(values):
            continue
        inverse = np.linalg.pinv(design[:, kept], rcond=1e-14)
        if np.linalg.norm(frame[:, kept] @ inverse, axis=1).max() <= _MAX_LEVERAGE:
            residuals = values - design[:, kept] @ inverse @ values
            trials.append((kept, inverse, residuals))
    counts = np.array([kept.sum() for kept, *_ in trials])
    squares = np.array([residuals @ residuals for *_, residuals in trials])
    # Residuals estimate the noise only if the slopes are fitted and degrees of freedom remain.
    sloping = np.array([kept[of_x + of_y == 1] for kept, *_ in trials]).sum(axis=1)
    informative = (sloping == sloping.max()) & (len(values) - counts >= len(values) / 4)
    scatter = (
        (squares[informative] / (len(values) - counts[informative])).min()
        if informative.any()
        else 0
    )
    variance = max(scatter, float(np.mean(errors**2)))
    penalty = max(_SIGNIFICANCE * variance, len(values) * negligible**2)
    kept, inverse, residuals = trials[int(np.argmin(squares + penalty * counts))]
    coefficients = np.zeros(TERMS**2)
    coefficients[kept] = inverse @ values
    centre_error = float(np.sqrt(variance) * np.linalg.norm(inverse[0]))
    return FieldSurface(coefficients.reshape(TERMS, TERMS), residuals, centre_error)


def _supported_degree(places_px: Floats) -> int:
    """Beyond a parabola, one row or column of openings must be left over as a check."""
    count, last_px = 0, -np.inf
    for place_px in np.sort(places_px):
        if place_px - last_px >= SAME_PLACE_PX:
            count, last_px = count + 1, place_px
    return count - 1 if count <= 3 else count - 2

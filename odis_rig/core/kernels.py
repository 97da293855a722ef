"""What a shift does to a row of light. The solvers and the checks of a capture share these."""

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.core.values import Complexes, Floats


def landing(shifts_px: ArrayLike, places_px: Floats, pitch_px: float = 1) -> Floats:
    """(shifts..., places): the share of a pixel's light that lands on each place."""
    return np.asarray((1 - abs(np.subtract.outer(shifts_px, places_px)) / pitch_px).clip(0))


def waves(shifts_px: ArrayLike, radians_per_px: Floats) -> Complexes:
    """(shifts..., frequencies): the factor by which a shift changes each frequency."""
    return np.asarray(np.exp(-1j * np.multiply.outer(shifts_px, radians_per_px)))

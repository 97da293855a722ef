"""Kernels that shift a row of pixels, shared by the solvers and the checks."""

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.core.values import Complexes, Floats


def landing(shifts_px: ArrayLike, places_px: Floats, pitch_px: float = 1) -> Floats:
    """Return linear interpolation weights, of shape (*shifts, places)."""
    return np.asarray((1 - abs(np.subtract.outer(shifts_px, places_px)) / pitch_px).clip(0))


def waves(shifts_px: ArrayLike, radians_per_px: Floats) -> Complexes:
    """Return the Fourier phase factors of shifts, of shape (*shifts, frequencies)."""
    return np.asarray(np.exp(-1j * np.multiply.outer(shifts_px, radians_per_px)))

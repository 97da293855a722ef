"""Non-negative least squares for many pixels that share a few materials."""

import numpy as np

from odis_rig.core.values import Floats

_ROUNDING = 1e-9
_BLOCK_ROUNDS = 6
_PIXELS_AT_ONCE = 50_000


def amounts_in(pixels: Floats, spectra: Floats) -> Floats:
    """Unmix `pixels` (values, ...) into `spectra` (materials, values), giving (materials, ...)."""
    spectra, flat = spectra.astype(float), pixels.reshape(len(pixels), -1)
    pivots = pivots_of(spectra @ spectra.T)
    amounts = np.empty((len(spectra), flat.shape[1]), np.float32)
    for first in range(0, flat.shape[1], _PIXELS_AT_ONCE):
        part = np.s_[:, first : first + _PIXELS_AT_ONCE]
        amounts[part] = non_negative(pivots, spectra @ flat[part])
    return amounts.reshape(-1, *pixels.shape[1:])


def pivots_of(gram: Floats) -> Floats:
    """Return a matrix for each active set, indexed by the bit mask of its absent materials.

    It maps a pixel's dot products with the materials to the amount of each present material, and to
    the gradient of the residual for each absent one.
    """
    count = len(gram)
    is_absent = np.arange(2**count)[:, None] >> np.arange(count) & 1
    return np.asarray(np.linalg.inv(np.where(is_absent[:, None], -np.eye(count), gram)))


def non_negative(pivots: Floats, overlaps: Floats) -> Floats:
    """Solve all pixels at once by block principal pivoting. SciPy's nnls takes one at a time.

    An active set is right if no value is negative. The first rounds flip every wrong bit. Later
    rounds flip only the lowest, which cannot cycle.
    """
    bits = 1 << np.arange(len(overlaps))
    floor = -_ROUNDING * abs(overlaps).max(axis=0)
    values = pivots[0] @ overlaps
    guesses = np.zeros(values.shape[1], int)
    wrong, unsettled = bits @ (values < floor), np.arange(len(guesses))
    for done in range(_BLOCK_ROUNDS + len(pivots)):
        if not len(left := np.flatnonzero(wrong)):
            break
        wrong, unsettled = wrong[left], unsettled[left]
        guesses[unsettled] ^= wrong if done < _BLOCK_ROUNDS else wrong & -wrong
        matrices = pivots.take(guesses[unsettled], axis=0)
        tried = np.einsum("pmn,np->mp", matrices, overlaps.take(unsettled, axis=1))
        values[:, unsettled] = tried
        wrong = bits @ (tried < floor[unsettled])
    return np.asarray(values.clip(0) * (guesses & bits[:, None] == 0))

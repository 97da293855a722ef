"""Non-negative least squares for many pixels that share a few materials."""

import numpy as np

from odis_rig.core.values import Floats

_ROUNDING = 1e-9
_BOLD_ROUNDS = 6
_PIXELS_AT_ONCE = 50_000


def amounts_in(pixels: Floats, spectra: Floats) -> Floats:
    """(materials, ...), from `pixels` (values, ...) and `spectra` (materials, values)."""
    spectra, flat = spectra.astype(float), pixels.reshape(len(pixels), -1)
    pivots = pivots_of(spectra @ spectra.T)
    amounts = np.empty((len(spectra), flat.shape[1]), np.float32)
    for first in range(0, flat.shape[1], _PIXELS_AT_ONCE):
        part = np.s_[:, first : first + _PIXELS_AT_ONCE]
        amounts[part] = non_negative(pivots, spectra @ flat[part])
    return amounts.reshape(-1, *pixels.shape[1:])


def pivots_of(gram: Floats) -> Floats:
    """A matrix for each guess at which materials are absent, numbered by the guess's bits.

    From a pixel's overlaps with the materials, it gives the amount of each one that is present,
    and the slope of the misfit along each one that is absent.
    """
    count = len(gram)
    is_absent = np.arange(2**count)[:, None] >> np.arange(count) & 1
    return np.asarray(np.linalg.inv(np.where(is_absent[:, None], -np.eye(count), gram)))


def non_negative(pivots: Floats, overlaps: Floats) -> Floats:
    """Block principal pivoting, on all pixels at once: SciPy's nnls takes one at a time.

    A guess is right where nothing comes out negative. At first every wrong bit is flipped, and
    later only the lowest, which cannot go round in circles.
    """
    bits = 1 << np.arange(len(overlaps))
    floor = -_ROUNDING * abs(overlaps).max(axis=0)
    values = pivots[0] @ overlaps
    guesses = np.zeros(values.shape[1], int)
    wrong, unsettled = bits @ (values < floor), np.arange(len(guesses))
    for done in range(_BOLD_ROUNDS + len(pivots)):
        if not len(left := np.flatnonzero(wrong)):
            break
        wrong, unsettled = wrong[left], unsettled[left]
        guesses[unsettled] ^= wrong if done < _BOLD_ROUNDS else wrong & -wrong
        matrices = pivots.take(guesses[unsettled], axis=0)
        tried = np.einsum("pmn,np->mp", matrices, overlaps.take(unsettled, axis=1))
        values[:, unsettled] = tried
        wrong = bits @ (tried < floor[unsettled])
    return np.asarray(values.clip(0) * (guesses & bits[:, None] == 0))

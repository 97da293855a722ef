"""Scenes that are sums of given materials, none of which has a negative amount."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.non_negative import non_negative, pivots_of
from odis_rig.core.values import Floats
from odis_rig.optics.basis import mix, nearest_coefficients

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


def to_mixture(coefficients: Tensor, basis: Tensor, materials: Tensor) -> Tensor:
    """The least change of the coefficients that leaves no amount negative."""
    corners = nearest_coefficients(basis, materials.T.to(basis) - basis[..., -1:], 1e-12)[0, :-1]
    # A further, heavy equation makes the amounts add up to one.
    heavy = 30 * float(corners.norm()) + 1
    spectra, pixels = functional.pad(corners.T, (0, 1), value=heavy), coefficients[0].clone()
    pixels[-1] = heavy
    amounts = torch.from_numpy(amounts_in(pixels.cpu().numpy(), spectra.cpu().numpy())).to(basis)
    change = mix(corners[None], functional.normalize(amounts, 1, 0)[None]) - coefficients[:, :-1]
    return functional.pad(change * (amounts == 0).any(0), (0, 0, 0, 0, 0, 1))

"""Scenes that are sums of given materials, none of which has a negative amount."""

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.non_negative import amounts_in
from odis_rig.optics.basis import mix, nearest_coefficients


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

"""Non-negativity constraints, on the bands or on the amounts of stated materials."""

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.non_negative import amounts_in
from odis_rig.optics.basis import mix, nearest_coefficients


def to_positive(coefficients: Tensor, basis: Tensor, lamp: Tensor) -> tuple[Tensor, Tensor]:
    """The change of the coefficients that removes negative bands, and their share of the light."""
    lack = mix(basis[..., :-1], coefficients[:, :-1]).add_(basis[..., -1:, None]).neg_().relu_()
    to_modes = nearest_coefficients(basis, torch.eye(lamp.shape[1]).to(lamp) - lamp.T[None], 1e-3)
    return mix(to_modes, lack), lack.sum(1, keepdim=True).clamp_(max=1)


def to_mixture(coefficients: Tensor, basis: Tensor, materials: Tensor) -> Tensor:
    """The least change of the coefficients that leaves no amount negative."""
    corners = nearest_coefficients(basis, materials.T.to(basis) - basis[..., -1:], 1e-12)[0, :-1]
    # An extra equation with a large weight makes the amounts sum to one.
    heavy = 30 * float(corners.norm()) + 1
    spectra, pixels = functional.pad(corners.T, (0, 1), value=heavy), coefficients[0].clone()
    pixels[-1] = heavy
    amounts = torch.from_numpy(amounts_in(pixels.cpu().numpy(), spectra.cpu().numpy())).to(basis)
    change = mix(corners[None], functional.normalize(amounts, 1, 0)[None]) - coefficients[:, :-1]
    return functional.pad(change * (amounts == 0).any(0), (0, 0, 0, 0, 0, 1))

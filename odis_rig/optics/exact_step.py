"""ADMM's data step, solved exactly for any curve and any border.

By Woodbury's identity the step needs only the inverse of AAᵀ + ρI, in measurement space. Its PAN
block is diagonal, so a Schur complement leaves one matrix as wide as all dispersed frames
side by side, which all rows share.
"""

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.optics.forward import Disperser


def _row_gram(taps: Tensor, mask: Tensor) -> Tensor:
    """The matrix D diag(mask) Dᵀ of a Disperser D, with a banded block for each two frames."""
    batch, frames, _, length = taps.shape
    lagged = functional.pad(taps, (length, length)).unfold(3, length, 1)
    products = torch.einsum("bfct,bgclt->bfglt", taps, lagged)
    diagonals = products @ mask.unfold(0, length, 1).flip(1).T
    index = torch.arange(diagonals.shape[4], device=taps.device)
    lag = (index - index[:, None]).clamp(-length, length) + length
    blocks = diagonals[:, :, :, lag, index[:, None]]
    return blocks.transpose(2, 3).reshape(batch, frames * len(index), -1)


def exact_increment(
    disperser: Disperser,
    pan_response: Tensor,
    lit: Tensor,
    seen: Tensor,
    dispersed_residual: Tensor,
    pan_residual: Tensor,
    rho: Tensor,
    pan_weight: Tensor,
) -> Tensor:
    """The δ that minimises  |Dδ − dispersed_residual|² + λ|Pδ − pan_residual|² + ρ|δ|².

    PAN sums the channels, each times `pan_response` (channels): ones, where they are bands.
    `lit` marks the extended columns that can hold light, and `seen` those among them that PAN
    sees; `pan_residual` is on the extended grid. `rho` and `pan_weight` (λ) are (batch, 1, 1, 1).
    """
    white = disperser.projected(pan_response[None, :, None])
    pan_share = pan_weight / (pan_weight * pan_response.square().sum() + rho)
    schur = _row_gram(disperser.taps, lit) - pan_share[:, 0] * _row_gram(white.taps, seen)
    schur = schur + rho[:, 0] * torch.eye(schur.shape[1], dtype=lit.dtype, device=lit.device)
    unexplained = (dispersed_residual - pan_share * white.forward(seen * pan_residual)).mT
    multiplier = torch.linalg.solve(schur, unexplained.flatten(1, 2)).reshape_as(unexplained).mT
    pan_multiplier = pan_share * seen * (pan_residual - white.adjoint(multiplier))
    return torch.addcmul(
        disperser.adjoint(multiplier) * lit, pan_multiplier, pan_response[:, None, None]
    )

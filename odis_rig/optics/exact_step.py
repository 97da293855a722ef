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
    r"""Solve ADMM's data step exactly, as an increment to the current cube.

    Parameters
    ----------
    disperser : Disperser
        The dispersion :math:`D`.
    pan_response : Tensor of shape (channels,)
        The weight of each channel in the PAN sum :math:`P`. For bands, these are all 1.
    lit : Tensor of shape (extended columns,)
        1 in the columns that can hold light, and 0 in the others.
    seen : Tensor of shape (extended columns,)
        1 in those lit columns that PAN sees, and 0 in the others.
    dispersed_residual : Tensor of shape (batch, frames, rows, sensor columns)
        The measured dispersed frames minus those of the current cube, :math:`r_d`.
    pan_residual : Tensor of shape (batch, 1, rows, extended columns)
        The same for PAN, :math:`r_p`, on the extended grid.
    rho : Tensor of shape (batch, 1, 1, 1)
        ADMM's penalty :math:`\rho`, above 0.
    pan_weight : Tensor of shape (batch, 1, 1, 1)
        The weight :math:`\lambda` of PAN, relative to the dispersed frames.

    Returns
    -------
    Tensor of shape (batch, channels, rows, extended columns)
        The increment :math:`\delta`. It is differentiable in the residuals and the weights.

    Notes
    -----
    The increment minimises

    .. math:: \|D\delta - r_d\|^2 + \lambda \|P\delta - r_p\|^2 + \rho \|\delta\|^2 .

    Woodbury's identity and a Schur complement reduce this to one dense system that all rows
    share. Its size is the number of frames times the number of sensor columns.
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

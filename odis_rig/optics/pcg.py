"""The paper's data step: conjugate gradients with an FFT-Woodbury preconditioner."""

import torch
from torch import Tensor

from odis_rig.optics.conjugate_gradients import ConjugateGradients, solve_with_gradient
from odis_rig.optics.forward import Disperser


def pcg_increment(
    disperser: Disperser,
    lit: Tensor,
    seen: Tensor,
    dispersed_residual: Tensor,
    pan_residual: Tensor,
    rho: Tensor,
    pan_weight: Tensor,
    iterations: int,
    preconditioned: bool = True,
) -> Tensor:
    """Approximate the data step of `exact_increment` by conjugate gradients, as the paper does.

    It is for one dispersed frame, and for channels that are bands.

    Parameters
    ----------
    disperser : Disperser
        The dispersion, for one frame.
    lit : Tensor of shape (extended columns,)
        1 in the columns that can hold light, and 0 in the others.
    seen : Tensor of shape (extended columns,)
        1 in those lit columns that PAN sees, and 0 in the others.
    dispersed_residual : Tensor of shape (batch, 1, rows, sensor columns)
        The measured dispersed frame minus that of the current cube.
    pan_residual : Tensor of shape (batch, 1, rows, extended columns)
        The same for PAN, on the extended grid.
    rho : Tensor of shape (batch, 1, 1, 1)
        ADMM's penalty, above 0.
    pan_weight : Tensor of shape (batch, 1, 1, 1)
        The weight of PAN, relative to the dispersed frame.
    iterations : int
        The number of iterations.
    preconditioned : bool, default True
        Whether to use the FFT-Woodbury preconditioner.

    Returns
    -------
    Tensor of shape (batch, bands, rows, extended columns)
        The increment to the cube. Its gradients are implicit: they cost one more solve.
    """

    def apply(cube: Tensor) -> Tensor:
        dispersed = lit * disperser.adjoint(disperser.forward(lit * cube))
        return dispersed + pan_weight * seen * cube.sum(1, keepdim=True) + rho * cube

    def solve(right_side: Tensor) -> Tensor:
        search = ConjugateGradients(lit * right_side)
        for _ in range(iterations):
            smoothed = search.residual
            if preconditioned:
                smoothed = cyclic_inverse(disperser, smoothed, rho, pan_weight)
            search.advance(apply(search.turn(lit * smoothed)))
        return search.solution

    right_side = lit * disperser.adjoint(dispersed_residual) + pan_weight * seen * pan_residual
    return solve_with_gradient(apply, solve, right_side)


def cyclic_inverse(disperser: Disperser, cube: Tensor, rho: Tensor, pan_weight: Tensor) -> Tensor:
    """Invert DᵀD + λPᵀP + ρI as if rows wrapped around: two rank-one updates per frequency."""
    transfer = disperser.transfer[:, 0]
    energy = transfer.abs().square().sum(1, keepdim=True)

    def without_pan(spectra: Tensor) -> Tensor:
        dispersed = (transfer * spectra).sum(1, keepdim=True)
        return torch.sub(spectra, transfer.conj() * dispersed / (rho + energy)) / rho

    spectra = without_pan(torch.fft.rfft(cube, disperser.fft_length))
    white = without_pan(torch.ones_like(transfer))
    pan = spectra.sum(1, keepdim=True) / (1 / pan_weight + white.sum(1, keepdim=True))
    solved: Tensor = torch.fft.irfft(spectra - white * pan, disperser.fft_length)
    return solved[..., : cube.shape[3]]

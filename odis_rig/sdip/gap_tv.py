"""GAP-TV (X. Yuan, 2016): projections onto the frame, in turn with total-variation denoising."""

import torch
from torch import Tensor

from odis_rig.core.progress import Advance, ignore
from odis_rig.sdip.bregman import LinearCamera

ROUNDS = 400
WEIGHT = 0.02
"""The weight of the total variation, for cubes whose peak is near 1."""
_DUAL_STEPS = 2
_DUAL_RATE = 0.24
_NO_PRIOR = 1e-6


def solve_gap_tv(
    operator: LinearCamera,
    frame: Tensor,
    start: Tensor,
    advance: Advance = ignore,
    *,
    weight: float = WEIGHT,
    rounds: int = ROUNDS,
) -> Tensor:
    """Run accelerated GAP-TV, which adds each round's residual to its target."""
    cube, target, flows = start, frame.clone(), start.new_zeros(2, *start.shape)
    for _ in range(rounds):
        target += frame - operator.forward(cube)
        cube = _denoised(operator.data_step(cube, target, _NO_PRIOR), flows, weight)
        advance(1 / rounds)
    return cube


def _denoised(cube: Tensor, flows: Tensor, weight: float) -> Tensor:
    """Denoise each band. The dual `flows` carry over between rounds, so few steps are enough."""

    def primal() -> Tensor:
        smoothed = cube + flows[0] + flows[1]
        smoothed[:, 1:] -= flows[0, :, :-1]
        smoothed[:, :, 1:] -= flows[1, :, :, :-1]
        return smoothed

    for _ in range(_DUAL_STEPS):
        smoothed = primal()
        flows[0, :, :-1].add_(smoothed.diff(dim=1), alpha=_DUAL_RATE)
        flows[1, :, :, :-1].add_(smoothed.diff(dim=2), alpha=_DUAL_RATE)
        flows /= (torch.hypot(flows[0], flows[1]) / weight).clamp_(min=1)
    return primal()

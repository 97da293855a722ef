"""Preconditioned conjugate gradients, and gradients through them."""

from collections.abc import Callable

import torch
from torch import Tensor


def dot(first: Tensor, second: Tensor) -> Tensor:
    """One inner product for each member of the batch."""
    products = [torch.dot(first[i].flatten(), second[i].flatten()) for i in range(len(first))]
    return torch.stack(products).view(-1, 1, 1, 1)


class ConjugateGradients:
    """Solves Hx = `right_side` from zero, for a batch of (channels, rows, columns).

    The caller applies H and the preconditioner M: each iteration is
    `advance(H(turn(M(residual))))`.
    """

    def __init__(self, right_side: Tensor) -> None:
        self.solution = torch.zeros_like(right_side)
        self.residual = right_side.clone()
        self.direction = torch.zeros_like(right_side)
        self.energy = torch.ones_like(right_side[:, :1, :1, :1])

    def turn(self, preconditioned: Tensor) -> Tensor:
        """Return the next search direction. It reuses the memory of `preconditioned`."""
        energy = dot(self.residual, preconditioned)
        self.direction = preconditioned.addcmul_(
            self.direction, energy / self.energy.clamp(min=1e-30)
        )
        self.energy = energy
        return self.direction

    def advance(self, applied: Tensor) -> None:
        step = self.energy / dot(self.direction, applied).clamp(min=1e-30)
        self.solution.addcmul_(self.direction, step)
        self.residual.addcmul_(applied, -step)


def solve_with_gradient(
    apply: Callable[[Tensor], Tensor], solve: Callable[[Tensor], Tensor], right_side: Tensor
) -> Tensor:
    """Solve a symmetric system Hx = b with implicit gradients, so that no iteration is stored.

    Since dx = H⁻¹ d(b − Hx), the backward pass is one more `solve`.
    """
    solve = torch.no_grad()(solve)
    solution = solve(right_side)
    if not torch.is_grad_enabled() or not (residual := right_side - apply(solution)).requires_grad:
        return solution
    carrier = residual - residual.detach()
    carrier.register_hook(solve)
    return solution + carrier

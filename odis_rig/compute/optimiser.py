"""Muon for the weight matrices and Adam for the rest, on float32 copies of the weights.

Muon steps along the orthogonalised momentum, which learns much more than Adam from the few
thousand steps that a CPU affords. torch's own takes matrices only, not convolutions.
"""

from collections import defaultdict

import torch
from torch import Tensor, distributed, nn

from odis_rig.compute.processor import layer_dtype

_MOMENTUM = 0.92
_WEIGHT_DECAY = 0.02


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton–Schulz steps, which bring each matrix's singular values near one."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    matrices = matrices.to(layer_dtype(matrices.device))
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


class Optimiser:
    """Keeps float32 copies of the weights, because bfloat16 is too coarse for small steps.

    Weights of one shape are stacked, so that a step is a few large operations.
    """

    def __init__(self, network: nn.Module, *, with_muon: bool) -> None:
        by_shape: dict[torch.Size, dict[str, Tensor]] = defaultdict(dict)
        for name, weight in network.named_parameters():
            if weight.requires_grad:
                by_shape[weight.shape][name] = weight
        self._groups = {
            torch.stack([weight.detach().float() for weight in group.values()]).contiguous(): group
            for group in by_shape.values()
        }
        self._momenta = {
            stack: torch.zeros_like(stack) for stack in self._groups if with_muon and stack.ndim > 2
        }
        self._adam = torch.optim.Adam([one for one in self._groups if one not in self._momenta])

    def state(self) -> dict[str, Tensor]:
        """The weights and the optimiser's state, for a checkpoint."""
        state: dict[str, Tensor] = {}
        for index, stack in enumerate(self._groups):
            kept = {"weights": stack, **self._adam.state.get(stack, {})}
            if stack in self._momenta:
                kept["momentum"] = self._momenta[stack]
            state |= {f"{index}.{name}": value.contiguous() for name, value in kept.items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        stacks = list(self._groups)
        for key, value in state.items():
            index, name = key.split(".")
            stack = stacks[int(index)]
            if name in ("weights", "momentum"):
                (stack if name == "weights" else self._momenta[stack]).copy_(value)
            else:  # Adam keeps its count of steps on the CPU
                self._adam.state[stack][name] = value if name == "step" else value.to(stack)
        self.copy_to_network()

    @torch.no_grad()
    def copy_to_network(self) -> None:
        """Copy the current weights into the network, in its own precision."""
        for stack, group in self._groups.items():
            for exact, weight in zip(stack, group.values(), strict=True):
                weight.copy_(exact)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Take one step along the gradients, averaged over all processes."""
        for stack, group in self._groups.items():
            stack.grad = torch.zeros_like(stack)
            for gradient, weight in zip(stack.grad, group.values(), strict=True):
                if weight.grad is not None:
                    gradient.copy_(weight.grad)
                    weight.grad = None
            if distributed.is_initialized():
                distributed.all_reduce(stack.grad)
                stack.grad /= distributed.get_world_size()
        if not torch.isfinite(nn.utils.clip_grad_norm_(list(self._groups), 1.0)):
            return
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        for stack, momentum in self._momenta.items():
            assert stack.grad is not None
            momentum.lerp_(stack.grad, 1 - _MOMENTUM)
            update = _orthogonalised(stack.grad.lerp_(momentum, _MOMENTUM).flatten(2))
            stack.mul_(1 - rate * _WEIGHT_DECAY)
            stack.sub_(update.reshape(stack.shape), alpha=0.2 * rate * max(update.shape[1:]) ** 0.5)
        self.copy_to_network()

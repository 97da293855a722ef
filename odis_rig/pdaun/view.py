"""What the stages are shown of the guided solver's answer."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.guided.settings import Settings
from odis_rig.guided.solver import Estimate
from odis_rig.guided.system import data_weight
from odis_rig.optics.grid import Grid, halved, operator

DETAIL_MAPS = 4
_SHARES_OF_TRAVEL = (1, -1, 0.5, -0.5)


class View(NamedTuple):
    """On the grid binned by four. The first frame is the most dispersed."""

    start: Estimate
    detail: Tensor
    """What the start has seen that this grid is too coarse for, which tells how sure it is."""

    @classmethod
    def of(cls, start: Estimate) -> "View":
        """Of a sweep's frames it keeps the outermost of each side, and those half way out."""
        spreads = spreads_px(start.grid.taps)[0].tolist()
        widest = max(spreads, key=lambda spread: round(abs(spread), 2))
        left, chosen = dict(enumerate(spreads)), []
        for share in _SHARES_OF_TRAVEL[: len(left)]:
            chosen.append(min(left, key=lambda frame: abs(left[frame] - share * widest)))
            del left[chosen[-1]]
        pan, unknown, *frames = start.grid
        start = start._replace(grid=Grid(pan, unknown, *(part[:, chosen] for part in frames)))
        return cls(start.coarsened(), _detail(start))

    def flipped(self, axes: list[int]) -> "View":
        grid, coefficients, basis = self.start
        grid = Grid(*(part.flip(axes) for part in grid))
        return View(Estimate(grid, coefficients.flip(axes), basis), self.detail.flip(axes))


def spreads_px(taps: Tensor) -> Tensor:
    """How far red lands to the right of blue in each frame: (batch, frames)."""
    return (taps[:, :, 0] - taps[:, :, -1]).cumsum(2).sum(2)


def _detail(start: Estimate) -> Tensor:
    """PAN's texture along and across the rows, the colour's, and the misfit in sigmas."""
    grid, coefficients, basis = start
    log_pan, broad, lamp = (grid.pan + 0.01).log(), coefficients[:, :2], basis[..., -1]
    misfit = start.misfit().square_()
    misfit = halved(misfit.mul_(data_weight(grid, 2, Settings())))
    to_scene = operator(grid).projected(lamp[..., None] / misfit.shape[1]).binned()
    powers = [
        30**2 * _step_power(log_pan, 3),
        30**2 * _step_power(log_pan, 2),
        20**2 * (_step_power(broad, 2) + _step_power(broad, 3)),
        4**2 * to_scene.adjoint(misfit).clamp(min=0),
    ]
    return torch.cat(powers, 1).sqrt().asinh() - 1


def _step_power(field: Tensor, dim: int) -> Tensor:
    """The mean square step between neighbours along `dim`, binned by two."""
    steps = field.diff(dim=dim).square_().sum(1, keepdim=True)
    padded = functional.pad(steps, (1, 1) if dim == 3 else (0, 0, 1, 1))
    return functional.avg_pool2d(padded, (2, 3) if dim == 3 else (3, 2), 2)

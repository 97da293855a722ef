"""The denoiser's last layer: one guided solve, whose weights the network sets.

Spectra show only at edges, so a change of colour in one place implies changes all along its row.
Convolutions learn that slowly. Here the network only says where colours are alike and how sure it
is of each, and least squares carries the consequences as far as they reach.
"""

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.guided.settings import Settings
from odis_rig.guided.system import ColourSystem, colour_gain, data_weight, edge_weights
from odis_rig.optics.conjugate_gradients import solve_with_gradient
from odis_rig.optics.grid import Grid, doubled, operator

CONTROL_COUNT = 6
"""Edge weights down and right, anchors of broad and narrow modes, data weight, misfit to remove."""


def spread(
    coarse: Grid,
    basis: Tensor,
    light: Tensor,
    misfit: Tensor,
    start_misfit: Tensor,
    controls: Tensor,
    iterations: int = 14,
) -> Tensor:
    """The change of coefficients that fits the dispersed frames again, as the warm start did.

    `light` is PAN times the coefficients. `coarse` and `controls` are binned by two from its grid.
    """
    count, settings = light.shape[1] - 1, Settings()
    chroma = functional.avg_pool2d(light[:, :count].detach(), 2) / coarse.pan
    factors = torch.exp(5 * torch.tanh(controls[:, :5] * 0.4))
    down = edge_weights(coarse, chroma, 8, 2, settings) * factors[:, 0:1, 1:]
    right = edge_weights(coarse, chroma, 8, 3, settings) * factors[:, 1:2, :, 1:]
    broad = factors[:, 2:3].expand(-1, 2, -1, -1)
    narrow = factors[:, 3:4].expand(-1, count - 1, -1, -1)
    anchor = 30 * (coarse.pan + settings.dark_level) * torch.cat([broad, narrow], 1)
    to_sensor = operator(coarse).projected(basis[:, :, count:])
    weight = data_weight(coarse, 4, settings) * to_sensor.forward(factors[:, 4:5]).clamp(min=0)
    gain = colour_gain(coarse, settings)
    system = ColourSystem(operator(coarse).projected(basis), gain, weight, down, right, anchor)

    accepted = (1 - to_sensor.forward(controls[:, 5:6])) * functional.avg_pool2d(start_misfit, 2)
    right_side = system.back_project(functional.avg_pool2d(misfit, 2) - accepted)
    if torch.jit.is_scripting():  # type: ignore[attr-defined]
        change = system.solve(right_side, iterations)
    else:
        change = _solve_with_gradient(system, right_side, iterations)
    return doubled(change * gain) / doubled(coarse.pan)


@torch.jit.unused
def _solve_with_gradient(system: ColourSystem, right_side: Tensor, iterations: int) -> Tensor:
    return solve_with_gradient(
        system.apply, lambda side: system.solve(side, iterations), right_side
    )

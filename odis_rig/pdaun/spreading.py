"""The denoiser's last layer: one guided solve, whose weights the network sets.

Spectra show only at edges, so a change of colour in one place implies changes all along its row.
Convolutions learn that slowly. Here the network only says where colours are alike and how sure it
is of each, and least squares carries the consequences as far as they reach.
"""

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.guided.settings import Settings
from odis_rig.guided.system import (
    ColourSystem,
    add_laplacian,
    colour_gain,
    data_weight,
    edge_weights,
)
from odis_rig.optics.conjugate_gradients import solve_with_gradient
from odis_rig.optics.grid import Grid, halved, operator

_VOTED_MODES = 4
_CONTROLS = (5, 1, 2, 1, _VOTED_MODES, 1)
"""Factors of the edge weights down and right, of broad and narrow modes' anchors and of the data
weight; the misfit to remove; the steps of colour to remove, down and right; the colour to remove;
the change that each pixel votes for; and a factor of all anchors."""
CONTROL_COUNT = sum(_CONTROLS)
_ITERATIONS = 36
_COARSE_ITERATIONS = 50
_STAGES_PIXEL_PX = 4


def spread(
    grid: Grid, basis: Tensor, light: Tensor, misfit: Tensor, start_misfit: Tensor, controls: Tensor
) -> Tensor:
    """The change of coefficients that fits the dispersed frames again, as the warm start did.

    `light` is PAN times the coefficients. It and the misfits are on the stages' grid. The rest,
    and the change, are on `grid`, which is that one or is binned by two.
    """
    binning, count, settings = light.shape[2] // grid.pan.shape[2], light.shape[1] - 1, Settings()
    pixel_px = _STAGES_PIXEL_PX * binning
    light, misfit, start_misfit = (
        halved(image) if binning > 1 else image for image in (light, misfit, start_misfit)
    )
    chroma = light[:, :count].detach() / grid.pan
    logs, unwanted_misfit, unwanted_steps, unwanted_colour, votes, hold = controls.split(
        _CONTROLS, 1
    )
    logs = 5 * torch.tanh(0.4 * logs)
    # A factor common to all weights changes nothing, but the gradient of an unfinished solve says
    # that it does, and would drive them all to their limit.
    common = logs[:, [0, 1, 4]].mean((1, 2, 3), keepdim=True)
    to_lower, to_next, broad, narrow, trust = (logs - common + common.detach()).exp().split(1, 1)
    down = edge_weights(grid, chroma, pixel_px, 2, settings) * to_lower[:, :, 1:]
    right = edge_weights(grid, chroma, pixel_px, 3, settings) * to_next[..., 1:]
    area = 30 * (pixel_px / 8) ** 2 * (grid.pan + settings.dark_level)
    area = area * torch.exp(8 * torch.tanh(hold / 4))
    anchor = torch.cat([area * broad] * 2 + [area * narrow] * (count - 1), 1)
    to_sensor = operator(grid).projected(basis[:, :, count:])
    weight = data_weight(grid, pixel_px // 2, settings) * to_sensor.forward(trust).clamp(min=0)
    gain = colour_gain(grid, settings)
    system = ColourSystem(operator(grid).projected(basis), gain, weight, down, right, anchor)

    wanted = functional.pad(0.3 * votes, (0, 0, 0, 0, 0, count - _VOTED_MODES))
    pulls = add_laplacian(
        anchor[:, :count] * (wanted - 0.2 * unwanted_colour * chroma),
        chroma,
        -0.2 * down * unwanted_steps[:, :1, 1:],
        -0.2 * right * unwanted_steps[:, 1:, :, 1:],
    )
    right_side = system.back_project(
        misfit - (1 - to_sensor.forward(unwanted_misfit)) * start_misfit
    )
    right_side = right_side + functional.pad(pulls, (0, 0, 0, 0, 0, 1))
    iterations = _ITERATIONS if binning == 1 else _COARSE_ITERATIONS
    change = solve_with_gradient(
        system.apply, lambda one: system.solve(one, iterations), right_side
    )
    return change * (gain / grid.pan)

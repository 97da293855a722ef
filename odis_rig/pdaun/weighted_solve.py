"""One guided solve whose weights the network sets: each denoiser's last layer, and the polish.

Spectra show only at edges, so a change of colour in one place implies changes all along its row.
Convolutions learn that slowly. Here the network only says where colours are alike and how sure it
is of each, and least squares carries the consequences as far as they reach.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.guided.constraints import KnownAreas
from odis_rig.guided.estimate import ColourEstimate
from odis_rig.guided.settings import DEFAULT, GuidedSettings
from odis_rig.guided.system import add_laplacian, colour_system
from odis_rig.optics.basis import mix
from odis_rig.optics.conjugate_gradients import solve_with_gradient
from odis_rig.optics.grid import operator

_VOTED_MODES = 4
_CONTROLS = (5, 1, 2, 1, _VOTED_MODES, 1)
"""Factors of the edge weights down and right, of broad and narrow modes' anchors and of the data
weight; the misfit to remove; the steps of colour to remove, down and right; the colour to remove;
the change that each pixel votes for; and a factor of all anchors."""
CONTROL_COUNT = sum(_CONTROLS)


class WeightedSolveSettings(NamedTuple):
    """One solve, as it is while all controls are zero."""

    pixel_px: int
    iterations: int
    anchor_weight: float
    """The pull towards the colours as they came, for each of the grid's pixels."""
    unwanted_misfit: float = 0
    """The share of the start's misfit that is removed."""
    unwanted_steps: float = 0
    """The share of each step between the colours as they came that the prior resists."""
    modes: int | None = None
    settings: GuidedSettings = DEFAULT


def spread(
    estimate: ColourEstimate,
    misfit: Tensor,
    start_misfit: Tensor,
    controls: Tensor,
    how: WeightedSolveSettings,
    areas: KnownAreas,
    from_smooth: Tensor | None = None,
) -> Tensor:
    """The change of coefficients that takes the estimate's `misfit` back to that of its start.

    Votes are for smooth modes. The matrix `from_smooth` takes them to those of another basis.
    """
    grid, coefficients, basis = estimate
    chroma, count = coefficients[:, :-1].detach(), coefficients.shape[1] - 1
    logs, unwanted_misfit, unwanted_steps, unwanted_colour, votes, hold = controls.split(
        _CONTROLS, 1
    )
    logs = 5 * torch.tanh(0.4 * logs)
    # A factor common to all weights changes nothing, but the gradient of an unfinished solve says
    # that it does, and would drive them all to their limit.
    common = logs[:, [0, 1, 4]].mean((1, 2, 3), keepdim=True)
    to_lower, to_next, broad, narrow, trust = (logs - common + common.detach()).exp().split(1, 1)
    area = grid.pan + how.settings.dark_level
    held = how.anchor_weight * area * torch.exp(8 * torch.tanh(hold / 4))
    anchor = torch.cat([held * (broad if mode < 2 else narrow) for mode in range(count + 1)], 1)
    system = colour_system(grid, basis, chroma, anchor, how.pixel_px, how.settings)
    system.free_modes = how.modes
    to_sensor = operator(grid).projected(basis[:, :, count:])
    system.weight = system.weight * to_sensor.forward(trust).clamp(min=0)
    system.down, system.right = system.down * to_lower[:, :, 1:], system.right * to_next[..., 1:]

    to_modes = torch.eye(count).to(votes)[None] if from_smooth is None else from_smooth
    wanted = mix(0.3 * to_modes[:, :count, :_VOTED_MODES].expand(len(votes), -1, -1), votes)
    resisted = -how.unwanted_steps - 0.2 * unwanted_steps
    pulls = add_laplacian(
        anchor[:, :count] * (wanted - 0.2 * unwanted_colour * chroma),
        chroma,
        system.down * resisted[:, :1, 1:],
        system.right * resisted[:, 1:, :, 1:],
    )
    kept = 1 - how.unwanted_misfit - to_sensor.forward(unwanted_misfit)
    right_side = system.back_project(misfit - kept * start_misfit)
    right_side = right_side + functional.pad(pulls, (0, 0, 0, 0, 0, 1))
    known = how.settings.known_weight * how.pixel_px**2 * area
    system.hold(areas, known, coefficients, basis, right_side)
    change = solve_with_gradient(
        system.apply, lambda one: system.solve(one, how.iterations), right_side
    )
    return torch.cat([change[:, :-1], change[:, -1:] * system.gain[:, -1:] / grid.pan], 1)

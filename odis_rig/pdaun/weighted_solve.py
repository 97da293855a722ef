"""A guided solve whose weights the network sets. It ends each stage, and the polisher uses it.

Spectra show only at edges, so a change of colour in one place implies changes all along its row.
Convolutions learn that slowly. Here the network sets only the weights and targets of the prior, and
least squares propagates their effect over any distance.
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

_PROPOSED_MODES = 4
_CONTROLS = (5, 1, 2, 1, _PROPOSED_MODES, 1)
"""The channel counts of the controls, in order: log factors of the edge weights down and right, of
the broad and the narrow modes' anchors, and of the data weight; the residual to remove; the colour
gradients to remove, down and right; the colour to remove; each pixel's proposed change; and a log
factor of all anchors."""
CONTROL_COUNT = sum(_CONTROLS)


class WeightedSolveSettings(NamedTuple):
    """The settings of one solve when all controls are zero."""

    pixel_px: int
    iterations: int
    anchor_weight: float
    """The anchor to the input colours, per pixel of the grid."""
    unwanted_misfit: float = 0
    """The share of the start's misfit that is removed."""
    unwanted_steps: float = 0
    """The share of the input colours' gradient that the smoothness prior penalises."""
    modes: int | None = None
    settings: GuidedSettings = DEFAULT


def weighted_solve(
    estimate: ColourEstimate,
    misfit: Tensor,
    start_misfit: Tensor,
    controls: Tensor,
    options: WeightedSolveSettings,
    areas: KnownAreas,
    from_smooth: Tensor | None = None,
) -> Tensor:
    """Return the change of coefficients that brings `misfit` back to `start_misfit`.

    The controls propose changes in smooth modes. `from_smooth` converts those to another basis.
    """
    grid, coefficients, basis = estimate
    chroma, count = coefficients[:, :-1].detach(), coefficients.shape[1] - 1
    logs, unwanted_misfit, unwanted_steps, unwanted_colour, proposals, log_anchor = controls.split(
        _CONTROLS, 1
    )
    logs = 5 * torch.tanh(0.4 * logs)
    # A factor common to all weights changes nothing, but the gradient of an unfinished solve says
    # that it does, and would drive them all to their limit.
    common = logs[:, [0, 1, 4]].mean((1, 2, 3), keepdim=True)
    to_lower, to_next, broad, narrow, data = (logs - common + common.detach()).exp().split(1, 1)
    area = grid.pan + options.settings.dark_level
    shared = options.anchor_weight * area * torch.exp(8 * torch.tanh(log_anchor / 4))
    anchor = torch.cat([shared * (broad if mode < 2 else narrow) for mode in range(count + 1)], 1)
    system = colour_system(grid, basis, chroma, anchor, options.pixel_px, options.settings)
    system.free_modes = options.modes
    to_sensor = operator(grid).projected(basis[:, :, count:])
    system.weight = system.weight * to_sensor.forward(data).clamp(min=0)
    system.down, system.right = system.down * to_lower[:, :, 1:], system.right * to_next[..., 1:]

    to_modes = torch.eye(count).to(proposals)[None] if from_smooth is None else from_smooth
    wanted = mix(
        0.3 * to_modes[:, :count, :_PROPOSED_MODES].expand(len(proposals), -1, -1), proposals
    )
    resisted = -options.unwanted_steps - 0.2 * unwanted_steps
    prior_terms = add_laplacian(
        anchor[:, :count] * (wanted - 0.2 * unwanted_colour * chroma),
        chroma,
        system.down * resisted[:, :1, 1:],
        system.right * resisted[:, 1:, :, 1:],
    )
    kept = 1 - options.unwanted_misfit - to_sensor.forward(unwanted_misfit)
    right_side = system.back_project(misfit - kept * start_misfit)
    right_side = right_side + functional.pad(prior_terms, (0, 0, 0, 0, 0, 1))
    known = options.settings.known_weight * options.pixel_px**2 * area
    system.constrain(areas, known, coefficients, basis, right_side)
    change = solve_with_gradient(
        system.apply, lambda one: system.solve(one, options.iterations), right_side
    )
    return torch.cat([change[:, :-1], change[:, -1:] * system.gain[:, -1:] / grid.pan], 1)

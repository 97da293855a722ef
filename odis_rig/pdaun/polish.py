"""Brings colours that the stages corrected on their coarse grid to finer ones.

A guided solve on each gives them PAN's edges, and fits them to the detail of the frames again. On
the camera's own pixels the polisher steers that solve, and then adds what no smooth solve can:
gloss, and the colour fringes of a lens.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.guided.schedule import is_wide
from odis_rig.guided.settings import settings_for
from odis_rig.guided.solver import NOTHING, Estimate, Knowledge
from odis_rig.guided.system import add_laplacian, colour_system, data_weight
from odis_rig.optics.grid import Grid, doubled_colour, lamp_frames, operator
from odis_rig.pdaun.layers import local_mean
from odis_rig.pdaun.polisher import Correction, Steering
from odis_rig.pdaun.spreading import CONTROL_COUNT, Spreading, solved_change, spread

BROAD_MODES = 3
_SEEN_MODES, _CORRECTED_MODES = 5, 7
_SHARES = (_CORRECTED_MODES, 3 * BROAD_MODES, 1)
"""A step of the modes; the broad ones' share in PAN's texture and two slopes; and PAN's noise."""
_CONTROL_GAINS = (8, 8, 3, 3, 6, 1, 3, 3, 0.1, 0.3, 0.3, 0.3, 0.3, 4)
"""Weights have far to go from their defaults, and the colours of large areas should stay."""
_SOLVES = {2: (50, 1.0, 0.03), 1: (16, 8.0, 0.02)}
"""For each binning: the iterations, the anchor's weight and the model's error."""
_WIDE_ITERATIONS = 12


class Polisher(nn.Module):
    """Untrained, it leaves the solve at its defaults and corrects nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.steering = Steering(2 * _SEEN_MODES + 2 * BROAD_MODES + 9, CONTROL_COUNT)
        self.correction = Correction(_SEEN_MODES + BROAD_MODES + 4, sum(_SHARES))


class Draft(NamedTuple):
    """What the stages have made of the start."""

    estimate: Estimate
    change: Tensor
    """Of the broad modes, from the start's."""
    error: Tensor
    """As they expect it, as a share of the mean band."""

    def doubled(self, grid: Grid) -> "Draft":
        coarse, coefficients, basis = self.estimate
        images = (coefficients, self.change, self.error)
        coefficients, change, error = (doubled_colour(image, coarse.pan) for image in images)
        return Draft(Estimate(grid, coefficients, basis), change, error)


def _spreading(grid: Grid, pixel_px: int) -> Spreading:
    iterations, anchor_weight, model_error = _SOLVES[pixel_px]
    if is_wide(grid.pan.shape[3] * pixel_px):
        iterations = _WIDE_ITERATIONS
    settings = settings_for(grid.dispersed.shape[1])
    settings = settings._replace(model_error=model_error, noise_weight=1.3, pan_contrast=0.05)
    return Spreading(pixel_px, iterations, anchor_weight, settings, 1, unwanted_steps=0.5)


def refitted(estimate: Estimate, knowledge: Knowledge = NOTHING) -> Estimate:
    """On pixels binned by two, where no layer steers the solve."""
    grid, coefficients, basis = estimate
    how, chroma = _spreading(grid, 2), coefficients[:, :-1]
    anchor = how.anchor_weight * (grid.pan + how.settings.dark_level)
    system = colour_system(grid, basis, chroma, anchor, how.pixel_px, how.settings)
    system.free_levels(lamp_frames(grid, basis[..., -1]), how.settings.level_spread)
    right_side = system.back_project(estimate.misfit())
    down, right = (-how.unwanted_steps * weights for weights in (system.down, system.right))
    add_laplacian(right_side[:, :-1], chroma, down, right)
    change = solved_change(estimate, system, right_side, how, knowledge)
    return estimate._replace(coefficients=change.add_(coefficients))


def polish(
    polisher: Polisher, draft: Draft, pan_noise: Tensor, knowledge: Knowledge = NOTHING
) -> tuple[Tensor, Tensor]:
    """The changes of the coefficients and of PAN, for a draft on the camera's pixels."""
    grid, coefficients, basis = estimate = draft.estimate
    how = _spreading(grid, 1)
    weight, misfit = data_weight(grid, 1, how.settings), estimate.misfit()
    seen = operator(grid).projected(basis[..., [*range(_SEEN_MODES), -1]])
    per_response = seen.taps.square().sum((1, 3)).clamp(min=1e-4).rsqrt()[:, :, None, None]

    def traced(misfit: Tensor) -> Tensor:
        return seen.adjoint(_compressed(3 * misfit * weight.sqrt())) * per_response

    log_pan, broad = (grid.pan + 0.01).log(), coefficients[:, :BROAD_MODES]
    texture, (sigma, removed) = log_pan - local_mean(log_pan, 3), pan_noise.split(1, 1)
    of_pan = [_compressed(20 * texture), ((sigma + 1e-3).log() + 4) / 1.5, removed / (sigma + 1e-6)]
    evidence = operator(grid).projected(basis[..., -1:]).adjoint(weight)
    controls, memory = polisher.steering(
        [
            *of_pan,
            (log_pan + 2) / 1.5,
            2 * grid.pan.sqrt() - 1,
            _compressed(4 * (log_pan - local_mean(log_pan, 7))),
            draft.error.log() + 2,
            (evidence.clamp(min=1).log() - 7) / 2,
            2 * torch.tanh(coefficients[:, :_SEEN_MODES]),
            _compressed(60 * (broad - local_mean(broad, 3))),
            2 * torch.tanh(4 * draft.change),
            traced(misfit),
        ]
    )
    controls = controls * controls.new_tensor(_CONTROL_GAINS)[:, None, None]
    change = spread(estimate, misfit, misfit, controls, how, knowledge)

    left = misfit - operator(grid).projected(basis).forward(grid.pan * change.detach())
    shown = _compressed(40 * change[:, :BROAD_MODES].detach())
    step, amounts, noise = polisher.correction([*of_pan, shown, traced(left)], memory).split(
        _SHARES, 1
    )
    shapes = torch.stack([2 * texture, *torch.gradient(log_pan, dim=(2, 3))], 1)
    fringes = (shapes * amounts.unflatten(1, (3, BROAD_MODES))).sum(1)
    for part in (0.07 * step, fringes):
        change = change + functional.pad(part, (0, 0, 0, 0, 0, change.shape[1] - part.shape[1]))
    return change, 0.3 * noise * sigma


def _compressed(image: Tensor) -> Tensor:
    """Linear near zero, and a root beyond one."""
    return image * (1 + image.abs()).rsqrt()

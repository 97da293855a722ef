"""The network's part in the refinement, on the camera's own pixels.

The polisher sets the weights of that solve. It then adds what a smooth solve cannot: gloss, and the
colour fringes of a lens.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from odis_rig.guided.constraints import NO_AREAS, KnownAreas
from odis_rig.guided.estimate import ColourEstimate, banded
from odis_rig.guided.refinement import doubled_rows
from odis_rig.guided.settings import DEFAULT, REFINEMENT_SETTINGS
from odis_rig.guided.system import data_weight
from odis_rig.optics.basis import mix, nearest_coefficients, rebased
from odis_rig.optics.grid import operator, pair_means
from odis_rig.pdaun.layers import local_mean
from odis_rig.pdaun.polisher import Correction, Steering
from odis_rig.pdaun.stage_inputs import smooth_basis
from odis_rig.pdaun.weighted_solve import CONTROL_COUNT, WeightedSolveSettings, weighted_solve

BROAD_MODES = 3
_SEEN_MODES, _CORRECTED_MODES = 5, 7
_SHARES = (_CORRECTED_MODES, 3 * BROAD_MODES, 1)
"""The correction's channels: a step of the modes, the broad modes' dependence on PAN's texture and
its two gradients, and PAN's noise."""
_CONTROL_GAINS = (8, 8, 3, 3, 6, 1, 3, 3, 0.1, 0.3, 0.3, 0.3, 0.3, 4)
"""The gains are large for the weights, and small for controls that change large areas' colours."""
_SOLVE = WeightedSolveSettings(1, DEFAULT.polish_iterations, DEFAULT.refinement_anchor, 1)._replace(
    unwanted_steps=DEFAULT.refinement_steps,
    modes=DEFAULT.refinement_modes,
    settings=REFINEMENT_SETTINGS,
)


class Polisher(nn.Module):
    """The networks around the last solve. Untrained, they leave it at its defaults."""

    def __init__(self) -> None:
        super().__init__()
        self.steering = Steering(2 * _SEEN_MODES + 2 * BROAD_MODES + 9, CONTROL_COUNT)
        self.correction = Correction(_SEEN_MODES + BROAD_MODES + 4, sum(_SHARES))


class StageOutput(NamedTuple):
    """The result of the stages, on the warm start's grid."""

    estimate: ColourEstimate
    change: Tensor
    """The change of the broad modes from the warm start."""
    error: Tensor
    """The error that the stages expect, as a share of the mean band."""
    lamp: Tensor

    def doubled(self, strip: ColourEstimate, rows: slice) -> "StageOutput":
        """Upsample to the given `rows` of the camera's pixels, whose estimate is `strip`."""
        pan = self.estimate.grid.pan
        change, error = (doubled_rows(one, pan, rows) for one in (self.change, self.error))
        return StageOutput(strip, change, error, self.lamp)


def polish(
    polisher: Polisher, stage_output: StageOutput, pan_noise: Tensor, areas: KnownAreas = NO_AREAS
) -> tuple[Tensor, Tensor]:
    """Return the changes of the coefficients and of PAN, all on the camera's pixels."""
    grid, _, basis = estimate = stage_output.estimate
    weight, misfit = data_weight(grid, _SOLVE.settings), estimate.misfit()
    learnt, smooth = banded(basis), smooth_basis(stage_output.lamp)
    coefficients = rebased(estimate.coefficients, learnt, smooth)
    corrected = smooth[..., :_CORRECTED_MODES]
    from_smooth = nearest_coefficients(learnt, corrected, DEFAULT.network_ridge)
    to_broad = nearest_coefficients(smooth, learnt[..., :-1])[:, :BROAD_MODES]
    in_bands = operator(grid._replace(taps=pair_means(grid.taps, 2)))
    seen = in_bands.projected(smooth[..., [*range(_SEEN_MODES), -1]])
    per_response = seen.taps.square().sum((1, 3)).clamp(min=1e-4).rsqrt()[:, :, None, None]

    def back_projected(misfit: Tensor) -> Tensor:
        return seen.adjoint(_compressed(3 * misfit * weight.sqrt())) * per_response

    log_pan, broad = (grid.pan + 0.01).log(), coefficients[:, :BROAD_MODES]
    texture, (sigma, removed) = log_pan - local_mean(log_pan, 3), pan_noise.split(1, 1)
    of_pan = [_compressed(20 * texture), ((sigma + 1e-3).log() + 4) / 1.5, removed / (sigma + 1e-6)]
    precision = in_bands.projected(smooth[..., -1:]).adjoint(weight)
    controls, memory = polisher.steering(
        [
            *of_pan,
            (log_pan + 2) / 1.5,
            2 * grid.pan.sqrt() - 1,
            _compressed(4 * (log_pan - local_mean(log_pan, 7))),
            stage_output.error.log() + 2,
            (precision.clamp(min=1).log() - 7) / 2,
            2 * torch.tanh(coefficients[:, :_SEEN_MODES]),
            _compressed(60 * (broad - local_mean(broad, 3))),
            2 * torch.tanh(4 * stage_output.change),
            back_projected(misfit),
        ]
    )
    controls = controls * controls.new_tensor(_CONTROL_GAINS)[:, None, None]
    change = weighted_solve(estimate, misfit, misfit, controls, _SOLVE, areas, from_smooth)

    left = estimate._replace(coefficients=estimate.coefficients + change.detach()).misfit()
    shown = _compressed(40 * mix(to_broad, change[:, :-1].detach()))
    maps = polisher.correction([*of_pan, shown, back_projected(left)], memory)
    step, amounts, noise = maps.split(_SHARES, 1)
    shapes = torch.stack([2 * texture, *torch.gradient(log_pan, dim=(2, 3))], 1)
    fringes = (shapes * amounts.unflatten(1, (3, BROAD_MODES))).sum(1)
    change = change + mix(0.07 * from_smooth, step) + mix(from_smooth[..., :BROAD_MODES], fringes)
    return change, 0.3 * noise * sigma


def _compressed(image: Tensor) -> Tensor:
    """Compress large values: linear near zero, and like a square root beyond one."""
    return image * (1 + image.abs()).rsqrt()

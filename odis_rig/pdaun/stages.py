"""PDAUN: ADMM unrolled, with an exact data step and a learned, PAN-guided prior in each stage.

It works on the grid binned by four and corrects the guided solver's estimate, whose errors lie
mostly in the colours of whole objects.
"""

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.guided.constraints import NO_AREAS, KnownAreas
from odis_rig.guided.estimate import ColourEstimate
from odis_rig.guided.settings import DEFAULT, STAGE_SETTINGS
from odis_rig.guided.system import colour_gain
from odis_rig.optics.basis import colour_of
from odis_rig.optics.grid import Grid, doubled, doubled_colour, halved, operator, paired
from odis_rig.pdaun.data_term import DataTerm
from odis_rig.pdaun.layers import local_mean
from odis_rig.pdaun.network import CHANNELS, SPECTRAL_SAMPLES, Pdaun
from odis_rig.pdaun.stage_inputs import MODES, StageInputs
from odis_rig.pdaun.weighted_solve import CONTROL_COUNT, WeightedSolveSettings, weighted_solve

_FINE_SHARES = (CHANNELS, 1, SPECTRAL_SAMPLES, 1, CONTROL_COUNT)
_EARLY = WeightedSolveSettings(
    8, DEFAULT.stage_iterations[0], DEFAULT.stage_anchors[0], settings=STAGE_SETTINGS
)
_LAST = WeightedSolveSettings(4, DEFAULT.stage_iterations[1], DEFAULT.stage_anchors[1])


def unrolled(
    network: Pdaun, stage_inputs: StageInputs, areas: KnownAreas = NO_AREAS
) -> tuple[list[Tensor], Tensor]:
    """Return each stage's colour, and the log of the last stage's expected error.

    The first input frame must have blue to the left. The error is the root mean square over the
    bands, as a share of the mean band.
    """
    grid, coefficients, basis = stage_inputs.start
    pan, lamp = grid.pan, basis[:, :, -1]
    guides = network.pyramid([*_frame_features(grid), stage_inputs.detail])
    of_frames = (
        guides[3].float().mean((2, 3)),
        _resampled(_curves(grid.taps)[:, 0], SPECTRAL_SAMPLES),
    )
    summary = torch.cat(
        [
            *of_frames,
            (_resampled(lamp, SPECTRAL_SAMPLES) * lamp.shape[1] + 0.05).log(),
            stage_inputs.summary,
        ],
        1,
    )
    conditions = network.estimator(summary)
    parameters = torch.exp(3 * torch.tanh(network.stage_parameters(conditions)))[:, :, None, None]

    data, initial = DataTerm(grid, basis), coefficients
    start_misfit = data.misfit(pan * coefficients)
    free, per_light = colour_gain(grid, MODES, DEFAULT) / pan, 1 / (pan + 0.02)
    dual, memory, colours = torch.zeros_like(coefficients), None, []
    denoisers = list(network.denoisers.children())
    for stage, denoiser in enumerate(denoisers):
        rho, pan_weight, scale = parameters[:, 3 * stage : 3 * stage + 3].chunk(3, 1)
        # The data step's results are detached. Only the coefficients and the memory carry
        # gradients back to earlier stages, which makes a training step much cheaper.
        centre = pan * coefficients.detach() - dual
        increment = data.step(centre, 0.3 * rho, 30 * pan_weight)
        fitted = centre + increment.detach()

        # The denoiser's input, fitted + dual, is given as the coefficients and the increment.
        inputs = [
            3 * torch.tanh(coefficients.detach() * 0.7),
            2 * torch.tanh(increment.detach() * (40 * per_light)),
            data.residual_map(fitted),
        ]
        history = [
            2 * stage_inputs.further.tanh(),
            2 * torch.tanh(3 * (coefficients.detach() - initial)),
        ]
        conditioning = torch.cat([conditions, -0.5 * rho.log().flatten(1)], 1)
        fine, controls, memory = denoiser(inputs, history, guides, conditioning, memory)
        step, gain, *last = fine.split(_FINE_SHARES[: 5 if denoiser is denoisers[-1] else 2], 1)
        coefficients = coefficients + free * (0.15 * step + scale * gain * per_light * increment)

        light = pan * coefficients
        misfit = data.misfit(light)
        if last:
            stepped, controls = (
                ColourEstimate(grid, coefficients, basis),
                doubled(controls) + last[2],
            )
            change = weighted_solve(stepped, misfit, start_misfit, controls, _LAST, areas)
        else:
            coarse = paired(paired(grid, 2), 3)
            stepped = ColourEstimate(coarse, halved(light) / coarse.pan, basis)
            misfits = halved(misfit), halved(start_misfit)
            change = weighted_solve(stepped, *misfits, controls, _EARLY, areas)
            change = doubled_colour(change, coarse.pan)

        coefficients = coefficients + change
        dual = dual + fitted - pan * coefficients.detach()
        colours.append(colour_of(coefficients, basis))

    # Real spectra have detail beyond the smooth modes, which the last stage infers from them.
    detail, log_error, _ = last
    detail = _resampled(detail, lamp.shape[1])
    detail = detail - detail.mean(1, keepdim=True)
    colours[-1] = torch.addcmul(colours[-1], detail, 0.1 * lamp[:, :, None, None])
    return colours, log_error - 2


def _resampled(spectra: Tensor, count: int) -> Tensor:
    """Interpolate the second axis to `count` samples, keeping both ends."""
    if spectra.shape[1] == count:
        return spectra
    shares = functional.interpolate(
        torch.eye(spectra.shape[1])[None], count, mode="linear", align_corners=True
    )
    return (spectra.movedim(1, -1) @ shares[0].to(spectra)).movedim(-1, 1)


def _curves(taps: Tensor) -> Tensor:
    """Each band's shift relative to the mean shift, scaled to the order of one."""
    shifts = (taps * torch.arange(taps.shape[3], device=taps.device)).sum(3)
    return (shifts - shifts.mean(2, keepdim=True)) / 10


def _frame_features(grid: Grid) -> list[Tensor]:
    log_pan, frames = torch.log(grid.pan + 0.01), grid.valid.shape[1]
    bands = torch.ones_like(grid.taps[:, 0, :, :1])
    to_scene = operator(grid).projected(bands / bands.shape[1] / frames)
    variance = local_mean(to_scene.adjoint(grid.variance), 3).clamp(min=0)
    coverage = to_scene.adjoint(torch.ones_like(grid.valid)).clamp(min=0.02)
    sigma = (variance / coverage + 1e-8).sqrt()
    detail = log_pan - local_mean(log_pan, 5)
    return [
        (log_pan + 2) / 1.5,
        2 * grid.pan.sqrt() - 1,
        torch.asinh(10 * detail),
        torch.asinh(10 * (log_pan - local_mean(log_pan, 17))) / 2,
        torch.asinh(detail * grid.pan / (sigma + 1e-3)) / 2,
        (torch.log(sigma + 1e-3) + 5) / 1.5,
        grid.unknown,
        to_scene.adjoint(grid.valid) - 1,
    ]

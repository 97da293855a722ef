"""Runs the network over a frame of any size."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from odis_rig.compute.processor import CPU, layer_dtype
from odis_rig.core.images import peak_level
from odis_rig.core.measurement import Measurement, Variance
from odis_rig.core.progress import Advance, ignore, part_of
from odis_rig.core.values import Floats
from odis_rig.guided.estimate import ColourEstimate, banded
from odis_rig.guided.refinement import in_strips, refined
from odis_rig.guided.settings import DEFAULT
from odis_rig.guided.start import WarmStart, warm_start
from odis_rig.optics.basis import colour_of, mix, nearest_coefficients
from odis_rig.optics.grid import doubled_colour
from odis_rig.pdaun.archive import load_model
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.paper import PaperPdaun
from odis_rig.pdaun.paper_inference import solve_unrolled
from odis_rig.pdaun.polish import BROAD_MODES, StageOutput, polish
from odis_rig.pdaun.stage_inputs import StageInputs, smooth_basis, spreads_px, to_learnt
from odis_rig.pdaun.stages import unrolled
from odis_rig.pdaun.strips import blended, strips_of
from odis_rig.pdaun.weights import Model, load_weights, placed
from odis_rig.uncertainty.solution import Solution, solution_of

PAN_STRIP_PIXELS = 1_200_000
_OLDER_SHARE, _SWEEP_EXPONENT = 0.85, 0.25
"""The share of the stages' change that is used for version 1 weights, which were trained on pairs
only. It halves their worst loss against the warm start, and falls with the number of frames."""


@torch.no_grad()
def solve_pdaun(
    measurement: Measurement,
    advance: Advance = ignore,
    device: torch.device = CPU,
    weights: Path | str | None = None,
) -> Solution:
    """Reconstruct with the `weights` from `odis train`, or else with the shipped archive."""
    model = _shipped(device) if weights is None else _ready(load_weights(Path(weights)), device)
    if isinstance(model.network, PaperPdaun):
        return solve_unrolled(model, measurement, advance, device)
    denoise = partial(denoise_pan, model.network.pan_denoiser, device=device)
    # The network runs only once, so TorchScript's profiling runs would cost more than they save.
    with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
        start = warm_start(measurement, part_of(advance, 0.8), device, denoise=denoise)
        older_share = _OLDER_SHARE / len(measurement.frames) ** _SWEEP_EXPONENT
        share = older_share if model.card.version == 1 else 1
        lighting = banded(start.constraints.lighting[None]).to(start.lamp)
        lines = float((start.lamp - lighting / lighting.sum()).abs().sum())
        share *= 1 - DEFAULT.network_damping * min(lines + len(measurement.known), 1)
        solution = solution_of(*refine(model.network, start, share))
    advance(0.2)
    widened = solution.relative_error * model.card.error_scale
    return solution._replace(relative_error=widened, model=model.name)


@cache
def _shipped(device: torch.device) -> Model:
    return _ready(load_model(), device)


def _ready(model: Model, device: torch.device) -> Model:
    return model._replace(network=placed(model.network, device, layer_dtype(device)))


def denoise_pan(
    denoiser: nn.Module, pan: Floats, variance: Variance, device: torch.device = CPU
) -> Floats:
    peak = peak_level(pan)
    slope, floor = torch.tensor([variance.slope / peak, variance.floor / peak**2], device=device)
    noisy = torch.from_numpy(pan / peak)[None, None].to(device)
    strips = strips_of(noisy, PAN_STRIP_PIXELS)
    denoised = blended(lambda rows: denoiser(noisy[:, :, rows], slope, floor), noisy, strips)
    return np.asarray(denoised[0, 0].cpu().numpy() * peak)


def refine(network: Pdaun, start: WarmStart, share: float = 1) -> tuple[WarmStart, Tensor, Tensor]:
    """Run the stages and the polisher. Return the start with a cleaner PAN frame, the colour on the
    camera's pixels, and the relative error on the start's grid."""
    stage_output, layout = run_stages(network, start, share), start.layout
    pan_noise = layout.pan_noise(start.pan)

    def polished(strip: ColourEstimate, rows: slice) -> Tensor:
        given = stage_output.doubled(strip, rows), pan_noise[:, :, rows]
        change, pan_change = polish(network.polisher, *given, start.constraints.areas.in_rows(rows))
        colour = colour_of(change.add_(strip.coefficients), banded(strip.basis))
        return torch.cat([colour, pan_change], 1)

    whole = in_strips(start.unbinned_grid(), stage_output.estimate, polished)
    cleaner = start.pan + np.float32(peak_level(start.pan)) * layout.on_pan_pixels(whole[:, -1:])
    return start._replace(pan=cleaner), whole[:, :-1], stage_output.error


def run_stages(network: Pdaun, start: WarmStart, share: float = 1) -> StageOutput:
    """Run the stages, and refine their result on the warm start's grid.

    The stages see the whole frame. In tiles, large plain areas lose their far edges and 1 dB.
    """
    lamp, areas, (_, coefficients, basis) = start.lamp, start.constraints.areas, start.estimate
    stage_inputs, learnt = StageInputs.of(start.estimate, lamp), banded(basis)
    turned = [3] if spreads_px(stage_inputs.start.grid.taps)[0, 0] < 0 else []
    (*_, colour), log_error = unrolled(network, stage_inputs.flipped(turned), areas.flipped(turned))
    change = mix(share * to_learnt(learnt, lamp), colour.flip(turned) - stage_inputs.start.colour)
    change = doubled_colour(change, stage_inputs.start.grid.pan)
    error = doubled_colour(log_error.exp().flip(turned), stage_inputs.start.grid.pan)
    moved = start.estimate._replace(coefficients=change + coefficients)
    change += refined(moved, 2, areas)
    to_broad = nearest_coefficients(smooth_basis(lamp), learnt[..., :-1])[:, :BROAD_MODES]
    broad = mix(to_broad, change[:, :-1])
    estimate = start.estimate._replace(coefficients=change.add_(coefficients))
    return StageOutput(estimate, broad, error, lamp)

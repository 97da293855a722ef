"""Runs the network over a frame of any size."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from odis_rig.core.measurement import Measurement, Variance
from odis_rig.core.progress import Advance, ignore, part_of
from odis_rig.core.values import Floats
from odis_rig.guided.confidence import Solution, solution_of
from odis_rig.guided.settings import Settings
from odis_rig.guided.solver import Estimate
from odis_rig.guided.start import warm_start
from odis_rig.optics.grid import Grid, doubled_colour, operator
from odis_rig.optics.layout import peak_level
from odis_rig.optics.processor import CPU, layer_dtype
from odis_rig.pdaun.archive import load_model
from odis_rig.pdaun.paper import PaperPdaun
from odis_rig.pdaun.paper_inference import solve_unrolled
from odis_rig.pdaun.tiles import blended, spans
from odis_rig.pdaun.weights import Model, load_weights, placed

PanDenoiser = Callable[[Tensor, Tensor, Tensor], Tensor]
Stages = Callable[[Grid, Tensor, Tensor], tuple[list[Tensor], Tensor]]

PAN_TILE_PX = 1100
_SHARE_OF_CHANGE = 0.85
"""On synthetic scenes this costs nothing in the mean, and halves the worst loss to the start."""
_SWEEP_EXPONENT = 0.65
"""The more frames the start has seen, the less the stages can tell it."""


@torch.no_grad()
def solve_pdaun(
    measurement: Measurement,
    advance: Advance = ignore,
    device: torch.device = CPU,
    weights: Path | str | None = None,
) -> Solution:
    """`weights` are from `odis train`. Without them, the shipped archive runs."""
    model = _shipped(device) if weights is None else _ready(load_weights(Path(weights)), device)
    if isinstance(model.network, PaperPdaun):
        return solve_unrolled(model, measurement, advance, device)
    denoise = partial(denoise_pan, model.network.pan_denoiser, device=device)
    # The network is run once, which would never repay TorchScript's profiling runs.
    with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
        start = warm_start(measurement, part_of(advance, 0.8), device, denoise=denoise)
        colour, error = refine(model.network, start.estimate)
        advance(0.2)
    solution = solution_of(start, colour, error)
    widened = solution.relative_error * model.card.error_scale
    return solution._replace(relative_error=widened, model=model.name)


@cache
def _shipped(device: torch.device) -> Model:
    return _ready(load_model(), device)


def _ready(model: Model, device: torch.device) -> Model:
    return model._replace(network=placed(model.network, device, layer_dtype(device)))


def denoise_pan(
    denoiser: PanDenoiser, pan: Floats, variance: Variance, device: torch.device = CPU
) -> Floats:
    peak = peak_level(pan)
    slope, floor = torch.tensor([variance.slope / peak, variance.floor / peak**2], device=device)
    noisy = torch.from_numpy(pan / peak)[None, None].to(device)
    denoised = blended(
        lambda rows, columns: denoiser(noisy[..., rows, columns], slope, floor),
        noisy,
        spans(pan.shape[0], PAN_TILE_PX),
        spans(pan.shape[1], PAN_TILE_PX),
    )
    return np.asarray(denoised[0, 0].cpu().numpy() * peak)


def refine(stages: Stages, start: Estimate) -> tuple[Tensor, Tensor]:
    """The colour on the start's grid, and its expected error as a share of the mean band.

    The stages see the whole frame: in tiles, large plain areas lose their far edges, and 1 dB.
    """
    coarse, changes, errors = start.coarsened(), [], []
    for pair, turned in _outermost_pairs(coarse):
        (*_, colour), log_error = stages(*pair)
        changes.append((colour - pair.colour).flip(turned))
        errors.append(log_error.exp().flip(turned))
    change, error = (
        doubled_colour(torch.cat(maps).mean(0, keepdim=True), coarse.grid.pan)
        for maps in (changes, errors)
    )
    share = _SHARE_OF_CHANGE / start.grid.dispersed.shape[1] ** _SWEEP_EXPONENT
    return start.colour.add_(change, alpha=share), error


def _outermost_pairs(start: Estimate) -> Iterator[tuple[Estimate, list[int]]]:
    """The stages know pairs with blue to the left, so a sweep gives them its most dispersed frame
    on each side, less the light of the modes that they lack. With the axes that were flipped."""
    grid, coefficients, basis = start
    known = [*range(Settings().modes), -1]
    light = grid.pan * coefficients
    light[:, known] = 0
    dispersed = grid.dispersed - operator(grid).projected(basis).forward(light)
    spreads = (grid.taps[0, :, -1] - grid.taps[0, :, 0]).cumsum(1).sum(1).neg()
    for side, turned in ((1, []), (-1, [3])):
        if (side * spreads).max() >= spreads.abs().max() / 2:
            one = [int((side * spreads).argmax())]
            frame = (part[:, one] for part in (dispersed, grid.valid, grid.variance, grid.taps))
            pair = Grid(*(part.flip(turned) for part in (grid.pan, grid.unknown, *frame)))
            yield Estimate(pair, coefficients[:, known].flip(turned), basis[..., known]), turned

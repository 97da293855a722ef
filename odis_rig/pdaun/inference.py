"""Runs the network over a frame of any size."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from odis_rig.core.measurement import Measurement, Variance
from odis_rig.core.progress import Advance, ignore, part_of
from odis_rig.core.values import Floats
from odis_rig.guided.confidence import Solution, solution_of
from odis_rig.guided.fringes import with_fringes
from odis_rig.guided.schedule import FOR_NETWORK, is_wide
from odis_rig.guided.solver import NOTHING, Estimate, Knowledge
from odis_rig.guided.start import WarmStart, warm_start
from odis_rig.optics.basis import mix
from odis_rig.optics.grid import doubled_colour
from odis_rig.optics.layout import peak_level
from odis_rig.optics.processor import CPU, layer_dtype
from odis_rig.pdaun.archive import load_model
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.paper import PaperPdaun
from odis_rig.pdaun.paper_inference import solve_unrolled
from odis_rig.pdaun.polish import BROAD_MODES, Draft, polish, refitted
from odis_rig.pdaun.stages import unrolled
from odis_rig.pdaun.tiles import blended, spans
from odis_rig.pdaun.view import View, spreads_px
from odis_rig.pdaun.weights import Model, load_weights, placed

PanDenoiser = Callable[[Tensor, Tensor, Tensor], Tensor]

PAN_TILE_PX = 1100
_SMALL_FRAME_PX = 1_100_000
"""A larger frame has neither the time nor the memory for the polish."""
_DIM_VARIANCE = 1e-3
"""Of the brightest pixels, which then hold about 1000 electrons."""
_OLDER_SHARE, _SWEEP_EXPONENT = 0.85, 0.25
"""Of the change, for stages that learnt from pairs alone. It halves their worst loss to the start,
and is less the more frames that has seen."""

_SHARE_WITH_KNOWN_AREAS = 0.5
"""Such an area makes the start better than any that the stages have met."""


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
        start = warm_start(
            measurement, part_of(advance, 0.8), device, denoise=denoise, schedule=FOR_NETWORK
        )
        older_share = _OLDER_SHARE / len(measurement.frames) ** _SWEEP_EXPONENT
        share = 1 if model.card.knows_sweeps else older_share
        share *= _SHARE_WITH_KNOWN_AREAS if measurement.known else 1
        refined = refine(model.network, start, share)
        advance(0.2)
    solution = solution_of(*refined)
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

    def tiled(image: Tensor) -> Tensor:
        return blended(
            lambda rows, columns: denoiser(image[..., rows, columns], slope, floor),
            image,
            spans(image.shape[2], PAN_TILE_PX),
            spans(image.shape[3], PAN_TILE_PX),
        )

    is_worth_turning = slope + floor > _DIM_VARIANCE and pan.size <= _SMALL_FRAME_PX
    denoised = _mean_of_turns(tiled, noisy) if is_worth_turning else tiled(noisy)
    return np.asarray(denoised[0, 0].cpu().numpy() * peak)


def _mean_of_turns(work: Callable[[Tensor], Tensor], image: Tensor) -> Tensor:
    """Over the image's eight turns and mirrorings, in each of which a network errs a little
    differently."""
    total = torch.zeros_like(image)
    for axes in ([], [2], [3], [2, 3]):
        flipped = image.flip(axes)
        total += (work(flipped) + work(flipped.mT).mT).flip(axes)
    return total / 8


def refine(network: Pdaun, start: WarmStart, share: float = 1) -> tuple[WarmStart, Tensor, Tensor]:
    """The start with a cleaner PAN frame, the colour, and its error as a share of the mean band.

    The colour is on the camera's pixels, or for a large frame on the start's grid.
    """
    draft, detail = drafted(network, start.estimate, share, start.knowledge)
    pan, layout = draft.estimate.grid.pan, start.layout
    colour = detail.add_(draft.estimate.colour)
    if is_wide(2 * pan.shape[3]) or start.pan.size > _SMALL_FRAME_PX:
        return start, colour, draft.error
    unbinned, pan_noise = draft.doubled(start.unbinned_grid()), layout.pan_noise(start.pan)
    change, pan_change = polish(network.polisher, unbinned, pan_noise, start.knowledge)
    if start.resolved:  # the polisher did not see them
        start.resolved.over(pan_change, 0 * start.resolved.errors)
    cleaner = start.pan + np.float32(peak_level(start.pan)) * layout.on_pan_pixels(pan_change)
    colour = doubled_colour(colour, pan).add_(mix(draft.estimate.basis, change))
    return start._replace(pan=cleaner), with_fringes(unbinned.estimate.grid, colour), draft.error


def drafted(
    network: Pdaun, start: Estimate, share: float = 1, knowledge: Knowledge = NOTHING
) -> tuple[Draft, Tensor]:
    """The stages' answer on the start's grid, and the band detail that they add to its modes.

    They see the whole frame: in tiles, large plain areas lose their far edges, and 1 dB.
    """
    view = View.of(start)
    turned = [3] if spreads_px(view.start.grid.taps)[0, 0] < 0 else []
    (*_, colour), log_error = unrolled(network, view.flipped(turned), knowledge.flipped(turned))
    change = (colour.flip(turned) - view.start.colour).mul_(share)
    modes = mix(torch.linalg.pinv(start.basis, rtol=1e-4), change)
    detail = change.sub_(mix(start.basis, modes))
    modes, detail, error = (
        doubled_colour(image, view.start.grid.pan)
        for image in (modes, detail, log_error.exp().flip(turned))
    )
    corrected = start._replace(coefficients=modes.add_(start.coefficients))
    corrected = refitted(corrected, knowledge)
    broad = corrected.coefficients[:, :BROAD_MODES] - start.coefficients[:, :BROAD_MODES]
    return Draft(corrected, broad, error), detail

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
from odis_rig.guided.estimate import Estimate, banded
from odis_rig.guided.refinement import doubled_rows, in_strips, refined
from odis_rig.guided.settings import DEFAULT
from odis_rig.guided.start import WarmStart, warm_start
from odis_rig.optics.basis import colour_of, mix, nearest_coefficients
from odis_rig.optics.grid import doubled_colour
from odis_rig.optics.layout import peak_level
from odis_rig.optics.processor import CPU, layer_dtype
from odis_rig.pdaun.archive import MODEL_FOLDER, WEIGHTS_NAME
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.paper import PaperPdaun
from odis_rig.pdaun.paper_inference import solve_unrolled
from odis_rig.pdaun.polish import BROAD_MODES, RIDGE, Draft, polish
from odis_rig.pdaun.stages import unrolled
from odis_rig.pdaun.tiles import blended, spans
from odis_rig.pdaun.view import View, smooth_basis, spreads_px
from odis_rig.pdaun.weights import Model, load_weights, placed

PanDenoiser = Callable[[Tensor, Tensor, Tensor], Tensor]

PAN_TILE_PX = 1100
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
            measurement, part_of(advance, 0.8), device, denoise=denoise
        )
        older_share = _OLDER_SHARE / len(measurement.frames) ** _SWEEP_EXPONENT
        share = older_share if model.card.version == 1 else 1
        share *= _SHARE_WITH_KNOWN_AREAS if measurement.known else 1
        refined = refine(model.network, start, share)
        advance(0.2)
    solution = solution_of(*refined)
    widened = solution.relative_error * model.card.error_scale
    return solution._replace(relative_error=widened, model=model.name)


@cache
def _shipped(device: torch.device) -> Model:
    return _ready(load_weights(MODEL_FOLDER / WEIGHTS_NAME), device)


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
        spans(noisy.shape[2], PAN_TILE_PX),
        spans(noisy.shape[3], PAN_TILE_PX),
    )
    return np.asarray(denoised[0, 0].cpu().numpy() * peak)


def refine(network: Pdaun, start: WarmStart, share: float = 1) -> tuple[WarmStart, Tensor, Tensor]:
    """The start with a cleaner PAN frame, the colour on the camera's pixels, and on the start's
    grid its error, as a share of the mean band."""
    draft, detail = drafted(network, start, share)
    layout, pan = start.layout, draft.estimate.grid.pan
    pan_noise = layout.pan_noise(start.pan)

    def polished(strip: Estimate, rows: slice) -> Tensor:
        change, error = (doubled_rows(one, pan, rows) for one in (draft.change, draft.error))
        given = Draft(strip, change, error, draft.lamp), pan_noise[:, :, rows]
        change, pan_change = polish(network.polisher, *given, start.knowledge.areas.in_rows(rows))
        colour = colour_of(change.add_(strip.coefficients), banded(strip.basis))
        return torch.cat([colour.add_(doubled_rows(detail, pan, rows)), pan_change], 1)

    colour, pan_change = in_strips(start.unbinned_grid(), draft.estimate, polished).split(
        [detail.shape[1], 1], 1
    )
    cleaner = start.pan + np.float32(peak_level(start.pan)) * layout.on_pan_pixels(pan_change)
    return start._replace(pan=cleaner), colour, draft.error


X = {}


def drafted(network: Pdaun, start: WarmStart, share: float = 1) -> tuple[Draft, Tensor]:
    """The stages' answer on the start's grid, and the band detail that its basis cannot hold.

    They see the whole frame: in tiles, large plain areas lose their far edges, and 1 dB.
    """
    lamp, areas, (_, coefficients, basis) = start.lamp, start.knowledge.areas, start.estimate
    view, learnt = View.of(start.estimate, lamp), banded(basis)
    turned = [3] if spreads_px(view.start.grid.taps)[0, 0] < 0 else []
    (*_, colour), log_error = unrolled(network, view.flipped(turned), areas.flipped(turned))
    change = (colour.flip(turned) - view.start.colour).mul_(share)
    brightness = change.sum(1, keepdim=True)
    change.sub_(brightness * lamp[..., None, None])
    modes = mix(nearest_coefficients(learnt, torch.eye(lamp.shape[1]).to(lamp)[None], X.get("ridge", RIDGE)), change)
    detail = change.sub_(mix(learnt, modes)) * X.get("detail", 0)
    modes[:, -1:] = brightness
    modes, detail, error = (
        doubled_colour(image, view.start.grid.pan)
        for image in (modes, detail, log_error.exp().flip(turned))
    )
    corrected = start.estimate._replace(coefficients=modes + coefficients)
    if X.get("refit", 1):
        modes += refined(corrected, 2, areas, DEFAULT._replace(x_nw=1.3, pan_contrast=X.get("pc", 0.05), model_error=X.get("me", 0.015), tolerance=X.get("tol", DEFAULT.tolerance)))
    to_broad = nearest_coefficients(smooth_basis(lamp), learnt[..., :-1])[:, :BROAD_MODES]
    broad = mix(to_broad, modes[:, :-1])
    return Draft(corrected._replace(coefficients=modes.add_(coefficients)), broad, error, lamp), detail

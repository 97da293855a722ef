"""Runs a paper-sized network, which needs no warm start, over strips of rows."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.architecture import TrainedOptics
from odis_rig.core.errors import InputError
from odis_rig.core.images import peak_level
from odis_rig.core.measurement import Measurement
from odis_rig.core.progress import Advance, ignore
from odis_rig.core.values import Floats
from odis_rig.guided.start import warm_start
from odis_rig.optics.forward import ForwardModel
from odis_rig.optics.grid import Grid
from odis_rig.optics.layout import Layout
from odis_rig.pdaun.strips import blended, strips_of
from odis_rig.pdaun.weights import Model, Network
from odis_rig.uncertainty.solution import Solution, with_guided_errors

_STRIP_PIXELS = 600_000
_CURVE_TOLERANCE_PX = 1.0


def noisy_grid(layout: Layout, measurement: Measurement) -> Grid:
    return layout.grid(measurement.pan.pixels, darkest=-math.inf)


def paper_grid(pan: Floats, dispersed: Floats, step_px: int) -> tuple[Grid, slice]:
    """Return a grid for frames in the paper's layout, and its lit columns."""
    reach_px, peak = dispersed.shape[1] - pan.shape[1], peak_level(pan)
    model = ForwardModel.of_paper(step_px, reach_px // step_px + 1, pan.shape[1])
    field, frame = (torch.from_numpy(one / peak).float()[None, None] for one in (pan, dispersed))
    extended = functional.pad(field, (reach_px, reach_px))
    grid = Grid(
        pan=extended,
        unknown=torch.zeros_like(extended),
        dispersed=frame,
        valid=torch.ones_like(frame),
        variance=torch.zeros_like(frame),
        taps=model.taps.float(),
    )
    return grid, slice(reach_px, reach_px + pan.shape[1])


@torch.no_grad()
def solve_paper_layout(model: Model, pan: Floats, dispersed: Floats, step_px: int) -> Floats:
    """Return the bands of `model.wavelengths_nm`, in the frames' unit."""
    reach_px = step_px * (len(model.wavelengths_nm) - 1)
    if model.card.optics.paper_step_px != step_px or dispersed.shape[1] != pan.shape[1] + reach_px:
        raise _other_optics(model)
    grid, lit = paper_grid(pan, dispersed, step_px)
    bands = _in_strips(model.network, grid, lit, ignore)[0, ..., lit]
    return np.asarray(bands.clamp(min=0).cpu().numpy() * peak_level(pan))


def solve_unrolled(
    model: Model, measurement: Measurement, advance: Advance, device: torch.device
) -> Solution:
    if measurement.known or measurement.band_nm:
        raise InputError(
            "A paper-sized model cannot use a known area or a stated range of wavelengths. "
            "Leave out `model=`."
        )
    if not _is_trained_for(model.card.optics, measurement):
        raise _other_optics(model)
    layout = Layout(measurement)
    cube = _in_strips(model.network, noisy_grid(layout, measurement), layout.lit_columns, advance)
    cube = cube[0].clamp_(min=0).mul_(peak_level(measurement.pan.pixels))
    bands = np.stack([layout.unplaced(band) for band in cube])
    return with_guided_errors(bands, warm_start(measurement, device=device))._replace(
        model=model.name
    )


def _in_strips(network: Network, grid: Grid, lit: slice, advance: Advance) -> Tensor:
    """Light never leaves its row, so only the denoisers need the strips to overlap."""
    device, columns = next(network.parameters()).device, grid.pan.shape[3]
    strips = strips_of(grid.pan, _STRIP_PIXELS)

    def solve(strip: slice) -> Tensor:
        images = (image[:, :, strip] for image in grid[:-1])
        cube = network(Grid(*(part.to(device) for part in (*images, grid.taps))), lit)
        advance(1 / len(strips))
        return functional.pad(cube, (lit.start, columns - lit.stop)).cpu()

    like = grid.pan.expand(-1, grid.taps.shape[2], -1, -1)
    return blended(solve, like, strips)


def _is_trained_for(optics: TrainedOptics, measurement: Measurement) -> bool:
    """Whether the frames have the one curve that a paper-sized network was trained for."""
    frame, *further = measurement.frames
    given, trained = frame.dispersion, optics.dispersion
    is_paper_layout = measurement.pan.pixels.shape != frame.pixels.shape
    if further:
        return False
    if is_paper_layout or trained is None:
        return is_paper_layout and round(given.mean_step_px, 2) == optics.paper_step_px
    given_px, trained_px = (
        np.sign(curve.mean_step_px) * curve.shift_px(measurement.bands_nm)
        for curve in (given, trained)
    )
    return bool(np.abs(given_px - trained_px).max() <= _CURVE_TOLERANCE_PX)


def _other_optics(model: Model) -> InputError:
    optics = model.card.optics
    trained = f"the paper's layout with a step of {optics.paper_step_px} px"
    if optics.dispersion:
        trained = f"one curve, of {abs(optics.dispersion.mean_step_px):.2f} px per band"
    return InputError(
        f"The model was trained for {trained}, and these frames have other optics. Train it with "
        "their calibration, or leave out `model=`."
    )

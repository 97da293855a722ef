"""A measurement on the solvers' grid: dispersion along the rows, and columns beyond both edges."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.optics.forward import Disperser


class Grid(NamedTuple):
    """Images are (batch, 1 or frames, rows, columns). The brightest PAN pixels are near 1.

    The cube is `pan * colour`, where a pixel's colour sums to one unless `unknown` frees it.
    """

    pan: Tensor
    """Denoised, on the extended grid."""
    unknown: Tensor
    """1 where `pan` is a guess: outside the sensor, or clipped."""
    dispersed: Tensor
    valid: Tensor
    """0 where `dispersed` must not be trusted."""
    variance: Tensor
    """Of the noise in `dispersed`."""
    taps: Tensor
    """Those of the measurement's `ForwardModel`."""


def operator(grid: Grid) -> Disperser:
    return Disperser(grid.taps, grid.pan.shape[3])


def lamp_frames(grid: Grid, lamp: Tensor) -> Tensor:
    """The dispersed frames of a scene that has the colour `lamp` (batch, bands) throughout."""
    return operator(grid).projected(lamp.unsqueeze(2)).forward(grid.pan)


def binned(grid: Grid, lamp: Tensor) -> Grid:
    """Bin 2 × 2. Binning along the dispersion aliases fine detail, so the dispersed frames are
    corrected to be exact for a scene that has the colour `lamp` throughout."""
    coarse = Grid(
        pan=functional.avg_pool2d(grid.pan, 2),
        unknown=functional.avg_pool2d(grid.unknown, 2),
        dispersed=functional.avg_pool2d(grid.dispersed - lamp_frames(grid, lamp), 2),
        valid=-functional.max_pool2d(-grid.valid, 2),
        variance=functional.avg_pool2d(grid.variance, 2) / 4,
        taps=operator(grid).binned().taps,
    )
    coarse.dispersed.add_(lamp_frames(coarse, lamp))
    return coarse


def doubled(field: Tensor) -> Tensor:
    # Scripting functional.interpolate would archive its branches that older torch lacks.
    larger: Tensor = torch.ops.aten.upsample_bilinear2d(field, None, False, [2.0, 2.0])
    return larger


def doubled_colour(colour: Tensor, pan: Tensor) -> Tensor:
    """Interpolate with brightness as the weight, so that dark pixels do not tint bright ones."""
    return doubled(colour * pan) / doubled(pan)

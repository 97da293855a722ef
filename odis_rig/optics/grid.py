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
    return unaliased(averaged(grid), grid, lamp)


def averaged(grid: Grid) -> Grid:
    """The part of `binned` that is the same for every lamp."""
    valid = torch.minimum(grid.valid[..., ::2, :], grid.valid[..., 1::2, :])
    return Grid(
        pan=halved(grid.pan),
        unknown=halved(grid.unknown),
        dispersed=halved(grid.dispersed),
        valid=torch.minimum(valid[..., ::2], valid[..., 1::2]),
        variance=halved(grid.variance) / 4,
        taps=operator(grid).binned().taps,
    )


def unaliased(coarse: Grid, fine: Grid, lamp: Tensor) -> Grid:
    """The rest of `binned`, where `coarse` is `averaged(fine)`."""
    aliased = aliasing(operator(fine).projected(lamp.unsqueeze(2)), fine.pan)
    pan, unknown, dispersed, valid, variance, taps = coarse
    return Grid(pan, unknown, dispersed - aliased, valid, variance, taps)


def aliasing(disperser: Disperser, cube: Tensor) -> Tensor:
    """What a cube's binned frames hold beyond the frames of the binned cube. It comes from the
    difference within each pair of columns alone."""
    rows = cube[..., ::2, :] + cube[..., 1::2, :]
    taps = functional.pad(disperser.taps[..., 1::2], (1, 1)).diff() / 8
    return Disperser(taps, cube.shape[3] // 2).forward(rows[..., ::2] - rows[..., 1::2])


def halved(field: Tensor) -> Tensor:
    """The means of 2 × 2 pixels, in a sixth of the time of `avg_pool2d`. Sides must be even."""
    rows = field[..., ::2, :] + field[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)


def doubled(field: Tensor) -> Tensor:
    # Scripting functional.interpolate would archive its branches that older torch lacks.
    larger: Tensor = torch.ops.aten.upsample_bilinear2d(field, None, False, [2.0, 2.0])
    return larger


def doubled_colour(colour: Tensor, pan: Tensor) -> Tensor:
    """Interpolate with brightness as the weight, so that dark pixels do not tint bright ones."""
    return doubled(colour * pan).div_(doubled(pan))

"""A measurement on the solvers' grid: dispersion along the rows, and columns beyond both edges."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import cv2
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.optics.forward import Disperser

_BLOCK_PIXELS = 70_000


class Grid(NamedTuple):
    """Images are (batch, 1 or frames, rows, columns). The brightest PAN pixels are near 1.

    The cube is `pan * colour`, where a pixel's colour sums to one unless `unknown` frees it.
    """

    pan: Tensor
    """The denoised PAN frame, on the extended grid."""
    unknown: Tensor
    """1 where `pan` is not measured: outside the sensor, or clipped."""
    dispersed: Tensor
    valid: Tensor
    """0 where `dispersed` is invalid."""
    variance: Tensor
    """The noise variance of `dispersed`."""
    taps: Tensor
    """The kernels of the measurement's `ForwardModel`."""


def operator(grid: Grid) -> Disperser:
    return Disperser(grid.taps, grid.pan.shape[3])


def lamp_frames(grid: Grid, lamp: Tensor) -> Tensor:
    """The dispersed frames of a scene that has the colour `lamp` (batch, bands) throughout."""
    return operator(grid).projected(lamp.unsqueeze(2)).forward(grid.pan)


def paired(grid: Grid, dim: int) -> Grid:
    """Bin by two along `dim`. This is exact for rows, which no light crosses, but not columns."""
    return Grid(
        pan=pair_means(grid.pan, dim),
        unknown=pair_means(grid.unknown, dim),
        dispersed=pair_means(grid.dispersed, dim),
        valid=torch.minimum(*_pairs(grid.valid, dim)),
        variance=pair_means(grid.variance, dim).mul_(0.5),
        taps=operator(grid).binned().taps if dim == 3 else grid.taps,
    )


def halved(field: Tensor) -> Tensor:
    """The means of 2 × 2 pixels, in a sixth of the time of `avg_pool2d`. Sides must be even."""
    return pair_means(pair_means(field, 2), 3)


def pair_means(field: Tensor, dim: int) -> Tensor:
    return torch.add(*_pairs(field, dim)).mul_(0.5)


def _pairs(field: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    first, second = field.unflatten(dim, (-1, 2)).unbind(dim + 1)
    return first, second


def by_blocks(work: Callable[..., Tensor], *images: Tensor) -> Tensor:
    """Compute `work(*images)` in blocks of rows, which must be independent. The temporaries then
    fit the processor's cache, and need no slow allocation of new memory."""
    _, _, rows, columns = images[0].shape
    step = max(_BLOCK_PIXELS // columns, 1)
    if rows <= step or images[0].is_cuda:
        return work(*images)
    blocks = (work(*parts) for parts in zip(*(one.split(step, 2) for one in images), strict=True))
    first = next(blocks)
    whole = first.new_empty(*first.shape[:2], rows, first.shape[3])
    for place, block in zip(whole.split(step, 2), chain([first], blocks), strict=True):
        place.copy_(block)
    return whole


def blurred(image: Tensor, sigma_px: float) -> Tensor:
    """Apply a Gaussian blur to one (1, 1, rows, columns) image."""
    smooth = cv2.GaussianBlur(image[0, 0].cpu().numpy(), (0, 0), sigma_px)
    return torch.from_numpy(smooth)[None, None].to(image)


def doubled(field: Tensor) -> Tensor:
    return functional.interpolate(field, scale_factor=2, mode="bilinear")


def doubled_colour(colour: Tensor, pan: Tensor) -> Tensor:
    """Interpolate with brightness as the weight, so that dark pixels do not tint bright ones."""
    return doubled(colour * pan).div_(doubled(pan))

"""Work on overlapping strips of rows, joined without seams."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

_OVERLAP_PX = 48
_ALIGNMENT_PX = 8


def strips_of(image: Tensor, most_pixels: int) -> list[slice]:
    rows, columns = image.shape[2:]
    longest, last = max(most_pixels // columns, 3 * _OVERLAP_PX), max(rows - _OVERLAP_PX, 1)
    count = math.ceil(last / (longest - _OVERLAP_PX))
    stride = math.ceil(last / count / _ALIGNMENT_PX) * _ALIGNMENT_PX
    return [slice(top, min(top + stride + _OVERLAP_PX, rows)) for top in range(0, last, stride)]


def blended(work: Callable[[slice], Tensor], like: Tensor, strips: list[slice]) -> Tensor:
    """Run `work` on each strip, and blend with weights that fall towards the strips' borders."""
    total, weights = torch.zeros_like(like), torch.zeros_like(like[0, 0, :, :1])
    for rows in strips:
        place = torch.arange(rows.stop - rows.start, device=like.device)[:, None] + 0.5
        weight = torch.minimum(place, place.flip(0)).clamp(max=2 * _OVERLAP_PX).square()
        total[:, :, rows].addcmul_(work(rows), weight)
        weights[rows] += weight
    return total.div_(weights)

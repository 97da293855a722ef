"""Work on overlapping tiles, joined without seams."""

import math
from collections.abc import Callable
from itertools import product

import torch
from torch import Tensor

OVERLAP_PX = 48
_ALIGNMENT_PX = 8


def spans(length: int, longest: int) -> list[slice]:
    count = max(math.ceil((length - OVERLAP_PX) / (longest - OVERLAP_PX)), 1)
    stride = math.ceil((length - OVERLAP_PX) / count / _ALIGNMENT_PX) * _ALIGNMENT_PX
    starts = [
        start for index in range(count) if (start := index * stride) < length - OVERLAP_PX
    ] or [0]
    stops = [start + OVERLAP_PX for start in starts[1:]] + [length]
    return [slice(start, stop) for start, stop in zip(starts, stops, strict=True)]


def blended(
    work: Callable[[slice, slice], Tensor],
    like: Tensor,
    row_spans: list[slice],
    column_spans: list[slice],
) -> Tensor:
    """Each tile counts less towards its borders, where it knows least."""

    def taper(span: slice) -> Tensor:
        place = torch.arange(span.stop - span.start, device=like.device) + 0.5
        return torch.minimum(place, place.flip(0)).clamp(max=2 * OVERLAP_PX).square()

    total, weights = torch.zeros_like(like), torch.zeros_like(like[0, 0])
    for rows, columns in product(row_spans, column_spans):
        weight = torch.outer(taper(rows), taper(columns))
        total[..., rows, columns].addcmul_(work(rows, columns), weight)
        weights[rows, columns] += weight
    return total.div_(weights)

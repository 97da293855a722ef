"""Finds where the scene changed between two PAN frames."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from odis_rig.core.values import Floats, Mask

_BIN_PX = 4
_NOISES = 4.5
_LEAST_SHARE = 0.02
"""A change must exceed this share of the local maximum. A vibration of 0.1 px does not."""
_LEAST_BINS = 4
_ZONE_BINS = 5
_CONTEXT_BINS = 6


@dataclass(frozen=True, eq=False)
class Change:
    box: tuple[slice, slice]
    """The part of the frame that the other fields cover."""
    zone: Mask
    following: Floats
    """The second frame, scaled to the first frame's lamp level."""
    noise: Floats
    """The noise of one pixel's difference between the frames."""


def find_change(pan: Floats, following: Floats) -> Change | None:
    (first, first_noise), (second, second_noise) = _binned(pan), _binned(following)
    bright = first + second >= np.quantile(first + second, 0.7)
    if not (first[bright] > 0).all() or not (second[bright] > 0).all():
        level = 1.0
    else:
        level = float(np.median(second[bright] / first[bright]))
    squares = ndimage.uniform_filter(abs(second_noise / level - first_noise), 9)
    noise = 1.25 * np.maximum(squares, np.median(squares))
    slack = _NOISES * noise + _LEAST_SHARE * ndimage.maximum_filter(abs(first), 3)
    changed = abs(second / level - first) > slack
    # A cosmic ray or a blinking pixel changes one bin alone.
    neighbours = ndimage.uniform_filter(changed.astype(np.float32), 5, mode="constant") * 25
    changed &= neighbours > _LEAST_BINS - 0.5
    if not changed.any():
        return None
    zone = ndimage.binary_fill_holes(ndimage.maximum_filter(changed, 2 * _ZONE_BINS + 1))
    context = ndimage.maximum_filter(zone, 2 * _CONTEXT_BINS + 1)
    ((rows, columns),) = ndimage.find_objects(context.astype(np.uint8))
    box = _in_pixels(rows, pan.shape[0]), _in_pixels(columns, pan.shape[1])

    def unbinned(values: Floats) -> Floats:
        at = (
            (np.arange(part.start, part.stop) // _BIN_PX).clip(max=length - 1)
            for part, length in zip(box, values.shape, strict=True)
        )
        return np.asarray(values[next(at)][:, next(at)])

    return Change(
        box, unbinned(zone) > 0, following[box] / np.float32(level), unbinned(noise * _BIN_PX)
    )


def _binned(frame: Floats) -> tuple[Floats, Floats]:
    """Return the block means, and their noise from the same sums with alternating signs."""
    rows, columns = (length // _BIN_PX * _BIN_PX for length in frame.shape)
    results = []
    for signs in (np.ones(_BIN_PX), np.resize([1, -1], _BIN_PX)):
        weights = (signs / _BIN_PX).astype(np.float32)
        strips = weights @ frame[:rows].reshape(-1, _BIN_PX, frame.shape[1])
        results.append(strips[:, :columns].reshape(len(strips), -1, _BIN_PX) @ weights)
    return results[0], results[1]


def _in_pixels(bins: slice, length: int) -> slice:
    stop = bins.stop * _BIN_PX
    return slice(bins.start * _BIN_PX, length if length - stop < _BIN_PX else stop)

"""An array in a file. Its size is known at once, and only the part that is asked for is read."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.core.values import Pixels
from odis_rig.files.inputs import check_memory, decode_text

Window = tuple[slice, ...]
"""A start and a stop for each axis."""


@dataclass(frozen=True, eq=False)
class StoredArray:
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read_window: Callable[[Window], Pixels]
    is_band_first: bool = False
    """Whether the file names its first axis as the bands. Otherwise the axes' sizes decide."""

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Window) -> Pixels:
        """Read a window, given as slices with no step. `[()]` reads everything."""
        parts = (*index, *[slice(None)] * (len(self.shape) - len(index)))
        window = tuple(slice(*one.indices(n)[:2]) for one, n in zip(parts, self.shape, strict=True))
        count = math.prod(one.stop - one.start for one in window)
        check_memory(self.path, count * self.dtype.itemsize)
        return self.read_window(window)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def transposed(self, axes: Sequence[int]) -> "StoredArray":
        def read(window: Window) -> Pixels:
            return self[tuple(window[at] for at in np.argsort(axes))].transpose(axes)

        return replace(self, shape=tuple(self.shape[axis] for axis in axes), read_window=read)

    def upside_down(self) -> "StoredArray":
        def read(window: Window) -> Pixels:
            rows = slice(self.shape[-2] - window[-2].stop, self.shape[-2] - window[-2].start)
            return self[(*window[:-2], rows, window[-1])][..., ::-1, :]

        return replace(self, read_window=read)

    def reordered(self, order: Pixels) -> "StoredArray":
        """Select these planes of the first axis, in this order."""

        def read(window: Window) -> Pixels:
            return np.asarray(self[(slice(None), *window[1:])][order[window[0]]])

        return replace(self, shape=(len(order), *self.shape[1:]), read_window=read)

    def scaled(
        self, gains: ArrayLike = 1, offsets: ArrayLike = 0, no_data: Sequence[float] = ()
    ) -> "StoredArray":
        """Apply a gain and an offset to each plane, and replace `no_data` values with NaN."""
        gain, offset = (np.broadcast_to(one, len(self))[:, None, None] for one in (gains, offsets))
        if (gain == 1).all() and not offset.any() and not len(no_data):
            return self

        def read(window: Window) -> Pixels:
            stored = self[window]
            with np.errstate(all="ignore"):
                values = stored.astype(np.float32)
                for blank in no_data:
                    values[stored == float(blank)] = np.nan
                values *= gain[window[0]]
                values += offset[window[0]]
            return values

        return replace(self, dtype=np.dtype(np.float32), read_window=read)


def attribute_arrays(path: Path, owner: str, about: Mapping[str, Any]) -> dict[str, StoredArray]:
    """Wrap the numeric and text attributes of HDF5 or netCDF as arrays named `owner/attribute`."""
    return {
        f"{owner}/{key}": StoredArray(path, values.shape, values.dtype, values.__getitem__)
        for key, one in about.items()
        if (values := np.ravel(decode_text(one) if isinstance(one, bytes) else one)).dtype.kind
        in "uifU"
    }


def read_raw(
    stream: IO[bytes], start: int, shape: tuple[int, ...], dtype: np.dtype[Any], window: Window
) -> Pixels:
    """Read a window of the row-major array at `start`, in native byte order.

    The stream only moves forward, so it may be a compressed one.
    """
    axis = next((at for at, one in enumerate(window) if one != slice(0, shape[at])), 0)
    first, last = window[axis].start, window[axis].stop
    step_bytes = math.prod(shape[axis + 1 :]) * dtype.itemsize
    values = np.empty((*shape[:axis], last - first, *shape[axis + 1 :]), dtype)
    for index, run in enumerate(values.reshape(math.prod(shape[:axis]), -1).view(np.uint8)):
        stream.seek(start + (index * shape[axis] + first) * step_bytes)
        for piece in np.array_split(run, len(run) // 2**24 + 1):
            piece[:] = np.frombuffer(stream.read(len(piece)), np.uint8, len(piece))
    if not dtype.isnative:
        values = values.byteswap(inplace=True).view(dtype.newbyteorder("="))
    return values[(*[slice(None)] * (axis + 1), *window[axis + 1 :])]

"""The spectrum of a point, a rectangle or a mask. Pixels are counted from 0, from the top left."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Mask, Pixels
from odis_rig.files.stored_array import StoredArray


@dataclass(frozen=True)
class Rectangle:
    """`x` and `y` are the column and the row of its top left pixel, as ImageJ shows them."""

    x: int
    y: int
    width: int
    height: int
    label: str = ""

    @property
    def name(self) -> str:
        return self.label or f"{self.x},{self.y},{self.width},{self.height}"

    def index(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        """Select its pixels in a (row, column) plane of this shape."""
        rows, columns = shape
        right, bottom = self.x + self.width, self.y + self.height
        if self.width < 1 or self.height < 1:
            raise InputError(f"{self.name} holds no pixel. Give a width and a height of 1 or more.")
        if self.x < 0 or self.y < 0 or right > columns or bottom > rows:
            raise InputError(
                f"{self.name} is not wholly inside the picture, where x runs from 0 to "
                f"{columns - 1} and y from 0 to {rows - 1}. x is the column, and y is the row."
            )
        return slice(self.y, bottom), slice(self.x, right)


@dataclass(frozen=True)
class Point:
    """One pixel: `x` is its column, and `y` is its row."""

    x: int
    y: int
    label: str = ""

    @property
    def name(self) -> str:
        return self.label or f"{self.x},{self.y}"

    def index(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        return Rectangle(self.x, self.y, 1, 1, self.name).index(shape)


@dataclass(frozen=True, eq=False)
class Masked:
    """The pixels where `mask`, of the cube's rows and columns, is not zero."""

    mask: np.ndarray[Any, Any]
    label: str = ""

    @property
    def name(self) -> str:
        return self.label or "mask"

    def index(self, shape: tuple[int, ...]) -> tuple[Mask]:
        if self.mask.shape != shape:
            raise InputError(
                f"The mask {self.name} is {_size(self.mask.shape)} pixels, but the cube is "
                f"{_size(shape)}. Draw the mask on this cube's preview."
            )
        if not self.mask.any():
            raise InputError(f"The mask {self.name} is empty. Make it white where the sample is.")
        return (self.mask != 0,)


Area = Point | Rectangle | Masked


@dataclass(frozen=True, eq=False)
class AreaSpectrum:
    """One value per band, in the cube's unit."""

    area: Area
    pixels: int
    """Those that hold data."""
    mean: Floats
    """NaN in a band that is bad, or has no data in the area."""
    spread: Floats
    """The standard deviation between the pixels: texture, shading and noise."""
    expected_error: float | None
    """The mean of the pixels' expected errors, where the cube has them.

    Neighbouring pixels err together, so this does not shrink as the area grows.
    """
    blank_pixels: int = 0
    """Those that are left out, as they hold no data."""


def area_spectrum(cube: Cube, area: Area) -> AreaSpectrum:
    """The mean spectrum of an area, with its spread and expected error."""
    return measure_area(cube.bands, area, cube.expected_error)


def measure_area(
    bands: Pixels | StoredArray,
    area: Area,
    expected_error: Floats | None = None,
    bad: Mask | None = None,
) -> AreaSpectrum:
    """The same for any (band, row, column) array, of which only the area's box is read."""
    inside = np.zeros(bands.shape[1:], bool)
    inside[area.index(inside.shape)] = True
    rows, columns = (np.flatnonzero(inside.any(axis=axis)) for axis in (1, 0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    planes, inside = bands[(slice(None), *box)], inside[box]
    used, kept = inside.copy(), []
    for index, plane in enumerate(planes):
        has_data = np.isfinite(plane) & inside
        if has_data.any() and not (bad is not None and bad[index]):
            used &= has_data  # all bands over the same pixels, or the spectrum's shape would bend
            kept.append(index)
    if not (kept and used.any()):
        raise InputError(f"The cube has no data in {area.name}. Choose another area.")
    mean, spread = np.full((2, len(planes)), np.nan)
    for index in kept:
        values = planes[index][used]
        mean[index], spread[index] = values.mean(dtype=np.float64), values.std(dtype=np.float64)
    error = (
        None if expected_error is None else float(expected_error[box][used].mean(dtype=np.float64))
    )
    return AreaSpectrum(area, int(used.sum()), mean, spread, error, int((inside & ~used).sum()))


def _size(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, reversed(shape)))

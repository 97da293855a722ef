"""Parts of a picture. Pixels are counted from 0, from the top left, as ImageJ counts them.

Pixel (x, y) covers the square from (x, y) to (x + 1, y + 1), and belongs to a shape that holds its
centre. Each area's `index` selects its pixels in a (row, column) plane of a given shape.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from odis_rig.core.errors import BadOptionError, InputError
from odis_rig.core.values import Mask, check_fields

Outline = tuple[tuple[float, float], ...]
_VERTICES_IN_NAME = 4
_TO_THE_RIGHT_PX = 1e-8
"""A centre that lies on an edge goes to the shape on its left, whatever the rounding."""


@dataclass(frozen=True)
class _Box:
    x: int
    y: int
    width: int
    height: int
    label: str = ""

    def __post_init__(self) -> None:
        check_fields(self)


@dataclass(frozen=True)
class Rectangle(_Box):
    """`x` and `y` are the column and the row of its top left pixel, as ImageJ shows them."""

    @property
    def name(self) -> str:
        return self.label or f"{self.x},{self.y},{self.width},{self.height}"

    def index(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        rows, columns = shape
        right, bottom = self.x + self.width, self.y + self.height
        if self.width < 1 or self.height < 1:
            raise InputError(f"{self.name} holds no pixel. Give a width and a height of 1 or more.")
        if self.x < 0 or self.y < 0 or right > columns or bottom > rows:
            raise _outside(self.name, shape)
        return slice(self.y, bottom), slice(self.x, right)


@dataclass(frozen=True)
class Point:
    """One pixel: `x` is its column, and `y` is its row."""

    x: int
    y: int
    label: str = ""

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def name(self) -> str:
        return self.label or f"{self.x},{self.y}"

    def index(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        return Rectangle(self.x, self.y, 1, 1, self.name).index(shape)


@dataclass(frozen=True, eq=False)
class Masked:
    """The pixels where `mask`, of the picture's rows and columns, is not zero."""

    mask: np.ndarray[Any, Any]
    label: str = ""

    @property
    def name(self) -> str:
        return self.label or "mask"

    def index(self, shape: tuple[int, ...]) -> tuple[Mask]:
        if self.mask.shape != shape:
            raise InputError(
                f"The mask {self.name} is {_size(self.mask.shape)} pixels, but the cube is "
                f"{_size(shape)}. Draw the mask on a picture of that size."
            )
        if not self.mask.any():
            raise InputError(f"The mask {self.name} is empty. Make it white where the sample is.")
        return (self.mask != 0,)

    def outlined(self) -> "Polygon":
        """The polygon that runs between the pixels, and holds just the same ones."""
        if self.mask.ndim != 2:
            raise InputError(f"The mask {self.name} needs two axes: rows and columns.")
        (inside,) = self.index(self.mask.shape)
        rows, columns = np.nonzero(np.diff(np.diff(np.pad(inside, 1), axis=0), axis=1))
        # Along a row or a column, an edge joins the first corner to the second, the third to the
        # fourth, and so on.
        by_column = np.lexsort((rows, columns))
        above_or_below = by_column[np.argsort(by_column) ^ 1].tolist()
        corners = list(zip(columns.tolist(), rows.tolist(), strict=True))
        is_done, outlines = [False] * len(corners), []
        for corner in range(len(corners)):
            outline = []
            while not is_done[corner]:
                beside = corner ^ 1
                outline += [corners[corner], corners[beside]]
                is_done[corner] = is_done[beside] = True
                corner = above_or_below[beside]
            if outline:
                outlines.append(tuple(outline))
        return Polygon(outlines[0], self.name, tuple(outlines[1:]))


@dataclass(frozen=True)
class Ellipse(_Box):
    """The ellipse that fills this rectangle: ImageJ's oval."""

    @property
    def name(self) -> str:
        return self.label or f"ellipse:{self.x},{self.y},{self.width},{self.height}"

    def index(self, shape: tuple[int, ...]) -> tuple[Mask]:
        box = Rectangle(self.x, self.y, self.width, self.height, self.name).index(shape)
        down, across = ((2 * np.arange(side) + 1) / side - 1 for side in (self.height, self.width))
        inside = np.zeros(shape, bool)
        inside[box] = across**2 <= 1 - down[:, None] ** 2
        return (inside,)


@dataclass(frozen=True)
class Polygon:
    """`vertices` are (x, y), and need not be whole. The last is joined to the first."""

    vertices: Outline
    label: str = ""
    further: tuple[Outline, ...] = ()
    """More outlines: one that lies inside another is a hole."""

    def __post_init__(self) -> None:
        first, *further = (_outline(one, self.label) for one in (self.vertices, *self.further))
        object.__setattr__(self, "vertices", first)
        object.__setattr__(self, "further", tuple(further))

    @property
    def name(self) -> str:
        shown = [f"{x:g},{y:g}" for x, y in self.vertices[:_VERTICES_IN_NAME]]
        return self.label or f"polygon:{','.join(shown)}{'…' * (len(self.vertices) > len(shown))}"

    @property
    def outlines(self) -> tuple[Outline, ...]:
        return self.vertices, *self.further

    def index(self, shape: tuple[int, ...]) -> tuple[Mask]:
        rows, columns = shape
        # ImageJ keeps vertices as float32, so a saved polygon holds the same pixels.
        outlines = [np.array(one, np.float32).astype(np.float64) for one in self.outlines]
        starts = np.concatenate(outlines)
        ends = np.concatenate([np.roll(one, -1, axis=0) for one in outlines])
        if (starts <= -0.5).any() or (starts >= (columns + 0.5, rows + 0.5)).any():
            raise _outside(self.name, shape)
        crossed = np.zeros((rows, columns + 1), bool)
        for (x0, y0), (x1, y1) in zip(starts.tolist(), ends.tolist(), strict=True):
            top, bottom = int(min(y0, y1) + 0.5), int(max(y0, y1) + 0.5)
            if top < bottom:
                y = np.arange(top, bottom)
                x = x0 + (y + 0.5 - y0) * (x1 - x0) / (y1 - y0)
                crossed[y, (x + 0.5 + _TO_THE_RIGHT_PX).astype(int)] ^= True
        inside, spanned = np.zeros(shape, bool), crossed.any(axis=1)
        inside[spanned] = np.logical_xor.accumulate(crossed[spanned, :-1], axis=1)
        if not inside.any():
            raise InputError(f"{self.name} holds no pixel's centre. Draw it larger.")
        return (inside,)


Shape = Point | Rectangle | Ellipse | Polygon
Area = Shape | Masked


def check_areas(areas: object) -> None:
    if not (isinstance(areas, Collection) and all(isinstance(one, Area) for one in areas)):
        raise BadOptionError("Give the areas as a list, such as [Rectangle(x, y, width, height)].")


def pixels_of(area: Area, shape: tuple[int, ...]) -> Mask:
    """True in the area, for a picture of (rows, columns). Refuses an area that leaves it."""
    inside = np.zeros(shape, bool)
    inside[area.index(shape)] = True
    return inside


def _outline(vertices: Outline, label: str) -> Outline:
    try:
        outline = tuple((float(x), float(y)) for x, y in vertices)
        if len(outline) >= 3 and (np.abs(outline) < 1e9).all():
            return outline
    except (TypeError, ValueError):
        pass
    name = f"The polygon {label}" if label else "A polygon"
    raise InputError(f"{name} needs three vertices or more, each an x and a y in pixels.")


def _outside(name: str, shape: tuple[int, ...]) -> InputError:
    rows, columns = shape
    return InputError(
        f"{name} is not wholly inside the picture, where x runs from 0 to "
        f"{columns - 1} and y from 0 to {rows - 1}. x is the column, and y is the row."
    )


def _size(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, reversed(shape)))

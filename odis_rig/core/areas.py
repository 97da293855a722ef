"""Areas of an image. Pixels are counted from 0, from the top left, as in ImageJ.

Pixel (x, y) covers the square from (x, y) to (x + 1, y + 1). It belongs to a shape if its centre is
inside the shape.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from odis_rig.core.errors import BadOptionError, InputError
from odis_rig.core.values import Mask, check_fields

Outline = tuple[tuple[float, float], ...]
_VERTICES_IN_NAME = 4
# With this offset, a pixel centre on an edge always belongs to the shape on its left.
_TO_THE_RIGHT_PX = 1e-8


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
    """A rectangle of pixels, counted from 0 at the top left, as in ImageJ.

    Parameters
    ----------
    x : int
        The column of the top left pixel.
    y : int
        The row of the top left pixel.
    width : int
        The number of columns.
    height : int
        The number of rows.
    label : str, optional
        The name to show in tables and figures. By default, the four numbers are shown.

    Raises
    ------
    OdisError
        If a position or a size is not a whole number.

    Examples
    --------
    >>> area = odis.Rectangle(x=10, y=20, width=8, height=4)
    >>> area.name
    '10,20,8,4'
    >>> pair.pan[area.index(pair.pan.shape)].shape
    (4, 8)
    """

    @property
    def name(self) -> str:
        """The label, or ``"x,y,width,height"`` if there is no label."""
        return self.label or f"{self.x},{self.y},{self.width},{self.height}"

    def index(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        """Return the NumPy index that selects the rectangle in an image.

        Parameters
        ----------
        shape : tuple of int
            The image's (rows, columns).

        Returns
        -------
        tuple of slice
            The rows and the columns of the rectangle.

        Raises
        ------
        OdisError
            If the rectangle is empty, or is not completely inside the image.
        """
        rows, columns = shape
        right, bottom = self.x + self.width, self.y + self.height
        if self.width < 1 or self.height < 1:
            raise InputError(f"{self.name} holds no pixel. Give a width and a height of 1 or more.")
        if self.x < 0 or self.y < 0 or right > columns or bottom > rows:
            raise _outside(self.name, shape)
        return slice(self.y, bottom), slice(self.x, right)


@dataclass(frozen=True)
class Point:
    """One pixel, counted from 0 at the top left, as in ImageJ.

    Parameters
    ----------
    x : int
        The column.
    y : int
        The row.
    label : str, optional
        The name to show in tables and figures. By default, the position is shown.

    Raises
    ------
    OdisError
        If `x` or `y` is not a whole number.
    """

    x: int
    y: int
    label: str = ""

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def name(self) -> str:
        """The label, or ``"x,y"`` if there is no label."""
        return self.label or f"{self.x},{self.y}"

    def index(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        """Return the NumPy index that selects the pixel in an image.

        Parameters
        ----------
        shape : tuple of int
            The image's (rows, columns).

        Returns
        -------
        tuple of slice
            One row and one column.

        Raises
        ------
        OdisError
            If the pixel is outside the image.
        """
        return Rectangle(self.x, self.y, 1, 1, self.name).index(shape)


@dataclass(frozen=True, eq=False)
class Masked:
    """An area of any shape, given as a mask.

    Parameters
    ----------
    mask : ndarray of shape (rows, columns)
        The area consists of the pixels that are not zero. The mask must have the image's size.
    label : str, optional
        The name to show in tables and figures. The default name is ``"mask"``.

    Examples
    --------
    >>> reds = odis.Masked(cube.bands[18] > 3 * cube.bands[10], label="reds")
    >>> reds.name
    'reds'
    """

    mask: np.ndarray[Any, Any]
    label: str = ""

    @property
    def name(self) -> str:
        """The label, or ``"mask"`` if there is no label."""
        return self.label or "mask"

    def index(self, shape: tuple[int, ...]) -> tuple[Mask]:
        """Return the NumPy index that selects the area in an image.

        Parameters
        ----------
        shape : tuple of int
            The image's (rows, columns).

        Returns
        -------
        tuple of ndarray
            One boolean array of that shape.

        Raises
        ------
        OdisError
            If the mask is empty, or has another shape.
        """
        if self.mask.shape != shape:
            raise InputError(
                f"The mask {self.name} is {_size(self.mask.shape)} pixels, but the cube is "
                f"{_size(shape)}. Draw the mask on a picture of that size."
            )
        if not self.mask.any():
            raise InputError(f"The mask {self.name} is empty. Make it white where the sample is.")
        return (self.mask != 0,)

    def outlined(self) -> "Polygon":
        """Convert the mask to a polygon that contains exactly the same pixels.

        Returns
        -------
        Polygon
            Its edges run between the pixels. Holes and separate parts are further outlines.

        Raises
        ------
        OdisError
            If the mask is empty, or does not have two axes.
        """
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
    """The ellipse that fills a rectangle, like an oval in ImageJ.

    A pixel belongs to the ellipse if its centre is inside it.

    Parameters
    ----------
    x : int
        The column of the rectangle's top left pixel. This is not the centre of the ellipse.
    y : int
        The row of the rectangle's top left pixel.
    width : int
        The horizontal diameter, in pixels.
    height : int
        The vertical diameter, in pixels.
    label : str, optional
        The name to show in tables and figures. By default, the four numbers are shown.

    Raises
    ------
    OdisError
        If a position or a size is not a whole number.
    """

    @property
    def name(self) -> str:
        """The label, or ``"ellipse:x,y,width,height"`` if there is no label."""
        return self.label or f"ellipse:{self.x},{self.y},{self.width},{self.height}"

    def index(self, shape: tuple[int, ...]) -> tuple[Mask]:
        """Return the NumPy index that selects the ellipse in an image.

        Parameters
        ----------
        shape : tuple of int
            The image's (rows, columns).

        Returns
        -------
        tuple of ndarray
            One boolean array of that shape.

        Raises
        ------
        OdisError
            If the ellipse is empty, or is not completely inside the image.
        """
        box = Rectangle(self.x, self.y, self.width, self.height, self.name).index(shape)
        down, across = ((2 * np.arange(side) + 1) / side - 1 for side in (self.height, self.width))
        inside = np.zeros(shape, bool)
        inside[box] = across**2 <= 1 - down[:, None] ** 2
        return (inside,)


@dataclass(frozen=True)
class Polygon:
    """A polygon, which can have holes and separate parts.

    Pixel (x, y) covers the square from (x, y) to (x + 1, y + 1), as in ImageJ. It belongs to the
    polygon if its centre is inside.

    Parameters
    ----------
    vertices : sequence of (float, float)
        At least three points (x, y), in pixels. The last point is joined to the first.
    label : str, optional
        The name to show in tables and figures. By default, the first vertices are shown.
    further : sequence of outlines, optional
        More outlines, each in the form of `vertices`. An outline inside another one is a hole.

    Raises
    ------
    OdisError
        If an outline has fewer than three vertices, or a vertex is not two finite numbers.

    Examples
    --------
    >>> odis.Polygon([(20, 20), (60, 20), (20, 60)]).name
    'polygon:20,20,60,20,20,60'
    """

    vertices: Outline
    label: str = ""
    further: tuple[Outline, ...] = ()

    def __post_init__(self) -> None:
        first, *further = (_outline(one, self.label) for one in (self.vertices, *self.further))
        object.__setattr__(self, "vertices", first)
        object.__setattr__(self, "further", tuple(further))

    @property
    def name(self) -> str:
        """The label, or a list of the first four vertices if there is no label."""
        shown = [f"{x:g},{y:g}" for x, y in self.vertices[:_VERTICES_IN_NAME]]
        return self.label or f"polygon:{','.join(shown)}{'…' * (len(self.vertices) > len(shown))}"

    @property
    def outlines(self) -> tuple[Outline, ...]:
        """All outlines, with `vertices` first. Each is a tuple of (x, y) in pixels."""
        return self.vertices, *self.further

    def index(self, shape: tuple[int, ...]) -> tuple[Mask]:
        """Return the NumPy index that selects the polygon in an image.

        Parameters
        ----------
        shape : tuple of int
            The image's (rows, columns).

        Returns
        -------
        tuple of ndarray
            One boolean array of that shape.

        Raises
        ------
        OdisError
            If the polygon contains no pixel centre, or is not completely inside the image.
        """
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
    """Return the area's mask for an image of (rows, columns). The area must lie inside it."""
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

"""Cubes and frames as pixels for a screen, and the areas of a picture that are worth a look."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from odis_rig.colour import (
    GAMMA,
    VISIBLE_NM,
    band_colours,
    cube_picture,
    hatched,
    shows_colour,
    tinted,
)
from odis_rig.core.areas import Rectangle
from odis_rig.core.images import block_means
from odis_rig.core.values import Floats, Mask, Pixels
from odis_rig.files.cubes import AnyCube, nominal_wavelengths_nm
from odis_rig.files.stored_array import StoredArray

Picture = NDArray[np.uint8]
"""An sRGB image of shape (rows, columns, 3)."""
_STRIP_BYTES = 2**27
_MOST_BANDS_IN_PICTURE = 64
_CELLS_ACROSS = 128
_AREA_CELLS = 3
_UNEVEN = 0.7
_DISTINCT_CHROMA = 0.05


def shrunk(planes: Pixels | StoredArray, longest_px: int, chosen: Pixels | None = None) -> Floats:
    """Shrink (planes, rows, columns) by averaging blocks. A mean that is not finite becomes 0."""
    factor = -(-max(planes.shape[1:]) // longest_px)
    down, across = (min(factor, side) for side in planes.shape[1:])
    rows, columns = planes.shape[1] // down, planes.shape[2] // across
    chosen = np.arange(len(planes)) if chosen is None else chosen
    small = np.empty((len(chosen), rows, columns), np.float32)
    step = max(_STRIP_BYTES * rows // planes.nbytes, 1)
    for top in range(0, rows, step):
        strip = planes[:, top * down : min(top + step, rows) * down, : columns * across]
        for index, means in zip(chosen, small[:, top : top + step], strict=True):
            with np.errstate(all="ignore"):
                means[:] = block_means(strip[index], (down, across))
            means[~np.isfinite(means)] = 0
    return small


def colour_picture(cube: AnyCube, longest_px: int | None = None) -> Picture:
    """Return the picture that `picture_kind` names, hatched where nothing was measured."""
    all_nm = nominal_wavelengths_nm(cube)
    chosen = np.flatnonzero(~cube.bad)
    if longest_px and len(chosen) > _MOST_BANDS_IN_PICTURE:
        seen = chosen[all_nm[chosen] <= VISIBLE_NM[1]] if shows_colour(all_nm[chosen]) else chosen
        chosen = seen[:: -(-len(seen) // _MOST_BANDS_IN_PICTURE)]
    longest_px = longest_px or max(cube.bands.shape)
    bands, measured = shrunk(cube.bands, longest_px, chosen), shrunk_measured(cube, longest_px)
    return cube_picture(bands, cube.unit or "reflectance", all_nm[chosen], measured)


def shrunk_measured(cube: AnyCube, longest_px: int) -> Mask | None:
    """Return True for each block of `shrunk` in which at least half the pixels are measured."""
    return None if cube.measured is None else shrunk(cube.measured[None], longest_px)[0] >= 0.5


def band_pictures(cube: AnyCube, chosen: Pixels, longest_px: int) -> list[Picture]:
    """Return each chosen band in its own colour, or in grey if the eye cannot see it."""
    wavelengths_nm = cube.wavelengths_nm[chosen]
    colours = band_colours(wavelengths_nm.clip(*VISIBLE_NM))
    colours[wavelengths_nm != wavelengths_nm.clip(*VISIBLE_NM)] = 255
    planes = shrunk(cube.bands, longest_px, chosen)
    planes[cube.bad[chosen]] = 0
    measured = shrunk_measured(cube, longest_px)
    return [hatched(picture, measured) for picture in tinted(planes, colours)]


def suggest_areas(cube: AnyCube, count: int = 4) -> list[Rectangle]:
    """Find small squares that are lit and uniform, and that differ most in colour."""
    rgb = (colour_picture(replace(cube, measured=None), _CELLS_ACROSS) / 255) ** GAMMA
    window = (_AREA_CELLS + 2, _AREA_CELLS + 2, 1)
    colour = ndimage.uniform_filter(rgb, window)
    # Pixels outside the picture count as black, which keeps the squares away from its border.
    highest = ndimage.maximum_filter(rgb, window)
    unevenness = (highest - ndimage.minimum_filter(rgb, window, mode="constant")).sum(axis=-1)
    level = colour.max(axis=-1)
    unevenness /= level + 0.01
    merit = colour.sum(axis=-1) / (1 + (unevenness / _UNEVEN) ** 4)
    if (measured := shrunk_measured(cube, _CELLS_ACROSS)) is not None:
        has_values = ndimage.minimum_filter(measured, _AREA_CELLS)
        merit *= has_values if (merit * has_values).any() else 1
    chroma = colour / (colour.sum(axis=-1, keepdims=True) + 0.01)
    novelty = np.linalg.norm(chroma - 1 / 3, axis=-1) + 0.1

    shape = cube.bands.shape[1:]
    cell_px = -(-max(shape) // _CELLS_ACROSS)
    height, width = (min(_AREA_CELLS * cell_px, side) for side in shape)
    areas: list[Rectangle] = []
    while len(areas) < count:
        cell = np.unravel_index((merit * novelty**2).argmax(), merit.shape)
        if areas and (novelty[cell] < _DISTINCT_CHROMA or unevenness[cell] > 2 * _UNEVEN):
            break
        top, left = (
            int(np.clip((at - _AREA_CELLS // 2) * cell_px, 0, side - size))
            for at, side, size in zip(cell, shape, (height, width), strict=True)
        )
        areas.append(Rectangle(left, top, width, height))
        novelty = np.minimum(novelty, np.linalg.norm(chroma - chroma[cell], axis=-1))
    return sorted(dict.fromkeys(areas), key=lambda area: area.x)

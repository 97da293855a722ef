"""Chooses the areas that a report or the demo shows when the user gives none."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from odis_rig.analysis.drawing.pictures import colour_picture, shrunk_measured
from odis_rig.colour import GAMMA
from odis_rig.core.areas import Rectangle
from odis_rig.files.cubes import AnyCube

_CELLS_ACROSS = 128
_AREA_CELLS = 3
_UNEVEN = 0.7
_DISTINCT_CHROMA = 0.05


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

"""The colour chart, the calibration targets, and the objects that can be added to any scene."""

from collections.abc import Sequence

import numpy as np

from odis_rig.core.dispersion import Axis
from odis_rig.core.values import Floats
from odis_rig.files.colour_chart import read_colour_chart
from odis_rig.simulation.scenes.surface import (
    MARGIN_PX,
    Surface,
    coverage,
    pixel_offsets,
    principal_spectra,
)
from odis_rig.simulation.spectra import WAVELENGTHS_NM, WHITE_REFLECTANCE, continued, edge
from odis_rig.simulation.truth import RigTruth

_PITCH_PX = 96.3
"""The grid's pitch exceeds the longest streak, and is not a whole number of pixels."""
_CLEAR_BORDER_PX = 60
_PINHOLE_RADIUS_PX = 1.8
_SLIT_WIDTH_PX = 3.0
TRAP_RADIUS_PX = 15
_CHART_BACKGROUND_REFLECTANCE = 0.03
CARD_OVERLAP_PX = 40
CARD_REFLECTANCE = 0.005
"""The reflectance of black flock paper."""
_TILE_MARGIN_PX = 10
_TILE_CARD_PX = 90
"""The black card extends this far beside the tile, which exceeds the longest streak."""
_OUTSIDE_GAP_PX = 6
_OUTSIDE_RADIUS_PX = 24


def chart_reflectances(at_nm: Floats = WAVELENGTHS_NM) -> Floats:
    """Return the reflectances as (patch, wavelength), row by row. The last six are grey."""
    measured_nm, patches = read_colour_chart()
    return continued(patches, measured_nm, at_nm)


def chart_patches(shape: tuple[int, int]) -> list[tuple[slice, slice]]:
    """The rows and columns of each patch in a frame of `shape`, in reading order."""

    def spans(side: int, count: int, filled: float) -> list[slice]:
        pitch = side * filled / count
        starts = side * (1 - filled) / 2 + pitch * (np.arange(count) + 0.09)
        return [slice(round(start), round(start + 0.82 * pitch)) for start in starts]

    return [
        (rows, columns) for rows in spans(shape[0], 4, 0.8) for columns in spans(shape[1], 6, 0.88)
    ]


def chart(shape: tuple[int, int], at_nm: Floats = WAVELENGTHS_NM) -> Surface:
    background = np.full_like(WAVELENGTHS_NM, _CHART_BACKGROUND_REFLECTANCE)
    palette = np.vstack([background, chart_reflectances(at_nm)])
    spectra = principal_spectra(palette, 12)
    paints = np.zeros(shape, np.uint8)
    for paint, patch in enumerate(chart_patches(shape), start=1):
        paints[patch] = paint
    mixtures = (spectra @ palette.T).astype(np.float32)
    return Surface(mixtures.take(np.pad(paints, MARGIN_PX), axis=1), spectra)


def pinholes(shape: tuple[int, int]) -> Surface:
    down, right = map(_from_nearest_opening_px, pixel_offsets(shape), shape)
    return _white(coverage(_PINHOLE_RADIUS_PX - np.hypot(down, right)))


def slits(shape: tuple[int, int], axis: Axis) -> Surface:
    """Draw slits that run across the dispersion."""
    along, across = (0, 1) if axis == "rows" else (1, 0)
    offsets = pixel_offsets(shape)
    narrow = _SLIT_WIDTH_PX / 2 - _from_nearest_opening_px(offsets[along], shape[along])
    return _white(coverage(narrow) * coverage(0.4 * shape[across] - abs(offsets[across])))


def light_trap(shape: tuple[int, int]) -> Surface:
    """A white field with a round hole that returns no light."""
    return _white(coverage(np.hypot(*pixel_offsets(shape)) - TRAP_RADIUS_PX))


def white_tile(shape: tuple[int, int]) -> Surface:
    down, right = pixel_offsets(shape)
    half_side_px = min(max(min(shape) // 20, 6), 20)
    return _white(coverage(half_side_px - abs(down)) * coverage(half_side_px - abs(right)))


def edge_tile(shape: tuple[int, int], axis: Axis) -> Surface:
    """The white tile on its black card, with nothing beside it."""
    return with_tile(uniform(shape, CARD_REFLECTANCE / WHITE_REFLECTANCE), shape, axis)


def uniform(shape: tuple[int, int], level: float) -> Surface:
    down, right = pixel_offsets(shape)
    return _white(np.full((down.size, right.size), level, np.float32))


def _white(cover: Floats) -> Surface:
    return Surface(cover[None], np.full((1, len(WAVELENGTHS_NM)), WHITE_REFLECTANCE))


def _from_nearest_opening_px(offsets_px: Floats, side: int) -> Floats:
    gaps = max((side - 2 * _CLEAR_BORDER_PX) // _PITCH_PX, 0)
    from_first_px = offsets_px + gaps * _PITCH_PX / 2 - 0.2
    nearest = np.rint(from_first_px / _PITCH_PX).clip(0, gaps)
    return np.asarray(abs(from_first_px - nearest * _PITCH_PX))


def with_ball(
    surface: Surface, shape: tuple[int, int], centres_px: Sequence[tuple[float, float]]
) -> Surface:
    """Add a patterned ball, smeared over `centres_px`: (down, right) from the field's centre."""
    field_down, field_right = pixel_offsets(shape)
    radius_px = 0.18 * min(shape)
    layers = np.zeros((3, field_down.size, field_right.size), np.float32)
    for centre_px in centres_px:
        down, right = field_down - centre_px[0], field_right - centre_px[1]
        distance_px = np.hypot(down, right)
        cover = coverage(radius_px - distance_px)
        lit = cover * (1 - 0.45 * (distance_px / radius_px) ** 2)
        x, y = right * (7 / radius_px), down * (7 / radius_px)
        spots = coverage((np.sin(x + 0.4 * y) + np.sin(1.3 * y - 0.3 * x)) * radius_px / 10)
        layers += np.stack([cover, lit * spots, lit * (1 - spots)]) / len(centres_px)
    orange, teal = 0.06 + 0.75 * edge(570, 20), 0.05 + 0.35 * edge(540, -30)
    return surface.behind(layers[0], Surface(layers[1:], np.array([orange, teal])))


def with_cards(surface: Surface, shape: tuple[int, int], axis: Axis) -> Surface:
    """Add the black cards at both ends. Each covers at most a quarter of the field."""
    along = 0 if axis == "rows" else 1
    overlap_px = min(CARD_OVERLAP_PX, shape[along] // 4)
    inside_px = abs(pixel_offsets(shape)[along]) - (shape[along] / 2 - overlap_px)
    cover = np.broadcast_to(coverage(inside_px), surface.maps.shape[1:])
    black = np.full((1, len(WAVELENGTHS_NM)), CARD_REFLECTANCE)
    return surface.behind(cover, Surface(cover[None], black))


def with_tile(
    surface: Surface, shape: tuple[int, int], axis: Axis, corner_px: tuple[int, int] | None = None
) -> Surface:
    """A white tile on a strip of black card, at the bottom or the right of a field of `shape`.

    `corner_px` is that field's first pixel in the surface's maps, unless they were drawn for it.
    """
    down, right = (
        np.arange(drawn, dtype=np.float32) - corner - (side - 1) / 2
        for drawn, corner, side in zip(
            surface.maps.shape[1:], corner_px or (MARGIN_PX, MARGIN_PX), shape, strict=True
        )
    )
    along, across = (down[:, None], right) if axis == "rows" else (right, down[:, None])
    half_side_px = min(max(min(shape) // 40, 6), 15)
    across = across - (shape[axis == "rows"] / 2 - half_side_px - _TILE_MARGIN_PX)
    tile, card = (
        coverage(half_side_px + along_px - abs(along))
        * coverage(half_side_px + across_px - abs(across))
        for along_px, across_px in ((0, 0), (_TILE_CARD_PX, _TILE_MARGIN_PX))
    )
    return surface.behind(card, _white(tile + (card - tile) * CARD_REFLECTANCE / WHITE_REFLECTANCE))


def with_lamp_outside(surface: Surface, shape: tuple[int, int], truth: RigTruth) -> Surface:
    """Add a bright disc just outside the PAN frame, whose blue light is shifted into view."""
    along, across = (0, 1) if truth.axis == "rows" else (1, 0)
    offsets = pixel_offsets(shape)
    centre_px = truth.red_sign * (shape[along] / 2 + _OUTSIDE_GAP_PX + _OUTSIDE_RADIUS_PX)
    cover = coverage(_OUTSIDE_RADIUS_PX - np.hypot(offsets[along] - centre_px, offsets[across]))
    return surface.behind(cover, Surface(cover[None], np.full((1, len(WAVELENGTHS_NM)), 1.5)))

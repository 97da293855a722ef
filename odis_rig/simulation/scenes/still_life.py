"""The still life: flowers, books and fruit, painted in synthetic reflectance spectra."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from odis_rig.core.values import Floats
from odis_rig.simulation.scenes.surface import Surface, coverage, pixel_offsets, principal_spectra
from odis_rig.simulation.spectra import WAVELENGTHS_NM, WHITE_REFLECTANCE, bell, edge

_LIGHT = np.array([-0.5, -0.55, 0.67], np.float32)
"""The direction of the lamp, as (right, down, out of the picture)."""
_GLINT = np.array([-0.274, -0.301, 0.914], np.float32)
"""The direction halfway between the lamp and the lens."""

Coat = tuple[str, Floats | float]
"""The name of a paint, and its opacity."""
_PALETTE = {
    "white": np.full_like(WAVELENGTHS_NM, WHITE_REFLECTANCE),
    "cream": 0.55 + 0.3 * edge(490, 50),
    "wall": 0.06 + 0.09 * bell(485, 110),
    "oak": 0.09 + 0.4 * edge(590, 70),
    "walnut": 0.03 + 0.15 * edge(610, 60),
    "red": 0.035 + 0.72 * edge(602, 16),
    "orange": 0.04 + 0.8 * edge(568, 22),
    "yellow": 0.05 + 0.8 * edge(512, 18),
    "lime": 0.05 + 0.45 * bell(552, 78) + 0.12 * edge(570, 30),
    "leaf": 0.035 + 0.26 * bell(542, 66),
    "teal": 0.04 + 0.42 * bell(502, 70),
    "cobalt": 0.035 + 0.48 * bell(455, 66),
    "grape": 0.04 + 0.2 * bell(440, 70) + 0.25 * edge(635, 28),
    "pink": 0.16 + 0.36 * bell(440, 80) + 0.66 * edge(598, 20),
}
_TABLE_EDGE = 0.62


@dataclass(frozen=True, eq=False)
class Patch:
    """The pixels around a shape, in coordinates that are ±1 at its ends."""

    window: tuple[slice, slice]
    x: Floats
    y: Floats
    half_px: tuple[float, float]

    def disc(self) -> Floats:
        return coverage((1 - np.hypot(self.x, self.y)) * min(self.half_px))

    def box(self) -> Floats:
        return self.within(self.x, 1, self.half_px[0]) * self.within(self.y, 1, self.half_px[1])

    @staticmethod
    def within(value: Floats, limit: Floats | float, px_per_unit: float) -> Floats:
        return coverage((limit - abs(value)) * px_per_unit)


class Canvas:
    """Positions run from 0 to 1 over the field's longer side, to the right and down."""

    def __init__(self, shape: tuple[int, int], palette: Mapping[str, Floats], rank: int) -> None:
        self._scale_px = max(shape)
        down, right = pixel_offsets(shape)
        self._y, self._x = down[:, 0] / self._scale_px + 0.5, right[0] / self._scale_px + 0.5
        self._spectra = principal_spectra(np.array(list(palette.values())), rank)
        self._paints = {
            name: (self._spectra @ spectrum).astype(np.float32)
            for name, spectrum in palette.items()
        }
        self._maps = np.zeros((rank, down.size, right.size), np.float32)
        self._rng = np.random.default_rng(7)

    def surface(self) -> Surface:
        return Surface(self._maps, self._spectra)

    def everywhere(self) -> Patch:
        """The whole canvas, in its own coordinates."""
        x, y = np.broadcast_arrays(self._x[None, :], self._y[:, None])
        return Patch((slice(None), slice(None)), x, y, (self._scale_px, self._scale_px))

    def patch(
        self, x: float, y: float, half_width: float, half_height: float, turn_rad: float = 0.0
    ) -> Patch:
        cos, sin = float(np.cos(turn_rad)), float(np.sin(turn_rad))
        spare = 2 / self._scale_px
        reach_x = abs(cos) * half_width + abs(sin) * half_height + spare
        reach_y = abs(sin) * half_width + abs(cos) * half_height + spare
        rows = slice(*np.searchsorted(self._y, [y - reach_y, y + reach_y]))
        columns = slice(*np.searchsorted(self._x, [x - reach_x, x + reach_x]))
        right, down = self._x[None, columns] - float(x), self._y[rows, None] - float(y)
        return Patch(
            (rows, columns),
            (cos * right + sin * down) / float(half_width),
            (cos * down - sin * right) / float(half_height),
            (float(half_width * self._scale_px), float(half_height * self._scale_px)),
        )

    def grain(self, patch: Patch, across: int, down: int) -> Floats:
        """Smooth noise of about unit size, with so many cells over the patch."""
        cells = Image.fromarray(self._rng.standard_normal((down, across), dtype=np.float32))
        rows, columns = patch.x.shape
        if not patch.x.size:
            return patch.x
        return np.asarray(cells.resize((columns, rows), Image.Resampling.BICUBIC))

    def paint(
        self, patch: Patch, cover: Floats | float, light: Floats | float, coats: Sequence[Coat]
    ) -> None:
        """Lay the coats, first to last, under `light`."""
        amounts = np.empty((len(coats), *patch.x.shape), np.float32)
        showing = cover * light
        for amount, (_, share) in zip(amounts[::-1], coats[::-1], strict=True):
            amount[:] = showing * np.clip(share, 0, 1)
            showing = showing - amount
        paints = np.array([self._paints[name] for name, _ in coats])
        maps = self._maps[:, patch.window[0], patch.window[1]]
        maps *= 1 - cover
        maps += np.tensordot(paints.T, amounts, 1)

    def solid(
        self,
        patch: Patch,
        cover: Floats,
        slope: tuple[Floats, Floats],
        coats: Sequence[Coat],
        gloss: float,
    ) -> None:
        """Paint a rounded body, whose normal has the parts `slope` to the right and down."""
        towards_lens = np.sqrt(np.clip(1 - slope[0] ** 2 - slope[1] ** 2, 0, 1))
        normal = np.stack(np.broadcast_arrays(*slope, towards_lens), axis=-1)
        light = 0.2 + 0.8 * (normal @ _LIGHT).clip(0, 1)
        glint = gloss * (normal @ _GLINT).clip(0.6, 1) ** 70
        self.paint(patch, cover, light, [*coats, ("white", glint)])

    def shadow(self, x: float, y: float, half_width: float, half_height: float) -> None:
        patch = self.patch(x, y, half_width, half_height)
        depth = np.clip(1 - patch.x**2 - patch.y**2, 0, 1) ** 2
        self._maps[:, patch.window[0], patch.window[1]] *= 1 - 0.75 * depth


def still_life(shape: tuple[int, int]) -> Surface:
    canvas = Canvas(shape, _PALETTE, rank=10)
    _room(canvas)
    canvas.shadow(0.84, 0.665, 0.3, 0.04)
    for x, half_width, height, paint in [
        (0.635, 0.034, 0.40, "red"),
        (0.697, 0.026, 0.35, "cream"),
        (0.763, 0.038, 0.44, "teal"),
        (0.826, 0.023, 0.37, "orange"),
        (0.885, 0.034, 0.41, "cobalt"),
        (0.950, 0.029, 0.33, "lime"),
        (1.020, 0.039, 0.39, "grape"),
    ]:
        _book(canvas, x, half_width, height, paint)
    _bouquet(canvas, 0.27, 0.44)
    _vase(canvas, 0.27, 0.575)
    _fruit(canvas, 0.56, 0.705, 0.078, "lime", "yellow")
    _fruit(canvas, 0.72, 0.745, 0.088, "orange", "orange", peel=0.07)
    _fruit(canvas, 0.44, 0.8, 0.086, "red", "yellow")
    _fruit(canvas, 0.13, 0.83, 0.062, "yellow", "yellow", peel=0.05, stretch=1.35)
    _grapes(canvas, 0.885, 0.835)
    _fruit(canvas, 0.625, 0.875, 0.05, "leaf", "lime", peel=0.05, stretch=1.15)
    for x, y in [(0.27, 0.915), (0.325, 0.94)]:
        _fruit(canvas, x, y, 0.025, "red", "red")
    return canvas.surface()


def _room(canvas: Canvas) -> None:
    room = canvas.everywhere()
    x, y, scale_px = room.x, room.y, room.half_px[0]
    glow = 0.4 + 0.75 / (1 + 5 * ((x - 0.35) ** 2 + (y - 0.25) ** 2))
    weave = 1 + 0.035 * canvas.grain(room, 220, 30) + 0.035 * canvas.grain(room, 30, 220)
    stripes = room.within((x * 11) % 1 - 0.5, 0.05, scale_px / 11)
    canvas.paint(room, 1.0, glow * weave, [("wall", 1.0), ("cream", 0.07 * stripes)])

    depth = np.sqrt(np.clip(y - _TABLE_EDGE + 0.03, 0, None))
    joints = room.within((depth * 7) % 1 - 0.5, 0.025, scale_px / 7)
    figure = 0.4 + 0.2 * canvas.grain(room, 7, 200) + 0.12 * canvas.grain(room, 4, 30)
    table = coverage((y - _TABLE_EDGE) * scale_px)
    light = np.clip(0.55 + 0.75 * depth - 0.15 * x, 0.2, 1)
    canvas.paint(room, table, light, [("oak", 1.0), ("walnut", figure + joints)])


def _book(canvas: Canvas, x: float, half_width: float, height: float, paint: str) -> None:
    spine = canvas.patch(x, 0.665 - height / 2, half_width, height / 2)
    across_px, down_px = spine.half_px
    rules = spine.within(abs(abs(spine.y) - 0.8) - 0.035, 0.012, down_px)
    label = spine.within(spine.y + 0.35, 0.17, down_px) * spine.within(spine.x, 0.66, across_px)
    title = label * spine.within(spine.x, 0.45, across_px) * (np.sin(spine.y * 70) > 0.4)
    cloth = 0.12 + 0.08 * canvas.grain(spine, 16, 90)
    coats: list[Coat] = [(paint, 1.0), ("walnut", cloth), ("yellow", rules), ("cream", label)]
    slope = 0.6 * spine.x, np.zeros_like(spine.y)
    canvas.solid(spine, spine.box(), slope, [*coats, ("walnut", 0.8 * title)], gloss=0)


def _vase(canvas: Canvas, x: float, y: float) -> None:
    canvas.shadow(x + 0.07, y + 0.155, 0.2, 0.045)
    body = canvas.patch(x, y, 0.12, 0.17)
    radius = (
        0.33 + 0.66 * np.exp(-(((body.y - 0.2) / 0.68) ** 2)) + 0.12 * np.exp(-8 * (body.y + 1))
    )
    around = (body.x / radius).clip(-1, 1)
    height = body.y + 0.07 * (1 - np.sqrt(1 - around**2))
    across_px, down_px = body.half_px
    cover = body.within(body.x, radius, across_px) * body.within(height, 0.99, down_px)
    rings = body.within(abs(height - 0.2) - 0.5, 0.035, down_px)
    lattice = np.cos(9 * np.arcsin(around)) + np.cos(17 * (height - 0.2))
    pattern = body.within(lattice, 0.5, down_px / 14) * body.within(height - 0.2, 0.38, down_px)
    neck = body.within(height + 0.8, 0.09, down_px)
    tilt = 0.5 * np.sin(2 * (body.y - 0.2))
    slope = around * np.sqrt(1 - tilt**2), tilt
    canvas.solid(body, cover, slope, [("white", 1.0), ("cobalt", rings + pattern + neck)], 0.8)


def _bouquet(canvas: Canvas, x: float, y: float) -> None:
    for turn_rad in (-2.85, -2.3, -1.85, -1.25, -0.75, -0.25):
        leaf_x, leaf_y = x + 0.12 * math.cos(turn_rad), y - 0.03 + 0.12 * math.sin(turn_rad)
        leaf = canvas.patch(leaf_x, leaf_y, 0.1, 0.027, turn_rad)
        veins = 0.25 + 0.25 * np.sin(22 * leaf.x - 5 * abs(leaf.y))
        cover = leaf.within(leaf.y, 1 - leaf.x**2, leaf.half_px[1])
        canvas.paint(leaf, cover, 0.75 + 0.2 * leaf.y, [("leaf", 1.0), ("lime", veins)])
    flowers = [
        (0.11, 0.25, 0.07, "pink", "yellow"),
        (0.25, 0.125, 0.085, "yellow", "walnut"),
        (0.43, 0.17, 0.07, "red", "yellow"),
        (0.29, 0.29, 0.066, "white", "orange"),
        (0.46, 0.33, 0.055, "orange", "walnut"),
    ]
    for head_x, head_y, *_ in flowers:
        length, turn_rad = math.hypot(head_x - x, head_y - y), math.atan2(head_y - y, head_x - x)
        stem = canvas.patch((x + head_x) / 2, (y + head_y) / 2, length / 2, 0.004, turn_rad)
        canvas.paint(stem, stem.box(), 0.7, [("lime", 1.0)])
    for flower in flowers:
        _flower(canvas, *flower)


def _flower(canvas: Canvas, x: float, y: float, radius: float, petals: str, heart: str) -> None:
    head = canvas.patch(x, y, radius, 0.92 * radius, turn_rad=9 * x)
    distance, angle = np.hypot(head.x, head.y), np.arctan2(head.y, head.x)
    for reach, turn_rad, brightness in [(1.0, 0.0, 0.75), (0.86, math.pi / 2, 1.0)]:
        lobes: Floats = abs(np.cos(6 * angle + turn_rad)) ** 0.6
        cover = head.within(distance, reach * (0.5 + 0.5 * lobes), head.half_px[1])
        light = brightness * (0.6 + 0.4 * lobes) * np.clip(0.45 + distance, 0, 1)
        canvas.paint(head, cover, light, [(petals, 1.0)])
    eye = canvas.patch(x, y, 0.3 * radius, 0.28 * radius)
    seeds = 0.15 + 0.2 * canvas.grain(eye, 12, 12)
    canvas.solid(eye, eye.disc(), (0.8 * eye.x, 0.8 * eye.y), [(heart, 1.0), ("oak", seeds)], 0)


def _fruit(
    canvas: Canvas,
    x: float,
    y: float,
    radius: float,
    skin: str,
    blush: str,
    *,
    peel: float = 0.0,
    stretch: float = 1.05,
) -> None:
    canvas.shadow(x + 0.5 * radius, y + 0.85 * radius, 1.6 * radius * stretch, 0.45 * radius)
    body = canvas.patch(x, y, radius * stretch, radius)
    streaks = 0.1 * canvas.grain(body, 26, 4) + 0.3 * (body.x - body.y) ** 2 / 2
    slope = body.x + peel * canvas.grain(body, 44, 44), body.y + peel * canvas.grain(body, 44, 44)
    canvas.solid(body, body.disc(), slope, [(skin, 1.0), (blush, streaks)], 0.35 if peel else 0.6)
    if skin != blush and not peel:
        canvas.shadow(x, y - 0.72 * radius, 0.34 * radius, 0.16 * radius)
        stalk = canvas.patch(
            x + 0.05 * radius, y - 0.93 * radius, 0.04 * radius, 0.23 * radius, 0.3
        )
        canvas.paint(stalk, stalk.box(), 1.0, [("walnut", 1.0)])


def _grapes(canvas: Canvas, x: float, y: float) -> None:
    canvas.shadow(x + 0.02, y + 0.07, 0.17, 0.05)
    for index in reversed(range(22)):
        distance, angle = 0.021 * math.sqrt(index), 2.4 * index
        centre = x + 1.1 * distance * math.cos(angle), y + 0.7 * distance * math.sin(angle)
        grape = canvas.patch(*centre, 0.025, 0.027)
        coats = [("grape", 1.0), ("pink", 0.06 * (index % 4))]
        canvas.solid(grape, grape.disc(), (grape.x, grape.y), coats, 0.6)

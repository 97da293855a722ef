"""Synthetic scenes: shaded, textured objects on a background, seen through an imperfect lens."""

import cv2
import numpy as np
from numpy.random import Generator

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.values import Floats
from odis_rig.training.materials import Materials, grey, log_uniform
from odis_rig.training.textures import (
    Size,
    blur,
    pattern,
    photograph,
    pose_angle,
    smooth_noise,
    surface,
    texture,
    turned_axes,
)


def synthetic_scene(
    size: Size, materials: Materials, rng: Generator, zoom: float = 1, has_lens: bool = True
) -> Floats:
    """A random scene under a flat lamp, (bands, rows, columns). `zoom` enlarges its blur too."""
    drawn = (max(round(size[0] / zoom), 16), max(round(size[1] / zoom), 16))
    bands = np.ascontiguousarray(_canvas(drawn, materials, rng).transpose(2, 0, 1))
    bands = _through_lens(bands, rng) if has_lens else bands
    return bands if drawn == size else np.stack([cv2.resize(band, size[::-1]) for band in bands])


def _canvas(size: Size, materials: Materials, rng: Generator) -> Floats:
    is_photograph = rng.random() < 0.22
    canvas = (
        photograph(size, materials, rng) if is_photograph else _background(size, materials, rng)
    )
    scale_px = log_uniform(rng, 30, 150)
    cover = rng.choice([0, 0, 0.5] if is_photograph else [0.1, 0.4, 0.8, 1.4, 2.2])
    for _ in range(int(min(np.ceil(cover * size[0] * size[1] / (3 * scale_px**2)), 40))):
        if rng.random() < 0.015:
            _add_chart(canvas, materials, rng)
        elif rng.random() < 0.01:
            _add_heap(canvas, materials, rng)
        else:
            centre = (rng.uniform(0, size[0]), rng.uniform(0, size[1]))
            _add_object(canvas, centre, scale_px * log_uniform(rng, 0.4, 1.6), materials, rng)
    if rng.random() < 0.15:
        _add_heap(canvas, materials, rng)
    if rng.random() < 0.22:
        _add_chart(canvas, materials, rng)
    canvas *= np.exp(smooth_noise(size, 300, rng) * rng.uniform(0.02, 0.3))[..., None]
    return canvas


def _background(size: Size, materials: Materials, rng: Generator) -> Floats:
    """A background of dark cloth, bright paper, or any other surface."""
    kind = rng.random()
    cloth = grey(rng, log_uniform(rng, 0.008, 0.08) if kind < 0.7 else rng.uniform(0.15, 0.9))
    if kind > 0.78:
        cloth = surface(size, materials, rng) if kind < 0.9 else pattern(size, materials, rng)
    folds = smooth_noise(size, log_uniform(rng, 20, 150), rng) * rng.uniform(0, 0.4)
    return np.asarray(np.exp(folds + texture(size, rng))[..., None] * cloth, np.float32)


def _window(canvas: Floats, centre: tuple[float, float], reach_px: float) -> tuple[Floats, Floats]:
    """The canvas around a point, and the offset (rows, columns) of that view's centre from it."""
    low = np.clip(np.subtract(centre, reach_px), 0, np.subtract(canvas.shape[:2], 2)).astype(int)
    high = np.clip(np.add(centre, reach_px), low + 2, canvas.shape[:2]).astype(int)
    return canvas[low[0] : high[0], low[1] : high[1]], (low + high) / 2 - centre


def _local_axes(view: Floats, offset: Floats, angle: float) -> tuple[Floats, Floats]:
    along, across = turned_axes((view.shape[0], view.shape[1]), angle)
    cosine, sine = np.cos(angle), np.sin(angle)
    return (
        along + float(offset[1] * cosine + offset[0] * sine),
        across + float(offset[0] * cosine - offset[1] * sine),
    )


def _add_object(
    canvas: Floats,
    centre: tuple[float, float],
    radius_px: float,
    materials: Materials,
    rng: Generator,
) -> None:
    aspect = log_uniform(rng, 0.5, 1) if rng.random() < 0.8 else log_uniform(rng, 0.04, 0.5)
    view, offset = _window(canvas, centre, 1.45 * radius_px + 4)
    size = (view.shape[0], view.shape[1])
    along, across = _local_axes(view, offset, pose_angle(rng))
    along, across = np.abs(along) / radius_px, np.abs(across) / (radius_px * aspect)
    boxy = rng.random() < 0.35
    distance = np.maximum(along, across) if boxy else np.hypot(along, across)
    if not boxy and rng.random() < 0.6:
        distance += smooth_noise(size, radius_px * rng.uniform(0.4, 1), rng) * rng.uniform(0, 0.2)
        distance += smooth_noise(size, 2.5, rng) * (rng.random() < 0.25) * rng.uniform(0, 0.1)
    alpha = ((1 - distance) * radius_px * aspect / log_uniform(rng, 0.8, 2.5)).clip(0, 1)

    reflectance = surface(size, materials, rng)
    bulge = np.sqrt((1 - (across if boxy else distance) ** 2).clip(0.01, 1))
    roundness = rng.uniform(0.3, 1) * (rng.random() < (0.4 if boxy else 0.9))
    slope = _local_axes(view, offset, rng.uniform(0, 2 * np.pi))[0] / radius_px
    shade = (1 - roundness + roundness * bulge) * np.exp(
        slope * rng.uniform(0, 0.1 + 0.7 * roundness) + texture(size, rng)
    )
    light = shade[..., None] * reflectance
    if roundness and rng.random() < 0.5:
        # Light that bounces within a hollow is filtered twice, so shadows are more saturated.
        light += (rng.uniform(0, 0.4) * np.sqrt(shade))[..., None] * reflectance.clip(0, 1) ** 2
    if rng.random() < 0.45:
        light += _gloss(bulge, slope, radius_px, rng)[..., None]
    shadow = np.roll(blur(alpha, rng.uniform(1, 5)), tuple(rng.integers(-3, 4, 2)), (0, 1))
    view *= ((1 - rng.uniform(0, 0.85) * shadow) * (1 - alpha))[..., None]
    view += alpha[..., None] * light


def _gloss(bulge: Floats, slope: Floats, radius_px: float, rng: Generator) -> Floats:
    """Surface reflection, which has the lamp's colour and not the object's."""
    size = (bulge.shape[0], bulge.shape[1])
    ripples = smooth_noise(size, max(radius_px * rng.uniform(0.1, 0.8), 2), rng)
    facing = bulge + 0.3 * slope + rng.uniform(0, 0.15) * ripples
    spot = np.exp(np.maximum((facing - facing.max()) * log_uniform(rng, 4, 120), -20))
    return np.asarray(log_uniform(rng, 0.05, 1.2) * spot + rng.uniform(0, 0.03))


def _add_heap(canvas: Floats, materials: Materials, rng: Generator) -> None:
    """Add many small, round objects of a few colours, which touch and hide one another."""
    palette = np.stack([materials.reflectance(rng) for _ in range(rng.integers(1, 12))])
    reach = int(log_uniform(rng, 4, 30))
    rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1].astype(np.float32) / reach
    hole, roundness = rng.uniform(0.2, 0.5) * (rng.random() < 0.3), rng.uniform(0.4, 1)
    slope = rows * rng.normal(0, 0.3) + columns * rng.normal(0, 0.3)
    gloss = rng.choice([0, 1], p=[0.3, 0.7]) * log_uniform(rng, 0.1, 1.5)
    sprites = []
    for _ in range(8):
        along, across = turned_axes(rows.shape, rng.uniform(0, np.pi))
        radius = np.hypot(along, across / rng.uniform(0.6, 1)) / reach / rng.uniform(0.8, 1)
        bulge = np.sqrt((1 - radius**2).clip(0.01))
        shade = (1 - roundness + roundness * bulge) * np.exp(slope)
        shade *= np.where(np.hypot(along - rng.normal(0, reach / 4), across) < hole * reach, 0.3, 1)
        glint = np.exp(((bulge + 0.5 * slope) / (bulge + 0.5 * slope).max() - 1).clip(-0.3) * 60)
        sprites.append((radius < 1, np.dstack([shade, gloss * glint + 0.01])))

    size, spread_px = np.array(canvas.shape[:2]), reach * log_uniform(rng, 3, 20)
    painted, index = np.zeros((*size + 2 * reach, 2), np.float32), np.full(size + 2 * reach, -1)
    count = min(int(rng.uniform(0.5, 4) * (spread_px / reach) ** 2), 1500)
    places = (rng.uniform(0, size) + rng.uniform(-1.7, 1.7, (count, 2)) * spread_px).astype(int)
    places = places[((places >= 0) & (places < size)).all(1)]
    for order, (top, left) in enumerate(places):
        inside, sprite = sprites[order % len(sprites)]
        window = np.s_[top : top + len(rows), left : left + len(rows)]
        painted[window][inside] = sprite[inside] * (0.4 + 0.6 * order / len(places))
        index[window][inside] = rng.integers(len(palette))
    painted, index = painted[reach:-reach, reach:-reach], index[reach:-reach, reach:-reach]
    covered = index >= 0
    canvas *= 1 - rng.uniform(0, 0.9) * blur(covered.astype(np.float32), reach / 4)[..., None]
    canvas[covered] = painted[covered, :1] * palette[index[covered]] + painted[covered, 1:]


def _add_chart(canvas: Floats, materials: Materials, rng: Generator) -> None:
    """Plain tiles in a grid, with wide or hairline gaps."""
    pitch_px = log_uniform(rng, 20, 190)
    counts = rng.integers(2, 7, 2)
    row, column = rng.uniform(0, canvas.shape[:2])
    view, offset = _window(canvas, (row, column), float(np.hypot(*counts + 1) * pitch_px / 2))
    along, across = _local_axes(view, offset, pose_angle(rng))
    cells = np.stack([along, across]) / pitch_px + counts[:, None, None].astype(np.float32) / 2
    beyond = np.maximum(-cells, cells - counts[:, None, None]).max(0).astype(np.float32)
    gap_px = pitch_px * log_uniform(rng, 0.01, 0.25)
    inset_px = (0.5 - np.abs(cells % 1 - 0.5).max(0)) * pitch_px - gap_px / 2
    tile = (inset_px + 0.5).clip(0, 1) * (beyond < 0)
    palette = np.stack([materials.reflectance(rng) for _ in range(49)])
    if rng.random() < 0.5:
        palette[:7] = grey(rng, 1) * np.geomspace(0.9, 0.03, 7)[:, None]
    index = cells.clip(0, 6).astype(int)
    board = ((rng.uniform(0, 0.3) - beyond) * pitch_px).clip(0, 1)
    shade = board * np.exp(0.3 * texture((view.shape[0], view.shape[1]), rng))
    view *= (1 - board)[..., None]
    view += (shade * tile)[..., None] * palette[7 * index[0] + index[1]]
    view += (shade * (1 - tile))[..., None] * grey(rng, log_uniform(rng, 0.015, 0.1))


def _through_lens(bands: Floats, rng: Generator) -> Floats:
    """Add defocus and magnification that vary with wavelength, and veiling glare."""
    rows, columns = bands.shape[1:]
    sharpest_px, defocus_px = log_uniform(rng, 0.45, 1.2), log_uniform(rng, 0.1, 1.8)
    focused = rng.uniform(-0.7, 0.7)
    zoom, axis_px = rng.normal(0, 0.0008), rng.uniform(0, (columns, rows))
    glare, glare_px = log_uniform(rng, 0.005, 0.08), log_uniform(rng, 8, 80)
    grain = log_uniform(rng, 1e-4, 3e-3) * float(bands.mean())
    for band, place in zip(bands, np.linspace(-1, 1, PAPER_BANDS.count), strict=True):
        warp = np.c_[np.eye(2) * (1 + zoom * place), -zoom * place * axis_px]
        moved = cv2.warpAffine(band, warp, (columns, rows), borderMode=cv2.BORDER_REPLICATE)
        small = cv2.resize(band, (columns // 8, rows // 8), interpolation=cv2.INTER_AREA)
        veil = cv2.resize(blur(np.asarray(small, np.float32), glare_px / 8), (columns, rows))
        sigma_px = float(np.hypot(sharpest_px, defocus_px * (place - focused)))
        band[:] = blur(np.asarray(moved, np.float32), sigma_px) + glare * veil
        band += grain * rng.standard_normal(band.shape, dtype=np.float32)
    return bands.clip(0)

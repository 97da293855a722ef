"""Synthetic scenes: shaded, textured objects on a ground, seen through an imperfect lens."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from odis_rig.core.bands import BAND_COUNT
from odis_rig.core.values import Floats
from odis_rig.training.materials import Materials, grey, log_uniform, narrow_band

Size = tuple[int, int]


def synthetic_scene(size: Size, materials: Materials, rng: Generator) -> Floats:
    """Light per band under a flat lamp, (bands, rows, columns)."""
    is_photograph = rng.random() < 0.3
    canvas = _photograph(size, materials, rng) if is_photograph else _cloth(size, materials, rng)
    scale_px = log_uniform(rng, 30, 150)
    cover = rng.choice([0, 0, 0.5] if is_photograph else [0.4, 0.8, 1.4, 2.2])
    for _ in range(int(min(np.ceil(cover * size[0] * size[1] / (3 * scale_px**2)), 40))):
        if rng.random() < 0.015:
            _add_chart(canvas, materials, rng)
        elif rng.random() < 0.03:
            _add_heap(canvas, materials, rng)
        else:
            centre = (rng.uniform(0, size[0]), rng.uniform(0, size[1]))
            _add_object(canvas, centre, scale_px * log_uniform(rng, 0.4, 1.6), materials, rng)
    if rng.random() < 0.25:
        _add_chart(canvas, materials, rng)
    canvas *= np.exp(_smooth_noise(size, 300, rng) * rng.uniform(0.02, 0.3))[..., None]
    return _through_lens(np.ascontiguousarray(canvas.transpose(2, 0, 1)), rng)


def _blur(image: Floats, sigma_px: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px), np.float32)


def _cloth(size: Size, materials: Materials, rng: Generator) -> Floats:
    is_dark = rng.random() < 0.85
    cloth = grey(rng, log_uniform(rng, 0.008, 0.08)) if is_dark else materials.reflectance(rng)
    folds = _smooth_noise(size, log_uniform(rng, 20, 150), rng) * rng.uniform(0, 0.4)
    return np.asarray(np.exp(folds + _texture(size, rng))[..., None] * cloth, np.float32)


def _texture(size: Size, rng: Generator) -> Floats:
    grain = _smooth_noise(size, log_uniform(rng, 1.2, 4), rng, log_uniform(rng, 0.6, 3))
    folds = _smooth_noise(size, log_uniform(rng, 5, 40), rng, log_uniform(rng, 0.3, 3))
    roughness = log_uniform(rng, 0.005, 0.25)
    return roughness * (rng.random() * grain + rng.random() * folds)


def _window(canvas: Floats, centre: tuple[float, float], reach_px: float) -> tuple[Floats, Floats]:
    """The canvas around a point, and the offset (rows, columns) of that view's centre from it."""
    low = np.clip(np.subtract(centre, reach_px), 0, np.subtract(canvas.shape[:2], 2)).astype(int)
    high = np.clip(np.add(centre, reach_px), low + 2, canvas.shape[:2]).astype(int)
    return canvas[low[0] : high[0], low[1] : high[1]], (low + high) / 2 - centre


def _local_axes(view: Floats, offset: Floats, angle: float) -> tuple[Floats, Floats]:
    along, across = _turned_axes((view.shape[0], view.shape[1]), angle)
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
    reflectance: Floats | None = None,
) -> None:
    aspect = log_uniform(rng, 0.5, 1) if rng.random() < 0.8 else log_uniform(rng, 0.04, 0.5)
    view, offset = _window(canvas, centre, 1.45 * radius_px + 4)
    size = (view.shape[0], view.shape[1])
    along, across = _local_axes(view, offset, _pose_angle(rng))
    along, across = np.abs(along) / radius_px, np.abs(across) / (radius_px * aspect)
    boxy = rng.random() < 0.35
    distance = np.maximum(along, across) if boxy else np.hypot(along, across)
    if not boxy and rng.random() < 0.6:
        distance += _smooth_noise(size, radius_px * rng.uniform(0.4, 1), rng) * rng.uniform(0, 0.2)
        distance += _smooth_noise(size, 2.5, rng) * (rng.random() < 0.25) * rng.uniform(0, 0.1)
    alpha = ((1 - distance) * radius_px * aspect / log_uniform(rng, 0.8, 2.5)).clip(0, 1)

    if reflectance is None:
        reflectance = _surface(size, materials, rng)
    bulge = np.sqrt((1 - (across if boxy else distance) ** 2).clip(0.01, 1))
    roundness = rng.uniform(0.3, 1) * (rng.random() < (0.4 if boxy else 0.9))
    slope = _local_axes(view, offset, rng.uniform(0, 2 * np.pi))[0] / radius_px
    shade = (1 - roundness + roundness * bulge) * np.exp(
        slope * rng.uniform(0, 0.1 + 0.7 * roundness) + _texture(size, rng)
    )
    light = shade[..., None] * reflectance
    if roundness and rng.random() < 0.5:
        # Light that bounces within a hollow is filtered twice, so shadows are more saturated.
        light += (rng.uniform(0, 0.4) * np.sqrt(shade))[..., None] * reflectance.clip(0, 1) ** 2
    if rng.random() < 0.45:
        light += _gloss(bulge, slope, radius_px, rng)[..., None]
    shadow = np.roll(_blur(alpha, rng.uniform(1, 5)), tuple(rng.integers(-3, 4, 2)), (0, 1))
    view *= ((1 - rng.uniform(0, 0.85) * shadow) * (1 - alpha))[..., None]
    view += alpha[..., None] * light


def _gloss(bulge: Floats, slope: Floats, radius_px: float, rng: Generator) -> Floats:
    """Surface reflection, which has the lamp's colour and not the object's."""
    size = (bulge.shape[0], bulge.shape[1])
    ripples = _smooth_noise(size, max(radius_px * rng.uniform(0.1, 0.8), 2), rng)
    facing = bulge + 0.3 * slope + rng.uniform(0, 0.15) * ripples
    spot = np.exp(np.maximum((facing - facing.max()) * log_uniform(rng, 4, 120), -20))
    return np.asarray(log_uniform(rng, 0.05, 1.2) * spot + rng.uniform(0, 0.03))


def _add_heap(canvas: Floats, materials: Materials, rng: Generator) -> None:
    """Many small things of a few colours, such as beads or seeds."""
    palette = [materials.reflectance(rng) for _ in range(rng.integers(1, 8))]
    radius_px = log_uniform(rng, 4, 18)
    middle = rng.uniform(0, canvas.shape[:2])
    for _ in range(rng.integers(15, 70)):
        row, column = middle + rng.normal(0, 3.5 * radius_px, 2)
        colour = palette[rng.integers(len(palette))]
        _add_object(canvas, (row, column), radius_px, materials, rng, colour)


def _add_chart(canvas: Floats, materials: Materials, rng: Generator) -> None:
    """Plain tiles in a grid, with wide or hairline gaps."""
    pitch_px = log_uniform(rng, 20, 190)
    counts = rng.integers(2, 7, 2)
    row, column = rng.uniform(0, canvas.shape[:2])
    view, offset = _window(canvas, (row, column), float(np.hypot(*counts + 1) * pitch_px / 2))
    along, across = _local_axes(view, offset, _pose_angle(rng))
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
    shade = board * np.exp(0.3 * _texture((view.shape[0], view.shape[1]), rng))
    view *= (1 - board)[..., None]
    view += (shade * tile)[..., None] * palette[7 * index[0] + index[1]]
    view += (shade * (1 - tile))[..., None] * grey(rng, log_uniform(rng, 0.015, 0.1))


def _through_lens(bands: Floats, rng: Generator) -> Floats:
    """Focus and magnification that vary with wavelength, and veiling glare."""
    rows, columns = bands.shape[1:]
    sharpest_px, defocus_px = log_uniform(rng, 0.45, 1.2), log_uniform(rng, 0.1, 1.8)
    focused = rng.uniform(-0.7, 0.7)
    zoom, axis_px = rng.normal(0, 0.0008), rng.uniform(0, (columns, rows))
    glare, glare_px = log_uniform(rng, 0.005, 0.08), log_uniform(rng, 8, 80)
    grain = log_uniform(rng, 1e-4, 3e-3) * float(bands.mean())
    for band, place in zip(bands, np.linspace(-1, 1, BAND_COUNT), strict=True):
        warp = np.c_[np.eye(2) * (1 + zoom * place), -zoom * place * axis_px]
        moved = cv2.warpAffine(band, warp, (columns, rows), borderMode=cv2.BORDER_REPLICATE)
        small = cv2.resize(band, (columns // 8, rows // 8), interpolation=cv2.INTER_AREA)
        veil = cv2.resize(_blur(np.asarray(small, np.float32), glare_px / 8), (columns, rows))
        sigma_px = float(np.hypot(sharpest_px, defocus_px * (place - focused)))
        band[:] = _blur(np.asarray(moved, np.float32), sigma_px) + glare * veil
        band += grain * rng.standard_normal(band.shape, dtype=np.float32)
    return bands.clip(0)


def _smooth_noise(size: Size, grain_px: float, rng: Generator, stretch: float = 1.0) -> Floats:
    coarse = (int(size[0] / grain_px) + 2, int(size[1] / grain_px / stretch) + 2)
    noise = rng.standard_normal(coarse, dtype=np.float32)
    return np.asarray(cv2.resize(noise, size[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def _turned_axes(size: Size, angle: float) -> tuple[Floats, Floats]:
    """Pixel coordinates about the centre, along and across a direction."""
    rows = np.arange(size[0], dtype=np.float32)[:, None] - size[0] / 2
    columns = np.arange(size[1], dtype=np.float32) - size[1] / 2
    cosine, sine = float(np.cos(angle)), float(np.sin(angle))
    return columns * cosine + rows * sine, rows * cosine - columns * sine


def _pose_angle(rng: Generator) -> float:
    """People line things up with the frame about half of the time."""
    if rng.random() < 0.5:
        return float(rng.integers(2) * np.pi / 2 + rng.normal(0, 0.04))
    return rng.uniform(0, np.pi)


def _surface(size: Size, materials: Materials, rng: Generator) -> Floats:
    """Reflectance, (rows, columns, bands) or just (bands,)."""
    kind = rng.random()
    if kind < 0.01:
        return narrow_band(rng) * rng.uniform(1, 5)
    if kind < 0.52:
        return materials.reflectance(rng)
    if kind < 0.72:
        return _photograph(size, materials, rng)
    if kind < 0.8:
        return _stripes(size, materials, rng)
    if kind < 0.9:
        paper = grey(rng, rng.uniform(0.5, 0.9)) if kind < 0.86 else materials.reflectance(rng)
        ink = grey(rng, 0.05) if rng.random() < 0.7 else materials.reflectance(rng)
        return paper + _lettering(size, rng)[..., None] * (ink - paper)
    first, second = materials.reflectance(rng), materials.reflectance(rng)
    mottle = _smooth_noise(size, log_uniform(rng, 5, 90), rng) * log_uniform(rng, 0.3, 12)
    return np.asarray(first + (0.5 + mottle).clip(0, 1)[..., None] * (second - first))


def _photograph(size: Size, materials: Materials, rng: Generator) -> Floats:
    picture = materials.photographs[rng.integers(len(materials.photographs))]
    picture = np.rot90(picture, int(rng.integers(4)))
    widest = min(picture.shape[0] / size[0], picture.shape[1] / size[1])
    zoom = widest if widest < 1 else log_uniform(rng, 1, min(widest, 3))
    rows, columns = (max(int(length * zoom), 1) for length in size)
    top = rng.integers(picture.shape[0] - rows + 1)
    left = rng.integers(picture.shape[1] - columns + 1)
    crop = np.ascontiguousarray(picture[top : top + rows, left : left + columns])
    rgb = np.asarray(cv2.resize(crop, size[::-1], interpolation=cv2.INTER_AREA), np.float32)
    if rng.random() < 0.2:
        rgb = rgb[..., rng.permutation(3)]
    return materials.lift(rgb ** rng.uniform(0.7, 1.2), rng)


def _stripes(size: Size, materials: Materials, rng: Generator) -> Floats:
    palette = np.stack([materials.reflectance(rng) for _ in range(rng.integers(2, 6))])
    along, across = _turned_axes(size, _pose_angle(rng))
    width_px = log_uniform(rng, 3, 30)
    waver = _smooth_noise(size, 50, rng) * rng.uniform(0, 6)
    index = np.floor((along + waver) / width_px)
    if rng.random() < 0.3:
        index += np.floor((across + waver) / width_px)
    return np.asarray(palette[index.astype(int) % len(palette)])


def _lettering(size: Size, rng: Generator) -> Floats:
    side = max(size)
    ink = np.zeros((side, side), np.uint8)
    line_px = int(log_uniform(rng, 8, 50))
    for baseline in range(line_px, side, int(line_px * rng.uniform(1.2, 3))):
        text = "".join(rng.choice(list(string.ascii_letters + "  |||--=="), rng.integers(3, 40)))
        start = (int(rng.integers(side // 2 + 1)), baseline)
        weight = int(rng.integers(1, 2 + line_px // 10))
        cv2.putText(ink, text, start, cv2.FONT_HERSHEY_SIMPLEX, line_px / 30, (255,), weight)
    return np.rot90(ink, int(rng.integers(4)))[: size[0], : size[1]].astype(np.float32) / 255

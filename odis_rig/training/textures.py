"""Textures for the objects of synthetic scenes: grain, stripes, blots, text and photographs."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from odis_rig.core.values import Floats
from odis_rig.training.materials import Materials, grey, log_uniform, narrow_band

Size = tuple[int, int]


def surface(size: Size, materials: Materials, rng: Generator) -> Floats:
    """A random surface's reflectance, (rows, columns, bands) or only (bands,)."""
    kind = rng.random()
    if kind < 0.015:
        return narrow_band(rng) * rng.uniform(1, 5)
    if kind < 0.52:
        return materials.reflectance(rng)
    if kind < 0.58:
        return pattern(size, materials, rng)
    if kind < 0.74:
        return photograph(size, materials, rng)
    if kind < 0.8:
        return _stripes(size, materials, rng)
    if kind < 0.9:
        paper = grey(rng, rng.uniform(0.5, 0.9)) if kind < 0.86 else materials.reflectance(rng)
        ink = grey(rng, 0.05) if rng.random() < 0.7 else materials.reflectance(rng)
        return paper + _lettering(size, rng)[..., None] * (ink - paper)
    first, second = materials.reflectance(rng), materials.reflectance(rng)
    mottle = smooth_noise(size, log_uniform(rng, 5, 90), rng) * log_uniform(rng, 0.3, 12)
    return np.asarray(first + (0.5 + mottle).clip(0, 1)[..., None] * (second - first))


def photograph(size: Size, materials: Materials, rng: Generator) -> Floats:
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


def pattern(size: Size, materials: Materials, rng: Generator) -> Floats:
    """Blots of a few colours, as on printed or woven fabric."""
    palette = np.stack([materials.reflectance(rng) for _ in range(rng.integers(2, 8))])
    grain_px, stretch = log_uniform(rng, 5, 60), log_uniform(rng, 0.5, 2)
    index, cover = np.zeros(size, np.intp), rng.uniform(0, 1)
    for colour in range(1, len(palette)):
        blots = smooth_noise(size, grain_px * log_uniform(rng, 0.5, 2), rng, stretch)
        index[np.abs(blots) < 0.15 if rng.random() < 0.2 else blots > cover] = colour
    threads = smooth_noise(size, log_uniform(rng, 1, 3), rng, log_uniform(rng, 0.4, 2.5))
    return np.asarray(palette[index] * np.exp(threads * log_uniform(rng, 0.02, 0.4))[..., None])


def _stripes(size: Size, materials: Materials, rng: Generator) -> Floats:
    palette = np.stack([materials.reflectance(rng) for _ in range(rng.integers(2, 6))])
    along, across = turned_axes(size, pose_angle(rng))
    width_px = log_uniform(rng, 3, 30)
    waver = smooth_noise(size, 50, rng) * rng.uniform(0, 6)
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


def texture(size: Size, rng: Generator) -> Floats:
    grain = smooth_noise(size, log_uniform(rng, 1.2, 4), rng, log_uniform(rng, 0.6, 3))
    folds = smooth_noise(size, log_uniform(rng, 5, 40), rng, log_uniform(rng, 0.3, 3))
    roughness = log_uniform(rng, 0.005, 0.25)
    return roughness * (rng.random() * grain + rng.random() * folds)


def smooth_noise(size: Size, grain_px: float, rng: Generator, stretch: float = 1.0) -> Floats:
    coarse = (int(size[0] / grain_px) + 2, int(size[1] / grain_px / stretch) + 2)
    noise = rng.standard_normal(coarse, dtype=np.float32)
    return np.asarray(cv2.resize(noise, size[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def blur(image: Floats, sigma_px: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px), np.float32)


def turned_axes(size: Size, angle: float) -> tuple[Floats, Floats]:
    """Pixel coordinates about the centre, along and across a direction."""
    rows = np.arange(size[0], dtype=np.float32)[:, None] - size[0] / 2
    columns = np.arange(size[1], dtype=np.float32) - size[1] / 2
    cosine, sine = float(np.cos(angle)), float(np.sin(angle))
    return columns * cosine + rows * sine, rows * cosine - columns * sine


def pose_angle(rng: Generator) -> float:
    """A random angle. Half are aligned with the frame, as people often place samples."""
    if rng.random() < 0.5:
        return float(rng.integers(2) * np.pi / 2 + rng.normal(0, 0.04))
    return rng.uniform(0, np.pi)

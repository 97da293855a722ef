"""Spectra for synthetic scenes: reflectances, lamps, and photographs lifted to 21 bands."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.values import Floats

_BANDS_NM = np.array(PAPER_BANDS.centres_nm, dtype=np.float32)
_RAMP = np.linspace(-1, 1, PAPER_BANDS.count, dtype=np.float32)
_PHOTO_CLUSTERS = 10
_GENERATED_SPECTRA = 600
_GENERATED_PICTURES = 12
_PICTURE_SIDE_PX = 512

# Three broad primaries that sum to a flat spectrum: red, green and blue.
_RED = 1 / (1 + np.exp((588 - _BANDS_NM) / 9))
_BLUE = 1 / (1 + np.exp((_BANDS_NM - 494) / 9))
_PRIMARIES = np.stack([_RED, 1 - _RED - _BLUE, _BLUE])
TO_RGB = np.linalg.pinv(_PRIMARIES)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@dataclass(frozen=True, eq=False)
class Materials:
    """Spectra on the paper's bands, one in each row, and photographs in linear RGB."""

    reflectances: Floats
    lamps: Floats
    photographs: list[Floats]

    def reflectance(self, rng: Generator) -> Floats:
        kind = rng.random()
        if kind < 0.2:
            return grey(rng, rng.uniform(0.1, 0.9))
        if kind < 0.4:
            return _dye(rng)
        measured = self.reflectances[rng.integers(len(self.reflectances))]
        peak = measured.max()
        deepened = (measured / peak) ** rng.choice([1, 1, 1.4, 2])
        return np.asarray(deepened * max(peak, rng.uniform(0.1, 0.7)), np.float32)

    def lamp(self, rng: Generator) -> Floats:
        """A random lamp spectrum, as the sensor counts it. A flat one is white-balanced data."""
        kind = rng.random()
        lamp = np.exp(rng.normal(0, 0.05) * _RAMP + rng.normal(0, 0.02, PAPER_BANDS.count))
        if kind < 0.55:
            return np.asarray(lamp, np.float32)
        lamp *= np.exp(rng.normal(0, 0.25) * _RAMP - rng.uniform(0, 0.2) * _RAMP**2)
        if kind > 0.97:
            lamp *= 0.003 + sum(narrow_band(rng) for _ in range(rng.integers(1, 4)))
        elif kind > 0.76:
            lamp *= self.lamps[rng.integers(len(self.lamps))] + 1e-3
        if rng.random() < 0.7:
            lamp[[0, -1]] *= rng.uniform(0.4, 0.6, 2)  # the filter's edges
        return np.asarray(lamp / lamp.mean(), np.float32)

    def lift(self, rgb: Floats, rng: Generator) -> Floats:
        """Give each cluster of a photograph's colours a measured spectrum of like colour."""
        brightness = rgb.sum(-1, keepdims=True) + 0.006
        chroma = ((rgb + 0.002) / brightness).reshape(-1, 3)
        centres = chroma[rng.integers(len(chroma), size=_PHOTO_CLUSTERS)]
        pool = self.reflectances[rng.integers(len(self.reflectances), size=300)]
        pool = np.concatenate([pool, pool**2, np.ones_like(pool[:1])])
        pool = pool / (pool @ TO_RGB).sum(1, keepdims=True)
        spectra = pool[((centres[:, None] - pool @ TO_RGB) ** 2).sum(-1).argmin(1)]
        unseen_by_rgb = spectra - spectra @ TO_RGB @ _PRIMARIES
        nearness = (2 * centres @ chroma.T - (centres**2).sum(1, keepdims=True)) / 0.08**2
        membership = np.exp(np.maximum(nearness - nearness.max(0), -20))
        membership /= membership.sum(0)
        lifted = chroma @ _PRIMARIES + membership.T @ unseen_by_rgb
        return np.asarray(lifted.clip(0.01).reshape(*rgb.shape[:2], -1) * brightness, np.float32)


def grey(rng: Generator, level: float) -> Floats:
    cast = rng.normal(0, 0.06) * _RAMP + rng.normal(0, 0.03) * _RAMP**2
    return np.asarray(level * np.exp(cast), np.float32)


def narrow_band(rng: Generator) -> Floats:
    profile = np.exp(-0.5 * ((_BANDS_NM - rng.uniform(448, 652)) / log_uniform(rng, 3, 16)) ** 2)
    return np.asarray(profile / profile.max(), np.float32)


def _dye(rng: Generator) -> Floats:
    """A saturated colour: an absorption edge, a window, or a window and a red tail."""
    edge = 1 / (1 + np.exp((rng.uniform(485, 620) - _BANDS_NM) / rng.uniform(5, 16)))
    window = np.exp(-0.5 * ((_BANDS_NM - rng.uniform(430, 550)) / rng.uniform(20, 50)) ** 2)
    tail = 1 / (1 + np.exp((rng.uniform(590, 680) - _BANDS_NM) / rng.uniform(8, 18)))
    shape = (edge, edge, window, window, rng.uniform(0.2, 1) * window + tail)[rng.integers(5)]
    floor = rng.uniform(0.02, 0.12)
    return np.asarray(floor + shape / shape.max() * rng.uniform(0.2, 0.8), np.float32)


@cache
def generated_materials() -> Materials:
    """Materials made from formulas, so that training needs no measured spectra or photographs."""
    rng = np.random.default_rng(0)
    return Materials(
        reflectances=np.stack([_paint(rng) for _ in range(_GENERATED_SPECTRA)]),
        lamps=np.stack([_phosphor_lamp(rng) for _ in range(_GENERATED_SPECTRA)]),
        photographs=[_dead_leaves(rng) for _ in range(_GENERATED_PICTURES)],
    )


def _paint(rng: Generator) -> Floats:
    """A white that is mixed with up to three dyes, each of any strength."""
    dyes = [_dye(rng) for _ in range(rng.integers(1, 4))]
    passed = np.prod([(dye / dye.max()) ** rng.uniform(0.1, 0.9) for dye in dyes], 0)
    return np.asarray(grey(rng, rng.uniform(0.2, 0.8)) * passed / passed.max(), np.float32)


def _phosphor_lamp(rng: Generator) -> Floats:
    """A broad glow with a few lines, as of a white LED or a fluorescent tube."""
    glow = np.exp(-0.5 * ((_BANDS_NM - rng.uniform(540, 620)) / rng.uniform(45, 90)) ** 2)
    power = glow + sum(log_uniform(rng, 0.2, 3) * narrow_band(rng) for _ in range(rng.integers(4)))
    return np.asarray(power / power.mean(), np.float32)


def _dead_leaves(rng: Generator) -> Floats:
    """Discs of all sizes that hide one another, which have the edges and scales of a photograph."""
    palette = rng.dirichlet(np.full(3, log_uniform(rng, 1, 8)), rng.integers(4, 30))
    picture = np.full((_PICTURE_SIDE_PX, _PICTURE_SIDE_PX, 3), 0.05, np.float32)
    least_px = log_uniform(rng, 2, 14)
    count = int(150_000 / least_px**2)
    radii_px = (least_px / np.sqrt(rng.uniform(1e-3, 1, count))).astype(int).tolist()
    colours = (rng.choice(palette, count) * 10 ** rng.uniform(-1, 0, (count, 1))).tolist()
    centres = rng.integers(_PICTURE_SIDE_PX, size=(count, 2)).tolist()
    for disc in zip(centres, radii_px, colours, strict=True):
        cv2.circle(picture, *disc, cv2.FILLED)
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), least_px / 4), np.float32)

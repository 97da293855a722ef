"""New training scenes, composed from a few real ones that the network would otherwise memorise.

They keep their textures, shading, gloss and lens. Size, position, neighbours and colours change.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.values import Floats
from odis_rig.training.materials import TO_RGB, Materials, log_uniform
from odis_rig.training.textures import Size, blur, pose_angle, smooth_noise

_LEVELS = 3
_HUES = 7
_CHANNELS_AT_ONCE = 3
"""OpenCV has a fast path for warping this many channels."""


class RealScenes:
    def __init__(self, cubes: Sequence[Floats]) -> None:
        """`cubes` are (bands, rows, columns), on the paper's bands."""
        self._pyramids = []
        for cube in cubes:
            white = np.quantile(cube.mean(0), 0.995)
            groups = np.split(
                cube.transpose(1, 2, 0) * 0.6 / white, len(cube) // _CHANNELS_AT_ONCE, 2
            )
            self._pyramids.append([[_shrunk(one, 2**n) for one in groups] for n in range(_LEVELS)])

    def spectra(self, count: int, rng: Generator) -> Floats:
        """The spectra of random bright and coloured pixels, as reflectances."""
        pixels = np.concatenate(
            [np.dstack(levels[-1]).reshape(-1, PAPER_BANDS.count) for levels in self._pyramids]
        )
        pixels = pixels[(pixels.max(1) > 0.08) & (pixels.std(1) > 0.2 * pixels.mean(1))]
        chosen = pixels[rng.integers(len(pixels), size=count)]
        return np.asarray(chosen / chosen.max(1, keepdims=True).clip(0.9), np.float32).clip(0.005)

    def composed(self, size: Size, zoom: float, materials: Materials, rng: Generator) -> Floats:
        """One scene as background, under the bright objects of others: (rows, columns, bands)."""
        canvas = self.piece(size, zoom, materials, rng)
        for _ in range(rng.choice([0, 0, 1, 1, 2])):
            layer = self.piece(size, zoom, materials, rng)
            level = blur(layer @ np.full(layer.shape[2], 1 / layer.shape[2], np.float32), 1.0)
            background = max(float(np.quantile(level[::8, ::8], 0.25)), 0.01)
            alpha = (2 * (level / min(background, 0.04) - 2.2)).clip(0, 1)
            shadow = np.roll(blur(alpha, rng.uniform(1, 5)), tuple(rng.integers(-3, 4, 2)), (0, 1))
            canvas *= ((1 - rng.uniform(0, 0.8) * shadow) * (1 - alpha))[..., None]
            canvas += (alpha * log_uniform(rng, 0.5, 1.4))[..., None] * layer
        canvas *= np.exp(smooth_noise(size, 300, rng) * rng.uniform(0, 0.25))[..., None]
        return canvas

    def piece(self, size: Size, zoom: float, materials: Materials, rng: Generator) -> Floats:
        """A scene that is rotated, scaled, mirrored at its borders and usually recoloured."""
        zoom *= log_uniform(rng, 0.75, 1.4) if rng.random() < 0.6 else log_uniform(rng, 0.2, 0.9)
        level = int(np.clip(np.round(-np.log2(zoom)), 0, _LEVELS - 1))
        groups = self._pyramids[rng.integers(len(self._pyramids))][level]
        angle = pose_angle(rng) + np.pi * rng.integers(2)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        turn *= np.exp(rng.normal(0, 0.1, 2)) * (1, rng.choice([-1, 1])) / zoom / 2**level
        middle = rng.uniform(0.25, 0.75, 2) * groups[0].shape[1::-1]
        warp = np.c_[turn, middle - turn @ size[::-1] / 2]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        piece = cv2.merge(
            [
                cv2.warpAffine(one, warp, size[::-1], None, flags, cv2.BORDER_REFLECT)
                for one in groups
            ]
        )
        piece = np.asarray(piece, np.float32)
        return recoloured(piece, materials, rng) if rng.random() < 0.75 else piece


def recoloured(scene: Floats, materials: Materials, rng: Generator) -> Floats:
    """Swap the coloured part of each hue for another material's, so that greys and gloss stay."""
    pixels = scene.reshape(-1, scene.shape[2])
    rgb = (TO_RGB.T.astype(np.float32) @ pixels.T).clip(0)
    coloured = rgb - rgb.min(0)
    amount = coloured.max(0) + 1e-6
    hues = coloured / np.sqrt(np.square(coloured).sum(0) + 1e-12)
    amount *= (4 * amount / (rgb.max(0) + 0.02) - 1).clip(0, 1)
    if not (odds := amount[::37].astype(float)).any():
        return scene
    samples = 37 * rng.choice(len(odds), _HUES, p=odds / odds.sum())
    old = (pixels[samples] - rgb[:, samples].min(0)[:, None]) / coloured[:, samples].max(0)[:, None]
    offers = ([materials.reflectance(rng) for _ in range(rng.integers(1, 5))] for _ in samples)
    new = np.stack([max(offer, key=lambda one: one.std() / one.mean()) for offer in offers])
    new *= rng.uniform(0.5, 1.1, (_HUES, 1)).astype(np.float32) / new.max(1, keepdims=True)
    likeness = hues[:, samples].T @ hues
    membership = np.exp(np.maximum(40 * (likeness - 1), -20))
    for index in range(1, _HUES):  # like hues would blend their materials into a dull one
        membership[index] *= likeness[:index, samples[index]].max() < 0.96
    membership *= amount / (membership.sum(0) + 0.02)
    changed = membership.T @ (new - old)
    changed += pixels
    return np.asarray(np.maximum(changed, 0.05 * pixels, out=changed).reshape(scene.shape))


def _shrunk(image: Floats, factor: int) -> Floats:
    size = (image.shape[1] // factor, image.shape[0] // factor)
    return np.asarray(cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA))

"""Synthetic laboratory samples: fluorescence, absorption bands, and mixtures of a few materials."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.values import Floats
from odis_rig.training.materials import Materials, grey, log_uniform
from odis_rig.training.synthetic import synthetic_scene
from odis_rig.training.textures import Size, blur, smooth_noise

SPECIMEN_SHARE = 0.25
"""The share of specimens among the synthetic training scenes."""
_WITHIN_BANDS_NM = np.add.outer(PAPER_BANDS.centres_nm, [-10 / 3, 0, 10 / 3])
_DARK_SIDE_PX = (60, 100)


def specimen(size: Size, materials: Materials, rng: Generator, zoom: float = 1) -> Floats:
    """A random specimen, (bands, rows, columns). Most lie between black cards."""
    kind, count = rng.random(), int(rng.integers(2, 6))
    if kind < 0.2:
        spectra = _separate_spectra(rng).astype(np.float32)
        light = synthetic_scene(size, replace(materials, reflectances=spectra), rng, zoom)
    elif kind < 0.65:
        emissions = np.stack([_emission(rng) for _ in range(count)], 1)
        light = np.tensordot(emissions, _amounts(size, count, materials, rng, zoom), 1)
    elif kind < 0.8:
        absorbances = np.stack([_absorbance(rng) for _ in range(count)], 1)
        shading, *amounts = _amounts(size, count + 1, materials, rng, zoom)
        light = 10 ** -np.tensordot(absorbances, amounts, 1) * (shading + rng.uniform(0.02, 1))
    else:
        spectra = np.stack([materials.reflectance(rng) for _ in range(count)], 1)
        haze = grey(rng, rng.uniform(0, 0.6))[:, None, None]
        light = np.tensordot(spectra, _amounts(size, count, materials, rng, zoom), 1) + haze
        light *= (grey(rng, 1) ** 5 * 10 ** (-0.1 * _absorbance(rng)))[:, None, None]
    left_px, right_px = rng.integers(*_DARK_SIDE_PX, size=2)
    if rng.random() < 0.7 and size[1] > 2 * (left_px + right_px):
        light[..., :left_px] = light[..., -right_px:] = 0
    return np.asarray(light + 1e-6, np.float32)


def _band(centre_nm: float, width_nm: float) -> Floats:
    """A Gaussian, whose full width at half its height is `width_nm`."""
    return np.asarray((0.5 ** (2 * (_WITHIN_BANDS_NM - centre_nm) / width_nm) ** 2).mean(1))


def _emission(rng: Generator) -> Floats:
    peak_nm, width_nm = rng.uniform(450, 665), log_uniform(rng, 18, 75)
    tail = rng.uniform(0, 0.5) * _band(peak_nm + width_nm, 1.7 * width_nm)
    return (_band(peak_nm, width_nm) + tail * (rng.random() < 0.7)) * log_uniform(rng, 0.25, 1)


def _absorbance(rng: Generator) -> Floats:
    bands = [_band(rng.uniform(430, 670), log_uniform(rng, 15, 90)) for _ in range(3)]
    return np.asarray(rng.uniform(-0.3, 1, 3).clip(0.03) @ bands)


def _separate_spectra(rng: Generator) -> Floats:
    """Spectra for separate objects: emitters, or mixtures of two absorbers."""
    if rng.random() < 0.5:
        return np.stack([_emission(rng) for _ in range(40)]) + 0.003
    absorbances = [_absorbance(rng), _absorbance(rng)]
    return np.asarray(0.8 * 10 ** -(rng.uniform(0, 1, (40, 2)) @ absorbances))


def _amounts(size: Size, count: int, materials: Materials, rng: Generator, zoom: float) -> Floats:
    """Maps with a peak near one: the channels of an ordinary scene, or spots inside cells."""
    if rng.random() < 0.45:
        scene = synthetic_scene(size, materials, rng, zoom, has_lens=False)
        maps = [
            scene[band] ** rng.uniform(0.8, 2)
            * np.exp(rng.uniform(0, 0.7) * smooth_noise(size, log_uniform(rng, 5, 80), rng))
            for band in rng.integers(len(scene), size=count)
        ]
    else:
        outline = smooth_noise(size, zoom * log_uniform(rng, 25, 130), rng)
        cells = (log_uniform(rng, 1, 10) * (outline + rng.uniform(-0.8, 1.5))).clip(0.003, 1)
        maps = [cells * _spots(size, zoom * log_uniform(rng, 2.5, 30), rng) for _ in range(count)]
    blur_px = zoom * rng.uniform(0.6, 1.4)
    return np.stack([blur(one / (np.quantile(one, 0.995) + 1e-9), blur_px) for one in maps])


def _spots(size: Size, grain_px: float, rng: Generator) -> Floats:
    """Granules or filaments, in clouds, over a diffuse stain."""
    field = smooth_noise(size, grain_px, rng)
    field = 1 - 4 * np.abs(field) if rng.random() < 0.25 else field - rng.uniform(0, 1.3)
    clouds = np.exp(rng.uniform(0, 1) * smooth_noise(size, 6 * grain_px, rng))
    return np.asarray((field.clip(0) + log_uniform(rng, 0.005, 0.5)) * clouds, np.float32)

"""Curves, and a renderer of pairs that shares no code with the solvers."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.measurement import CorrectedFrame, DispersedFrame, Measurement

BANDS_NM = np.array(PAPER_BANDS.centres_nm)
MARGIN_PX = 72


def prism(scale=1.0, offset_px=0.0, **more):
    table_nm = np.arange(440, 661, 5)
    um = table_nm / 1000
    shifts_px = scale * (50.3658 - 8.59807 / um**2 - 2.00307 / um**4) + offset_px
    return Dispersion(wavelengths_nm=tuple(table_nm), shifts_px=tuple(shifts_px), **more)


def patches(rows, columns, seed=0, lamp=1.0):
    """Textured patches of smooth colours on a dark background, with a margin all round."""
    rng = np.random.default_rng(seed)
    shape = (rows + 2 * MARGIN_PX, columns + 2 * MARGIN_PX)
    scene = np.full((21, *shape), 0.03)
    for _ in range(shape[0] * shape[1] // 5000):
        top, left = rng.integers(0, np.subtract(shape, 20))
        height, width = rng.integers(20, 60, 2)
        colour = 0.1 + 0.8 * np.exp(-(((BANDS_NM - rng.uniform(430, 670)) / 70) ** 2))
        scene[:, top : top + height, left : left + width] = colour[:, None, None]
    scene *= 1 + 0.5 * ndimage.gaussian_filter(rng.standard_normal(shape), 1.5)
    return ndimage.gaussian_filter(scene, (0, 0.8, 0.8)) * np.reshape(lamp, (-1, 1, 1))


def measurement_of(pan, frames, curves):
    """With every pixel valid, and no noise figure."""
    dispersed = (
        DispersedFrame(frame, np.ones(frame.shape, bool), dispersion=curve)
        for frame, curve in zip(frames, curves, strict=True)
    )
    return Measurement(CorrectedFrame(pan, np.ones(pan.shape, bool)), tuple(dispersed))


def with_frame(measurement, **changes):
    """With its first dispersed frame changed."""
    first, *further = measurement.frames
    return replace(measurement, frames=(replace(first, **changes), *further))


def render(scene, curve, peak_e=10_000, seed=0):
    """The measurement of the scene less its margins, in electrons, and its true cube.

    A list of curves gives a sweep.
    """
    curves = curve if isinstance(curve, list) else [curve]
    inside = (..., slice(MARGIN_PX, -MARGIN_PX), slice(MARGIN_PX, -MARGIN_PX))
    scene = scene * peak_e / scene.sum(0)[inside].max()
    rng = np.random.default_rng(seed)
    pan, *frames = (
        (rng.poisson(frame[inside]) + rng.normal(0, 9, frame[inside].shape)).astype(np.float32)
        for frame in (scene.sum(0), *(_dispersed(scene, one) for one in curves))
    )
    return measurement_of(pan, frames, curves), scene[inside]


def _dispersed(scene, curve):
    dispersed = np.zeros(scene.shape[1:])
    for band, centre_nm in zip(scene, BANDS_NM, strict=True):
        for along in curve.shift_px(centre_nm + np.array([-10, 0, 10]) / 3):
            across = curve.cross_shift_px + along * np.tan(np.radians(curve.tilt_deg))
            shift = (along, across) if curve.axis == "rows" else (across, along)
            dispersed += ndimage.shift(band, shift, order=1) / 3
    return dispersed

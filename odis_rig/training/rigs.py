"""Random rigs for training: a curve, a light level, and the small faults of a real bench."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from odis_rig.core.architecture import TrainedOptics
from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.images import peak_level
from odis_rig.core.measurement import CorrectedFrame, DispersedFrame, Measurement, Variance
from odis_rig.core.values import Floats, Mask
from odis_rig.optics.layout import BLOCK_PX
from odis_rig.optics.render import (
    READ_NOISE_E,
    dispersed_light,
    exposed,
    margins_px,
    paper_light,
    peak_electrons,
    sensor_variance,
)
from odis_rig.training.materials import log_uniform

ANY_OPTICS = TrainedOptics()
_NO_NOISE = Variance(2e-6, 1e-9)


def random_variance(rng: Generator, optics: TrainedOptics = ANY_OPTICS) -> Variance:
    """Random noise for frames whose peak is 1, from 2 lux to a full well."""
    peak_e = log_uniform(rng, 28, 400) if rng.random() < 0.3 else log_uniform(rng, 400, 40_000)
    read_noise_e = READ_NOISE_E if rng.random() < 0.7 else log_uniform(rng, 1.5, 15)
    if optics.read_noise_e is not None:
        read_noise_e = optics.read_noise_e
    if optics.lux:
        peak_e = peak_electrons(optics.lux)
    return sensor_variance(peak_e, read_noise_e)


def measure(
    scene: Floats, rng: Generator, optics: TrainedOptics = ANY_OPTICS, sweeps: float = 0
) -> tuple[Measurement, Floats]:
    """Render a capture of the scene's middle, and return it with its true cube.

    It is a sweep with the probability `sweeps`, unless it has the paper's layout.
    """
    dispersion, is_paper_layout = _curve(rng, optics)
    curves = [dispersion]
    if sweeps and not is_paper_layout and rng.random() < sweeps:
        sweep = [dispersion.scaled(share) for share in _shares_of_travel(rng)]
        curves = sweep if sum(margins_px(sweep)) < scene.shape[2] / 2 else curves
    left_px, right_px = margins_px(curves, paper_layout=is_paper_layout)
    field = slice(left_px, scene.shape[2] - right_px - is_paper_layout * left_px)
    scene = scene / peak_level(scene[..., field].sum(0))
    truth = scene[..., field].copy()

    if is_paper_layout:
        lights = paper_light(truth, round(dispersion.mean_step_px)).dispersed[None]
    elif rng.random() < 0.6:
        lights = dispersed_light(scene, curves, field)
    else:
        lights = _imperfectly_dispersed(scene, curves, field, rng)

    is_noiseless = rng.random() < (0.7 if is_paper_layout else 0.03) and not optics.lux
    variance = _NO_NOISE if is_noiseless else random_variance(rng, optics)
    clip_level = rng.uniform(0.7, 1.2) if rng.random() < 0.08 else np.inf
    misjudged = float(np.exp(rng.normal(0, 0.06)))
    stated = Variance(variance.slope * misjudged, variance.floor * misjudged)

    def read(light: Floats) -> tuple[Floats, Mask, Variance]:
        pixels = exposed(light, variance, rng)
        return np.minimum(pixels, clip_level), pixels < clip_level, stated

    frames = (
        DispersedFrame(*read(light), dispersion=curve)
        for light, curve in zip(lights, curves, strict=True)
    )
    return Measurement(CorrectedFrame(*read(truth.sum(0))), tuple(frames)), truth


def _shares_of_travel(rng: Generator) -> list[float]:
    """A random sweep's travels: even steps on both sides, of which a soft limit may shorten one."""
    steps = int(rng.choice([1, 2, 4], p=[0.35, 0.15, 0.5]))
    other = -1.0 if rng.random() < 0.85 else -rng.uniform(0.3, 1)
    return [side * step / steps for side in (1.0, other) for step in range(steps, 0, -1)]


def _imperfectly_dispersed(
    scene: Floats, curves: list[Dispersion], field: slice, rng: Generator
) -> Floats:
    """Render with small errors in the curves, a blur, and a drift of the lamp."""
    scale, blur_px, true = rng.normal(1, 0.004), rng.uniform(0.1, 0.8), []
    for curve in curves:
        shifts_px = np.array(curve.shifts_px) * scale + rng.normal(0, 0.1)
        true.append(curve.model_copy(update={"shifts_px": tuple(shifts_px)}))
    sharp = dispersed_light(scene, true, field)
    return np.stack(
        [cv2.GaussianBlur(one, (0, 0), blur_px) * rng.normal(1, 0.002) for one in sharp]
    )


def scene_size(rows: int, optics: TrainedOptics) -> tuple[int, int]:
    """The size of a training scene for the compact network, which needs long rows."""
    return rows, max(2 * rows, 64) + unseen_columns(optics)


def unseen_columns(optics: TrainedOptics) -> int:
    """The most columns of a scene that `measure` leaves outside the field."""
    if optics.dispersion:
        return sum(margins_px(optics.dispersion))
    step_px = optics.paper_step_px or 4
    return 2 * math.ceil(step_px * (PAPER_BANDS.count - 1) / BLOCK_PX) * BLOCK_PX


def _curve(rng: Generator, optics: TrainedOptics) -> tuple[Dispersion, bool]:
    """Return a dispersion curve, and whether the pair has the paper's layout."""
    if optics.dispersion:
        return optics.dispersion, False
    if optics.paper_step_px:
        return Dispersion.uniform(optics.paper_step_px, unshifted_nm=450), True
    is_paper_layout = rng.random() < 0.17 and optics.bands == PAPER_BANDS
    return _random_curve(rng, is_paper_layout, optics.bands), is_paper_layout


def _random_curve(rng: Generator, is_paper_layout: bool, bands: Bands) -> Dispersion:
    if is_paper_layout:
        return Dispersion.uniform(int(rng.choice([1, 2, 3, 3, 3, 4])), unshifted_nm=450)
    step_px = rng.uniform(2, 4) if rng.random() < 0.7 else rng.uniform(0.9, 5.2)
    # Glass bends blue most; an exponent of 3.4 is close to the nominal prism, and -1 is uniform.
    exponent = -1.0 if rng.random() < 0.1 else rng.uniform(2.4, 4.2)
    bend = (np.array(bands.centres_nm) / bands.middle_nm) ** -exponent - 1
    shifts_px = bend * step_px * (PAPER_BANDS.count - 1) / (bend[-1] - bend[0]) + rng.normal(0, 1)
    return Dispersion(wavelengths_nm=bands.centres_nm, shifts_px=tuple(shifts_px), bands=bands)

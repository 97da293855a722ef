"""The frames of a known scene, for training and evaluation: its light, and the sensor's noise."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from odis_rig.core.dispersion import Dispersion
from odis_rig.core.images import peak_level
from odis_rig.core.measurement import Variance
from odis_rig.core.values import Floats
from odis_rig.optics.forward import ForwardModel
from odis_rig.optics.layout import BLOCK_PX

Curves = Dispersion | Sequence[Dispersion]
"""One curve for a pair, or one for each frame of a sweep."""

READ_NOISE_E = 9.29
"""The read noise of the paper's sensor, in electrons."""
_SHOT_NOISE_BITS = {141.0: 11, 35.0: 9, 18.0: 8, 9.0: 7, 4.0: 6, 2.0: 5}
PAPER_LUX = tuple(_SHOT_NOISE_BITS)
LIGHT_NOTE = (
    "In 500 ms, and before any loss, the scene's brightest pixels get about 14.5 electrons per "
    f"lux. The sensor adds {READ_NOISE_E} e of read noise, and never clips."
)
_WITHIN_BAND = np.linspace(-0.4, 0.4, 5)


class NoiselessFrames(NamedTuple):
    """The light on the sensor at each plane, and the true bands, which sum to PAN."""

    pan: Floats
    dispersed: Floats
    bands: Floats

    def frames(self, lux: float | None, seed: int) -> tuple[Floats, Floats]:
        """Add the paper's sensor noise at `lux`, or none for None. The unit is the scene's."""
        if lux is None:
            return self.pan, self.dispersed
        variance = sensor_variance(peak_electrons(lux) / reference_level(self.pan))
        rng = np.random.default_rng(seed)
        return exposed(self.pan, variance, rng), exposed(self.dispersed, variance, rng)


def rig_light(sampled: Callable[[Floats], Floats], curve: Curves) -> NoiselessFrames:
    """Render frames from five wavelengths per band, at which `sampled` gives the scene.

    The scene's margins lie outside the sensor, but their dispersed light reaches it.
    """
    left_px, right_px = margins_px(curve)
    grid, bands = (curve if isinstance(curve, Dispersion) else curve[0]).bands, []
    dispersed: Floats = np.zeros(1, np.float32)
    for samples_nm in np.add.outer(grid.centres_nm, grid.step_nm * _WITHIN_BAND):
        images = sampled(samples_nm) / len(samples_nm)
        sensor = slice(left_px, images.shape[2] - right_px)
        bands.append(images[..., sensor].sum(0))
        dispersed = dispersed + dispersed_light(images, curve, sensor, samples_nm.tolist())
    return NoiselessFrames(np.sum(bands, 0), dispersed, np.stack(bands))


def paper_light(bands: Floats, step_px: int) -> NoiselessFrames:
    """The paper's equations 1 and 2, for any number of bands."""
    model = ForwardModel.of_paper(step_px, len(bands), bands.shape[2])
    return NoiselessFrames(bands.sum(0), _dispersed(model, bands), bands)


def dispersed_light(
    cube: Floats, curve: Curves, sensor: slice, wavelengths_nm: Sequence[float] | None = None
) -> Floats:
    """The dispersed frames on the columns `sensor`. The cube's edges are repeated outside."""
    model = ForwardModel(curve, sensor.stop - sensor.start, wavelengths_nm=wavelengths_nm)
    columns = np.arange(sensor.start - model.left_px, sensor.stop + model.right_px)
    return _dispersed(model, cube.take(columns, axis=2, mode="clip"))


def margins_px(curve: Curves, *, paper_layout: bool = False) -> tuple[int, int]:
    """The columns on the left and on the right of the sensor whose light can reach it."""
    model = ForwardModel(curve, 0, paper_layout=paper_layout, margin_multiple=BLOCK_PX)
    return model.left_px, model.right_px


def peak_electrons(lux: float) -> float:
    """The electrons that the brightest PAN pixels collect in 500 ms, if no light is lost.

    The paper's lux figures are rounded, so its levels are interpolated and not fitted.
    """
    levels = sorted(_SHOT_NOISE_BITS)
    per_lux = [2 ** _SHOT_NOISE_BITS[level] / level for level in levels]
    return lux * float(np.interp(math.log(lux), np.log(levels), per_lux))


def reference_level(pan: Floats) -> float:
    """The PAN level that a value in lux refers to. It ignores glints, but not small lamps."""
    return peak_level(pan, glint_ratio=100)


def sensor_variance(unit_e: float, read_noise_e: float = READ_NOISE_E) -> Variance:
    """The noise variance of frames in which 1 stands for `unit_e` electrons."""
    return Variance(1 / unit_e, (read_noise_e / unit_e) ** 2)


def exposed(light: Floats, variance: Variance, rng: Generator) -> Floats:
    """Add shot noise and read noise to the light."""
    counted = variance.slope * rng.poisson(light.clip(0) / variance.slope)
    return np.asarray(counted + rng.normal(0, variance.floor**0.5, light.shape), np.float32)


def _dispersed(model: ForwardModel, cube: Floats) -> Floats:
    frame: Floats = model.forward(torch.from_numpy(np.ascontiguousarray(cube)))[1].numpy()
    return frame.clip(0)  # the FFT leaves darkness a little either side of 0

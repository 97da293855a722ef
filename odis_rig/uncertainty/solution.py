"""A solver's result, with its expected error and the map of measured pixels.

Errors are root mean squares over the bands, as shares of the pixel's mean band. Their sources are
explained in docs/explanation/errors.md. The factors here and in the other modules of this package
were tuned on the training scenes and on synthetic samples.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from odis_rig.core.cube import Fit, Resolution
from odis_rig.core.draws import ErrorDraws, cell_sums
from odis_rig.core.images import peak_level
from odis_rig.core.values import Floats, Mask
from odis_rig.guided.estimate import ColourEstimate
from odis_rig.guided.settings import DEFAULT
from odis_rig.guided.spectral_prior import weight_of_learnt
from odis_rig.guided.start import WarmStart
from odis_rig.optics.basis import colour_of
from odis_rig.optics.grid import blurred, by_blocks, doubled_colour, halved
from odis_rig.uncertainty.draws import ErrorSizes, draws_of, with_bias
from odis_rig.uncertainty.even_colour import fine_change, gradual_change
from odis_rig.uncertainty.resolution_test import (
    DARK_LEVEL,
    SATURATION,
    resolution_errors,
    saturation_at,
)

MOST_MEASURED = 0.27
"""A pixel is measured if the error that the frames cannot show is below this, which is 15°."""
_MOST_SATURATED = 1.15
"""A factor on the test's error, which covers the most saturated of 354 measured objects."""
_SHARED = 0.5
"""The share of the solver's error variance that is common to a whole surface."""
_IN_A_SWEEP = 0.8
"""A factor on that variance for sweeps, whose gain the error indicators show only in part."""
_UNUSUAL = 0.45
"""The share of that variance added for learnt spectra, as the indicators assume smooth ones."""
_NOISE_LEFT = 0.2
"""The share of PAN's noise that the denoiser leaves."""


class _IndicatorWeights(NamedTuple):
    """The weight of each error indicator."""

    own_estimate: float
    """The network's error estimate, or else the local colour variation and the pixel's darkness."""
    change: float
    """The distance between the method's colour and the loop's, which both fit the frames."""
    lost: float
    """The error of the resolution test."""
    greyed: float
    """That error times the saturation, because weak data leave a strong colour too grey."""


_WITH_NETWORK, _WITHOUT = _IndicatorWeights(0.8, 0.6, 0.3, 0.9), _IndicatorWeights(0.7, 2, 0.6, 1.8)


class Solution(NamedTuple):
    bands: Floats
    """The bands, in the frames' unit. They sum to the denoised PAN frame."""
    relative_error: Floats
    measured: Mask
    resolution: Resolution | None
    model: str | None = None
    fit: Fit | None = None
    draws: ErrorDraws | None = None


@torch.no_grad()
def solution_of(
    start: WarmStart, colour: Tensor | None = None, network_error: Tensor | None = None
) -> Solution:
    """The solution for the warm start's colour, or for a `colour` that a method has refined."""
    estimate, valid = start.estimate.in_bands(), start.measurement.pan.valid
    finest = estimate.colour if colour is None else colour
    colour = finest if finest.shape[2] == estimate.grid.pan.shape[2] else halved(finest)
    halfway = estimate.coarsened()
    coarse = halfway.coarsened()
    lost, inherited = resolution_errors(coarse, start.constraints)
    images = lost.square().mean(0, True), saturation_at(coarse.grid.pan), inherited
    coarse_maps = torch.cat([*images, gradual_change(coarse)], 1)
    unresolved, drawn, inherited, gradual = doubled_colour(
        doubled_colour(coarse_maps, coarse.grid.pan), halfway.grid.pan
    ).split(1, 1)
    # A dark pixel is tested with a weak colour. If all of that is lost, its colour may be strong.
    unresolved = (
        unresolved * (1 + (unresolved / drawn**2).clamp(max=1) ** 4 * (SATURATION / drawn - 1)) ** 2
    )
    fine = fine_change(estimate) ** 2
    measured = valid & (
        start.layout.on_pan_pixels(unresolved + gradual**2 + fine) < MOST_MEASURED**2
    )

    # A small loss counts for less, since different objects in a row seldom err in one direction.
    # Where all is lost, the inferred colour's distance from the lamp is also an error.
    lamp = start.lamp[..., None, None]
    saturation = by_blocks(lambda part: _distance(part, lamp), colour)
    lost_share = (unresolved / SATURATION**2).clamp(max=1)
    unseen = (
        _MOST_SATURATED**2 * unresolved * lost_share**0.75
        + saturation * lost_share**3
        + inherited**2
    )
    if network_error is None:
        shares, own = _WITHOUT, _variation(estimate, colour) + _in_the_dark(estimate)
    else:
        shares, own = _WITH_NETWORK, network_error.square()
    solver = shares.own_estimate**2 * own + shares.change**2 * _change(estimate, colour)
    solver += (1 - lost_share) * unresolved * (shares.lost**2 + shares.greyed**2 * saturation)
    solver *= _IN_A_SWEEP if len(start.measurement.frames) > 1 else 1
    learnt_weight = _learnt_weight(start, coarse)
    of_surfaces = gradual**2 + _SHARED * solver
    of_pixels = fine + (1 - _SHARED + _UNUSUAL * learnt_weight) * solver
    on_pixels = map(start.layout.on_pan_pixels, (unseen, of_surfaces, of_pixels))
    sizes = ErrorSizes._make([*on_pixels, _pan_noise(start)])
    sizes.unseen[~valid] += SATURATION**2
    bands, error = start.bands(finest), np.sqrt(np.sum(sizes, axis=0))
    draws = draws_of(start, bands, lost, sizes, learnt_weight)
    return Solution(bands, error, measured, start.resolution, draws=draws)


def with_guided_errors(bands: Floats, start: WarmStart) -> Solution:
    """The solution for a method that has no error estimate. The guided solver's error is used,
    widened by the distance between the two cubes."""
    guided = solution_of(start)
    expected = guided.relative_error * guided.bands.mean(0)
    apart = np.sqrt(sum(map(np.square, map(np.subtract, bands, guided.bands))) / len(bands))
    error = np.hypot(expected, apart) / bands.mean(0).clip(1e-6 * bands.max() + 1e-30)
    assert guided.draws
    draws = with_bias(guided.draws, expected, cell_sums(bands) - cell_sums(guided.bands))
    return guided._replace(bands=bands, relative_error=error, resolution=None, draws=draws)


def _learnt_weight(start: WarmStart, coarse: ColourEstimate) -> float:
    """The weight of learnt spectra: 0 for ordinary reflectances, and 1 for unusual spectra."""
    light = (coarse.grid.pan * (1 - coarse.grid.unknown)).flatten().double().cpu() + 1e-12
    halves = coarse.colour[0].flatten(1).T.double().cpu().repeat_interleave(2, 1)
    return weight_of_learnt(halves, light / light.sum(), start.constraints, DEFAULT)


def _change(estimate: ColourEstimate, colour: Tensor) -> Tensor:
    """The squared distance between a method's colour and the loop's, which both fit the frames."""
    moved = by_blocks(
        lambda new, old: _distance(new, colour_of(old, estimate.basis)),
        colour,
        estimate.coefficients,
    )
    return (moved + _nearby(moved, estimate.grid.pan)) / 2


def _variation(estimate: ColourEstimate, colour: Tensor) -> Tensor:
    """The local variance of the colour around each pixel."""
    pan = estimate.grid.pan
    around = torch.cat([_nearby(band, pan) for band in colour.split(1, 1)], 1)
    return (_nearby(_distance(colour, 0 * pan), pan) - _distance(around, 0 * pan)).clamp(min=0)


def _in_the_dark(estimate: ColourEstimate) -> Tensor:
    dark = DARK_LEVEL + float(estimate.grid.variance.mean().sqrt()) / 2
    return (dark / (blurred(estimate.grid.pan, 1) + DARK_LEVEL)) ** 2


def _pan_noise(start: WarmStart) -> Floats:
    noise = start.measurement.pan.variance
    assert noise
    pan, floor = start.pan.clip(0), np.float32(DARK_LEVEL * peak_level(start.pan) / 4)
    return np.asarray(_NOISE_LEFT**2 * (noise.slope * pan + noise.floor) / (pan + floor) ** 2, "f4")


def _nearby(image: Tensor, pan: Tensor) -> Tensor:
    return blurred(image * pan, 2) / blurred(pan, 2)


def _distance(colour: Tensor, other: Tensor) -> Tensor:
    return (colour - other).square_().sum(1, keepdim=True) * colour.shape[1]

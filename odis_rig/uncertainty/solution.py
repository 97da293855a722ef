"""What a cube says about itself: its errors, and which of its pixels were measured.

Errors are root mean squares over the bands, as shares of the pixel's mean band. docs/errors.md
explains their sources.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from odis_rig.core.cube import Fit, Resolution
from odis_rig.core.draws import ErrorDraws
from odis_rig.core.images import peak_level
from odis_rig.core.values import Floats, Mask
from odis_rig.guided.estimate import ColourEstimate
from odis_rig.guided.palette import trust_in
from odis_rig.guided.settings import DEFAULT
from odis_rig.guided.start import WarmStart
from odis_rig.optics.basis import colour_of
from odis_rig.optics.grid import blurred, by_blocks, doubled_colour, halved
from odis_rig.uncertainty.draws import ErrorSizes, draws_of
from odis_rig.uncertainty.even_colour import fine_change, gradual_change
from odis_rig.uncertainty.resolution_test import DARK_LEVEL, SATURATION, lost_colours, saturation_at

MOST_MEASURED = 0.27
"""A pixel counts as measured where the frames hide less than this of a colour: 15°."""
_MOST_SATURATED = 1.15
"""Times the loss: enough for the most saturated of 354 measured objects and paints."""
_SHARED = 0.5
"""Of the variance of the solver's errors: the part that a whole surface shares."""
_IN_A_SWEEP = 0.8
"""Of that variance. The signs of an error show less of what more frames gain."""
_UNUSUAL = 0.45
"""Of that variance, added where the spectra are learnt: the signs are made for smooth ones."""
_NOISE_LEFT = 0.2
"""Of PAN's noise, after the denoiser."""


class _Shares(NamedTuple):
    """How much error each sign of it stands for. docs/errors.md says how they were chosen."""

    own_estimate: float
    """The network's, or else the colour's variation around a pixel and its darkness."""
    change: float
    """How far the method moved the colour from the loop's. Both answers fit the frames."""
    lost: float
    """What the resolution test lost."""
    greyed: float
    """That, times the saturation: weak evidence leaves a strong colour too grey."""


_WITH_NETWORK, _WITHOUT = _Shares(0.8, 0.6, 0.3, 0.9), _Shares(0.7, 2, 0.6, 1.8)


class Solution(NamedTuple):
    bands: Floats
    """In the frames' unit; they sum to the denoised PAN frame."""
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
    """The guided solver's, or that of a method which has found a better `colour` from it."""
    estimate, valid = start.estimate.in_bands(), start.measurement.pan.valid
    finest = estimate.colour if colour is None else colour
    colour = finest if finest.shape[2] == estimate.grid.pan.shape[2] else halved(finest)
    halfway = estimate.coarsened()
    coarse = halfway.coarsened()
    lost, inherited = lost_colours(coarse, start.knowledge)
    images = lost.square().mean(0, True), saturation_at(coarse.grid.pan), inherited
    coarse_maps = torch.cat([*images, gradual_change(coarse)], 1)
    blind, drawn, inherited, gradual = doubled_colour(
        doubled_colour(coarse_maps, coarse.grid.pan), halfway.grid.pan
    ).split(1, 1)
    # Where a dark pixel's own draw is all lost, it may as well be saturated.
    blind = blind * (1 + (blind / drawn**2).clamp(max=1) ** 4 * (SATURATION / drawn - 1)) ** 2
    fine = fine_change(estimate) ** 2
    measured = valid & (start.layout.on_pan_pixels(blind + gradual**2 + fine) < MOST_MEASURED**2)

    # A slight loss counts for less, since unlike things in a row seldom err all one way. Where all
    # is lost, the guess's own departure from the lamp is error too.
    lamp = start.lamp[..., None, None]
    saturation = by_blocks(lambda part: _distance(part, lamp), colour)
    wholly = (blind / SATURATION**2).clamp(max=1)
    unseen = _MOST_SATURATED**2 * blind * wholly**0.75 + saturation * wholly**3 + inherited**2
    if network_error is None:
        shares, own = _WITHOUT, _variation(estimate, colour) + _in_the_dark(estimate)
    else:
        shares, own = _WITH_NETWORK, network_error.square()
    solver = shares.own_estimate**2 * own + shares.change**2 * _change(estimate, colour)
    solver += (1 - wholly) * blind * (shares.lost**2 + shares.greyed**2 * saturation)
    solver *= _IN_A_SWEEP if len(start.measurement.frames) > 1 else 1
    trust = _trust_in_spectra(start, coarse)
    of_surfaces = gradual**2 + _SHARED * solver
    of_pixels = fine + (1 - _SHARED + _UNUSUAL * trust) * solver
    on_pixels = map(start.layout.on_pan_pixels, (unseen, of_surfaces, of_pixels))
    sizes = ErrorSizes._make([*on_pixels, _pan_noise(start)])
    sizes.unseen[~valid] += SATURATION**2
    bands, error = start.bands(finest), np.sqrt(np.sum(sizes, axis=0))
    draws = draws_of(start, bands, lost, sizes, trust)
    return Solution(bands, error, measured, start.resolution, draws=draws)


def witnessed(bands: Floats, start: WarmStart) -> Solution:
    """For a method that has no estimate of its error. The guided solver's is taken, and widened by
    how far the two cubes lie apart."""
    witness = solution_of(start)
    expected = witness.relative_error * witness.bands.mean(0)
    apart = np.sqrt(sum(map(np.square, map(np.subtract, bands, witness.bands))) / len(bands))
    error = np.hypot(expected, apart) / bands.mean(0).clip(1e-6 * bands.max() + 1e-30)
    return witness._replace(bands=bands, relative_error=error, resolution=None)


def _trust_in_spectra(start: WarmStart, coarse: ColourEstimate) -> float:
    """From 0 for ordinary reflectances, to 1 for spectra that the solver had to learn."""
    light = (coarse.grid.pan * (1 - coarse.grid.unknown)).flatten().double().cpu() + 1e-12
    halves = coarse.colour[0].flatten(1).T.double().cpu().repeat_interleave(2, 1)
    return trust_in(halves, light / light.sum(), start.knowledge, DEFAULT)


def _change(estimate: ColourEstimate, colour: Tensor) -> Tensor:
    """How far a method moved the colour from the loop's, squared: two answers that both fit."""
    moved = by_blocks(
        lambda new, old: _distance(new, colour_of(old, estimate.basis)),
        colour,
        estimate.coefficients,
    )
    return (moved + _nearby(moved, estimate.grid.pan)) / 2


def _variation(estimate: ColourEstimate, colour: Tensor) -> Tensor:
    """The variance of the colours around a pixel, any of which may be its own."""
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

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
from odis_rig.core.values import Floats, Mask
from odis_rig.guided.blindness import SATURATION, gradual_change, lost_colours, saturation_at
from odis_rig.guided.draws import draws_of
from odis_rig.guided.estimate import Estimate
from odis_rig.guided.start import WarmStart
from odis_rig.optics.basis import colour_of
from odis_rig.optics.grid import blurred, by_blocks, doubled_colour, halved, operator
from odis_rig.optics.layout import peak_level

MOST_MEASURED = 0.27
"""A pixel counts as measured where the frames hide less than this of a colour: 15°."""
_DARK_LEVEL = 0.02
"""Of PAN's peak. Below it, brighter things in a pixel's row drown its evidence."""
_PER_MISFIT = 6.0
"""Most of a colour's error cancels in the frames, so a misfit stands for this much more."""
_NETWORK_SHARE = 0.7
"""Of the network's own estimate. How far it moved the colour stands for the rest."""
_PULL_TO_GREY = 0.35
"""Without a network: the share of a colour's saturation that weak evidence may have lost."""
_NOISE_LEFT = 0.2
"""Of PAN's noise, after the denoiser."""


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
    lost = lost_colours(coarse, start.knowledge)
    images = lost.square().mean(0, True), saturation_at(coarse.grid.pan), gradual_change(coarse)
    blind, drawn, gradual = doubled_colour(
        doubled_colour(torch.cat(images, 1), coarse.grid.pan), halfway.grid.pan
    ).split(1, 1)
    # Where a dark pixel's own draw is all lost, it may as well be saturated.
    blind = blind * (1 + (blind / drawn**2).clamp(max=1) ** 4 * (SATURATION / drawn - 1)) ** 2
    hidden = gradual**2 + _PER_MISFIT**2 * _unexplained(estimate)
    measured = valid & (start.layout.on_pan_pixels(blind + hidden) < MOST_MEASURED**2)

    # A slight loss counts for less, since unlike things in a row seldom err all one way. Where all
    # is lost, the guess's own departure from the lamp is error too.
    lamp = start.lamp[..., None, None]
    saturation = by_blocks(lambda part: _distance(part, lamp), colour)
    wholly = (blind / SATURATION**2).clamp(max=1)
    unseen = start.layout.on_pan_pixels(hidden + blind * wholly**0.75 + saturation * wholly**3)
    unseen[~valid] += SATURATION**2

    detail = _change(estimate, colour)
    if network_error is None:
        detail += _PULL_TO_GREY**2 * saturation * blind.sqrt() + _smoothed_away(estimate, colour)
    else:
        detail += (_NETWORK_SHARE * network_error).square()
    parts = unseen, start.layout.on_pan_pixels(detail), _pan_noise(start)
    bands, error = start.bands(finest), np.sqrt(parts[0] + parts[1] + parts[2])
    draws = draws_of(start, bands, lost, *parts)
    return Solution(bands, error, measured, start.resolution, draws=draws)


def _unexplained(estimate: Estimate) -> Tensor:
    """The squared misfit of the frames that a pixel's light reaches, where it is clearly over
    their noise. Colour that is finer than the solver's grid shows only there."""
    grid, _, basis = estimate
    excess = estimate.misfit().square_().sub_(grid.variance, alpha=1.5).mul_(grid.valid)
    reached = by_blocks(operator(grid).projected(basis[..., -1:]).adjoint, excess)
    return blurred(reached, 2).clamp_(min=0) / (excess.shape[1] * (grid.pan + _DARK_LEVEL) ** 2)


def _change(estimate: Estimate, colour: Tensor) -> Tensor:
    """How far a method moved the colour from the loop's, squared: two answers that both fit."""
    moved = by_blocks(
        lambda new, old: _distance(new, colour_of(old, estimate.basis)),
        colour,
        estimate.coefficients,
    )
    return (moved + _nearby(moved, estimate.grid.pan)) / 2


def _smoothed_away(estimate: Estimate, colour: Tensor) -> Tensor:
    """A pixel may have any of the colours around it, and in the dark any colour at all."""
    pan = estimate.grid.pan
    around = torch.cat([_nearby(band, pan) for band in colour.split(1, 1)], 1)
    variance = _nearby(_distance(colour, 0 * pan), pan) - _distance(around, 0 * pan)
    dark = _DARK_LEVEL + float(estimate.grid.variance.mean().sqrt()) / 2
    return variance.clamp(min=0) + (dark / (blurred(pan, 1) + _DARK_LEVEL)) ** 2


def _pan_noise(start: WarmStart) -> Floats:
    noise = start.measurement.pan.variance
    assert noise
    pan, floor = start.pan.clip(0), np.float32(_DARK_LEVEL * peak_level(start.pan) / 4)
    return np.asarray(_NOISE_LEFT**2 * (noise.slope * pan + noise.floor) / (pan + floor) ** 2, "f4")


def _nearby(image: Tensor, pan: Tensor) -> Tensor:
    return blurred(image * pan, 2) / blurred(pan, 2)


def _distance(colour: Tensor, other: Tensor) -> Tensor:
    return (colour - other).square_().sum(1, keepdim=True) * colour.shape[1]

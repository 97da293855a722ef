"""What a cube says about itself: each pixel's expected error, and whether it was measured.

Errors are root mean squares over the bands, as shares of the pixel's mean band.
"""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from odis_rig.core.bands import BAND_COUNT
from odis_rig.core.cube import Fit, Resolution
from odis_rig.core.values import Floats, Mask
from odis_rig.guided.blindness import MOST_MEASURED, SATURATION, blindness
from odis_rig.guided.estimate import Estimate
from odis_rig.guided.start import WarmStart
from odis_rig.optics.basis import colour_of
from odis_rig.optics.grid import blurred, by_blocks, halved, operator
from odis_rig.optics.layout import peak_level

_DARK_LEVEL = 0.02
_IN_BLIND_AREAS = 1.15
"""Of the blindness: enough for the most saturated of 354 measured objects and paints."""
_IN_INVALID_PIXELS = 0.5


class Weights(NamedTuple):
    """Of terms that add in quadrature. `tools/fit_confidence.py` fits them."""

    network: float
    """The network's own estimate."""
    change: float
    """How far the method moved the colour from the guided solver's."""
    blindness: float
    misfit: float
    """What the start leaves unexplained in the frames that the pixel's light reaches."""
    variation: float
    """How much the colour varies nearby."""
    saturation: float
    """Times the blindness: the pull to grey acts where evidence is weak."""
    detail: float
    """PAN's finest detail, which a lens's colour fringes follow."""
    darkness: float
    """Brighter things in its row drown the evidence of a dark pixel."""
    pan_noise: float


WEIGHTS = {
    ("network", "pair"): Weights(0.94, 0.4, 0.02, 2, 0.26, 0.19, 0.11, 0.14, 0.06),
    ("network", "sweep"): Weights(0.61, 0.46, 0.1, 2, 0.23, 0.45, 0.14, 0, 0),
    ("untrained", "pair"): Weights(0, 0, 0.18, 2.59, 1.65, 2.33, 0, 1.55, 0),
    ("untrained", "sweep"): Weights(0, 0, 0.12, 11.25, 0.64, 2.1, 0.2, 0.18, 0),
}


class Solution(NamedTuple):
    bands: Floats
    """In the frames' unit; they sum to the denoised PAN frame."""
    relative_error: Floats
    measured: Mask
    resolution: Resolution | None
    model: str | None = None
    fit: Fit | None = None
    abundances: Floats | None = None


@torch.no_grad()
def solution_of(
    start: WarmStart, colour: Tensor | None = None, network_error: Tensor | None = None
) -> Solution:
    """The guided solver's, or that of a method which has found a better `colour` from it."""
    estimate = start.estimate.in_bands()
    finest = estimate.colour if colour is None else colour
    colour = finest if finest.shape[2] == estimate.grid.pan.shape[2] else halved(finest)
    method = "untrained" if network_error is None else "network"
    weights = WEIGHTS[method, "pair" if len(start.measurement.frames) == 1 else "sweep"]._asdict()
    blind = blindness(estimate, start.knowledge)
    squared = torch.zeros_like(blind)
    for name, term in grid_terms(estimate, colour, blind, network_error).items():
        squared += weights[name] ** 2 * term
    squared += blind_term(blind, colour, start.lamp)
    total, valid = start.layout.on_pan_pixels(squared), start.measurement.pan.valid
    for name, pan_term in pan_terms(start).items():
        total += np.float32(weights[name] ** 2) * pan_term
    total[~valid] += _IN_INVALID_PIXELS**2
    measured = valid & (start.layout.on_pan_pixels(blind) < MOST_MEASURED)
    return Solution(start.bands(finest), np.sqrt(total), measured, start.resolution)


def blind_term(blind: Tensor, colour: Tensor, lamp: Tensor) -> Tensor:
    """A slight loss counts for less: unlike things in a row seldom err all one way. Where all is
    lost, the guess's own departure from the lamp is error too."""
    wholly = (blind / SATURATION).clamp(max=1)
    guessed = by_blocks(lambda part: _squared_distance(part, lamp[..., None, None]), colour)
    return (_IN_BLIND_AREAS * blind).square() * wholly**1.5 + guessed * wholly**6


def grid_terms(
    estimate: Estimate, colour: Tensor, blind: Tensor, network_error: Tensor | None
) -> dict[str, Tensor]:
    """Squares, on the start's grid."""
    grid, coefficients, basis = estimate
    lamp, unexplained = basis[..., -1], estimate.misfit().square_().sub_(grid.variance)
    for frame in unexplained.mul_(grid.valid).split(1, 1):
        torch.clamp(blurred(frame, 2), min=0, out=frame)
    to_scene = operator(grid).projected(lamp[..., None])
    per_light = (blurred(grid.pan, 1) + _DARK_LEVEL) ** -2 / unexplained.shape[1]
    broad = (
        coefficients[:, :3] * BAND_COUNT * basis[..., :3].square().mean(1).sqrt()[..., None, None]
    )
    around = blurred(grid.pan, 2)

    def nearby(image: Tensor) -> Tensor:
        return blurred(image * grid.pan, 2) / around

    saturation = broad.square().sum(1, keepdim=True)
    variation = nearby(saturation) - sum(nearby(part).square() for part in broad.split(1, 1))
    change = by_blocks(
        lambda new, old: _squared_distance(new, colour_of(old, basis)), colour, coefficients
    )
    return {
        "network": 0 * blind if network_error is None else network_error.square(),
        "change": (change + nearby(change)) / 2,
        "blindness": blind.square(),
        "misfit": by_blocks(to_scene.adjoint, unexplained).clamp(min=0) * per_light,
        "variation": variation.clamp(min=0),
        "saturation": saturation * blind.square(),
    }


def pan_terms(start: WarmStart) -> dict[str, Floats]:
    """Squares, on the camera's pixels."""
    peak = peak_level(start.pan)
    pan = (start.pan / peak).clip(0)
    level = np.asarray(cv2.GaussianBlur(pan, (0, 0), 1.5))
    assert start.measurement.pan.variance
    noise = start.measurement.pan.variance.scaled(1 / peak)
    detail = cv2.GaussianBlur(np.square((pan - level) / (level + _DARK_LEVEL)), (0, 0), 1)
    return {
        "detail": np.asarray(detail),
        "darkness": np.square(_DARK_LEVEL / (level + _DARK_LEVEL)),
        "pan_noise": (noise.slope * pan + noise.floor) / (level + _DARK_LEVEL / 4) ** 2,
    }


def _squared_distance(colour: Tensor, other: Tensor) -> Tensor:
    return (colour - other).square_().sum(1, keepdim=True) * BAND_COUNT

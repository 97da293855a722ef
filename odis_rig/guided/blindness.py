"""Colour that the frames cannot show. Errors are root mean squares over the mean band.

Plausible colours are drawn for the scene, rendered through the operator with noise, and solved
for. What the solve loses of them is what these frames cannot show. Blind areas are large, so
pixels binned by eight serve, and so does the one spectral mode that shows best: where even that is
lost, all are.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.guided.estimate import Estimate
from odis_rig.guided.knowledge import Knowledge
from odis_rig.guided.settings import DEFAULT
from odis_rig.guided.system import colour_system
from odis_rig.optics.basis import colour_basis, smooth_modes
from odis_rig.optics.grid import lamp_frames

PIXEL_PX = 8
SATURATION = 0.7
"""How far a drawn colour is from grey, over its mean band: 35°, as a strong paint is."""
_DARK, _BRIGHT = 0.05, 0.3
"""Dark things are nearer to neutral: between these levels of PAN, a draw's saturation doubles."""
_PROBLEMS, _ITERATIONS = 8, 100
_ACROSS_PX, _ALONG_PX = 300, 20_000
"""Over these distances, or one unit of log PAN or of the estimate's colour, a draw changes."""
_EDGE = 0.25
"""A step of log PAN or of the colour that ends a plain area."""
_SHADING_TINT = 0.3
"""The change of colour that shading explains, for each unit of log PAN."""
_GRADUAL_STEP = 0.02
"""The mean step of colour in a plain area at which its spectra are wholly unknown."""


def lost_colours(estimate: Estimate, knowledge: Knowledge) -> Tensor:
    """(problems, 1, rows, columns): the error with which each drawn problem is solved."""
    (grid, coefficients, own_basis), settings = estimate, DEFAULT._replace(unknown_relief=0)
    chroma, count = coefficients[:, :-1], own_basis.shape[1]
    grey = torch.full_like(own_basis[..., -1], 1 / count)
    mode = smooth_modes(1, wavelengths_nm=knowledge.wavelengths_nm[::2].tolist()).to(grey)
    basis, per_unit = colour_basis(mode, grey), float(mode.square().mean().sqrt())
    area = (grid.pan + settings.dark_level) * PIXEL_PX**2
    to_grey = settings.grey_pull(PIXEL_PX * area.shape[3]) * settings.grey_spread / SATURATION * area
    known = settings.known_weight * area * knowledge.areas.held(grid.pan, own_basis)[0]
    edges = torch.cat([chroma, SATURATION * area.log()], 1)  # The draws have PAN's edges too.
    system = colour_system(grid, basis, edges, to_grey + known, PIXEL_PX, settings)
    system.free_levels(lamp_frames(grid, grey), settings.level_spread)

    generator = torch.Generator().manual_seed(0)
    rows, columns = (torch.arange(length).to(grey) * PIXEL_PX for length in grid.pan.shape[2:])
    place = torch.meshgrid(rows / _ACROSS_PX, columns / _ALONG_PX, indexing="ij")
    features = torch.stack([(grid.pan[0, 0] + 0.01).log(), *place, *chroma[0, :2]])
    drawn = waves(features, _PROBLEMS, generator)[:, None] * saturation_at(grid.pan) / per_unit
    drawn = functional.pad(drawn, (0, 0, 0, 0, 0, 1))
    frames = system.disperser.forward(system.gain * drawn)
    frames += grid.variance.sqrt() * torch.randn(frames.shape, generator=generator).to(frames)
    found = system.solve(system.back_project(frames) + known * drawn, _ITERATIONS)
    return per_unit * (found - drawn)[:, :1]


def saturation_at(pan: Tensor) -> Tensor:
    return SATURATION / 2 * (1 + ((pan - _DARK) / (_BRIGHT - _DARK)).clamp(0, 1))


def waves(features: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """Smooth random functions of the features, in pairs of a cosine and a sine, so that their
    variance is exactly 1."""
    frequencies = torch.randn(count // 2, len(features), generator=generator).to(features)
    phases = torch.tensordot(frequencies * frequencies.square().mean(0).rsqrt(), features, 1)
    return math.sqrt(2) * torch.stack([phases.cos(), phases.sin()], 1).flatten(0, 1)


def gradual_change(estimate: Estimate) -> Tensor:
    """The error where colour changes along a long plain stretch of a row, as in a thin film.

    The frames show only a small part of such a change, so it stands for a much larger one.
    """
    pan, colour = estimate.grid.pan[0, 0], estimate.colour[0]
    shading = (pan + DEFAULT.dark_level / 2).log().diff(prepend=0 * pan[:, :1] - math.inf).abs()
    steps = colour.diff(prepend=colour[..., :1]).square().sum(0).mul(len(colour)).sqrt()
    is_edge = torch.maximum(shading, steps) > _EDGE
    steps = ((steps - _SHADING_TINT * shading) / _GRADUAL_STEP).clamp(0, 2) * ~is_edge
    stretches = is_edge.flatten().cumsum(0)
    lengths = torch.bincount(stretches).clamp(min=1)
    # Within the dispersion's reach of an edge, the frames do show the spectrum.
    is_long = 1 / (1 + (2 * estimate.grid.taps.shape[3] / lengths) ** 4)
    rates = torch.bincount(stretches, steps.flatten()) / lengths * is_long
    error = SATURATION * rates.clamp(max=1).square()[stretches].view(1, 1, *pan.shape).to(pan)
    # A single row may only graze some objects. An area's error spreads into its rim, but not from
    # a dark ground into what lies on it.
    error = -functional.max_pool2d(-error, (3, 1), 1, (1, 0))
    around, light = functional.max_pool2d(torch.cat([error, error * pan]), (5, 3), 1, (2, 1))
    return torch.minimum(around, light / pan)[None]

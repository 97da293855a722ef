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

from odis_rig.guided.constraints import SceneConstraints
from odis_rig.guided.estimate import ColourEstimate
from odis_rig.guided.settings import DEFAULT
from odis_rig.guided.system import colour_system
from odis_rig.optics.basis import colour_basis, smooth_modes
from odis_rig.optics.grid import lamp_frames

PIXEL_PX = 8
SATURATION = 0.7
"""How far a drawn colour is from grey, over its mean band: 35°, as a strong paint is."""
DARK_LEVEL = 0.02
"""Of PAN's peak. Below it, brighter things in a pixel's row drown its evidence."""
_DARK, _BRIGHT = 0.05, 0.3
"""Dark things are nearer to neutral: between these levels of PAN, a draw's saturation doubles."""
_PROBLEMS, _ITERATIONS = 8, 100
_ACROSS_PX, _ALONG_PX = 300, 20_000
"""Over these distances, or one unit of log PAN or of the estimate's colour, a draw changes."""
_KNOWN_ERROR = 0.03
"""The uncertainty that is assumed for the spectrum of a known area."""


def lost_colours(estimate: ColourEstimate, knowledge: SceneConstraints) -> tuple[Tensor, Tensor]:
    """The error with which each drawn problem is solved, as (problems, 1, rows, columns), and the
    error that the uncertainty of the known areas causes."""
    (grid, coefficients, own_basis), settings = estimate, DEFAULT._replace(unknown_relief=0)
    chroma, count = coefficients[:, :-1], own_basis.shape[1]
    grey = torch.full_like(own_basis[..., -1], 1 / count)
    mode = smooth_modes(1, wavelengths_nm=knowledge.wavelengths_nm[::2].tolist()).to(grey)
    basis, per_unit = colour_basis(mode, grey), float(mode.square().mean().sqrt())
    area = (grid.pan + settings.dark_level) * PIXEL_PX**2
    to_grey = (
        settings.grey_pull(PIXEL_PX * area.shape[3]) * settings.grey_spread / SATURATION * area
    )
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
    inherited = torch.zeros_like(known)
    if knowledge.areas.masks:
        inherited = system.solve(functional.pad(known, (0, 0, 0, 0, 0, 1)), _ITERATIONS)[:, :1]
    return per_unit * (found - drawn)[:, :1], _KNOWN_ERROR * inherited


def saturation_at(pan: Tensor) -> Tensor:
    return SATURATION / 2 * (1 + ((pan - _DARK) / (_BRIGHT - _DARK)).clamp(0, 1))


def waves(features: Tensor, count: int, generator: torch.Generator, turn: float = 0) -> Tensor:
    """Smooth random functions of the features, in pairs of a cosine and a sine, so that their
    variance is exactly 1. A `turn` limits their phases, so that distant pixels stay correlated."""
    frequencies = torch.randn(count // 2, len(features), generator=generator).to(features)
    phases = torch.tensordot(frequencies * frequencies.square().mean(0).rsqrt(), features, 1)
    phases = turn * phases.sin() if turn else phases
    return math.sqrt(2) * torch.stack([phases.cos(), phases.sin()], 1).flatten(0, 1)

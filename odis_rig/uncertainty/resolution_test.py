"""The resolution test, which finds the colour that the frames cannot show.

Plausible colours are drawn for the scene, rendered with noise, and solved for. The error of that
solve is what the frames cannot show, as a root mean square relative to the mean band. Unresolved
areas are large, so pixels binned by eight are enough. So is the best-resolved spectral mode: where
it is lost, all modes are.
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
"""The distance of a drawn colour from grey, relative to its mean band: 35°, like a strong paint."""
DARK_LEVEL = 0.02
"""Below this share of PAN's peak, brighter objects in a pixel's row mask its signal."""
_DARK, _BRIGHT = 0.05, 0.3
"""Dark things are nearer to neutral: between these levels of PAN, a draw's saturation doubles."""
_PROBLEMS, _ITERATIONS = 8, 100
_ACROSS_PX, _ALONG_PX = 300, 20_000
"""The drawn colours' correlation lengths. In log PAN and in the estimate's colour, they are 1."""
_KNOWN_ERROR = 0.03
"""The uncertainty that is assumed for the spectrum of a known area."""


def resolution_errors(
    estimate: ColourEstimate, constraints: SceneConstraints
) -> tuple[Tensor, Tensor]:
    """Return the error of each test problem, (problems, 1, rows, columns), and the error that the
    uncertainty of the known areas causes."""
    (grid, coefficients, own_basis), settings = estimate, DEFAULT._replace(unknown_softening=0)
    chroma, count = coefficients[:, :-1], own_basis.shape[1]
    grey = torch.full_like(own_basis[..., -1], 1 / count)
    mode = smooth_modes(1, wavelengths_nm=constraints.wavelengths_nm[::2].tolist()).to(grey)
    basis, per_unit = colour_basis(mode, grey), float(mode.square().mean().sqrt())
    area = (grid.pan + settings.dark_level) * PIXEL_PX**2
    to_grey = (
        settings.grey_anchor(PIXEL_PX * area.shape[3]) * settings.grey_radius / SATURATION * area
    )
    known = settings.known_weight * area * constraints.areas.targets(grid.pan, own_basis)[0]
    edges = torch.cat([chroma, SATURATION * area.log()], 1)  # The draws have PAN's edges too.
    system = colour_system(grid, basis, edges, to_grey + known, PIXEL_PX, settings)
    system.free_levels(lamp_frames(grid, grey), settings.level_sigma)

    generator = torch.Generator().manual_seed(0)
    rows, columns = (torch.arange(length).to(grey) * PIXEL_PX for length in grid.pan.shape[2:])
    place = torch.meshgrid(rows / _ACROSS_PX, columns / _ALONG_PX, indexing="ij")
    features = torch.stack([(grid.pan[0, 0] + 0.01).log(), *place, *chroma[0, :2]])
    drawn = (
        random_features(features, _PROBLEMS, generator)[:, None]
        * saturation_at(grid.pan)
        / per_unit
    )
    drawn = functional.pad(drawn, (0, 0, 0, 0, 0, 1))
    frames = system.disperser.forward(system.gain * drawn)
    frames += grid.variance.sqrt() * torch.randn(frames.shape, generator=generator).to(frames)
    found = system.solve(system.back_project(frames) + known * drawn, _ITERATIONS)
    inherited = torch.zeros_like(known)
    if constraints.areas.masks:
        inherited = system.solve(functional.pad(known, (0, 0, 0, 0, 0, 1)), _ITERATIONS)[:, :1]
    return per_unit * (found - drawn)[:, :1], _KNOWN_ERROR * inherited


def saturation_at(pan: Tensor) -> Tensor:
    return SATURATION / 2 * (1 + ((pan - _DARK) / (_BRIGHT - _DARK)).clamp(0, 1))


def random_features(
    features: Tensor, count: int, generator: torch.Generator, phase_limit: float = 0
) -> Tensor:
    """Random Fourier features, in pairs of a cosine and a sine so that the variance is exactly 1.

    A `phase_limit` bounds their phases, so that distant pixels stay correlated.
    """
    frequencies = torch.randn(count // 2, len(features), generator=generator).to(features)
    phases = torch.tensordot(frequencies * frequencies.square().mean(0).rsqrt(), features, 1)
    phases = phase_limit * phases.sin() if phase_limit else phases
    return math.sqrt(2) * torch.stack([phases.cos(), phases.sin()], 1).flatten(0, 1)

"""A resolution test: which colours could change without changing the frames?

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
from odis_rig.optics.grid import doubled_colour, lamp_frames

SATURATION = 0.7
"""How far a drawn colour is from grey, over its mean band: 35°, as a strong paint is."""
MOST_MEASURED = 0.27
"""A pixel counts as measured where less is lost: 15°."""
_DARK, _BRIGHT = 0.05, 0.3
"""Dark things are nearer to neutral: between these levels of PAN, a draw's saturation doubles."""
_PIXEL_PX = 8
_TUNED_WIDTH_PX = 480
_DRAWS = 8
_ITERATIONS = 100
_ACROSS_PX, _ALONG_PX = 300, 20_000
"""Over these distances, or one unit of log PAN or of the estimate's colour, a draw changes."""


def blindness(estimate: Estimate, knowledge: Knowledge) -> Tensor:
    """On the estimate's grid: the root mean square loss, as a share of the mean band."""
    lamp, settings = estimate.basis[..., -1], DEFAULT._replace(unknown_relief=0)
    halfway = estimate.coarsened()
    grid, coefficients, _ = halfway.coarsened()
    chroma = coefficients[:, :-1]
    grey = torch.full_like(lamp, 1 / lamp.shape[1])
    mode = smooth_modes(1).to(lamp)
    basis, per_unit = colour_basis(mode, grey), float(mode.square().mean().sqrt())
    area = (grid.pan + settings.dark_level) * _PIXEL_PX**2
    # The pull to grey grows with an area's size. The solve resists it by keeping bands positive,
    # which a linear test cannot, and would then find a wide sample between black cards lost.
    to_grey = settings.grey_weight * settings.grey_spread / SATURATION * area
    to_grey *= min(_TUNED_WIDTH_PX / (_PIXEL_PX * grid.dispersed.shape[3]), 1) ** 2
    known = settings.known_weight * area * knowledge.areas.held(grid.pan, estimate.basis)[0]
    system = colour_system(grid, basis, chroma, to_grey + known, _PIXEL_PX, settings)
    system.free_levels(lamp_frames(grid, grey), settings.level_spread)

    generator = torch.Generator().manual_seed(0)
    draws = _draws(grid.pan, chroma, generator) * (SATURATION / per_unit)
    share = 0.5 + 0.5 * ((grid.pan - _DARK) / (_BRIGHT - _DARK)).clamp(0, 1)
    draws = functional.pad(share * draws, (0, 0, 0, 0, 0, 1))
    frames = system.disperser.forward(system.gain * draws)
    frames += grid.variance.sqrt() * torch.randn(frames.shape, generator=generator).to(frames)
    found = system.solve(system.back_project(frames) + known * draws, _ITERATIONS)
    lost = (per_unit * (found - draws)[:, :1]).square().mean(0, keepdim=True)
    lost, share = (
        doubled_colour(doubled_colour(image, grid.pan), halfway.grid.pan) for image in (lost, share)
    )
    # Where a dark pixel's own draw is all lost, it may as well be saturated.
    wholly = (lost / (share * SATURATION) ** 2).clamp(max=1) ** 4
    return lost.sqrt() * (1 + wholly * (1 / share - 1))


def _draws(pan: Tensor, chroma: Tensor, generator: torch.Generator) -> Tensor:
    """Smooth functions of unit variance. They come as cosine and sine, so that it is exact."""
    rows, columns = (torch.arange(length).to(pan) * _PIXEL_PX for length in pan.shape[2:])
    place = torch.meshgrid(rows / _ACROSS_PX, columns / _ALONG_PX, indexing="ij")
    features = torch.stack([(pan[0, 0] + 0.01).log(), *place, *chroma[0, :2]])
    frequencies = torch.randn(_DRAWS // 2, len(features), generator=generator).to(pan)
    frequencies *= frequencies.square().mean(0).rsqrt()
    phases = torch.tensordot(frequencies, features, 1)[:, None]
    return math.sqrt(2) * torch.cat([phases.cos(), phases.sin()])

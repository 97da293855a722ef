"""Errors from colour that changes at constant brightness, where PAN cannot guide the solver.

The frames show only a small part of such a change, from which the whole error is estimated.
"""

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.guided.estimate import ColourEstimate
from odis_rig.guided.noise import MEDIAN_OF_CHI_SQUARED
from odis_rig.guided.settings import DEFAULT
from odis_rig.optics.grid import blurred, by_blocks, operator
from odis_rig.uncertainty.resolution_test import DARK_LEVEL, SATURATION

_EDGE = 0.2
"""A step of log PAN that ends a plain stretch of a row. So does twice this step of the colour."""
_SHADING_TINT = 0.3
"""Shading explains this much change of the mean shift, for each unit of log PAN."""
_GRADUAL_STEP = 0.0115
"""Where the mean shift changes this fast along a plain stretch, its spectra are unknown. Ordinary
objects change up to half as fast."""
_NOISE_MARGIN, _RIG_MISFIT, _EDGE_MISFIT = 1.5, 0.005, 0.07
"""The expected residual: a factor on the noise variance, a share of the light, and a share of PAN's
gradient."""
_PER_MISFIT = 40
"""The dispersion averages fine colour away, so its error is this many times its misfit."""


def gradual_change(estimate: ColourEstimate) -> Tensor:
    """The error where colour changes along a long plain stretch of a row, as in a thin film.

    Far from an edge, the frames show only how far the prism shifts a pixel's light on average.
    """
    pan, colour, taps = estimate.grid.pan[0, 0], estimate.colour[0], estimate.grid.taps[0, 0]
    shifts = taps @ torch.arange(taps.shape[1]).to(taps)
    mean_shift = torch.tensordot((shifts - shifts.mean()) / shifts.std(), colour, 1)
    images = colour * len(colour) ** 0.5 / 2, (pan + DEFAULT.dark_level / 2).log(), mean_shift
    tints, shading, steps = (one.diff(prepend=one[..., :1]).abs() for one in images)
    is_edge = functional.max_pool1d(torch.maximum(tints.norm(dim=0), shading), 3, 1, 1) > _EDGE
    is_edge[:, 0] = True
    steps = ((steps - _SHADING_TINT * shading) / _GRADUAL_STEP).clamp(0, 3) * ~is_edge
    stretches = is_edge.flatten().cumsum(0) - 1
    lengths = torch.bincount(stretches)
    rates = torch.bincount(stretches, steps.flatten()) / lengths
    # Within the dispersion's reach of an edge, the frames do show the spectrum.
    is_long = 1 / (1 + (2 * taps.shape[1] / lengths) ** 4)
    error = (SATURATION * is_long * rates.clamp(max=1) ** 3)[stretches].view_as(estimate.grid.pan)
    # One row may only graze an object. An area's error also holds for its rim, but it does not
    # spread from a dark background to the objects on it.
    error = blurred(error * pan, 1.5) / blurred(pan[None, None], 1.5)
    around, light = functional.max_pool2d(torch.cat([error, error * pan]), 5, 1, 2)
    return torch.minimum(around, light / pan)[None]


def fine_change(estimate: ColourEstimate) -> Tensor:
    """The error where the frames hold a fine pattern that neither PAN nor the estimate has."""
    grid, _, basis = estimate
    lamp = operator(grid).projected(basis[..., -1:])
    misfit = estimate.misfit()
    for frame in misfit.split(1, 1):
        frame -= blurred(frame, 2)  # Stray light leaves a smooth misfit.
    steps = functional.pad(grid.pan.diff(dim=3), (0, 1)).square_()
    # Resampling and sharpening change the noise, so its usual size is taken from the misfit.
    usual = (misfit.square_() / (grid.variance + 1e-12))[:, :, ::8].median() / MEDIAN_OF_CHI_SQUARED
    excess = misfit.sub_(grid.variance, alpha=_NOISE_MARGIN * max(float(usual), 1))
    excess -= by_blocks(lamp.forward, _EDGE_MISFIT**2 * steps + (_RIG_MISFIT * grid.pan) ** 2)
    reached = blurred(by_blocks(lamp.adjoint, excess.mul_(grid.valid)), 2) / excess.shape[1]
    error = _PER_MISFIT * reached.clamp_(min=0).sqrt_() / (grid.pan + DARK_LEVEL)
    return error.clamp_(max=SATURATION)

"""The spectrum that a whole scene shares: its lamp, as the sensor counts it.

Smooth colours cannot form a fluorescent tube's lines or a laser's. But those are common to all
pixels, so every edge in the frame measures them, and colours are then taken relative to them.
"""

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.bands import BAND_COUNT
from odis_rig.guided.settings import Settings
from odis_rig.guided.system import data_weight
from odis_rig.optics.basis import colour_of, smooth_modes
from odis_rig.optics.forward import Disperser
from odis_rig.optics.grid import Grid, lamp_frames, operator

_MOST_STRIPS = 128
_SAMPLES_AT_ONCE = 40_000
"""Of each band: so few stay in the processor's cache."""
_OUTLIER_SIGMAS = 3.0
_BAND_ERROR = 0.05
"""However much light there is, a band's gain is no surer than this: lenses and curves err too."""
_ROUGHNESSES = (0.025, 0.08, 0.25, 0.8)
"""Spreads of a lamp's log spectrum from band to band: from daylight's to a fluorescent tube's."""
_LINE_ROUGHNESS = 0.25


def strips_of(grid: Grid) -> Grid:
    """A sample of the rows, binned by two more. Columns are kept, since they resolve the bands."""
    pan, unknown, dispersed, valid, variance = (_strips(image).mean(3) for image in grid[:-1])
    return Grid(pan, unknown, dispersed, valid.floor(), variance / 2, grid.taps)


def _strips(image: Tensor) -> Tensor:
    """(batch, channels, strips, 2, columns)"""
    strips = image.reshape(*image.shape[:2], -1, 2, image.shape[3])
    return strips[:, :, :: strips.shape[2] // (_MOST_STRIPS + 1) + 1]


def refit_lamp(
    strips: Grid, half: Grid, coefficients: Tensor, basis: Tensor, passed: Tensor
) -> tuple[Tensor, Tensor]:
    """A better lamp (1, bands), and the gain of each band that leads to it.

    `coefficients` are on `half`. Of a smooth lamp only the fine structure is fitted, since its
    slope cannot be told from the scene's colour. A lamp of lines is the scene's mean spectrum.
    """
    light, pan = (
        functional.interpolate(image.mean(3), scale_factor=(1.0, 2.0), mode="bilinear")
        for image in (_strips(coefficients) * _strips(half.pan), _strips(half.pan))
    )
    colour = colour_of(light / pan, basis)
    old_lamp = basis[..., -1]
    passed = passed.clamp(min=1e-5)
    unfiltered = functional.normalize(old_lamp / passed, 1)
    lamp, roughness = _most_probable(unfiltered, *_band_evidence(strips, colour, old_lamp))
    lamp = functional.normalize(lamp * passed, 1)
    gain = lamp / old_lamp
    if roughness < _LINE_ROUGHNESS:
        return lamp, gain
    mean = gain * (colour.clamp(min=0) * strips.pan * (1 - strips.unknown)).sum((2, 3)) + 1e-9
    return 0.8 * mean / mean.sum() + 0.2 * lamp, gain


def _most_probable(lamp: Tensor, normal: Tensor, gradient: Tensor) -> tuple[Tensor, float]:
    """Update the lamp under a Gaussian prior on its log, whose roughness the evidence picks."""
    surety = 1 + _BAND_ERROR**2 * normal.diagonal().mean()
    normal, gradient = (normal / surety).double(), (gradient / surety).double()
    log_lamp = (lamp[0] * BAND_COUNT).log().double()
    identity = torch.eye(BAND_COUNT).to(normal)
    modes = smooth_modes().to(normal)
    smooth = 0.5**2 * modes @ modes.T + 1
    ends = identity[0] + identity[-1]
    filter_edges = 0.4**2 * torch.outer(ends, ends) + 0.05**2 * torch.diag(ends)
    fits = []
    for roughness in _ROUGHNESSES:
        fine = roughness**2 * identity + filter_edges
        precision = torch.linalg.inv(fine + smooth)
        pull = gradient - precision @ log_lamp
        change = torch.linalg.solve(normal + precision, pull)
        cost = log_lamp @ precision @ log_lamp - pull @ change
        cost += torch.logdet(identity + normal @ (fine + smooth))
        changed = log_lamp + (1 + change).clamp(0.3, 5).log()
        if roughness < _LINE_ROUGHNESS:
            changed = fine @ precision @ changed
        fits.append((float(cost), roughness, changed))
    _, roughness, changed = min(fits, key=lambda fit: fit[0])
    return changed.softmax(0).float()[None], roughness


def _band_evidence(grid: Grid, colour: Tensor, lamp: Tensor) -> tuple[Tensor, Tensor]:
    """Normal equations for each band's relative change, from the dispersed frames' slopes."""
    cube = grid.pan * colour
    residual = (grid.dispersed - operator(grid).forward(cube)).diff()
    grey = torch.full_like(lamp, 1 / BAND_COUNT)
    is_known = lamp_frames(grid._replace(pan=grid.unknown), grey) < 0.01
    weight = data_weight(grid, 4, Settings()) * is_known
    weight = torch.minimum(weight[..., 1:], weight[..., :-1])
    root = (weight / (1 + weight * residual.square() / _OUTLIER_SIGMAS**2)).sqrt()

    # PAN fixes each pixel's sum, so what one band gains, the lamp as a whole loses.
    changes = grid.taps - operator(grid).projected(lamp[..., None]).taps
    to_slopes = Disperser(functional.pad(changes, (1, 1)).diff(), cube.shape[3])
    normal, gradient = cube.new_zeros(BAND_COUNT, BAND_COUNT), cube.new_zeros(BAND_COUNT)
    rows = max(_SAMPLES_AT_ONCE // root[..., 0, :].numel(), 1)
    for part, scale, left in zip(*(x.split(rows, 2) for x in (cube, root, residual)), strict=True):
        slopes = (to_slopes.each_channel(part) * scale[:, :, None])[0].flatten(2)
        normal += (slopes @ slopes.mT).sum(0)
        gradient += (slopes @ (scale * left)[0].flatten(1)[..., None]).sum((0, 2))
    return normal, gradient

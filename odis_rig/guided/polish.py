"""One more solve on the finest grid, for colours that were corrected on a coarser one.

It gives their changes PAN's fine edges, and fits them to the detail of the frames again.
"""

import torch

from odis_rig.guided.settings import settings_for
from odis_rig.guided.solver import NOTHING, Estimate, Knowledge, is_wide
from odis_rig.guided.system import (
    ColourSystem,
    add_laplacian,
    colour_gain,
    data_weight,
    edge_weights,
)
from odis_rig.optics.grid import lamp_frames, operator

_ANCHOR_WEIGHT = 1.0
"""The pull towards the colours as they came, for each binned pixel."""
_KEPT_STEPS = 0.5
"""The share of each step between those colours that the smoothness prior accepts."""
_ITERATIONS, _WIDE_ITERATIONS = 50, 12


def polished(estimate: Estimate, knowledge: Knowledge = NOTHING) -> Estimate:
    """`estimate` is on the grid binned by two."""
    grid, coefficients, basis = estimate
    settings = settings_for(grid.dispersed.shape[1])
    settings = settings._replace(model_error=0.03, noise_weight=1.3, pan_contrast=0.05)
    chroma, of_lamp = coefficients[:, :-1], lamp_frames(grid, basis[..., -1])
    area, (held, held_at) = grid.pan + settings.dark_level, knowledge.held(grid.pan, basis)
    known = 4 * settings.known_weight * area
    system = ColourSystem(
        operator(grid).projected(basis),
        colour_gain(grid, settings),
        data_weight(grid, 2, settings),
        edge_weights(grid, chroma, 2, 2, settings),
        edge_weights(grid, chroma, 2, 3, settings),
        _ANCHOR_WEIGHT * area + known * held,
    )
    system.free_levels(of_lamp, settings.level_spread)
    fitted = system.disperser.forward(grid.pan * coefficients)
    right_side = system.back_project(grid.dispersed - of_lamp - fitted)
    if knowledge.areas:
        right_side.addcmul_(known, held_at - held * coefficients)
    down, right = ((_KEPT_STEPS - 1) * weights for weights in (system.down, system.right))
    add_laplacian(right_side[:, :-1], chroma, down, right)
    change = system.solve(
        right_side, _WIDE_ITERATIONS if is_wide(grid.pan.shape[3] * 2) else _ITERATIONS
    )
    return Estimate(grid, torch.addcmul(coefficients, change.div_(grid.pan), system.gain), basis)

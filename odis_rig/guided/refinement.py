"""The refinement: the colours are fitted once more, on the camera's own pixels."""

from collections.abc import Callable

import torch
from torch import Tensor

from odis_rig.guided.constraints import KnownAreas
from odis_rig.guided.estimate import ColourEstimate
from odis_rig.guided.settings import REFINEMENT_SETTINGS
from odis_rig.guided.system import add_laplacian, colour_system
from odis_rig.optics.grid import Grid, doubled_colour

_STRIP_ROWS, _OVERLAP_ROWS = 128, 12


def refined(estimate: ColourEstimate, pixel_px: int, areas: KnownAreas) -> Tensor:
    """The change of the coefficients that fits fine detail and keeps large areas' colours."""
    (grid, coefficients, basis), settings = estimate, REFINEMENT_SETTINGS
    area, chroma = grid.pan + settings.dark_level, coefficients[:, :-1]
    anchor = settings.refinement_anchor * area / pixel_px**3
    system = colour_system(grid, basis, chroma, anchor, pixel_px, settings)
    system.free_modes = settings.refinement_modes
    right_side = system.back_project(estimate.misfit())
    down, right = (-settings.refinement_steps * edges for edges in (system.down, system.right))
    add_laplacian(right_side[:, :-1], chroma, down, right)
    known = settings.known_weight * pixel_px**2 * area
    system.constrain(areas, known, coefficients, basis, right_side)
    least_decrease = settings.tolerance * float(grid.pan.sum())
    change = system.solve(right_side, settings.most_iterations, least_decrease)
    change[:, -1:] *= settings.unknown_brightness * grid.unknown
    return change


def in_strips(
    grid: Grid, coarse: ColourEstimate, work: Callable[[ColourEstimate, slice], Tensor]
) -> Tensor:
    """Run `work` on overlapping strips of the upsampled estimate, and join the results.

    A refinement couples only a few rows, so strips give the same result in less memory.
    """
    rows, whole = grid.pan.shape[2], torch.empty(0)
    for top in range(0, rows, _STRIP_ROWS):
        wide = slice(max(top - _OVERLAP_ROWS, 0), top + _STRIP_ROWS + _OVERLAP_ROWS)
        strip = Grid._make([*(image[:, :, wide] for image in grid[:-1]), grid.taps])
        coefficients = doubled_rows(coarse.coefficients, coarse.grid.pan, wide)
        done = work(ColourEstimate(strip, coefficients, coarse.basis), wide)
        whole = whole if top else done.new_empty(1, done.shape[1], *grid.pan.shape[2:])
        whole[:, :, top : top + _STRIP_ROWS] = done[:, :, top - wide.start :][:, :, :_STRIP_ROWS]
    return whole


def doubled_rows(colour: Tensor, pan: Tensor, rows: slice) -> Tensor:
    """Compute `doubled_colour` for the given rows only."""
    half = slice(rows.start // 2, rows.stop // 2)
    return doubled_colour(colour[:, :, half], pan[:, :, half])

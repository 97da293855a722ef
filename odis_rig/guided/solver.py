"""The solver that needs no training: PAN gives the detail, and a smooth colour is fitted."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.progress import Advance, ignore
from odis_rig.guided.lamp import refit_lamp, strips_of
from odis_rig.guided.settings import PAIR, Settings
from odis_rig.guided.system import ColourSystem, colour_gain, data_weight, edge_weights
from odis_rig.optics.basis import colour_basis, colour_of, mix, smooth_modes
from odis_rig.optics.grid import Grid, binned, doubled_colour, lamp_frames, operator

_LAMP_ROUNDS = 4
_WIDE_FRAME_PX = 1100


class Round(NamedTuple):
    """One reweighted least-squares solve, on pixels binned by 8, 4 or 2."""

    pixel_px: int
    iterations: int


PREVIEW = (Round(4, 45),) * 3 + (Round(2, 15),) * 2
FULL = (Round(4, 20),) * 2 + (Round(2, 25),) * 4
_ROUGH_START = (Round(8, 50),) * 3


class Estimate(NamedTuple):
    grid: Grid
    coefficients: Tensor
    basis: Tensor

    @property
    def colour(self) -> Tensor:
        return colour_of(self.coefficients, self.basis)

    def coarsened(self) -> "Estimate":
        """Binned by two more, with the same misfit of the dispersed frames."""
        grid, coefficients, basis = self
        coarse = binned(grid, basis[..., -1])
        light = grid.pan * coefficients
        coarse_light = functional.avg_pool2d(light, 2)
        aliased = functional.avg_pool2d(operator(grid).projected(basis).forward(light), 2)
        coarse.dispersed.sub_(aliased - operator(coarse).projected(basis).forward(coarse_light))
        return Estimate(coarse, coarse_light / coarse.pan, basis)


def solve_guided(
    grid: Grid,
    rounds: Sequence[Round] = FULL,
    advance: Advance = ignore,
    known_lamp: Sequence[float] | None = None,
    settings: Settings = PAIR,
) -> Estimate:
    """On the grid binned by two. Without `known_lamp`, the lamp is fitted too."""
    modes = smooth_modes(settings.modes, settings.correlation_nm).to(grid.pan.device)
    strips = strips_of(grid)
    lamp = modes.new_tensor([known_lamp or [1] * len(modes)]).clamp(min=1e-4)
    lamp /= lamp.sum()
    basis, half = colour_basis(modes, lamp), binned(grid, lamp)
    coarse_pan = functional.avg_pool2d(half.pan, 2)
    unknowns = coarse_pan.new_zeros(1, settings.modes + 1, *coarse_pan.shape[2:])

    def on_half(field: Tensor) -> Tensor:
        return field if field.shape[2:] == half.pan.shape[2:] else doubled_colour(field, coarse_pan)

    def coefficients() -> Tensor:
        return on_half(unknowns) * colour_gain(half, settings) / half.pan

    work = [iterations / pixel_px**2 for pixel_px, iterations in rounds]
    for index, this in enumerate(rounds):
        if known_lamp is None and index < _LAMP_ROUNDS:
            lamp, gain = refit_lamp(strips, half, coefficients(), basis)
            old_basis, basis = gain[..., None] * basis, colour_basis(modes, lamp)
            unknowns, half = _carried_over(unknowns, old_basis, basis), binned(grid, lamp)
        if index == 0 and grid.pan.shape[3] > _WIDE_FRAME_PX:
            unknowns = _rough_start(binned(half, lamp), basis, settings)
        on_grid, start = (
            (half, on_half(unknowns)) if this.pixel_px == 2 else (binned(half, lamp), unknowns)
        )
        unknowns, excess = _reweighted_solve(on_grid, start, basis, this, settings)
        advance(work[index] / sum(work))
    return Estimate(half._replace(dispersed=half.dispersed / (1 + excess)), coefficients(), basis)


def _rough_start(grid: Grid, basis: Tensor, settings: Settings) -> Tensor:
    """Colours that span a wide frame converge slowly, and cheapest on pixels binned by eight."""
    rough = binned(grid, basis[..., -1])
    unknowns = rough.pan.new_zeros(1, basis.shape[2], *rough.pan.shape[2:])
    for this in _ROUGH_START:
        unknowns, _ = _reweighted_solve(rough, unknowns, basis, this, settings)
    return doubled_colour(unknowns, rough.pan)


def _carried_over(unknowns: Tensor, old_basis: Tensor, basis: Tensor) -> Tensor:
    """The same colours, as nearly as the basis of a new lamp can give them."""
    old_basis = old_basis / old_basis[..., -1].sum()
    old_basis[..., -1] -= basis[..., -1]
    normal = basis.mT @ basis
    ridge = 1e-5 * normal.diagonal(0, 1, 2).mean() * torch.eye(normal.shape[1]).to(normal)
    change = torch.linalg.solve(normal + ridge, basis.mT @ old_basis)[:, :-1]
    chroma = mix(change[..., :-1], unknowns[:, :-1]) + change[..., -1:, None]
    return torch.cat([chroma, unknowns[:, -1:]], 1)


def _reweighted_solve(
    grid: Grid, start: Tensor, basis: Tensor, this: Round, settings: Settings
) -> tuple[Tensor, Tensor]:
    """Better unknowns, and by what share each dispersed frame is too bright."""
    chroma, lamp = start[:, :-1], basis[..., -1]
    area = (grid.pan + settings.dark_level) * this.pixel_px**2
    # A spectrum added all along a row changes no frame. Two weak beliefs settle it: that many
    # things are grey, and that no band is negative.
    saturation = chroma.square().sum(1, keepdim=True) / settings.grey_spread**2
    to_grey = settings.grey_weight * area * (1 + saturation).rsqrt()
    shortfall, push = _push_to_positive(basis[..., :-1] / lamp[..., None], chroma, settings)
    to_positive = (
        settings.positive_weight * area * (shortfall / settings.full_shortfall).clamp(0, 1)
    )
    system = ColourSystem(
        operator(grid).projected(basis),
        colour_gain(grid, settings),
        data_weight(grid, this.pixel_px, settings),
        edge_weights(grid, chroma, this.pixel_px, 2, settings),
        edge_weights(grid, chroma, this.pixel_px, 3, settings),
        to_grey + to_positive,
    )
    of_lamp = lamp_frames(grid, lamp)
    system.free_levels(of_lamp, settings.level_spread)
    target = grid.dispersed - of_lamp
    right_side = system.back_project(target)
    right_side += to_positive * (start + functional.pad(push, (0, 0, 0, 0, 0, 1)))
    solved = start + system.solve(right_side - system.apply(start), this.iterations)
    return solved, system.excess(target - system.disperser.forward(system.gain * solved))


def _push_to_positive(
    relative_basis: Tensor, chroma: Tensor, settings: Settings
) -> tuple[Tensor, Tensor]:
    """How far each pixel's lowest band is too low, and a step that mends that."""
    shortfall = (settings.lowest_band - 1 - mix(relative_basis, chroma)).clamp_(min=0)
    stiffness = mix(relative_basis.square().sum(2)[:, None], shortfall.sign())
    push = 2 * mix(relative_basis.mT, shortfall) / (stiffness + 1e-6)
    return shortfall.amax(1, keepdim=True), push

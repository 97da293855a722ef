"""The solver that needs no training: PAN gives the detail, and a smooth colour is fitted."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.progress import Advance, ignore
from odis_rig.guided.lamp import refit_lamp, strips_of
from odis_rig.guided.schedule import GUIDED, Round, Schedule, is_wide, rough_rounds
from odis_rig.guided.settings import Settings, settings_for
from odis_rig.guided.system import colour_system
from odis_rig.optics.basis import colour_basis, colour_of, mix, smooth_modes
from odis_rig.optics.grid import (
    Grid,
    aliasing,
    binned,
    by_blocks,
    columns_binned,
    doubled_colour,
    halved,
    lamp_frames,
    operator,
    pair_means,
    unaliased,
)

_LAMP_ROUNDS = 4
_WHITE_COSINE = 0.85


class Knowledge(NamedTuple):
    """What is known beside the frames. Spectra are (1, bands), and sum to one."""

    lamp: Tensor | None = None
    passed: Tensor | None = None
    """The share of each band that a stated filter passes."""
    areas: tuple[tuple[Tensor, Tensor], ...] = ()
    """Each known area as ones on the grid, with its colour."""

    def white_like(self, lamp: Tensor) -> Tensor:
        """A known area that is nearly white gives the lamp more exactly than a fit does."""
        colours = (colour.clamp(min=1e-5) for _, colour in self.areas)
        alike = (one for one in colours if functional.cosine_similarity(one, lamp) > _WHITE_COSINE)
        return next(alike, lamp)

    def flipped(self, axes: list[int]) -> "Knowledge":
        return self._replace(areas=tuple((area.flip(axes), one) for area, one in self.areas))

    def held(self, like: Tensor, basis: Tensor) -> tuple[Tensor, Tensor]:
        """On the grid of `like`: how far each pixel is known, and that times its coefficients."""
        share, target = torch.zeros_like(like), torch.zeros_like(like)
        for area, colour in self.areas:
            inside = functional.avg_pool2d(area, area.shape[2] // like.shape[2]).square()
            wanted = _nearest(basis, (colour - basis[..., -1])[..., None])[..., None]
            share, target = (
                share + inside,
                target + inside * functional.pad(wanted, (0,) * 5 + (1,)),
            )
        return share, target


NOTHING = Knowledge()


class Estimate(NamedTuple):
    grid: Grid
    coefficients: Tensor
    basis: Tensor

    @property
    def colour(self) -> Tensor:
        return colour_of(self.coefficients, self.basis)

    def misfit(self) -> Tensor:
        """What the dispersed frames hold beyond this estimate's."""
        grid, disperser = self.grid, operator(self.grid).projected(self.basis)

        def of_rows(coefficients: Tensor, pan: Tensor, frames: Tensor) -> Tensor:
            light = pan * coefficients
            light[:, -1:] += pan
            return frames - disperser.forward(light)

        return by_blocks(of_rows, self.coefficients, grid.pan, grid.dispersed)

    def coarsened(self) -> "Estimate":
        """Binned by two more, with the same misfit of the dispersed frames."""
        grid, coefficients, basis = self
        coarse = binned(grid, basis[..., -1])
        light = pair_means(grid.pan * coefficients, 2)
        coarse.dispersed.sub_(aliasing(operator(grid).projected(basis), light))
        return Estimate(coarse, pair_means(light, 3).div_(coarse.pan), basis)


def solve_guided(
    grid: Grid,
    knowledge: Knowledge = NOTHING,
    advance: Advance = ignore,
    schedule: Schedule = GUIDED,
    settings: Settings | None = None,
) -> Estimate:
    """`grid` has its rows binned by two, and the estimate its columns too. The lamp is fitted as
    well, unless it is known."""
    settings = settings or settings_for(grid.dispersed.shape[1])
    rounds = schedule.rounds(grid.dispersed.shape[1], grid.pan.shape[3])
    modes = smooth_modes(settings.modes).to(grid.pan.device)
    strips = strips_of(grid)
    passed = torch.ones_like(modes.T[:1]) if knowledge.passed is None else knowledge.passed
    lamp = (passed if knowledge.lamp is None else knowledge.lamp * passed).clamp(min=1e-5)
    lamp = lamp / lamp.sum()
    basis, aliased = colour_basis(modes, lamp), columns_binned(grid)
    half, coarse_pan = unaliased(aliased, grid, lamp), halved(aliased.pan)
    unknowns = coarse_pan.new_zeros(1, settings.modes + 1, *coarse_pan.shape[2:])

    def on_half(field: Tensor) -> Tensor:
        return field if field.shape[2:] == half.pan.shape[2:] else doubled_colour(field, coarse_pan)

    def coefficients() -> Tensor:
        field = on_half(unknowns)
        brightness = settings.unknown_brightness * half.unknown * field[:, -1:]
        return torch.cat([field[:, :-1], brightness], 1)

    work = [iterations / pixel_px**2 for pixel_px, iterations in rounds]
    for index, this in enumerate(rounds):
        if knowledge.lamp is None and index < _LAMP_ROUNDS:
            lamp, gain = refit_lamp(strips, half, coefficients(), basis, passed)
            if (white := knowledge.white_like(lamp)) is not lamp:
                lamp, gain = white, white / basis[..., -1]
            old_basis, basis = gain[..., None] * basis, colour_basis(modes, lamp)
            unknowns = _carried_over(unknowns, old_basis, basis)
            half = unaliased(aliased, grid, lamp)
        if index == 0 and is_wide(grid.pan.shape[3]):
            unknowns = _rough_start(binned(half, lamp), basis, knowledge, settings)
        on_grid, start = (
            (half, on_half(unknowns)) if this.pixel_px == 2 else (binned(half, lamp), unknowns)
        )
        unknowns, excess = _reweighted_solve(
            on_grid, start, basis, this, knowledge, settings, finds_excess=index == len(rounds) - 1
        )
        advance(work[index] / sum(work))
    half.dispersed.div_(1 + excess)
    return Estimate(half, coefficients(), basis)


def _rough_start(grid: Grid, basis: Tensor, knowledge: Knowledge, settings: Settings) -> Tensor:
    rough = binned(grid, basis[..., -1])
    unknowns = rough.pan.new_zeros(1, basis.shape[2], *rough.pan.shape[2:])
    for this in rough_rounds(grid.dispersed.shape[1]):
        unknowns, _ = _reweighted_solve(rough, unknowns, basis, this, knowledge, settings)
    return doubled_colour(unknowns, rough.pan)


def _nearest(basis: Tensor, spectra: Tensor) -> Tensor:
    """The modes' coefficients that come nearest to each of `spectra` (1, bands, count)."""
    normal = basis.mT @ basis
    ridge = 1e-5 * normal.diagonal(0, 1, 2).mean() * torch.eye(normal.shape[1]).to(normal)
    coefficients: Tensor = torch.linalg.solve(normal + ridge, basis.mT @ spectra)
    return coefficients[:, :-1]


def _carried_over(unknowns: Tensor, old_basis: Tensor, basis: Tensor) -> Tensor:
    """The same colours, as nearly as the basis of a new lamp can give them."""
    old_basis = old_basis / old_basis[..., -1].sum()
    old_basis[..., -1] -= basis[..., -1]
    change = _nearest(basis, old_basis)
    chroma = mix(change[..., :-1], unknowns[:, :-1]) + change[..., -1:, None]
    return torch.cat([chroma, unknowns[:, -1:]], 1)


def _reweighted_solve(
    grid: Grid,
    start: Tensor,
    basis: Tensor,
    this: Round,
    knowledge: Knowledge,
    settings: Settings,
    finds_excess: bool = False,
) -> tuple[Tensor, Tensor]:
    """Better unknowns, and if asked, by what share each dispersed frame is too bright."""
    chroma, lamp = start[:, :-1], basis[..., -1]
    area = (grid.pan + settings.dark_level) * this.pixel_px**2
    # A spectrum added all along a row changes no frame. Two weak beliefs settle it: that many
    # things are grey, and that no band is negative.
    saturation = chroma.square().sum(1, keepdim=True) / settings.grey_spread**2
    to_grey = settings.grey_weight * area * (1 + saturation).rsqrt()
    to_bands = basis[..., :-1] / lamp[..., None]
    pushed = by_blocks(partial(_push_to_positive, to_bands, settings), chroma)
    push, shortfall = pushed[:, :-1], pushed[:, -1:]
    to_positive = (
        settings.positive_weight * area * (shortfall / settings.full_shortfall).clamp(0, 1)
    )
    held, held_at = knowledge.held(grid.pan, basis)
    anchor = to_grey + to_positive + settings.known_weight * area * held
    system = colour_system(grid, basis, chroma, anchor, this.pixel_px, settings)
    of_lamp = lamp_frames(grid, lamp)
    system.free_levels(of_lamp, settings.level_spread)
    target = grid.dispersed - of_lamp
    right_side = system.back_project(target).addcmul_(to_positive, start)
    right_side[:, :-1].addcmul_(to_positive, push)
    if knowledge.areas:
        right_side.addcmul_(settings.known_weight * area, held_at)
    del pushed, push, shortfall, held_at, of_lamp
    solved = system.solve(right_side, this.iterations, start)
    if not finds_excess:
        return solved, solved.new_zeros(())
    return solved, system.excess(target.sub_(system.disperser.forward(system.gain * solved)))


def _push_to_positive(relative_basis: Tensor, settings: Settings, chroma: Tensor) -> Tensor:
    """A step that mends bands which are too low, and last, by how much the lowest one is."""
    shortfall = mix(-relative_basis, chroma).add_(settings.lowest_band - 1).clamp_(min=0)
    greatest, push = shortfall.amax(1, keepdim=True), mix(2 * relative_basis.mT, shortfall)
    stiffness = mix(relative_basis.square().sum(2)[:, None], shortfall.sign_())
    return torch.cat([push.div_(stiffness + 1e-6), greatest], 1)

"""The solver's loop, which fits spectra and their maps in turn, from coarse pixels to fine.

See docs/explanation/solver.md.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from odis_rig.core.progress import Advance, ignore
from odis_rig.guided.constraints import SceneConstraints
from odis_rig.guided.estimate import ColourEstimate, banded
from odis_rig.guided.mixtures import to_mixture, to_positive
from odis_rig.guided.settings import GuidedSettings
from odis_rig.guided.spectra import FrameSamples, cluster, fit_spectra
from odis_rig.guided.spectral_prior import first_basis, lamp_of, learnt_basis, weight_of_learnt
from odis_rig.guided.system import add_laplacian, colour_system
from odis_rig.optics.basis import mix, nearest_coefficients, rebased
from odis_rig.optics.grid import Grid, doubled_colour, lamp_frames, pair_means, paired

LEVELS_PX = (4, 2)


class GridLevel(NamedTuple):
    """One level of the coarse-to-fine loop. Each of its square pixels has one colour."""

    pixel_px: int
    strips: Grid
    """The grid with only its rows binned. This is exact, because no light crosses rows."""
    grid: Grid
    """The grid with its columns binned too. Steps are solved on it, and residuals on `strips`."""

    @classmethod
    def of(cls, strips: Grid, strip_px: int, pixel_px: int) -> "GridLevel":
        for _ in range((pixel_px // strip_px).bit_length() - 1):
            strips = paired(strips, 2)
        grid = strips
        for _ in range(pixel_px.bit_length() - 1):
            grid = paired(grid, 3)
        return cls(pixel_px, strips, grid)

    def misfit(self, coefficients: Tensor, basis: Tensor) -> Tensor:
        misfit = ColourEstimate(self.strips, coefficients, basis).misfit()
        for _ in range(self.pixel_px.bit_length() - 1):
            misfit = pair_means(misfit, 3)
        return misfit


def solve_guided(
    strips: Grid, constraints: SceneConstraints, settings: GuidedSettings, advance: Advance = ignore
) -> tuple[ColourEstimate, Tensor, float]:
    """Return the estimate, the frames' levels and the degrees of freedom for a `WarmStart`.

    `strips` has its rows binned by two, and taps for half bands. If the materials are stated, only
    the maps are fitted.
    """
    basis = first_basis(constraints, settings).to(strips.pan)
    level, freedom, done = GridLevel.of(strips, 2, LEVELS_PX[0]), 0.0, 0
    unknowns = strips.pan.new_zeros(1, basis.shape[2], *level.grid.pan.shape[2:])
    for pixel_px in LEVELS_PX:
        if pixel_px != level.pixel_px:
            unknowns = doubled_colour(unknowns, level.grid.pan)
            level = GridLevel.of(strips, 2, pixel_px)
        sampled = FrameSamples.of(level.strips, settings) if constraints.materials is None else None
        for _ in range(settings.most_rounds):
            effort = 2.0 ** min(done - settings.short_rounds, 0)
            if sampled:
                now = ColourEstimate(level.grid, unknowns, basis)
                unknowns, basis, found = _spectra_step(now, sampled, constraints, settings, effort)
                freedom = found if sampled.decay == 1 else freedom
                sampled = sampled._replace(decay=sampled.decay * settings.sample_decay**effort)
            step, excess = _maps_step(level, unknowns, basis, constraints, settings, effort)
            unknowns, done = unknowns.add_(step), done + 1
            change = _relative_size(ColourEstimate(level.grid, step, basis))
            if change < settings.least_change and done > settings.short_rounds:
                break
        advance(pixel_px**-2 / sum(one**-2 for one in LEVELS_PX))
    coefficients = _coefficients(unknowns, level.grid, settings)
    misfit = level.misfit(coefficients, basis).sub_(excess / (1 + excess) * level.grid.dispersed)
    return ColourEstimate(level.grid, coefficients, basis).with_misfit(misfit), 1 + excess, freedom


def _spectra_step(
    estimate: ColourEstimate,
    sampled: FrameSamples,
    constraints: SceneConstraints,
    settings: GuidedSettings,
    effort: float,
) -> tuple[Tensor, Tensor, float]:
    """Fit the clusters' spectra, learn a basis from them, and move each pixel with its cluster."""
    _, unknowns, old_basis = estimate
    clusters = cluster(estimate, settings)
    spectra, freedom = fit_spectra(sampled, clusters, old_basis, constraints, settings)
    learnt_weight = effort * weight_of_learnt(spectra, clusters.light, constraints, settings)
    basis = learnt_basis(spectra, clusters.light, learnt_weight, constraints, settings)
    basis = basis.to(old_basis)
    before = old_basis @ clusters.coefficients.T + old_basis[..., -1:]
    moves = nearest_coefficients(basis, learnt_weight**0.5 * (spectra.T.to(before) - before))
    return rebased(unknowns, old_basis, basis).add_(moves[..., clusters.labels]), basis, freedom


def _maps_step(
    level: GridLevel,
    unknowns: Tensor,
    basis: Tensor,
    constraints: SceneConstraints,
    settings: GuidedSettings,
    effort: float,
) -> tuple[Tensor, Tensor]:
    """Return one reweighted least-squares step, and each dispersed frame's relative level error."""
    grid, mean = level.grid, basis[..., -1]
    area = (grid.pan + settings.dark_level) * level.pixel_px**2
    # A spectrum that is added along a whole row changes no frame. A weak prior towards the lamp's
    # colour regularises this null space.
    lamp = lamp_of(mean[0], constraints).to(mean)
    to_grey = nearest_coefficients(basis, (lamp - mean)[..., None], 1e-2)[..., None] - unknowns
    saturation = to_grey[:, :-1].square().sum(1, keepdim=True) / settings.grey_radius**2
    anchor = settings.grey_anchor(level.strips.pan.shape[3]) * area * (1 + saturation).rsqrt()
    descent = to_grey.mul_(anchor)
    if constraints.materials is None:
        wanted, violation = to_positive(unknowns, banded(basis), banded(lamp[None]))
    else:
        wanted = to_mixture(unknowns, basis, constraints.materials)
        violation = wanted.any(1, keepdim=True)
    weight = settings.positive_weight * area * violation
    anchor, descent = anchor + weight, descent.addcmul_(weight, wanted)
    system = colour_system(grid, basis, unknowns[:, :-1], anchor, level.pixel_px, settings)
    system.free_levels(lamp_frames(grid, mean), settings.level_sigma)
    misfit = level.misfit(_coefficients(unknowns, grid, settings), basis)
    right_side = system.back_project(misfit).add_(descent)
    del to_grey, descent, wanted
    add_laplacian(right_side, unknowns, -system.down, -system.right)
    system.constrain(constraints.areas, settings.known_weight * area, unknowns, basis, right_side)
    least_decrease = settings.tolerance * grid.pan.sum()
    if level.pixel_px == LEVELS_PX[0]:
        least_decrease = settings.first_tolerance * grid.pan.diff(dim=3).abs_().sum()
    step = system.solve(right_side, int(effort * settings.most_iterations), float(least_decrease))
    return step, system.excess(misfit.sub_(system.disperser.forward(system.gain * step)))


def _coefficients(unknowns: Tensor, grid: Grid, settings: GuidedSettings) -> Tensor:
    """Convert unknowns to coefficients. The last changes the brightness where PAN is unknown."""
    brightness = settings.unknown_brightness * grid.unknown * unknowns[:, -1:]
    return torch.cat([unknowns[:, :-1], brightness], 1)


def _relative_size(step: ColourEstimate) -> float:
    """The norm of a step's change to the cube, relative to a cube of the mean spectrum."""
    grid, unknowns, basis = step
    seen = grid.pan * (1 - grid.unknown)
    moved = mix(torch.linalg.qr(basis[..., :-1]).R, unknowns[:, :-1]).mul_(seen)
    return float(moved.norm() / (seen.norm() * basis[..., -1].norm() + 1e-30))

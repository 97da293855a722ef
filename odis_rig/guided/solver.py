"""The solver's loop: from coarse pixels to fine ones, spectra and their maps are fitted in turn.

docs/solver.md explains it.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from odis_rig.core.progress import Advance, ignore
from odis_rig.guided.constraints import SceneConstraints
from odis_rig.guided.estimate import ColourEstimate, banded
from odis_rig.guided.mixtures import to_mixture, to_positive
from odis_rig.guided.palette import first_basis, lamp_of, learnt_basis, trust_in
from odis_rig.guided.settings import GuidedSettings
from odis_rig.guided.spectra import Evidence, cluster, fit_spectra
from odis_rig.guided.system import add_laplacian, colour_system
from odis_rig.optics.basis import mix, nearest_coefficients, rebased
from odis_rig.optics.grid import Grid, doubled_colour, lamp_frames, pair_means, paired

LEVELS_PX = (4, 2)


class GridLevel(NamedTuple):
    """Square pixels of one size, each of which has one colour."""

    pixel_px: int
    strips: Grid
    """Its rows are binned, which is exact, since no light crosses them."""
    grid: Grid
    """Its columns are binned too. Steps are found on it, and misfits on `strips`."""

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
    strips: Grid, knowledge: SceneConstraints, settings: GuidedSettings, advance: Advance = ignore
) -> tuple[ColourEstimate, Tensor, float]:
    """The last fields of a `WarmStart`. `strips` has its rows binned by two, and taps for half
    bands. Where the materials are known, only the maps are fitted."""
    basis = first_basis(knowledge, settings).to(strips.pan)
    level, freedom, done = GridLevel.of(strips, 2, LEVELS_PX[0]), 0.0, 0
    unknowns = strips.pan.new_zeros(1, basis.shape[2], *level.grid.pan.shape[2:])
    for pixel_px in LEVELS_PX:
        if pixel_px != level.pixel_px:
            unknowns = doubled_colour(unknowns, level.grid.pan)
            level = GridLevel.of(strips, 2, pixel_px)
        evidence = Evidence.of(level.strips, settings) if knowledge.materials is None else None
        for _ in range(settings.most_rounds):
            care = 2.0 ** min(done - settings.short_rounds, 0)
            if evidence:
                now = ColourEstimate(level.grid, unknowns, basis)
                unknowns, basis, found = _spectra_step(now, evidence, knowledge, settings, care)
                freedom = found if evidence.left == 1 else freedom
                evidence = evidence._replace(left=evidence.left * settings.fading**care)
            step, excess = _maps_step(level, unknowns, basis, knowledge, settings, care)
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
    evidence: Evidence,
    knowledge: SceneConstraints,
    settings: GuidedSettings,
    care: float,
) -> tuple[Tensor, Tensor, float]:
    """New unknowns and a new basis: each pixel moves with the spectrum of its cluster."""
    _, unknowns, old_basis = estimate
    clusters = cluster(estimate, settings)
    spectra, freedom = fit_spectra(evidence, clusters, old_basis, knowledge, settings)
    trust = care * trust_in(spectra, clusters.light, knowledge, settings)
    basis = learnt_basis(spectra, clusters.light, trust, knowledge, settings).to(old_basis)
    before = old_basis @ clusters.coefficients.T + old_basis[..., -1:]
    moves = nearest_coefficients(basis, trust**0.5 * (spectra.T.to(before) - before))
    return rebased(unknowns, old_basis, basis).add_(moves[..., clusters.labels]), basis, freedom


def _maps_step(
    level: GridLevel,
    unknowns: Tensor,
    basis: Tensor,
    known: SceneConstraints,
    settings: GuidedSettings,
    care: float,
) -> tuple[Tensor, Tensor]:
    """One reweighted least-squares step, and by what share each dispersed frame is too bright."""
    grid, mean = level.grid, basis[..., -1]
    area = (grid.pan + settings.dark_level) * level.pixel_px**2
    # A spectrum added all along a row changes no frame, so a weak belief must settle it: that many
    # things are grey.
    lamp = lamp_of(mean[0], known).to(mean)
    to_grey = nearest_coefficients(basis, (lamp - mean)[..., None], 1e-2)[..., None] - unknowns
    saturation = to_grey[:, :-1].square().sum(1, keepdim=True) / settings.grey_spread**2
    anchor = settings.grey_pull(level.strips.pan.shape[3]) * area * (1 + saturation).rsqrt()
    pull = to_grey.mul_(anchor)
    if known.materials is None:
        wanted, urgency = to_positive(unknowns, banded(basis), banded(lamp[None]))
    else:
        wanted = to_mixture(unknowns, basis, known.materials)
        urgency = wanted.any(1, keepdim=True)
    weight = settings.positive_weight * area * urgency
    anchor, pull = anchor + weight, pull.addcmul_(weight, wanted)
    system = colour_system(grid, basis, unknowns[:, :-1], anchor, level.pixel_px, settings)
    system.free_levels(lamp_frames(grid, mean), settings.level_spread)
    misfit = level.misfit(_coefficients(unknowns, grid, settings), basis)
    right_side = system.back_project(misfit).add_(pull)
    del to_grey, pull, wanted
    add_laplacian(right_side, unknowns, -system.down, -system.right)
    system.hold(known.areas, settings.known_weight * area, unknowns, basis, right_side)
    least_gain = settings.tolerance * grid.pan.sum()
    if level.pixel_px == LEVELS_PX[0]:
        least_gain = settings.first_tolerance * grid.pan.diff(dim=3).abs_().sum()
    step = system.solve(right_side, int(care * settings.most_iterations), float(least_gain))
    return step, system.excess(misfit.sub_(system.disperser.forward(system.gain * step)))


def _coefficients(unknowns: Tensor, grid: Grid, settings: GuidedSettings) -> Tensor:
    """The last unknown changes the brightness, but only where PAN is a guess."""
    brightness = settings.unknown_brightness * grid.unknown * unknowns[:, -1:]
    return torch.cat([unknowns[:, :-1], brightness], 1)


def _relative_size(step: ColourEstimate) -> float:
    """The length of a step's light, over that of the light in the mean spectrum."""
    grid, unknowns, basis = step
    seen = grid.pan * (1 - grid.unknown)
    moved = mix(torch.linalg.qr(basis[..., :-1]).R, unknowns[:, :-1]).mul_(seen)
    return float(moved.norm() / (seen.norm() * basis[..., -1].norm() + 1e-30))

"""From a measurement to the loop's answer on binned pixels, which every method refines."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.compute.processor import CPU
from odis_rig.core.cube import Resolution
from odis_rig.core.measurement import Measurement, Variance
from odis_rig.core.progress import Advance, ignore, part_of
from odis_rig.core.values import Floats
from odis_rig.guided.constraints import SceneConstraints
from odis_rig.guided.estimate import ColourEstimate, banded
from odis_rig.guided.noise import non_local_means, with_variances
from odis_rig.guided.palette import lamp_of
from odis_rig.guided.refinement import in_strips, refined
from odis_rig.guided.settings import DEFAULT, GuidedSettings
from odis_rig.guided.solver import solve_guided
from odis_rig.optics.basis import colour_of
from odis_rig.optics.grid import Grid, doubled
from odis_rig.optics.layout import Layout


class WarmStart(NamedTuple):
    measurement: Measurement
    """With every frame's variance."""
    layout: Layout
    pan: Floats
    """Denoised, on the camera's pixels."""
    knowledge: SceneConstraints
    estimate: ColourEstimate
    """In half bands, on the loop's last level."""
    levels: Tensor
    """Of each dispersed frame, over PAN's. The estimate's frames are divided by them."""
    degrees_of_freedom: float
    """That the frames gave the scene's typical spectrum."""

    @property
    def colour(self) -> Tensor:
        """The estimate's, in whole bands."""
        return colour_of(self.estimate.coefficients, banded(self.estimate.basis))

    @property
    def lamp(self) -> Tensor:
        """(1, bands)"""
        mean = self.estimate.basis[0, :, -1]
        return banded(lamp_of(mean, self.knowledge)[None]).to(mean)

    @property
    def resolution(self) -> Resolution:
        """Two features part where they lie two degrees of freedom apart, and at least two bands."""
        bands_nm, bands = self.measurement.bands_nm, float(self.knowledge.passed.sum()) / 2
        bands_apart = 2 * bands / max(self.degrees_of_freedom + 1, 2)
        return Resolution(reached_nm=round(max(bands_apart, 2) * (bands_nm[1] - bands_nm[0])))

    def unbinned_grid(self) -> Grid:
        grid = self.layout.grid(self.pan, in_half_bands=True)
        grid.dispersed.div_(self.levels)
        return grid

    def refined_colour(self) -> Tensor:
        """The last level's, without a network."""

        def colour(strip: ColourEstimate, rows: slice) -> Tensor:
            change = refined(strip, 1, self.knowledge.areas.in_rows(rows))
            return colour_of(change.add_(strip.coefficients), banded(strip.basis))

        return in_strips(self.unbinned_grid(), self.estimate, colour)

    def completed(self, colour: Tensor) -> Tensor:
        """With the spectra of the known areas."""
        for mask, known in zip(*self.knowledge.areas, strict=True):
            inside = functional.avg_pool2d(mask, mask.shape[2] // colour.shape[2]) == 1
            colour = torch.where(inside, known[..., None, None], colour)
        return colour

    def bands(self, colour: Tensor | None = None) -> Floats:
        """On the camera's pixels, from the estimate's colour or a better one, binned or not."""
        colour = self.completed(self.colour if colour is None else colour)
        pan = self.estimate.grid.pan
        weight = pan if colour.shape[2] == pan.shape[2] else doubled(pan)
        return self.layout.bands(colour, weight, self.pan)


@torch.no_grad()
def warm_start(
    measurement: Measurement,
    advance: Advance = ignore,
    device: torch.device = CPU,
    *,
    denoise: Callable[[Floats, Variance], Floats] = non_local_means,
    settings: GuidedSettings = DEFAULT,
) -> WarmStart:
    measurement = with_variances(measurement)
    layout = Layout(measurement, device)
    pan = layout.denoised_pan(denoise)
    advance(0.1)
    strips = layout.grid(pan, bins_rows=True, in_half_bands=True)
    knowledge = SceneConstraints.of(measurement, pan, layout)
    solved = solve_guided(strips, knowledge, settings, part_of(advance, 0.9))
    return WarmStart(measurement, layout, pan, knowledge, *solved)

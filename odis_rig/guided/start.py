"""The warm start: the loop's estimate on binned pixels, which every method then refines."""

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
from odis_rig.guided.refinement import in_strips, refined
from odis_rig.guided.settings import DEFAULT, GuidedSettings
from odis_rig.guided.solver import solve_guided
from odis_rig.guided.spectral_prior import lamp_of
from odis_rig.optics.basis import colour_of
from odis_rig.optics.grid import Grid, doubled
from odis_rig.optics.layout import Layout


class WarmStart(NamedTuple):
    measurement: Measurement
    """The measurement, with a variance for every frame."""
    layout: Layout
    pan: Floats
    """The denoised PAN frame, on the camera's pixels."""
    constraints: SceneConstraints
    estimate: ColourEstimate
    """The estimate in half bands, on the loop's last level."""
    levels: Tensor
    """The dispersed frames' levels relative to PAN, by which the estimate's are divided."""
    degrees_of_freedom: float
    """The degrees of freedom that the frames determine in a typical spectrum."""

    @property
    def colour(self) -> Tensor:
        """The estimate's colour, in whole bands."""
        return colour_of(self.estimate.coefficients, banded(self.estimate.basis))

    @property
    def lamp(self) -> Tensor:
        """The lamp's spectrum, (1, bands)."""
        mean = self.estimate.basis[0, :, -1]
        return banded(lamp_of(mean, self.constraints)[None]).to(mean)

    @property
    def resolution(self) -> Resolution | None:
        """Features are resolved if they are two degrees of freedom and two bands apart."""
        if self.constraints.materials is not None:  # The spectra were given, and not fitted.
            return None
        bands_nm, bands = self.measurement.bands_nm, float(self.constraints.passed.sum()) / 2
        bands_apart = 2 * bands / max(self.degrees_of_freedom + 1, 2)
        return Resolution(reached_nm=round(max(bands_apart, 2) * (bands_nm[1] - bands_nm[0])))

    def unbinned_grid(self) -> Grid:
        grid = self.layout.grid(self.pan, in_half_bands=True)
        grid.dispersed.div_(self.levels)
        return grid

    def refined_colour(self) -> Tensor:
        """The colour after the refinement on the camera's pixels, without a network."""

        def colour(strip: ColourEstimate, rows: slice) -> Tensor:
            change = refined(strip, 1, self.constraints.areas.in_rows(rows))
            return colour_of(change.add_(strip.coefficients), banded(strip.basis))

        return in_strips(self.unbinned_grid(), self.estimate, colour)

    def completed(self, colour: Tensor) -> Tensor:
        """Replace the colour inside the known areas by their stated spectra."""
        for mask, known in zip(*self.constraints.areas, strict=True):
            inside = functional.avg_pool2d(mask, mask.shape[2] // colour.shape[2]) == 1
            colour = torch.where(inside, known[..., None, None], colour)
        return colour

    def bands(self, colour: Tensor | None = None) -> Floats:
        """The cube on the camera's pixels, from `colour` (binned or not) or from the estimate."""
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
    constraints = SceneConstraints.of(measurement, pan, layout)
    solved = solve_guided(strips, constraints, settings, part_of(advance, 0.9))
    return WarmStart(measurement, layout, pan, constraints, *solved)

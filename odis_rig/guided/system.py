"""The least-squares problem in which PAN gives the detail and only the colour is unknown."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.threads import side_by_side
from odis_rig.core.values import Floats
from odis_rig.guided.constraints import KnownAreas
from odis_rig.guided.fused import to_array
from odis_rig.guided.search import Equations, Search
from odis_rig.guided.settings import GuidedSettings
from odis_rig.optics.forward import Disperser
from odis_rig.optics.grid import Grid, operator


def colour_gain(grid: Grid, modes: int, settings: GuidedSettings) -> Tensor:
    """The factor from each coefficient to light.

    The last coefficient changes the brightness, which is free only where PAN is unknown.
    """
    brightness = settings.unknown_brightness * grid.unknown * grid.pan
    return torch.cat([grid.pan.expand(-1, modes, -1, -1), brightness], 1)


def data_weight(grid: Grid, settings: GuidedSettings) -> Tensor:
    """The inverse variance of the dispersed frames' residual, from noise and model error."""
    brightness = grid.dispersed.clamp(min=0) + settings.dark_level
    model_error = settings.model_error / grid.valid.shape[1] ** settings.frames_exponent
    weight: Tensor = grid.valid / (grid.variance + model_error**2 * brightness**1.5)
    return weight


def edge_weights(
    grid: Grid, coefficients: Tensor, pixel_px: int, dim: int, settings: GuidedSettings
) -> Tensor:
    """The smoothness weights between neighbours along `dim`. They are lower across PAN's edges, and
    where the coefficients of an earlier estimate differ."""
    count = grid.pan.shape[dim] - 1
    strength = (grid.pan + settings.dark_level) * (1 - settings.unknown_softening * grid.unknown)
    between = strength.narrow(dim, 0, count) + strength.narrow(dim, 1, count)
    contrast = (grid.pan + settings.dark_level / 2).log().diff(dim=dim)
    contrast = contrast.square() / (settings.pan_contrast**2 * pixel_px)
    change = coefficients.diff(dim=dim).square().sum(1, keepdim=True)
    change = change / (settings.colour_contrast**2 * pixel_px**1.5)
    weights: Tensor = settings.regularisation * between / (1 + contrast) * (1 + change).rsqrt()
    return weights


def add_laplacian(total: Tensor, field: Tensor, down: Tensor, right: Tensor) -> Tensor:
    """Add, in place, the gradient of half the edge-weighted squared differences of `field`."""
    flow = field.diff(dim=2) * down
    total[:, :, 1:].add_(flow)
    total[:, :, :-1].sub_(flow)
    flow = field.diff(dim=3) * right
    total[:, :, :, 1:].add_(flow)
    total[:, :, :, :-1].sub_(flow)
    return total


@dataclass
class ColourSystem:
    """Normal equations of  weight·(D(gain·a) − target)² + edge weights·(Δa)² + anchor·a².

    `a` holds a few spectral coefficients per pixel of the extended grid, and D is `disperser`.
    `gain` is a `colour_gain`. The edge weights `down` and `right` join neighbours, and so are one
    shorter.
    """

    disperser: Disperser
    gain: Tensor
    weight: Tensor
    down: Tensor
    right: Tensor
    anchor: Tensor
    free_modes: int | None = None
    """A solve changes only this many leading modes, and the brightness."""

    def __post_init__(self) -> None:
        self._has_free_levels = False
        self.level_weight = self.weight.new_zeros(()).expand_as(self.weight)
        self.level_precision = torch.ones_like(self.weight[:, :, :1, :1])

    def free_levels(self, frames: Tensor, sigma: float) -> None:
        """Let each dispersed frame's level differ from PAN's, with the standard deviation `sigma`.

        Otherwise a change of level is fitted as a colour drift along the rows: 0.3% over 2000 px
        looks like a drift of 6 px of dispersion, which is 20 nm.
        """
        self._has_free_levels, self.level_weight = True, self.weight * frames
        self.level_precision = (self.level_weight * frames).sum((2, 3), True) + sigma**-2

    def constrain(
        self, areas: KnownAreas, weight: Tensor, present: Tensor, basis: Tensor, right_side: Tensor
    ) -> None:
        """Anchor the known areas to their spectra. This changes `right_side` in place."""
        if areas.masks:
            known, known_at = areas.targets(weight, basis)
            self.anchor = self.anchor + weight * known
            right_side.addcmul_(weight, known_at - known * present)

    def excess(self, misfit: Tensor) -> Tensor:
        """The relative change of each frame's level that best explains a misfit."""
        return (self.level_weight * misfit).sum((2, 3), True) / self.level_precision

    def back_project(self, target: Tensor) -> Tensor:
        weighted = self.weight * target
        if self._has_free_levels:
            weighted.addcmul_(self.level_weight, -self.excess(target))
        return self.disperser.adjoint(weighted) * self.gain

    def apply(self, field: Tensor) -> Tensor:
        """Apply the normal matrix with torch, for autograd. `solve` uses the fused loops."""
        fitted = self.back_project(self.disperser.forward(self.gain * field))
        return add_laplacian(fitted.addcmul(self.anchor, field), field, self.down, self.right)

    def solve(self, right_side: Tensor, iterations: int, least_decrease: float = 0) -> Tensor:
        """Solve by preconditioned CG, until an iteration gains less than `least_decrease`.

        A system whose batch size is one accepts any number of right sides.
        """
        searches, threads = self._searches, torch.get_num_threads()
        sides = to_array(right_side[:, self._free])

        def one(index: int) -> Floats:
            search = searches[index % len(searches)]
            return search.solve(sides[index], iterations, least_decrease, threads // len(sides))

        solved = side_by_side(one, range(len(sides)), threads) if len(sides) > 1 else [one(0)]
        solution = torch.zeros_like(right_side)
        solution[:, self._free] = torch.from_numpy(np.stack(solved)).to(right_side)
        return solution

    @property
    def _free(self) -> list[int]:
        return [*range(self.gain.shape[1] - 1)[: self.free_modes], -1]

    @cached_property
    @torch.no_grad()
    def _searches(self) -> list[Search]:
        taps, gain = self.disperser.taps[:, :, self._free], self.gain[:, -2:]
        anchor = self.anchor[:, self._free] if self.anchor.shape[1] > 1 else self.anchor
        mean_taps = taps.abs().mean(2, keepdim=True)
        mean_taps = mean_taps / mean_taps.sum(3, keepdim=True)
        reached = Disperser(mean_taps, gain.shape[3]).adjoint(self.weight).clamp(min=0)
        parts = (
            *(taps, gain, self.weight, self.level_weight, self.level_precision.flatten(1)),
            functional.pad(self.down[:, 0], (0, 0, 0, 1)),
            functional.pad(self.right[:, 0], (0, 1)),
            *(anchor, gain.square() * reached),
        )
        return [Search(Equations(*one)) for one in zip(*map(to_array, parts), strict=True)]


def colour_system(
    grid: Grid,
    basis: Tensor,
    chroma: Tensor,
    anchor: Tensor,
    pixel_px: int,
    settings: GuidedSettings,
) -> ColourSystem:
    """Build the system. The prior preserves the edges of `chroma`, an earlier estimate."""
    return ColourSystem(
        operator(grid).projected(basis),
        colour_gain(grid, basis.shape[2] - 1, settings),
        data_weight(grid, settings),
        edge_weights(grid, chroma, pixel_px, 2, settings),
        edge_weights(grid, chroma, pixel_px, 3, settings),
        anchor,
    )

"""An ODIS capture as a problem for Fama-SDIP: PAN gives the brightness, the network the colour.

It starts from the guided solver's estimate, on pixels binned by four. It stops early once it fits
the dispersed frames more closely than both the noise and that estimate.
"""

import time

import torch
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.core.measurement import Measurement
from odis_rig.core.method import Solver
from odis_rig.core.progress import Advance, part_of
from odis_rig.guided.estimate import ColourEstimate
from odis_rig.guided.settings import DEFAULT
from odis_rig.guided.start import warm_start
from odis_rig.guided.system import data_weight, edge_weights
from odis_rig.optics.basis import mix
from odis_rig.optics.exact_step import exact_increment
from odis_rig.optics.grid import Grid, doubled_colour, operator
from odis_rig.sdip.bregman import BregmanSettings, Problem, run_sdip
from odis_rig.sdip.hourglass import Hourglass, fast_layers, log_modes
from odis_rig.uncertainty.solution import Solution, solution_of

TUNED = BregmanSettings(
    rounds=40,
    steps=15,
    threshold=2e-4,
    coupling=100,
    learning_rate=0.01,
    second_moment=0.99,
    weight_decay=0,
    anneals=True,
    dual_decay=0.9,
    averaged_share=0.3,
    imitation_steps=100,
)
_PIXEL_PX = 4
_CORRELATION_NM = 60.0
_WIDTHS = (16, 32, 48, 64)
_SMOOTHNESS = 0.003
_SMALL_CHANGE = 0.03
_HIGH_PASS = 0.8
_SHARE_OF_CHANGE = 0.6
"""The share of the change that is applied. The warm start and the result have different errors, so
a point between them is better than both."""


@torch.no_grad()
def solve_sdip(
    measurement: Measurement, advance: Advance, device: torch.device, solver: Solver
) -> Solution:
    started_s = time.monotonic()
    start = warm_start(measurement, part_of(advance, 0.1), device)
    coarse = start.estimate.in_bands().coarsened()
    cube, fit = run_sdip(
        lambda: _problem(coarse, measurement.bands_nm),
        TUNED,
        solver,
        part_of(advance, 0.9),
        started_s,
    )
    change = doubled_colour(cube / coarse.grid.pan - coarse.colour, coarse.grid.pan)
    colour = start.colour.add_(change, alpha=_SHARE_OF_CHANGE)
    return solution_of(start, colour)._replace(fit=fit)


class SideBySide:
    """The grid's operator for Fama-SDIP. It maps a cube (bands, rows, columns) to one image, which
    holds all dispersed frames and then PAN. Invalid pixels are zero."""

    def __init__(self, grid: Grid) -> None:
        self._disperser, self._frames = operator(grid), grid.dispersed.shape[1]
        self.columns = (self._frames * grid.dispersed.shape[3], grid.pan.shape[3])
        known = (grid.unknown == 0).to(grid.pan)
        self._seen = known[0, 0].amax(0)
        self._valid = self.joined(grid.valid, known)
        self.frame = self.joined(grid.dispersed, grid.pan) * self._valid

    @staticmethod
    def joined(dispersed: Tensor, pan: Tensor) -> Tensor:
        return torch.cat([*dispersed[0], pan[0, 0]], 1)

    def forward(self, cube: Tensor) -> Tensor:
        pan = cube.sum(0)[None, None]
        return self.joined(self._disperser.forward(cube[None]), pan) * self._valid

    def adjoint(self, frame: Tensor) -> Tensor:
        dispersed, pan = self.parts(frame)
        return (self._disperser.adjoint(dispersed) + pan)[0]

    def data_step(self, prior: Tensor, frame: Tensor, rho: float) -> Tensor:
        """The data step, exact if all rows are alike. Invalid pixels are filled from `prior`."""
        one = prior.new_ones(1, 1, 1, 1)
        increment = exact_increment(
            self._disperser,
            prior.new_ones(len(prior)),
            torch.ones_like(self._seen),
            self._seen,
            *self.parts(frame - self.forward(prior)),
            rho * one,
            one,
        )
        return prior + increment[0]

    def parts(self, frame: Tensor) -> tuple[Tensor, Tensor]:
        dispersed, pan = torch.split_with_sizes(frame * self._valid, self.columns, 1)
        return torch.stack(dispersed.chunk(self._frames, 1))[None], pan[None, None]


def _problem(start: ColourEstimate, bands_nm: tuple[float, ...]) -> Problem:
    """Build the problem from the guided solver's estimate on pixels binned by four."""
    grid, frames = start.grid, SideBySide(start.grid)
    weight, no_pan = data_weight(grid, DEFAULT), torch.zeros_like(grid.pan)
    inverse_noise = frames.joined(grid.valid / grid.variance.clamp(min=1e-20), no_pan)
    # Colour shows at edges, so those count most, unless white noise is what limits the fit.
    high_pass = _HIGH_PASS * max(1 - float((weight * grid.variance).mean()), 0)
    cube = (grid.pan * start.colour)[0]

    def high_passed(images: Tensor) -> Tensor:
        return images - high_pass * functional.avg_pool2d(images, (1, 9), 1, (0, 4))

    def weighted(residual: Tensor) -> Tensor:
        """Weight the dispersed frames. PAN needs no weight, as the cube always sums to it."""
        dispersed, _ = frames.parts(residual)
        return frames.joined(high_passed(weight * high_passed(dispersed)), no_pan)

    def chi_squared(residual: Tensor) -> float:
        return float((inverse_noise * residual.square()).sum())

    noise = min(float(grid.valid.sum()), chi_squared(frames.forward(cube) - frames.frame))

    def is_noise(residual: Tensor) -> bool:
        return chi_squared(residual) < noise

    network = _Colours(grid, start.coefficients, start.basis[:, :, -1], bands_nm)
    return Problem(frames, frames.frame, cube, network, weighted, is_noise)


class _Colours(nn.Module):
    """The network. Its inputs are PAN and the start's broad colours, and it is penalised for colour
    changes where PAN has no edge."""

    def __init__(
        self, grid: Grid, coefficients: Tensor, lamp: Tensor, bands_nm: tuple[float, ...]
    ) -> None:
        super().__init__()
        self._grid, self._log_lamp = grid, lamp.clamp(min=1e-6).log()[:, :, None, None]
        self._edge_weights = {
            dim: edge_weights(grid, torch.zeros_like(coefficients), _PIXEL_PX, dim, DEFAULT)
            for dim in (2, 3)
        }
        noise = 0.3 * torch.rand(1, 2, *grid.pan.shape[2:]).to(coefficients)
        guides = [(grid.pan + 0.03).log() + 1.5, 3 * grid.pan - 1, 2 * coefficients[:, :3]]
        self.code = nn.Buffer(torch.cat([*guides, noise], 1))
        self.modes = nn.Buffer(log_modes(bands_nm, _CORRELATION_NM)[None])
        self.hourglass = Hourglass(self.code.shape[1], _WIDTHS, grid.pan.shape[2:])
        self.head = nn.Sequential(
            nn.Conv2d(_WIDTHS[0] + self.code.shape[1], 32, 1),
            nn.SiLU(),
            nn.Conv2d(32, self.modes.shape[2] + 1, 1),
        )

    def forward(self) -> tuple[Tensor, Tensor]:
        with fast_layers(self.code.device):
            features = self.hourglass(self.code)
            output = (
                self.head(torch.cat([features, self.code.to(features)], 1)).float().contiguous()
            )
        colour = torch.softmax(mix(self.modes, output[:, 1:]) + self._log_lamp, 1)
        light = self._grid.pan * torch.exp(self._grid.unknown * output[:, :1].clamp(max=5))
        changes = [
            (weights * (output.diff(dim=dim).square().sum(1) + _SMALL_CHANGE**2).sqrt()).sum()
            for dim, weights in self._edge_weights.items()
        ]
        return (light * colour)[0], _SMOOTHNESS * (changes[0] + changes[1])

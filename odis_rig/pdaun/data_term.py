"""What the frames say about each pixel's coefficients in a `colour_basis`."""

import torch
from torch import Tensor

from odis_rig.guided.settings import EXACTING
from odis_rig.guided.system import data_weight
from odis_rig.optics.exact_step import exact_increment
from odis_rig.optics.grid import Grid, lamp_frames, operator


class DataTerm:
    """Its methods take light: the coefficients times PAN."""

    def __init__(self, grid: Grid, basis: Tensor) -> None:
        self.grid = grid
        self.disperser = operator(grid).projected(basis)
        self.target = grid.dispersed - lamp_frames(grid, basis[:, :, -1])

    def misfit(self, light: Tensor) -> Tensor:
        return self.target - self.disperser.forward(light)

    def step(self, centre: Tensor, rho: Tensor, pan_weight: Tensor) -> Tensor:
        """ADMM's x-step, less `centre`. Pixels that are not known are filled from `centre`."""
        everywhere = torch.ones_like(centre[0, 0, 0])
        pan_response = torch.eye(centre.shape[1], device=centre.device)[-1]
        misfits = self.grid.valid * self.misfit(centre), (self.grid.unknown - 1) * centre[:, -1:]
        model = self.disperser, pan_response, everywhere, everywhere
        return exact_increment(*model, *misfits, rho, pan_weight)

    def residual_map(self, light: Tensor) -> Tensor:
        """The misfit in standard deviations, compressed, and projected back to its sources."""
        sigmas = self.misfit(light) * data_weight(self.grid, EXACTING).sqrt()
        response = self.disperser.taps.square().sum((1, 3)).clamp(min=1e-4)
        per_response = response.rsqrt()[:, :, None, None]
        return self.disperser.adjoint(torch.asinh(4 * sigmas)) * per_response

"""The data term for each pixel's coefficients in a `colour_basis`."""

import torch
from torch import Tensor

from odis_rig.guided.settings import STAGE_SETTINGS
from odis_rig.guided.system import data_weight
from odis_rig.optics.exact_step import exact_increment
from odis_rig.optics.grid import Grid, lamp_frames, operator


class DataTerm:
    """The data term on one grid. In its methods, `light` is the coefficients times PAN."""

    def __init__(self, grid: Grid, basis: Tensor) -> None:
        self.grid = grid
        self.disperser = operator(grid).projected(basis)
        self.target = grid.dispersed - lamp_frames(grid, basis[:, :, -1])

    def misfit(self, light: Tensor) -> Tensor:
        return self.target - self.disperser.forward(light)

    def step(self, centre: Tensor, rho: Tensor, pan_weight: Tensor) -> Tensor:
        """ADMM's x-step minus `centre`. Invalid and unknown pixels are filled from `centre`."""
        everywhere = torch.ones_like(centre[0, 0, 0])
        pan_response = torch.eye(centre.shape[1], device=centre.device)[-1]
        misfits = self.grid.valid * self.misfit(centre), (self.grid.unknown - 1) * centre[:, -1:]
        model = self.disperser, pan_response, everywhere, everywhere
        return exact_increment(*model, *misfits, rho, pan_weight)

    def residual_map(self, light: Tensor) -> Tensor:
        """The back-projected residual, in standard deviations and compressed by asinh."""
        sigmas = self.misfit(light) * data_weight(self.grid, STAGE_SETTINGS).sqrt()
        response = self.disperser.taps.square().sum((1, 3)).clamp(min=1e-4)
        per_response = response.rsqrt()[:, :, None, None]
        return self.disperser.adjoint(torch.asinh(4 * sigmas)) * per_response

"""PDAUN at the paper's size: from the frames, on every band and pixel, with data steps by PCG."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.core.architecture import PaperArchitecture
from odis_rig.optics.grid import Grid, operator
from odis_rig.optics.pcg import pcg_increment
from odis_rig.pdaun.layers import conv, stacked, zeroed
from odis_rig.pdaun.paper_denoiser import PaperDenoiser

_WIDTH = 28
_ESTIMATOR_WIDTH = 256
"""The paper gives no widths. These give its 6.79 M parameters with five stages and 28 bands."""


class PaperPdaun(nn.Module):
    def __init__(self, architecture: PaperArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        bands = len(architecture.wavelengths_nm)
        self.enter = conv(2, _WIDTH)
        halvings = [nn.Conv2d(width, 2 * width, 4, 2, 1) for width in (_WIDTH, 2 * _WIDTH)]
        self.pyramid = nn.ModuleList(
            nn.Sequential(resize, nn.GELU(), conv(_WIDTH << scale, _WIDTH << scale))
            for scale, resize in enumerate([nn.Identity(), *halvings])
        )
        self.estimator = nn.Sequential(
            nn.Linear(4 * _WIDTH, _ESTIMATOR_WIDTH),
            nn.GELU(),
            zeroed(nn.Linear(_ESTIMATOR_WIDTH, 2 * architecture.stages)),
        )
        self.denoisers = nn.ModuleList(
            PaperDenoiser(bands, _WIDTH, architecture.dadc) for _ in range(architecture.stages)
        )

    def forward(self, grid: Grid, lit: slice) -> Tensor:
        """Return the cube on the grid's columns `lit`, outside which there is no light.

        The grid's PAN frame must not be denoised.
        """
        bands, columns = grid.taps.shape[2], grid.pan.shape[3]
        disperser, seen = operator(grid), 1 - grid.unknown
        is_lit = torch.zeros_like(grid.pan[0, 0, 0])
        is_lit[lit] = 1
        rows, length = grid.pan[..., lit].shape[2:]

        def for_layers(image: Tensor) -> Tensor:
            padding = (0, -length % 4, 0, -rows % 4)
            return functional.pad(image[..., lit], padding, mode="replicate")

        frames = [for_layers(grid.pan), for_layers(grid.unknown)]
        features, guides = self.enter(stacked(frames, self.enter.weight)), []
        for level in self.pyramid:
            features = level(features)
            guides.append(features)
        parameters = torch.exp(3 * torch.tanh(self.estimator(features.float().mean((2, 3)))))

        # Inside the network, a white at the peak has bands of 1.
        pan, dispersed = bands * grid.pan, bands * grid.dispersed
        estimate = (grid.pan * is_lit).expand(-1, bands, -1, -1)
        dual = torch.zeros_like(estimate)
        for stage, denoiser in enumerate(self.denoisers):
            rho, pan_weight = parameters[:, 2 * stage : 2 * stage + 2, None, None].chunk(2, 1)
            centre = estimate - dual
            fitted = centre + pcg_increment(
                disperser,
                is_lit,
                seen * is_lit,
                grid.valid * (dispersed - disperser.forward(centre)),
                pan - centre.sum(1, keepdim=True),
                rho,
                pan_weight,
                self.architecture.pcg_iterations,
                self.architecture.preconditioned,
            )
            residual = disperser.adjoint(grid.valid * (dispersed - disperser.forward(fitted)))
            inputs = [fitted + dual, residual, rho.rsqrt().expand_as(pan)]
            change = denoiser([for_layers(image) for image in inputs], guides)[..., :rows, :length]
            estimate = fitted + dual + functional.pad(change, (lit.start, columns - lit.stop))
            dual = dual + fitted - estimate
        return estimate[..., lit] / bands

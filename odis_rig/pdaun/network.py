"""PDAUN: ADMM unrolled, with an exact data step and a learned, PAN-guided prior in each stage.

It works on the grid binned by four and corrects the guided solver's answer, whose errors lie
mostly in the colours of whole objects.
"""

import torch
from torch import Tensor, nn

from odis_rig.core.bands import BAND_COUNT
from odis_rig.guided.settings import Settings
from odis_rig.guided.system import colour_gain
from odis_rig.optics.basis import colour_of
from odis_rig.optics.grid import Grid, binned, operator
from odis_rig.pdaun.data_term import DataTerm
from odis_rig.pdaun.denoiser import Denoiser, PanPyramid
from odis_rig.pdaun.layers import local_mean, zeroed
from odis_rig.pdaun.pan_denoiser import PanDenoiser
from odis_rig.pdaun.spreading import CONTROL_COUNT, spread

_FRAME_FEATURES = 8
_CONDITIONS = 64


class Pdaun(nn.Module):
    def __init__(self, stages: int = 2, width: int = 32) -> None:
        super().__init__()
        self.pan_denoiser = PanDenoiser()
        self.pyramid = PanPyramid(_FRAME_FEATURES, width)
        self.estimator = nn.Sequential(
            nn.Linear(width + 2 * BAND_COUNT, _CONDITIONS),
            nn.SiLU(),
            nn.Linear(_CONDITIONS, _CONDITIONS),
            nn.SiLU(),
        )
        channels = Settings().modes + 1
        self.stage_parameters = zeroed(nn.Linear(_CONDITIONS, 3 * stages))
        # A change of coefficients and a trust in the data step; at last, band detail and the error.
        outputs = [channels + 1] * (stages - 1) + [channels + BAND_COUNT + 2]
        self.denoisers = nn.ModuleList(
            Denoiser(3 * channels, count, CONTROL_COUNT, width, _CONDITIONS + 1)
            for count in outputs
        )

    def forward(
        self, grid: Grid, coefficients: Tensor, basis: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        """Each stage's colour, and the log of the last one's expected error.

        The error is the root mean square over the bands, as a share of the mean band.
        """
        pan, lamp = grid.pan, basis[:, :, -1]
        bands, channels = basis.shape[1], basis.shape[2]
        guides = self.pyramid(_frame_features(grid))
        summary = [
            guides[3].float().mean((2, 3)),
            _curve(grid.taps[:, 0]),
            (lamp * bands + 0.05).log(),
        ]
        conditions = self.estimator(torch.cat(summary, 1))
        parameters = torch.exp(3 * torch.tanh(self.stage_parameters(conditions)))[:, :, None, None]

        data, coarse = DataTerm(grid, basis), binned(grid, lamp)
        start_misfit = data.misfit(pan * coefficients)
        free, per_light = colour_gain(grid, Settings()) / pan, 1 / (pan + 0.02)
        dual = torch.zeros_like(coefficients)
        colours: list[Tensor] = []
        fine = coefficients
        for stage, denoiser in enumerate(self.denoisers):
            rho, pan_weight, scale = parameters[:, 3 * stage : 3 * stage + 3].chunk(3, 1)
            # What a stage measures is an input to it. Only the coefficients carry gradients back
            # to earlier stages, which makes a training step much cheaper.
            centre = pan * coefficients.detach() - dual
            increment = data.step(centre, 0.3 * rho, 30 * pan_weight)
            fitted = centre + increment.detach()

            # The denoiser's input, fitted + dual, is given as the coefficients and the increment.
            inputs = [
                3 * torch.tanh(coefficients.detach() * 0.7),
                2 * torch.tanh(increment.detach() * (40 * per_light)),
                data.residual_map(fitted),
            ]
            log_sigma = -0.5 * rho.log().flatten(1)
            fine, controls = denoiser(inputs, guides, torch.cat([conditions, log_sigma], 1))
            trust = scale * fine[:, channels : channels + 1] * per_light
            coefficients = coefficients + free * (0.15 * fine[:, :channels] + trust * increment)
            light = pan * coefficients
            change = spread(coarse, basis, light, data.misfit(light), start_misfit, controls)
            coefficients = coefficients + change

            dual = dual + fitted - pan * coefficients.detach()
            colours.append(colour_of(coefficients, basis))

        # Real spectra have detail beyond the smooth modes, which the last stage infers from them.
        detail = fine[:, channels + 1 : -1]
        detail = detail - detail.mean(1, keepdim=True)
        colours[-1] = torch.addcmul(colours[-1], detail, 0.1 * lamp[:, :, None, None])
        return colours, fine[:, -1:] - 2


def _curve(taps: Tensor) -> Tensor:
    """Each band's mean shift from that of all bands, (batch, bands), of the order of one."""
    shifts = (taps * torch.arange(taps.shape[2], device=taps.device)).sum(2)
    return (shifts - shifts.mean(1, keepdim=True)) / 10


def _frame_features(grid: Grid) -> list[Tensor]:
    log_pan = torch.log(grid.pan + 0.01)
    bands = torch.ones_like(grid.taps[:, 0, :, :1])
    to_scene = operator(grid).projected(bands / bands.shape[1])
    variance = local_mean(to_scene.adjoint(grid.variance), 3).clamp(min=0)
    coverage = to_scene.adjoint(torch.ones_like(grid.valid)).clamp(min=0.02)
    sigma = (variance / coverage + 1e-8).sqrt()
    detail = log_pan - local_mean(log_pan, 5)
    return [
        (log_pan + 2) / 1.5,
        2 * grid.pan.sqrt() - 1,
        torch.asinh(10 * detail),
        torch.asinh(10 * (log_pan - local_mean(log_pan, 17))) / 2,
        torch.asinh(detail * grid.pan / (sigma + 1e-3)) / 2,
        (torch.log(sigma + 1e-3) + 5) / 1.5,
        grid.unknown,
        to_scene.adjoint(grid.valid) - 1,
    ]

"""A CASSI frame as a problem for Fama-SDIP."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.optics.coded import Cassi
from odis_rig.sdip.bregman import BregmanSettings, Problem
from odis_rig.sdip.covariance import WeightedCassi
from odis_rig.sdip.denoiser import SdipDenoiser
from odis_rig.sdip.hourglass import Hourglass, fast_layers

TUNED = BregmanSettings(
    rounds=120,
    steps=10,
    threshold=0.002,
    closeness=0,
    learning_rate=0.008,
    with_muon=True,
    step_share=0.15,
    anneals=True,
    memory=0.4,
    add_back=0,
    spins=True,
    averaged_share=0.15,
)
_MIDDLING_NOISE_SHARE = 0.06
"""Where a frame's noisiness, which runs from 0 to 1, is a half."""
_MOST_ROUNDS_SAVED = 0.6
_MOST_EXTRA_THRESHOLD = 0.005
_MOST_EXTRA_NOISE = 0.03
_MOST_SMOOTHNESS = 0.004
_SMOOTHED_FROM = 0.4
_WIDTHS = (32, 48, 64, 96)


def grey_scene(camera: Cassi, frame: Tensor) -> Tensor:
    """A cube that explains the frame, with bands that are as alike as the frame allows."""
    open_frame = camera.forward(camera.mask.new_ones(camera.band_count, *camera.mask.shape))
    level = frame / open_frame.clamp(min=0.25 * float(open_frame.mean()))
    return camera.seen_by_bands(level).contiguous()


def published_problem(camera: Cassi, frame: Tensor) -> Problem:
    network = _PlainBands(camera.band_count, camera.mask.shape)
    return Problem(camera, frame, camera.adjoint(frame), network, lambda residual: residual)


def tuned_problem(
    camera: Cassi, frame: Tensor, wavelengths_nm: Sequence[float]
) -> tuple[Callable[[], Problem], BregmanSettings]:
    """Noise calls for a smoother cube and a shorter, looser fit, or it is drawn as a texture."""
    start = grey_scene(camera, frame)
    operator = WeightedCassi(camera, frame, start, wavelengths_nm)
    noisiness = operator.noise_share / (operator.noise_share + _MIDDLING_NOISE_SHARE)

    def pose() -> Problem:
        network = SdipDenoiser(
            wavelengths_nm,
            start,
            extra_noise=_MOST_EXTRA_NOISE * noisiness,
            smoothness=_MOST_SMOOTHNESS * max(noisiness - _SMOOTHED_FROM, 0) / (1 - _SMOOTHED_FROM),
        )
        return Problem(operator, frame, start, network, operator.weighted, show=network.show)

    return pose, replace(
        TUNED,
        rounds=math.ceil(TUNED.rounds * (1 - _MOST_ROUNDS_SAVED * noisiness)),
        threshold=TUNED.threshold + _MOST_EXTRA_THRESHOLD * noisiness,
        memory=TUNED.memory * (1 - noisiness / 2),
    )


class _PlainBands(nn.Module):
    """The paper's figure 3: four scales, from uniform noise straight to the bands."""

    def __init__(self, band_count: int, size: torch.Size) -> None:
        super().__init__()
        self.code = nn.Buffer(torch.rand(1, band_count, *size))
        self.layers = nn.Sequential(
            Hourglass(band_count, _WIDTHS, size), nn.Conv2d(_WIDTHS[0], band_count, 1)
        )

    def forward(self) -> tuple[Tensor, float]:
        with fast_layers(self.code.device):
            drawn = self.layers(self.code)
        return functional.softplus(drawn[0].float().contiguous() - 2), 0

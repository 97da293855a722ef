"""A CASSI frame as a problem for Fama-SDIP, with the presets "paper" and "tuned".

=================  ==========================  ===================================================
Setting            paper                       tuned (the default)
=================  ==========================  ===================================================
Rounds × steps     45 × 100                    120 × 10
ξ, η, t'           8, 10, 0.95                 The same
Threshold          0.25                        0.002, with the wavelets' grid moved in each round
Optimiser          Adam at 0.002               Muon at 0.008, annealed
Start              Hᵀy                         A grey cube
Network            No skips, all bands free    Skips, and 16 spectra that start smooth
Its input          Fixed noise                 The current cube, corrupted at random (`denoiser`)
Its loss           Residual, and distance      The residual alone, weighted by (HΣHᵀ)⁻¹ and more
                   from the cube               in dim parts (`covariance`)
Data step          Exact, unweighted           Four iterations, with the error covariance Σ
Bregman variables  e, b and w                  w, and 0.4 of b, since an inexact step oscillates
Result             The last round              A mean of the last rounds
=================  ==========================  ===================================================

Almost all of the gain over GAP-TV comes from these differences, and little from sparsity. In both
presets, the coarsest wavelet approximation is not shrunk, and the network's widths are our choice.

"tuned" estimates the frame's noise. With more noise it gives fine detail less weight, corrupts the
network's input more, adds a total-variation penalty, and takes as few as 49 rounds.
"""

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
    coupling=0,
    learning_rate=0.008,
    with_muon=True,
    step_share=0.15,
    anneals=True,
    dual_decay=0.4,
    add_back=0,
    cycle_spinning=True,
    averaged_share=0.15,
)
_MIDDLING_NOISE_SHARE = 0.06
"""The noise share at which a frame's noisiness, which runs from 0 to 1, is 0.5."""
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
    """Return the tuned preset's problem and settings for this frame.

    A noisier frame gets a smoother prior and a shorter fit, or its noise would become texture.
    """
    start = grey_scene(camera, frame)
    operator = WeightedCassi(camera, frame, start, wavelengths_nm)
    noisiness = operator.noise_share / (operator.noise_share + _MIDDLING_NOISE_SHARE)

    def make_problem() -> Problem:
        network = SdipDenoiser(
            wavelengths_nm,
            start,
            extra_noise=_MOST_EXTRA_NOISE * noisiness,
            smoothness=_MOST_SMOOTHNESS * max(noisiness - _SMOOTHED_FROM, 0) / (1 - _SMOOTHED_FROM),
        )
        return Problem(
            operator, frame, start, network, operator.weighted, set_input=network.set_input
        )

    return make_problem, replace(
        TUNED,
        rounds=math.ceil(TUNED.rounds * (1 - _MOST_ROUNDS_SAVED * noisiness)),
        threshold=TUNED.threshold + _MOST_EXTRA_THRESHOLD * noisiness,
        dual_decay=TUNED.dual_decay * (1 - noisiness / 2),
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
            output = self.layers(self.code)
        return functional.softplus(output[0].float().contiguous() - 2), 0

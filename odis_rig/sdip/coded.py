"""A CASSI frame as a problem for Fama-SDIP."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.optics.coded import Cassi
from odis_rig.sdip.bregman import Problem, Settings
from odis_rig.sdip.hourglass import Hourglass, fast_layers, log_modes, resized

TUNED = Settings(
    rounds=200,
    steps=10,
    threshold=0.1,
    closeness=0.003,
    learning_rate=0.01,
    second_moment=0.99,
    weight_decay=0,
    anneals=True,
    memory=0.9,
    spins=True,
    averaged_share=0.15,
)
_LOUDEST_FLOOR = 0.015
_CODE_CHANNELS = 8
_CORRELATION_NM = 28.0
_WIDTHS = (32, 48, 64, 96)


def grey_scene(camera: Cassi, frame: Tensor) -> Tensor:
    """A cube that explains the frame, with bands that are as alike as the frame allows."""
    open_frame = camera.forward(camera.mask.new_ones(camera.band_count, *camera.mask.shape))
    level = frame / open_frame.clamp(min=0.25 * float(open_frame.mean()))
    return camera.seen_by_bands(level).contiguous()


def tuned_settings(camera: Cassi, frame: Tensor) -> Settings:
    """Noise calls for more sparsity and a shorter, looser fit, or it is drawn as a texture."""
    noise = min(noise_floor(camera, frame), _LOUDEST_FLOOR)
    return replace(
        TUNED,
        rounds=round(TUNED.rounds * (1 - 40 * noise)),
        closeness=TUNED.closeness + 2 * noise,
        memory=TUNED.memory - 30 * noise,
    )


def noise_floor(camera: Cassi, frame: Tensor) -> float:
    """What one smooth spectrum leaves unexplained in the plainest blocks of the frame.

    It is taken for noise only where many blocks agree on it, and is otherwise 0.
    """
    place = torch.linspace(-1, 1, camera.band_count).to(frame)[:, None, None]
    patterns = [camera.forward((place**n).expand(-1, *camera.mask.shape)) for n in range(3)]
    planes = torch.stack([torch.ones_like(frame), *patterns, frame])[:, None]
    blocks = functional.unfold(planes, 8, stride=8).permute(2, 1, 0).double()
    known, seen = blocks[..., :-1], blocks[..., -1:]
    weights = torch.linalg.solve(known.mT @ known + 1e-9 * torch.eye(4).to(known), known.mT @ seen)
    misfits = (known @ weights - seen).square().mean((1, 2)).sqrt()
    lowest, low = float(misfits.quantile(0.05)), float(misfits.quantile(0.2))
    return low if low < 1.5 * lowest else 0


def published_problem(camera: Cassi, frame: Tensor) -> Problem:
    network = _PlainBands(camera.band_count, camera.mask.shape)
    return Problem(camera, frame, camera.adjoint(frame), network, lambda residual: residual)


def tuned_problem(camera: Cassi, frame: Tensor, wavelengths_nm: Sequence[float]) -> Problem:
    network = _SmoothBands(wavelengths_nm, camera.mask.shape)
    return Problem(camera, frame, grey_scene(camera, frame), network, _whitening(frame))


def _whitening(frame: Tensor) -> Callable[[Tensor], Tensor]:
    """Colour shows only in the mask's fine pattern, which the frame's broad light would drown.

    Dim parts count for more, or their colour is found last.
    """
    down = torch.fft.fftfreq(frame.shape[0], device=frame.device)[:, None]
    across = torch.fft.rfftfreq(frame.shape[1], device=frame.device)
    frequency_squared = down.square() + across.square()
    high_pass = (frequency_squared + 0.01**2) / (frequency_squared + 0.15**2)
    light = functional.avg_pool2d(frame.clamp(min=0)[None], 9, 1, 4)[0]
    gain = (light + 0.05 * light.max()).rsqrt()
    gain /= gain.mean()

    def weighted(residual: Tensor) -> Tensor:
        passed: Tensor = torch.fft.irfft2(torch.fft.rfft2(gain * residual) * high_pass, frame.shape)
        return gain * passed

    return weighted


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


class _SmoothBands(nn.Module):
    """Draws a few smooth spectra at half the resolution, and only the brightness at all of it."""

    def __init__(self, wavelengths_nm: Sequence[float], size: torch.Size) -> None:
        super().__init__()
        self._size, half = size, [(length + 1) // 2 for length in size]
        length_nm = min(_CORRELATION_NM, (max(wavelengths_nm) - min(wavelengths_nm)) / 6)
        modes = log_modes(wavelengths_nm, length_nm)
        self.modes = nn.Buffer(functional.pad(modes, (1, 0), value=1))
        self.code = nn.Buffer(torch.rand(1, _CODE_CHANNELS, *half))
        self.hourglass = Hourglass(_CODE_CHANNELS, _WIDTHS, half)
        self.colour = nn.Conv2d(_WIDTHS[0], self.modes.shape[1], 1)
        self.narrow = nn.Conv2d(_WIDTHS[0], 16, 1)
        self.detail = nn.Sequential(nn.LeakyReLU(0.1), nn.Conv2d(16, 1, 3, 1, 1))

    def forward(self) -> tuple[Tensor, float]:
        with fast_layers(self.code.device):
            features = self.hourglass(self.code)
            colour = self.colour(features)
            detail = self.detail(resized(self.narrow(features), self._size))
        weights = resized(colour.float().contiguous(), self._size)[0]
        weights = torch.cat([weights[:1] + detail[0] - 2, weights[1:]])
        return functional.softplus(self.modes @ weights.flatten(1)).view(-1, *self._size), 0

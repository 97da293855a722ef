"""A deep image prior whose input is the current cube: a denoiser that learns from one frame.

The input is corrupted, mirrored and shifted at random, so the network cannot memorise positions.
What it learns about edges and colours in one part of the scene then applies to all others.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.sdip.hourglass import Hourglass, fast_layers, log_modes

_WIDTHS = (32, 48, 64)
_GUIDE_CHANNELS = 4
_CORRELATION_NM = 28.0
_MARGIN_PX = 4
_DROPPED_SHARE = 0.2
_LAST_NOISE = 0.014
_FALL_OF_NOISE = 0.021


class SdipDenoiser(nn.Module):
    """The denoiser. It works on the square root of the cube, which evens out the errors' sizes."""

    def __init__(
        self, wavelengths_nm: Sequence[float], start: Tensor, extra_noise: float, smoothness: float
    ) -> None:
        super().__init__()
        self._last_noise, self._smoothness = _LAST_NOISE + extra_noise, smoothness
        self._size, bands = start.shape[1:], len(start)
        self._random = torch.Generator().manual_seed(int(torch.randint(2**62, ())))
        orders = torch.arange(min(_GUIDE_CHANNELS, bands))[:, None]
        cosines = torch.cos(math.pi * orders * (torch.arange(bands) + 0.5) / bands)
        self.cosines = nn.Buffer((functional.normalize(cosines) / bands**0.5).to(start))
        length_nm = min(_CORRELATION_NM, (max(wavelengths_nm) - min(wavelengths_nm)) / 6)
        modes = functional.pad(1.5 * log_modes(wavelengths_nm, length_nm), (1, 0), value=1)
        self.modes = nn.Buffer(0.2 * modes)
        # A lamp's lines and a sensor's ripple are in every pixel, but in no smooth mode.
        self.ripple = nn.Parameter(torch.zeros(modes.numel()))
        self.offsets = nn.Parameter(torch.zeros(bands))
        self.hourglass = Hourglass(len(orders), _WIDTHS, self._size, with_skips=True)
        self.head = nn.Conv2d(_WIDTHS[0], modes.shape[1], 1)
        self.set_input(start, 0)

    def set_input(self, cube: Tensor, progress: float) -> None:
        self._guide = torch.tensordot(self.cosines, (cube.clamp(min=0) + 0.01).sqrt_(), 1)[None]
        self._noise = self._last_noise + _FALL_OF_NOISE * max(1 - progress, 0)

    def forward(self) -> tuple[Tensor, Tensor | float]:
        rows, columns = self._size
        top, left, *coins = torch.randint(_MARGIN_PX, (4,), generator=self._random).tolist()
        mirrored = [dim for dim, coin in zip((-2, -1), coins, strict=True) if coin % 2]
        margins = (left, _MARGIN_PX - left, top, _MARGIN_PX - top)
        guide = functional.pad(self._corrupted_guide(), margins, "reflect").flip(mirrored)
        with fast_layers(guide.device):
            features = self.hourglass(guide.contiguous(memory_format=torch.channels_last))
            weights = self.head(features)[0]
        weights = weights.flip(mirrored)[:, top : top + rows, left : left + columns]
        modes = self.modes + 0.02 * self.ripple.view_as(self.modes)
        root = torch.addmm(0.4 + 0.02 * self.offsets[:, None], modes, weights.float().flatten(1))
        cube = root.square().view(-1, rows, columns)
        return cube, self._smoothness * self._variation(cube) if self._smoothness else 0

    def _corrupted_guide(self) -> Tensor:
        """Replace random pixels of the input by their neighbours' mean, and add noise to all.

        Otherwise the network would keep its previous output wherever the mask is closed.
        """
        guide = self._guide
        kept = (torch.rand(1, 1, *self._size, generator=self._random) > _DROPPED_SHARE).to(guide)
        weighted = torch.cat([guide, torch.ones_like(kept)], 1) * (kept + 0.01)
        sums = functional.avg_pool2d(weighted, 3, 1, 1)
        noise = torch.randn(guide.shape, generator=self._random).to(guide)
        return (sums[:, :-1] / sums[:, -1:]).lerp_(guide, kept).add_(noise, alpha=self._noise)

    def _variation(self, cube: Tensor) -> Tensor:
        """The total variation, in which all bands share their edges."""
        planes = torch.tensordot(functional.normalize(self.cosines), cube, 1)
        down, across = planes.diff(dim=1)[:, :, 1:], planes.diff(dim=2)[:, 1:]
        return torch.sqrt((down.square() + across.square()).sum(0) + 0.01**2).sum()

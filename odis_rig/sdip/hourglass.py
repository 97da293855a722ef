"""The deep image prior's network: a U-Net, which in the paper has no skips."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.compute.processor import layer_dtype
from odis_rig.optics.basis import smooth_modes

_MODE_COUNT = 15


def layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
        nn.BatchNorm2d(outputs, track_running_stats=False),
        nn.LeakyReLU(0.1, inplace=True),
    )


def resized(image: Tensor, size: Sequence[int]) -> Tensor:
    larger: Tensor = functional.interpolate(image, tuple(size), mode="bilinear")
    return larger


def fast_layers(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, layer_dtype(device) == torch.bfloat16)


def log_modes(wavelengths_nm: Sequence[float], correlation_nm: float) -> Tensor:
    """Smooth modes (bands, modes) of a log spectrum, each scaled by its standard deviation."""
    return 0.5 * smooth_modes(_MODE_COUNT, correlation_nm, wavelengths_nm, centred=False)


class Hourglass(nn.Module):
    """Returns `widths[0]` features at its input's size. Each further width halves the size."""

    def __init__(
        self, inputs: int, widths: Sequence[int], size: Sequence[int], *, with_skips: bool = False
    ) -> None:
        super().__init__()
        self._with_skips = with_skips
        # Batch normalisation needs several pixels at the coarsest scale.
        scales = list(pairwise(widths))[: max((max(size) - 1).bit_length() - 2, 0)]
        self.enter = layer(inputs, widths[0])
        self.down = nn.ModuleList(layer(finer, coarser, 2) for finer, coarser in scales)
        self.narrow = nn.ModuleList(nn.Conv2d(coarser, finer, 1) for finer, coarser in scales[::-1])
        self.up = nn.ModuleList()
        for finer, _ in scales[::-1]:
            depth = 1 if with_skips and finer == widths[0] else 2
            self.up.append(nn.Sequential(*(layer(finer, finer) for _ in range(depth))))

    def forward(self, code: Tensor) -> Tensor:
        features: Tensor = self.enter(code)
        passed = []
        for down in self.down:
            passed.append(features)
            features = down(features)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            skip = passed.pop()
            features = resized(narrow(features), skip.shape[2:])
            features = up(features.add_(skip) if self._with_skips else features)
        return features

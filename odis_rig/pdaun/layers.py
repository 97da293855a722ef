"""Plain building blocks."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def halving(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, 2, 1)


def zeroed(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """Initialise a layer to zero, so that training starts from the physical model's result."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def local_mean(image: Tensor, side_px: int) -> Tensor:
    reach = side_px // 2
    padded = functional.pad(image, (reach, reach, reach, reach), mode="replicate")
    return padded.unfold(2, side_px, 1).mean(4).unfold(3, side_px, 1).mean(4)


def normalised(features: Tensor) -> Tensor:
    channels_last = features.permute(0, 2, 3, 1)
    return functional.layer_norm(channels_last, [features.shape[1]]).permute(0, 3, 1, 2)


def stacked(inputs: list[Tensor], weight: Tensor) -> Tensor:
    """Join inputs in the layout that convolutions are fastest in, and in a layer's precision."""
    joined = torch.cat([part.to(weight.dtype) for part in inputs], 1)
    return joined.contiguous(memory_format=torch.channels_last)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(conv(width, width), nn.SiLU(), zeroed(conv(width, width)))

    def forward(self, features: Tensor) -> Tensor:
        changed: Tensor = features + self.branch(features)
        return changed


class Doubling(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.spread = nn.ConvTranspose2d(inputs, outputs, 2, 2)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        doubled: Tensor = self.spread(coarse)
        return skip + doubled[:, :, : skip.shape[2], : skip.shape[3]]

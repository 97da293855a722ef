"""The layers before and after the last solve. They work on pixels binned by two."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.pdaun.layers import Doubling, conv, halving, stacked, zeroed

_WIDTH, _BOTTOM_WIDTH = 48, 64


class Gated(nn.Module):
    """A gated residual block. Colour depends on PAN's edges as a product, which plain layers learn
    slowly."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv(width, width)
        self.gate = nn.Conv2d(width, width, 1)
        self.second = zeroed(conv(width, width))

    def forward(self, features: Tensor) -> Tensor:
        gated = functional.silu(self.first(features)) * torch.tanh(1 + self.gate(features))
        changed: Tensor = features + self.second(gated)
        return changed


class Unbinning(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.head = zeroed(nn.Conv2d(_WIDTH, 4 * outputs, 1))

    def forward(self, features: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.head(features).contiguous(), 2).float()


class Steering(nn.Module):
    """Returns the solve's controls, and its own last features."""

    def __init__(self, inputs: int, controls: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(inputs, _WIDTH, 4, 2, 1)
        self.encode = Gated(_WIDTH)
        self.bottom = nn.Sequential(
            halving(_WIDTH, _BOTTOM_WIDTH), Gated(_BOTTOM_WIDTH), Gated(_BOTTOM_WIDTH)
        )
        self.up = Doubling(_BOTTOM_WIDTH, _WIDTH)
        self.decode = Gated(_WIDTH)
        self.leave = Unbinning(controls)

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        features = self.encode(self.stem(stacked(inputs, self.stem.weight)))
        features = self.decode(self.up(self.bottom(features), features))
        return self.leave(features), features


class Correction(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(inputs, _WIDTH, 4, 2, 1)
        self.decode = nn.Sequential(Gated(_WIDTH), Gated(_WIDTH), Unbinning(outputs))

    def forward(self, inputs: list[Tensor], memory: Tensor) -> Tensor:
        maps: Tensor = self.decode(memory + self.stem(stacked(inputs, self.stem.weight)))
        return maps

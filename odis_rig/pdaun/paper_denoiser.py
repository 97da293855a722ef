"""A stage's prior at the paper's size: a U of Transformer blocks over all bands and pixels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.pdaun.layers import conv, normalised, stacked, zeroed
from odis_rig.pdaun.transformer import Dadc

_EXPANSION = 4
_BLOCKS = (1, 2, 2)
"""The number of blocks at each scale, finest first, in both the encoder and the decoder."""


class _SpectralAttnPH(nn.Module):
    """Attention between channels, whose keys and values PAN modulates: linear in the pixels."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.from_spectra = nn.Conv2d(width, 3 * width, 1)
        self.from_pan = nn.Conv2d(width, 2 * width, 1)
        self.sharpness = nn.Parameter(torch.ones(heads))
        self.local = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.out = zeroed(nn.Conv2d(width, width, 1))

    def forward(self, features: Tensor, guide: Tensor) -> Tensor:
        query, key, value = self.from_spectra(features).chunk(3, 1)
        likeness, gate = self.from_pan(guide).chunk(2, 1)
        value = value * gate.sigmoid()
        split = (len(value), self.heads, -1, value.shape[2] * value.shape[3])
        query, key = (
            functional.normalize(part.reshape(split), dim=3) for part in (query, key + likeness)
        )
        attention = (query @ key.mT * self.sharpness[:, None, None]).softmax(3)
        mixed: Tensor = self.out(
            self.local(value) + (attention @ value.reshape(split)).view_as(value)
        )
        return mixed


class _Depthwise(nn.Conv2d):
    """The plain depth-wise convolution that replaces DADC in the ablation."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, padding=1, groups=width)

    def forward(self, features: Tensor, guide: Tensor | None = None) -> Tensor:
        return super().forward(features)


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, dadc: bool) -> None:
        super().__init__()
        hidden = _EXPANSION * width
        self.attention = _SpectralAttnPH(width, heads)
        self.widen = nn.Conv2d(width, hidden, 1)
        self.align = Dadc(hidden, width, groups=hidden) if dadc else _Depthwise(hidden)
        self.narrow = zeroed(nn.Conv2d(hidden, width, 1))

    def forward(self, features: Tensor, guide: Tensor) -> Tensor:
        features = features + self.attention(normalised(features), guide)
        aligned = self.align(functional.gelu(self.widen(normalised(features))), guide)
        changed: Tensor = features + self.narrow(functional.gelu(aligned))
        return changed


class _Level(nn.Module):
    """One scale of the U, with all coarser ones inside it."""

    def __init__(self, width: int, scale: int, dadc: bool) -> None:
        super().__init__()
        self.encode = nn.ModuleList(_Block(width, 2**scale, dadc) for _ in range(_BLOCKS[scale]))
        self.inner = _Level(2 * width, scale + 1, dadc) if scale + 1 < len(_BLOCKS) else None
        if self.inner:
            self.down = nn.Conv2d(width, 2 * width, 4, 2, 1)
            self.up = nn.ConvTranspose2d(2 * width, width, 2, 2)
            self.fuse = nn.Conv2d(2 * width, width, 1)
            self.decode = nn.ModuleList(_Block(width, 2**scale, dadc) for _ in self.encode)

    def forward(self, features: Tensor, guides: list[Tensor]) -> Tensor:
        for block in self.encode:
            features = block(features, guides[0])
        if self.inner:
            coarse = self.up(self.inner(self.down(features), guides[1:]))
            features = self.fuse(torch.cat([features, coarse], 1))
            for block in self.decode:
                features = block(features, guides[0])
        return features


class PaperDenoiser(nn.Module):
    """Returns a correction to a cube, whose sides must be multiples of four."""

    def __init__(self, bands: int, width: int, dadc: bool) -> None:
        super().__init__()
        self.enter = conv(2 * bands + 1, width)
        self.levels = _Level(width, 0, dadc)
        self.leave = zeroed(conv(width, bands))

    def forward(self, inputs: list[Tensor], guides: list[Tensor]) -> Tensor:
        """`inputs` are the cube, the back-projected residual and the noise level."""
        change: Tensor = self.leave(
            self.levels(self.enter(stacked(inputs, self.enter.weight)), guides)
        )
        return change.float().contiguous()

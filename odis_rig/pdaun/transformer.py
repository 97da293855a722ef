"""The paper's Transformer block: PAN–hyperspectral attention, then a feed-forward with DADC."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.pdaun.layers import Residual, normalised, zeroed

_HEADS = 2
_MOST_SCORES = 2**22


class AttnPH(nn.Module):
    """Pixels that look alike in PAN and in colour share their spectral features.

    `span` is "rows", "columns" or "frame". A penalty on distance stands in for a position
    code, so that the module works at any frame size.
    """

    def __init__(self, width: int, guide_width: int, span: str) -> None:
        super().__init__()
        self.span = span
        self.heads = _HEADS
        self.most_scores = _MOST_SCORES
        self.from_spectra = nn.Conv2d(width, 3 * width, 1)
        self.from_pan = nn.Conv2d(guide_width, width, 1)
        self.out = zeroed(nn.Conv2d(width, width, 1))

    def forward(self, features: Tensor, guide: Tensor) -> Tensor:
        by_column = self.span == "columns"
        order = [0, 3, 2, 1] if by_column else [0, 2, 3, 1]
        query, key, value = self.from_spectra(features).permute(order).chunk(3, 3)
        likeness = self.from_pan(guide).permute(order)
        lines = value.shape[1] if self.span == "frame" else 1
        tokens = lines * value.shape[2]
        split = [-1, tokens, self.heads, value.shape[3] // self.heads]
        query = ((query + likeness) * split[3] ** -0.5).reshape(split).transpose(1, 2)
        key = (key + likeness).reshape(split).permute(0, 2, 3, 1)
        values = value.reshape(split).transpose(1, 2)
        # On a CPU this trains several times faster than torch's fused attention. Queries go in
        # blocks, which bounds the memory of a large frame.
        block = max(self.most_scores // (len(query) * self.heads * tokens), 1)
        index = torch.arange(tokens, device=value.device)
        parts: list[Tensor] = []
        for first in range(0, tokens, block):
            penalty = self._distance_penalty(index[first : first + block], index, value)
            parts.append((query[:, :, first : first + block] @ key + penalty).softmax(3) @ values)
        shared = torch.cat(parts, 2)
        shared = shared.transpose(1, 2).reshape(value.shape)
        mixed: Tensor = self.out(shared.permute([0, 3, 2, 1] if by_column else [0, 3, 1, 2]))
        return mixed

    def _distance_penalty(self, asking: Tensor, index: Tensor, value: Tensor) -> Tensor:
        length = value.shape[2]
        line = torch.div(index, length, rounding_mode="floor").float()
        place = (index % length).float()
        distance = (line[asking, None] - line).abs() + (place[asking, None] - place).abs()
        slopes = 0.3 * 0.2 ** torch.arange(self.heads, device=value.device)
        return (-slopes[None, :, None, None] * distance).to(value.dtype)


class Dadc(nn.Module):
    """Dispersion-aware deformable convolution: PAN steers a sub-pixel shift of each channel,
    and a gate keeps the shifts that help."""

    def __init__(self, width: int, guide_width: int, groups: int = 2) -> None:
        super().__init__()
        self.groups = groups
        self.project = nn.Conv2d(guide_width, width, 1)
        self.offsets = nn.Conv2d(2 * width, 2 * width, 3, padding=1, groups=groups)
        self.reach_px = nn.Parameter(torch.tensor([1.5]))
        self.excite = nn.Sequential(
            nn.Linear(width, width // 4), nn.SiLU(), nn.Linear(width // 4, width), nn.Sigmoid()
        )

    def forward(self, features: Tensor, guide: Tensor) -> Tensor:
        batch, width, rows, columns = features.shape
        # Each group of the convolution gets its share of both inputs.
        inputs = [self.project(guide), features]
        shares = [part.permute(0, 2, 3, 1).unflatten(3, (self.groups, -1)) for part in inputs]
        offsets = self.offsets(torch.cat(shares, 4).flatten(3).permute(0, 3, 1, 2))
        offsets = torch.tanh(offsets).contiguous().float().view(-1, 2, rows, columns)
        size = torch.tensor([columns, rows], device=features.device).view(2, 1, 1)
        across = torch.arange(columns, device=features.device).expand(rows, -1)
        down = torch.arange(rows, device=features.device)[:, None].expand(-1, columns)
        centres = (2 * torch.stack([across, down]) + 1) / size - 1
        reach = 2 * self.reach_px.float() / size
        places = torch.addcmul(centres, offsets, reach).permute(0, 2, 3, 1)
        planes = features.contiguous().float().view(-1, 1, rows, columns)
        shifted = functional.grid_sample(planes, places, padding_mode="border", align_corners=False)
        change = (shifted - planes).view(batch, width, rows, columns)
        change = change.to(features.dtype).contiguous(memory_format=torch.channels_last)
        gate: Tensor = self.excite(change.abs().mean((2, 3)))[:, :, None, None]
        return features + gate * change


class Block(nn.Module):
    def __init__(self, width: int, guide_width: int, span: str) -> None:
        super().__init__()
        self.local = Residual(width)
        self.attention = AttnPH(width, guide_width, span)
        self.narrow = nn.Conv2d(width, width // 4, 1)
        self.dadc = Dadc(width // 4, guide_width)
        self.gate = nn.Conv2d(width, width // 4, 1)
        self.widen = zeroed(nn.Conv2d(width // 4, width, 1))

    def forward(self, features: Tensor, guide: Tensor) -> Tensor:
        features = self.local(features)
        features = features + self.attention(normalised(features), guide)
        inputs = normalised(features)
        aligned = self.dadc(self.narrow(inputs), guide)
        changed: Tensor = features + self.widen(aligned * functional.silu(self.gate(inputs)))
        return changed

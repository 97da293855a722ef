"""A stage's prior: a U-shaped network on three scales, guided by the PAN pyramid."""

from torch import Tensor, nn
from torch.nn import functional

from odis_rig.pdaun.layers import Doubling, Residual, conv, halving, stacked, zeroed
from odis_rig.pdaun.transformer import Block


class PanPyramid(nn.Module):
    """Features of the frames alone, at the grid's scale and three coarser ones."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.enter = conv(inputs, width // 2)
        self.levels = nn.ModuleList(
            nn.Sequential(nn.SiLU(), halving(finer, width), Residual(width))
            for finer in (width // 2, width, width)
        )

    def forward(self, frames: list[Tensor]) -> list[Tensor]:
        guides = [self.enter(stacked(frames, self.enter.weight))]
        for level in self.levels:
            guides.append(level(guides[-1]))
        return guides


class Denoiser(nn.Module):
    """Returns `fine_outputs` maps on the grid, and `coarse_outputs` on the grid binned by two.

    It also returns its last features on the binned grid, which are the next stage's `memory`.
    """

    def __init__(
        self, inputs: int, fine_outputs: int, coarse_outputs: int, width: int, conditions: int
    ) -> None:
        super().__init__()
        first, second, third = 3 * width // 2, 2 * width, 2 * width
        self.enter = nn.Conv2d(inputs + width // 2, width, 1)
        self.condition = zeroed(nn.Linear(conditions, first))
        self.down_first = nn.Conv2d(width, first, 2, 2)
        self.from_pan = nn.Conv2d(width, first, 1)
        self.from_memory = zeroed(nn.Conv2d(first, first, 1))
        self.encode_first = Residual(first)
        self.down_second = halving(first, second)
        self.encode_second = Block(second, width, "rows")
        self.down_third = halving(second, third)
        self.bottom = nn.ModuleList(Block(third, width, span) for span in ("frame", "rows"))
        self.up_second = Doubling(third, second)
        self.decode_second = Block(second, width, "columns")
        self.up_first = Doubling(second, first)
        self.decode_first = Block(first, width, "columns")
        self.coarse_head = zeroed(nn.Conv2d(first, coarse_outputs, 1))
        self.up_fine = Doubling(first, width)
        self.decode_fine = Residual(width)
        self.fine_head = zeroed(nn.Conv2d(width, fine_outputs, 1))

    def forward(
        self,
        inputs: list[Tensor],
        history: list[Tensor],
        guides: list[Tensor],
        conditions: Tensor,
        memory: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.enter(stacked(inputs + guides[:1] + history, self.enter.weight))
        first = self.down_first(functional.silu(fine)) + self.from_pan(guides[1])
        if memory is not None:
            first = first + self.from_memory(memory)
        first = self.encode_first(
            first + self.condition(conditions.to(first.dtype))[:, :, None, None]
        )
        second = self.encode_second(self.down_second(first), guides[2])
        third = self.down_third(second)
        for block in self.bottom:
            third = block(third, guides[3])
        second = self.decode_second(self.up_second(third, second), guides[2])
        first = self.decode_first(self.up_first(second, first), guides[1])
        fine = self.decode_fine(self.up_fine(first, fine))
        maps, controls = self.fine_head(fine), self.coarse_head(first)
        return maps.contiguous().float(), controls.contiguous().float(), first

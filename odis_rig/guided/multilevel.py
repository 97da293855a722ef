"""An edge-aware multilevel preconditioner for a weighted Laplacian plus a diagonal.

Each level drops every other row and then swaps rows with columns. A dropped pixel is
interpolated from its two neighbours in proportion to its edge weights, so coarse levels keep
the picture's edges, and a large plain area moves as one. The levels' corrections are added.
"""

from torch import Tensor
from torch.nn import functional


def _restrict(fine: Tensor, upper: Tensor, lower: Tensor) -> Tensor:
    coarse, dropped = fine[:, :, ::2].clone(), fine[:, :, 1::2]
    coarse[:, :, : upper.shape[2]].addcmul_(upper, dropped)
    coarse[:, :, 1:].addcmul_(lower, dropped[:, :, : lower.shape[2]])
    return coarse


def _add_prolonged(fine: Tensor, coarse: Tensor, upper: Tensor, lower: Tensor) -> Tensor:
    fine[:, :, ::2].add_(coarse)
    dropped = fine[:, :, 1::2]
    dropped.addcmul_(upper, coarse[:, :, : upper.shape[2]])
    dropped[:, :, : lower.shape[2]].addcmul_(lower, coarse[:, :, 1:])
    return fine


def _swap(image: Tensor) -> Tensor:
    return image.transpose(2, 3).contiguous()


def _tent_response(taps: Tensor, width: int) -> Tensor:
    """The energy that kernels pass from a tent of this half-width, per unit of its area."""
    passed = functional.pad(taps, (0, 2 * width))
    for _ in range(2):  # a tent is two boxes in turn
        total = passed.cumsum(3)
        passed = total - functional.pad(total, (width, -width))
    return passed.square().sum(3).mean(1)[:, :, None, None] / width**3


class Multilevel:
    """`down` and `right` are each pixel's edge weights, and are zero at the far borders.

    The diagonal is `anchor`, plus `evidence` as far as the row kernels `taps` pass each scale.
    """

    def __init__(
        self, down: Tensor, right: Tensor, anchor: Tensor, evidence: Tensor, taps: Tensor
    ) -> None:
        self.inverse_diagonals: list[Tensor] = []
        self.uppers: list[Tensor] = []
        self.lowers: list[Tensor] = []
        while True:
            width = 1 << (len(self.uppers) // 2)
            degree = down + right + down.roll(1, 2) + right.roll(1, 3)
            diagonal = degree + anchor + 2 * evidence * _tent_response(taps, width)
            self.inverse_diagonals.append(diagonal.reciprocal())
            if down.shape[2] * down.shape[3] <= 16:
                break
            below = down[:, :, 1::2]
            above = down[:, :, ::2][:, :, : below.shape[2]]
            upper = above / (above + below)
            kept_rows = down.shape[2] - below.shape[2]
            lower = (1 - upper)[:, :, : kept_rows - 1]
            self.uppers.append(upper)
            self.lowers.append(lower)
            in_series = functional.pad(upper * below, (0, 0, 0, kept_rows - below.shape[2]))
            down, right = _swap(_restrict(right, upper, lower)), _swap(in_series)
            anchor = _swap(_restrict(anchor, upper, lower))
            evidence = _swap(_restrict(evidence, upper, lower))

    def apply(self, residual: Tensor) -> Tensor:
        residuals = [residual]
        for level in range(len(self.uppers)):
            residuals.append(
                _swap(_restrict(residuals[-1], self.uppers[level], self.lowers[level]))
            )
        correction = residuals[-1] * self.inverse_diagonals[-1]
        for level in range(len(self.uppers) - 1, -1, -1):
            correction = _add_prolonged(
                residuals[level] * self.inverse_diagonals[level],
                _swap(correction),
                self.uppers[level],
                self.lowers[level],
            )
        return correction

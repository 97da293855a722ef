"""An orthonormal basis in which cubes are sparse: Symmlet-8 wavelets ⊗ the spectral DFT."""

import torch
from torch import Tensor

_SYMMLET_8 = (
    -0.0033824159510061256,
    -0.0005421323317911481,
    0.03169508781149298,
    0.007607487324917605,
    -0.1432942383508097,
    -0.061273359067658524,
    0.4813596512583722,
    0.7771857517005235,
    0.3644418948353314,
    -0.05194583810770904,
    -0.027219029917056003,
    0.049137179673607506,
    0.003808752013890615,
    -0.01495225833704823,
    -0.0003029205147213668,
    0.0018899503327594609,
)
LEVELS = 4


def _level_matrix(length: int) -> Tensor:
    """One periodic level: the approximation, then the detail. An odd last sample is kept."""
    low = torch.tensor(_SYMMLET_8, dtype=torch.float64)
    high = -low.flip(0) * (-1) ** torch.arange(len(low))
    half = length // 2
    samples = (2 * torch.arange(half)[:, None] + len(low) // 2 - torch.arange(len(low))) % (
        2 * half
    )
    matrix = torch.zeros(length, length, dtype=torch.float64)
    matrix[-1, -1] = length % 2
    matrix[:half].scatter_add_(1, samples, low.expand(half, -1))
    matrix[half : 2 * half].scatter_add_(1, samples, high.expand(half, -1))
    return matrix


class SparseBasis:
    """The basis for cubes with the shape (bands, rows, columns), type and device of `like`.

    The wavelets are laid out as in `pywt.coeffs_to_array`, for the mode "periodization".
    """

    def __init__(self, like: Tensor, levels: int = LEVELS) -> None:
        self._band_count, rows, columns = like.shape
        self._levels = [
            (_level_matrix(rows >> level).to(like), _level_matrix(columns >> level).to(like))
            for level in range(levels)
            if min(rows, columns) >> level > 1
        ]

    def analyse(self, cube: Tensor) -> Tensor:
        """Return the complex coefficients, without the redundant negative frequencies."""
        planes = cube.clone()
        for down, across in self._levels:
            corner = planes[:, : len(down), : len(across)]
            corner.copy_(down @ corner @ across.T)
        coefficients: Tensor = torch.fft.rfft(planes, dim=0, norm="ortho")
        return coefficients

    def synthesise(self, coefficients: Tensor) -> Tensor:
        planes: Tensor = torch.fft.irfft(coefficients, self._band_count, 0, "ortho").contiguous()
        for down, across in reversed(self._levels):
            corner = planes[:, : len(down), : len(across)]
            corner.copy_(down.T @ corner @ across)
        return planes

    def shrunk(self, coefficients: Tensor, threshold: float) -> Tensor:
        """Soft thresholding, which keeps each phase. The coarsest approximation is not sparse."""
        parts = torch.view_as_real(coefficients)
        kept = (1 - threshold / torch.hypot(*parts.unbind(-1)).clamp_(min=1e-30)).clamp_(min=0)
        down, across = self._levels[-1]
        kept[:, : len(down) // 2, : len(across) // 2] = 1
        return coefficients * kept

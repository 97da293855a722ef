"""Cameras that code each band with a mask and then shift it, as linear maps."""

import torch
from torch import Tensor


class CodedFrame:
    """Band k passes `code[k]`, and lands `k * step_px` columns to the right of band 0.

    `code` and a cube are (bands, rows, columns), and the frame is as wide as the light goes. One
    mask for all bands is SD-CASSI or PMVIS; a mask that slides from band to band, with no step,
    is DD-CASSI; an open code is ODIS.
    """

    def __init__(self, code: Tensor, step_px: int) -> None:
        self.code = code
        self.step_px = step_px

    def forward(self, cube: Tensor) -> Tensor:
        bands, rows, columns = self.code.shape
        frame = cube.new_zeros(rows, columns + self.step_px * (bands - 1))
        for index, (band, mask) in enumerate(zip(cube, self.code, strict=True)):
            frame.narrow(1, index * self.step_px, columns).addcmul_(band, mask)
        return frame

    def adjoint(self, frame: Tensor) -> Tensor:
        return torch.mul(self.seen_by_bands(frame), self.code, out=frame.new_empty(self.code.shape))

    def seen_by_bands(self, frame: Tensor) -> Tensor:
        """For each voxel, the frame's value where it would land."""
        frame = frame.contiguous()
        return frame.as_strided(self.code.shape, (self.step_px, frame.stride(0), 1))


class Cassi(CodedFrame):
    """The single-disperser camera (SD-CASSI): one `mask` (rows, columns) codes every band."""

    def __init__(self, mask: Tensor, step_px: int, band_count: int) -> None:
        super().__init__(mask.expand(band_count, -1, -1), step_px)
        self.mask = mask
        self.band_count = band_count
        self.gram = self.forward(self.code)
        """The diagonal of HHᵀ, as a frame. HHᵀ is diagonal, because no voxel reaches two pixels."""

    def data_step(self, prior: Tensor, frame: Tensor, rho: float) -> Tensor:
        """The cube x that minimises  |Hx − frame|² + ρ|x − prior|²,  for ρ > 0."""
        return prior + self.adjoint((frame - self.forward(prior)) / (self.gram + rho))

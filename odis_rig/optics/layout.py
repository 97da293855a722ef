"""Conversion between the camera's frames and the solvers' grid.

The solvers see one geometry: dispersion exactly along the rows with blue to the left, sides that
are multiples of eight, and extra columns for the light that comes from outside the field.
"""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.compute.processor import CPU
from odis_rig.core.images import peak_level
from odis_rig.core.measurement import CorrectedFrame, Measurement, Variance
from odis_rig.core.threads import side_by_side
from odis_rig.core.values import Floats, Mask, Pixels
from odis_rig.optics.forward import ForwardModel
from odis_rig.optics.grid import Grid, by_blocks, paired
from odis_rig.optics.resampling import Rectification

BLOCK_PX = 8
_DARKEST = 1e-3
_NOISY_VARIANCE = 1e-3
"""The relative variance at the peak above which deblurring adds more noise than it gains."""
_OUTSIDE_GUESS = 0.03
"""Added to PAN where it is unknown, so that light can be found there beside a dark edge."""


def _local_mean(image: Floats) -> Floats:
    """The mean over 5 × 5 pixels, counting only those inside the image."""
    down, right = (np.convolve(np.ones(length), np.ones(5))[2:-2] for length in image.shape)
    ones = np.ones(5, np.float32)
    sums = np.asarray(
        cv2.sepFilter2D(image, -1, ones, ones, borderType=cv2.BORDER_CONSTANT), np.float32
    )
    sums /= down.astype(np.float32)[:, None]
    sums /= right.astype(np.float32)
    return sums


class Layout:
    def __init__(self, measurement: Measurement, device: torch.device = CPU) -> None:
        self._measurement = measurement
        self.device = device
        curves = [frame.dispersion for frame in measurement.frames]
        self._along_rows = curves[0].axis == "rows"
        self._mirrored = curves[0].mean_step_px < 0
        self._rows, self._columns = self._turned(measurement.frames[0].pixels).shape
        self._pan_columns = self._turned(measurement.pan.pixels).shape[1]
        # In the paper's layout a band is one wavelength, and outside the field is dark.
        self._is_closed = self._pan_columns < self._columns
        self._rectification, self._shape = None, (self._rows, self._columns)
        if any(curve.field or curve.tilt_deg or curve.cross_shift_px for curve in curves):
            self._rectification = Rectification(curves, self._shape)
            curves = [self._rectification.curve(index) for index in range(len(curves))]
            self._shape, self._to_pan = self._rectification.shape, self._rectification.to_pan()
        self.model = ForwardModel(
            [curve.scaled(-1) if self._mirrored else curve for curve in curves],
            self._pan_columns,
            paper_layout=self._is_closed,
            margin_multiple=BLOCK_PX,
        )
        self.left_px = self.model.left_px

    @property
    def lit_columns(self) -> slice:
        """The columns of the grid that can hold light."""
        columns = self._shape[1]
        if not self._is_closed:
            return slice(0, self.left_px + columns + -columns % BLOCK_PX + self.model.right_px)
        first = self.left_px + self._mirrored * (columns - self._pan_columns)
        return slice(first, first + self._pan_columns)

    def denoised_pan(self, denoise: Callable[[Floats, Variance], Floats]) -> Floats:
        """Denoise PAN in the grid's orientation, so that the camera's mounting has no effect."""
        frame, step = self._measurement.pan, -1 if self._mirrored else 1
        assert frame.variance
        turned = np.ascontiguousarray(self._turned(frame.pixels)[:, ::step])
        return np.ascontiguousarray(self._turned(denoise(turned, frame.variance)[:, ::step]))

    def grid(
        self,
        denoised_pan: Floats,
        darkest: float = _DARKEST,
        *,
        bins_rows: bool = False,
        in_half_bands: bool = False,
    ) -> Grid:
        """Build the grid. `bins_rows` bins each frame's rows by two, which halves the memory."""
        measurement, peak = self._measurement, peak_level(denoised_pan)
        pan, seen = self._placed(CorrectedFrame(denoised_pan, measurement.pan.valid), peak)
        margins = (self.left_px, self.model.right_px, 0, 0)
        if self._is_closed:
            seen[..., self._shape[1] :] = 1
            pan = functional.pad(pan.clamp(min=darkest), margins, value=_DARKEST)
        else:
            pan = functional.pad(pan.clamp(min=darkest), margins, mode="replicate")
        unknown = 1 - functional.pad(seen, margins, value=self._is_closed)
        taps = self.model.half_band_taps() if in_half_bands else self.model.taps
        pan, taps = pan + _OUTSIDE_GUESS * unknown, taps.float().to(self.device)
        for index in range(len(measurement.frames)):
            one = Grid(pan, unknown, *self._dispersed(index, peak), taps)
            one = paired(one, 2) if bins_rows else one
            if index == 0:
                stacks = pan.new_empty(3, 1, len(measurement.frames), *one.dispersed.shape[2:])
            for stack, image in zip(stacks, (one.dispersed, one.valid, one.variance), strict=True):
                stack[:, index] = image[:, 0]
        return Grid(one.pan, one.unknown, stacks[0], stacks[1], stacks[2], taps)

    def placed_mask(self, mask: Mask) -> Tensor:
        """An area of the PAN frame, as ones on the extended grid."""
        _, placed = self._placed(CorrectedFrame(self._measurement.pan.pixels, mask), 1)
        return functional.pad(placed, (self.left_px, self.model.right_px))

    def pan_noise(self, denoised_pan: Floats) -> Tensor:
        """PAN's standard deviation and the noise that was removed, on the extended grid."""
        frame, peak = self._measurement.pan, peak_level(denoised_pan)
        assert frame.variance
        sigma = np.sqrt(frame.variance.slope * denoised_pan.clip(0) + frame.variance.floor)
        images = (
            CorrectedFrame(image, frame.valid) for image in (sigma, frame.pixels - denoised_pan)
        )
        placed = [torch.mul(*self._placed(image, peak)) for image in images]
        return functional.pad(torch.cat(placed, 1), (self.left_px, self.model.right_px))

    def bands(self, colour: Tensor, weight_pan: Tensor, denoised_pan: Floats) -> Floats:
        """Split each PAN pixel into bands, by the brightness-weighted colour around it."""
        bands = np.empty((colour.shape[1], *denoised_pan.shape), np.float32)
        total = by_blocks(lambda part: part.clamp(min=1e-6).sum(1, keepdim=True), colour)
        per_light = denoised_pan.clip(0) / self.on_pan_pixels(total * weight_pan)
        shares, weight = colour[0].cpu().numpy(), weight_pan[0, 0].cpu().numpy()

        def fill(index: int) -> None:
            light = np.maximum(shares[index], np.float32(1e-6)) * weight
            np.multiply(self._from_grid(light), per_light, out=bands[index])

        side_by_side(fill, range(len(bands)))
        return bands

    def on_pan_pixels(self, field: Tensor) -> Floats:
        """Bring a (1, 1, rows, columns) field, binned by two or not, back to the frames."""
        return self._from_grid(field[0, 0].cpu().numpy())

    def unplaced(self, image: Tensor) -> Floats:
        """Bring one (rows, columns) image of the grid back to the frames."""
        return self._unplaced(image.cpu().numpy())

    def _from_grid(self, image: Floats) -> Floats:
        if len(image) < self._shape[0] + -self._shape[0] % BLOCK_PX:
            image = np.asarray(cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR))
        return self._unplaced(image)

    def _unplaced(self, image: Pixels) -> Floats:
        field = image[: self._shape[0], self.left_px :][:, : self._shape[1]]
        field = field[:, ::-1] if self._mirrored else field
        if self._rectification:
            field = self._to_pan.image(field, cv2.INTER_LINEAR)
        return self._turned(field[:, : self._pan_columns])

    def _turned(self, image: Pixels) -> Pixels:
        return image.T if self._along_rows else image

    def _dispersed(self, index: int, peak: float) -> tuple[Tensor, Tensor, Tensor]:
        frame = self._measurement.frames[index]
        dispersed, valid = self._placed(frame, peak, index)
        signal = torch.from_numpy(_local_mean(dispersed[0, 0].cpu().numpy())).to(dispersed)
        noise = (frame.variance or Variance(0, 0)).scaled(1 / peak)
        return (
            dispersed,
            valid,
            signal.clamp_(min=0).mul_(noise.slope).add_(noise.floor)[None, None],
        )

    def _placed(
        self, frame: CorrectedFrame, peak: float, index: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """Resample PAN or dispersed frame `index` to the grid. Return its pixels and validity."""
        pixels, valid = self._turned(frame.pixels / np.float32(peak)), self._turned(frame.valid)
        dark = (0, 0), (0, self._columns - pixels.shape[1])
        pixels, valid = np.pad(pixels, dark), np.pad(valid, dark, constant_values=True)
        if rectification := self._rectification:
            warp = rectification.from_pan() if index is None else rectification.from_frame(index)
            noise = (self._measurement.pan.variance or Variance(0, 0)).scaled(1 / peak)
            undone = 1 / (1 + (noise.slope + noise.floor) / _NOISY_VARIANCE)
            pixels = rectification.equally_blurred(warp.light(pixels), index, undone)
            valid = warp.mask(valid)
        if self._mirrored:
            pixels, valid = pixels[:, ::-1], valid[:, ::-1]
        blocks = [(0, -length % BLOCK_PX) for length in pixels.shape]
        placed, good = (
            torch.from_numpy(image).to(self.device, torch.float32).contiguous()[None, None]
            for image in (np.pad(pixels, blocks, mode="edge"), np.pad(valid, blocks))
        )
        return placed, good

"""Between the camera's frames and the solvers' grid.

The solvers see one geometry: dispersion exactly along the rows with blue to the left, sides that
divide by eight, and extra columns for the light that comes from outside the field.
"""

import math

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from odis_rig.core.measurement import DispersedFrame, Measurement, Variance
from odis_rig.core.values import Floats, Pixels
from odis_rig.optics.forward import ForwardModel
from odis_rig.optics.grid import Grid, doubled
from odis_rig.optics.processor import CPU

BLOCK_PX = 8
_DARKEST = 1e-3
_OUTSIDE_GUESS = 0.03


def peak_level(pan: Floats) -> float:
    """The level of the brightest PAN pixels, leaving out glints but not a few small sources."""
    return max(float(np.quantile(pan, 0.999)), float(pan.max()) / 8)


class Layout:
    def __init__(self, measurement: Measurement, device: torch.device = CPU) -> None:
        self._measurement = measurement
        self._device = device
        dispersion = measurement.frames[0].dispersion
        self._along_rows = dispersion.axis == "rows"
        self._mirrored = dispersion.mean_step_px < 0
        self._rows, self._columns = self._turned(measurement.frames[0].pixels).shape
        self._pan_columns = self._turned(measurement.pan.pixels).shape[1]
        # In the paper's layout a band is one wavelength, and outside the field is dark.
        self._is_closed = self._pan_columns < self._columns
        sign = -1 if self._mirrored else 1
        self._model = ForwardModel(
            [frame.dispersion.scaled(sign) for frame in measurement.frames],
            self._pan_columns,
            paper_layout=self._is_closed,
            margin_multiple=BLOCK_PX,
        )
        self.left_px = self._model.left_px
        self._slope = sign * math.tan(math.radians(dispersion.tilt_deg))
        self._lift_px = math.ceil(abs(self._slope) * self._columns / 2)

    @property
    def lit_columns(self) -> slice:
        """Of the grid: those that can hold light."""
        if not self._is_closed:
            margins_px = self._model.left_px + self._model.right_px
            return slice(0, margins_px + self._columns + -self._columns % BLOCK_PX)
        first = self.left_px + self._mirrored * (self._columns - self._pan_columns)
        return slice(first, first + self._pan_columns)

    def grid(self, denoised_pan: Floats, darkest: float = _DARKEST) -> Grid:
        measurement, peak = self._measurement, peak_level(denoised_pan)
        pan = self._placed(denoised_pan / peak).clamp(min=darkest)
        seen = self._placed_mask(measurement.pan.valid, fill=self._is_closed)
        margins = (self._model.left_px, self._model.right_px, 0, 0)
        if self._is_closed:
            pan, seen = (
                functional.pad(pan, margins, value=_DARKEST),
                functional.pad(seen, margins, value=1),
            )
        else:
            pan, seen = (
                functional.pad(pan, margins, mode="replicate"),
                functional.pad(seen, margins),
            )
        frames = [self._placed_frame(frame, peak) for frame in measurement.frames]
        dispersed, valid, variance = (torch.cat(images, 1) for images in zip(*frames, strict=True))
        taps = self._model.taps.float().to(self._device)
        return Grid(pan + _OUTSIDE_GUESS * (1 - seen), 1 - seen, dispersed, valid, variance, taps)

    def _placed_frame(self, frame: DispersedFrame, peak: float) -> tuple[Tensor, Tensor, Tensor]:
        cross_px = frame.dispersion.cross_shift_px
        dispersed = self._placed(frame.pixels / peak, cross_px)
        signal = functional.avg_pool2d(dispersed, 5, 1, 2, count_include_pad=False).clamp(min=0)
        noise = (frame.variance or Variance(0, 0)).scaled(1 / peak)
        valid = self._placed_mask(frame.valid, cross_px, fill=False)
        return dispersed, valid, noise.slope * signal + noise.floor

    def bands(self, colour: Tensor, binned_pan: Tensor, denoised_pan: Floats) -> Floats:
        """Share out each pixel of PAN by the colour around it, where bright pixels count most."""
        bands = np.empty((colour.shape[1], *denoised_pan.shape), np.float32)
        for band, share in zip(bands, colour.split(1, 1), strict=True):
            band[:] = self.on_pan_pixels(share.clamp(min=1e-6) * binned_pan)
        bands *= denoised_pan.clip(0) / bands.sum(0)
        return bands

    def on_pan_pixels(self, binned_field: Tensor) -> Floats:
        """Bring one (1, 1, rows, columns) field of the grid binned by two back to the frames."""
        return self.unplaced(doubled(binned_field)[0, 0])

    def unplaced(self, image: Tensor) -> Floats:
        """Bring one (rows, columns) image of the grid back to the frames."""
        field: Pixels = image[:, self.left_px :].cpu().numpy()
        if self._slope:
            field = self._sheared(field, -self._slope, self._lift_px, self._rows, cv2.INTER_LINEAR)
        field = field[: self._rows, : self._columns]
        field = (field[:, ::-1] if self._mirrored else field)[:, : self._pan_columns]
        return self._turned(field)

    def _turned(self, image: Pixels) -> Pixels:
        return image.T if self._along_rows else image

    def _placed(self, image: Pixels, cross_px: float = 0.0) -> Tensor:
        image = self._turned(image).astype(np.float32, copy=False)
        image = np.pad(image, ((0, 0), (0, self._columns - image.shape[1])))
        image = image[:, ::-1] if self._mirrored else image
        if self._slope or cross_px:
            rows = self._rows + 2 * self._lift_px
            image = self._sheared(
                image, self._slope, cross_px - self._lift_px, rows, cv2.INTER_CUBIC
            )
        padding = [(0, -length % BLOCK_PX) for length in image.shape]
        return torch.from_numpy(np.pad(image, padding, mode="edge"))[None, None].to(self._device)

    def _placed_mask(self, mask: Pixels, cross_px: float = 0.0, *, fill: bool) -> Tensor:
        """1 where the frame has a good pixel. `fill` stands for the columns that it lacks."""
        placed = self._placed(~mask, cross_px).abs() < 0.2
        placed[..., self._columns :] = fill
        rows, columns = (torch.arange(length, device=self._device) for length in placed.shape[2:])
        source_rows = rows[:, None] + cross_px - self._lift_px
        source_rows = source_rows + self._slope * (columns - self._columns / 2)
        is_inside = source_rows.gt(-0.6) & source_rows.lt(self._rows - 0.4)
        return torch.logical_and(placed, is_inside).float()

    def _sheared(
        self, image: Pixels, slope: float, offset_px: float, rows: int, interpolation: int
    ) -> Pixels:
        """Row r of the result follows the line through row r + offset at the middle column."""
        to_source = np.array([[1, 0, 0], [slope, 1, offset_px - slope * self._columns / 2]])
        return cv2.warpAffine(
            np.ascontiguousarray(image),
            to_source,
            (self._columns, rows),
            flags=interpolation | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

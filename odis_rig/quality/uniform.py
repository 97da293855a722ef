"""Resamples frames as if the optics were the same over the whole field, which the checks assume."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from odis_rig.core.dispersion import Dispersion
from odis_rig.core.measurement import DispersedFrame, Measurement
from odis_rig.core.values import Floats, Mask, Pixels

_NEGLIGIBLE_PX = 0.15


def turned(image: Pixels, dispersion: Dispersion) -> Pixels:
    """Transpose the image if necessary, so that the dispersion runs along its rows."""
    return image.T if dispersion.axis == "rows" else image


def mean_blur_px2(frame: DispersedFrame) -> float:
    places = np.meshgrid(*(np.linspace(0.1, 0.9, 5) * side for side in frame.pixels.shape[::-1]))
    return float(frame.dispersion.blur_px2(*places).mean())


@dataclass(frozen=True, eq=False)
class Uniform:
    """Frames in which each row is the PAN frame's row, dispersed by one curve."""

    pan: Floats
    frames: tuple[Floats, ...]
    curves: tuple[Dispersion, ...]

    @classmethod
    def of(
        cls, pan: Floats, frames: Sequence[DispersedFrame], *, white_noise: bool = False
    ) -> "Uniform":
        """Resample.

        `white_noise` uses nearest neighbours: less exact, but the noise stays white.
        """
        curves = tuple(frame.dispersion for frame in frames)
        pan = turned(pan, curves[0])
        images = tuple(turned(frame.pixels, curves[0]) for frame in frames)
        if pan.shape != images[0].shape or not any(
            one.field or one.greatest_cross_shift_px > _NEGLIGIBLE_PX for one in curves
        ):
            return cls(pan, images, curves)
        import cv2  # slow to import

        from odis_rig.optics.resampling import Rectification

        rectification = Rectification(curves, (pan.shape[0], pan.shape[1]))
        interpolation = cv2.INTER_NEAREST if white_noise else cv2.INTER_CUBIC
        seen = tuple(
            slice(grown - length + lost, max(length - lost, 0))
            for grown, length, lost in zip(
                rectification.shape, pan.shape, _lost_px(curves), strict=True
            )
        )
        return cls(
            rectification.from_pan().light(pan, interpolation)[seen],
            tuple(
                rectification.from_frame(index).light(image, interpolation)[seen]
                for index, image in enumerate(images)
            ),
            tuple(rectification.curve(index) for index in range(len(frames))),
        )

    @classmethod
    def marked(cls, measurement: Measurement, clipped: Sequence[Mask]) -> "Uniform":
        """Resample the frames, with NaN at the clipped pixels."""
        pan, *others = (
            np.where(mask, np.float32(np.nan), plane.pixels) if mask.any() else plane.pixels
            for plane, mask in zip(measurement.planes, clipped, strict=True)
        )
        frames = zip(measurement.frames, others, strict=True)
        return cls.of(pan, [replace(frame, pixels=one) for frame, one in frames])

    def whole_rows(self) -> "Uniform":
        """Drop the rows that hold NaN in any frame."""
        whole = np.isfinite(sum(image.sum(axis=1) for image in (self.pan, *self.frames)))
        if whole.all():
            return self
        return Uniform(self.pan[whole], tuple(one[whole] for one in self.frames), self.curves)


def _lost_px(curves: Sequence[Dispersion]) -> tuple[int, int]:
    """Return the margins, across and along, that the common shift moves off the sensor."""
    lost_px = np.zeros(2)
    for curve in curves:
        shape = curve.field.shape if curve.field else (1, 1)
        rows, columns = np.meshgrid(*(np.linspace(0, length - 1, 9) for length in shape))
        along_px, across_px = curve.offset_px(curve.bands.middle_nm, columns, rows)
        shared_px = (
            abs(across_px).max(),
            abs(along_px - curve.shift_px(curve.bands.middle_nm)).max(),
        )
        lost_px = np.maximum(lost_px, shared_px)
    return math.ceil(lost_px[0]), math.ceil(lost_px[1])

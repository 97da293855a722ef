"""A pair at half its resolution, for a quick cube."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from odis_rig.core.calibration import Calibration
from odis_rig.core.measurement import Frame, Measurement, Variance
from odis_rig.core.values import Mask, Pixels

PREVIEW_BINNING = 2
FrameT = TypeVar("FrameT", bound=Frame)


def binned_measurement(measurement: Measurement) -> Measurement:
    frames = (
        replace(_binned(frame), dispersion=frame.dispersion.binned(PREVIEW_BINNING))
        for frame in measurement.frames
    )
    known = tuple(replace(area, mask=binned_mask(area.mask)) for area in measurement.known)
    return replace(measurement, pan=_binned(measurement.pan), frames=tuple(frames), known=known)


def binned_mask(mask: Mask) -> Mask:
    """The pixels wholly inside it; if it is too thin for any, those that it fills most."""
    shares = _means(mask)
    return np.asarray((shares == shares.max()) & (shares > 0))


def _binned(frame: FrameT) -> FrameT:
    variance, pixels = frame.variance, PREVIEW_BINNING**2
    return replace(
        frame,
        pixels=_means(frame.pixels),
        valid=_means(frame.valid) == 1,
        variance=variance and Variance(variance.slope / pixels, variance.floor / pixels),
    )


def with_binned_shading(calibration: Calibration) -> Calibration:
    if (shading := calibration.planes.shading) is None:
        return calibration
    return replace(calibration, planes=replace(calibration.planes, shading=_means(shading)))


def _means(frame: Pixels) -> Pixels:
    rows, columns = (length // PREVIEW_BINNING for length in frame.shape)
    whole = frame[: rows * PREVIEW_BINNING, : columns * PREVIEW_BINNING]
    blocks = whole.reshape(rows, PREVIEW_BINNING, columns, PREVIEW_BINNING)
    return np.asarray(blocks.sum(1, dtype=np.float32).sum(2) / PREVIEW_BINNING**2)

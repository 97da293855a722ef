"""Bins a capture for a quick preview."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from odis_rig.core.calibration import Calibration
from odis_rig.core.images import block_means
from odis_rig.core.measurement import CorrectedFrame, Measurement, Variance
from odis_rig.core.method import Solver
from odis_rig.core.values import Mask

FrameT = TypeVar("FrameT", bound=CorrectedFrame)
_LONGEST_LIVE_PX = 512


@dataclass(frozen=True)
class LivePreview(Solver):
    """The solver for live colour, which must keep up with the stage."""

    preview: bool = True
    # The length of the frames' longer side.
    side_px: int = 0

    @property
    def binning(self) -> int:
        return 4 if self.side_px > 2 * _LONGEST_LIVE_PX else 2


def binned_measurement(measurement: Measurement, binning: int) -> Measurement:
    frames = tuple(
        replace(_binned(frame, binning), dispersion=frame.dispersion.binned(binning))
        for frame in measurement.frames
    )
    known = tuple(replace(area, mask=binned_mask(area.mask, binning)) for area in measurement.known)
    return replace(measurement, pan=_binned(measurement.pan, binning), frames=frames, known=known)


def binned_mask(mask: Mask, binning: int) -> Mask:
    """Return the binned pixels fully inside the mask, or else those that it fills most."""
    shares = block_means(mask, binning)
    return np.asarray((shares == shares.max()) & (shares > 0))


def _binned(frame: FrameT, binning: int) -> FrameT:
    variance, pixels = frame.variance, binning**2
    return replace(
        frame,
        pixels=block_means(frame.pixels, binning),
        valid=block_means(frame.valid, binning) == 1,
        variance=variance and Variance(variance.slope / pixels, variance.floor / pixels),
    )


def with_binned_shading(calibration: Calibration, binning: int) -> Calibration:
    if (shading := calibration.planes.shading) is None:
        return calibration
    planes = replace(calibration.planes, shading=block_means(shading, binning))
    return replace(calibration, planes=planes)

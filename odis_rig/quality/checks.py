"""Runs the checks on a corrected pair, and collects the changes of level and position.

Frames under about 100 px along the dispersion are not compared, except for exact equality.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from odis_rig.core.measurement import DispersedFrame, Measurement
from odis_rig.core.values import Floats, Mask
from odis_rig.core.verdict import Finding
from odis_rig.quality.aligned import Aligned
from odis_rig.quality.curve import check_curve
from odis_rig.quality.lamp import check_lamp
from odis_rig.quality.levels import check_clipping, check_light, plateau_level
from odis_rig.quality.order import check_identical, check_swap
from odis_rig.quality.rows import check_rows
from odis_rig.quality.uniform import Uniform

_COMPARISONS = ("identical", "swap", "curve", "lamp", "motion")


@dataclass(frozen=True)
class FrameComparison:
    findings: tuple[Finding, ...]
    lamp_ratio: float = 1.0
    """The dispersed frame's level divided by the PAN frame's."""
    moved_across_px: float = 0.0


def unusable_pixels(measurement: Measurement, bad: Mask | None) -> list[Mask]:
    """Return each frame's invalid pixels, except the bad pixels, which are already filled in."""
    return [~frame.valid if bad is None else ~(frame.valid | bad) for frame in measurement.planes]


def clipped_pixels(measurement: Measurement, bad: Mask | None) -> list[Mask]:
    """Return the clipped pixels of the PAN frame and of each dispersed frame."""
    masks = unusable_pixels(measurement, bad)
    if not masks[0].any() and (level := plateau_level(measurement.pan.pixels)) is not None:
        return [frame.pixels >= level for frame in measurement.planes]
    return masks


def check_each_frame(
    measurement: Measurement, clipped: Sequence[Mask], *, repeated: bool = False
) -> tuple[Finding, ...]:
    """Run the checks that need no dispersion curve, and stop at the first refusal.

    `repeated` says that the recorded frames are equal in every pixel.
    """
    findings = [check_clipping(measurement.pan.pixels, clipped)]
    if findings[-1].outcome != "refused":
        findings.append(check_light(measurement.pan.pixels))
    if findings[-1].outcome != "refused" and repeated:
        message = "The two frames are identical in every pixel. Give a PAN and a dispersed frame."
        findings.append(Finding(check="identical", outcome="refused", message=message))
    return tuple(findings)


def compare_frames(
    pan: Floats,
    frame: DispersedFrame,
    clipped: Sequence[Mask],
    band_nm: tuple[float, float] | None,
    *,
    level_known: bool,
    order_known: bool,
) -> FrameComparison:
    """Compare two frames. Stop at a refusal, because one fault would mislead the later checks."""
    recorded = aligned = Aligned.of(pan, frame, clipped)
    dispersion = frame.dispersion
    if dispersion.field:
        uniform = Uniform.of(pan, [frame], white_noise=True)
        dispersion = uniform.curves[0].model_copy(update={"axis": dispersion.axis})
        aligned = recorded.resampled(uniform)
    if not aligned.large_enough:
        message = "The frames are too small, compared with the length of the spectrum."
        return FrameComparison(
            tuple(
                Finding(check=name, outcome="cannot tell", message=message) for name in _COMPARISONS
            )
        )
    motion, moved_px = check_rows(aligned, dispersion)
    if motion.outcome == "refused":
        return FrameComparison((motion,))
    in_line = aligned.moved_back(round(dispersion.cross_shift_px + moved_px))
    findings = []
    for check, frames in (
        (check_identical, recorded),
        (partial(check_swap, order_known=order_known), in_line),
        (partial(check_curve, filtered=band_nm is not None), in_line),
    ):
        findings.append(check(frames))
        if findings[-1].outcome == "refused":
            return FrameComparison(tuple(findings))
    if level_known:
        return FrameComparison((*findings, motion), 1.0, moved_px)
    lamp, ratio = check_lamp(in_line)
    return FrameComparison((*findings, lamp, motion), ratio, moved_px)


def widest_frames(frames: Sequence[DispersedFrame]) -> list[int]:
    """Return the indices of the two widest frames, from opposite sides if possible."""
    steps_px = np.array([frame.dispersion.mean_step_px for frame in frames])
    first, *others = np.argsort(-abs(steps_px), kind="stable").tolist()
    opposite = [index for index in others if steps_px[index] * steps_px[first] < 0]
    return [first, *(opposite or others)[:1]]

"""From a pair to what the solvers take: corrected, judged, and refused where it is unsound."""

from dataclasses import replace

import numpy as np

from odis_rig.core.errors import UnsoundPairError
from odis_rig.core.measurement import DispersedFrame, Measurement
from odis_rig.core.pair import Pair
from odis_rig.core.verdict import Finding, Verdict
from odis_rig.quality.checks import Comparison, check_each_frame, clipped_pixels, compare_frames
from odis_rig.reconstruct.corrections import correct_frame, highlights, merged


def prepare(pair: Pair) -> tuple[Measurement, Verdict]:
    """Raises UnsoundPairError where the frames would give a wrong cube."""
    measurement, verdict = _examine(pair)
    if refusals := verdict.messages("refused"):
        raise UnsoundPairError(" ".join(refusals))
    return measurement, verdict


def judge(pair: Pair) -> Verdict:
    """The verdict alone, which refuses with no exception, and needs no measured calibration."""
    values = pair.calibration.values
    if not values.unknown:
        return _examine(pair)[1]
    assumed = replace(pair.calibration, values=values.model_copy(update={"unknown": ()}))
    measurement = merged(replace(pair, calibration=assumed))
    findings = check_each_frame(measurement, clipped_pixels(measurement, assumed.planes.bad_pixels))
    message = (
        f"The frames were not compared, as the {' and '.join(values.unknown)} must be measured."
    )
    return Verdict(
        findings=(*findings, Finding(check="calibration", outcome="warning", message=message))
    )


def _examine(pair: Pair) -> tuple[Measurement, Verdict]:
    measurement = merged(pair)
    if not all(np.isfinite(frame.pixels).all() for frame in measurement.planes):
        message = "The frames hold NaN or infinite values. Replace those pixels, or capture again."
        return measurement, Verdict(
            findings=(Finding(check="values", outcome="refused", message=message),)
        )
    clipped = clipped_pixels(measurement, pair.calibration.planes.bad_pixels)
    for frame, mask in zip(measurement.planes, clipped, strict=True):
        frame.valid[mask] = False
    findings = check_each_frame(
        measurement, clipped, repeated=np.array_equal(pair.pan, pair.dispersed)
    )
    if findings[-1].outcome != "refused":
        measurement, motion = _follow_motion(pair, measurement)
        findings += motion
    if findings[-1].outcome != "refused":
        frames = []
        for frame, mask in zip(measurement.frames, clipped[1:], strict=True):
            comparison = compare_frames(measurement.pan.pixels, frame, (clipped[0], mask))
            findings += comparison.findings
            frames.append(_undo_changes(frame, comparison))
        measurement = replace(measurement, frames=tuple(frames))
    return measurement, Verdict(findings=findings)


def _follow_motion(pair: Pair, measurement: Measurement) -> tuple[Measurement, tuple[Finding, ...]]:
    taken = pair.acquisition
    if pair.following_pan is None or taken is None or taken.following_pan is None:
        return measurement, ()
    from odis_rig.reconstruct.motion import at_dispersed_instant  # OpenCV is slow to import

    following, valid = correct_frame(pair.following_pan, pair.calibration)
    if pair.brackets:  # They have filled PAN's highlights, which is no change of the scene.
        valid &= ~highlights(pair.following_pan, pair)
    np.maximum(
        following, measurement.pan.pixels, out=following, where=~valid & measurement.pan.valid
    )
    start = taken.pan.instant
    to_dispersed, to_following = (
        taken.dispersed.instant - start,
        taken.following_pan.instant - start,
    )
    in_order = start < taken.dispersed.instant < taken.following_pan.instant  # clocks get reset
    fraction = to_dispersed / to_following if in_order else 0.5
    measurement, finding = at_dispersed_instant(measurement, following, fraction)
    return measurement, (finding,)


def _undo_changes(frame: DispersedFrame, comparison: Comparison) -> DispersedFrame:
    cross_shift_px = frame.dispersion.cross_shift_px + comparison.moved_across_px
    scale = 1 / comparison.lamp_ratio
    return replace(
        frame,
        pixels=frame.pixels * np.float32(scale),
        variance=frame.variance and frame.variance.scaled(scale),
        dispersion=frame.dispersion.model_copy(update={"cross_shift_px": cross_shift_px}),
    )

"""Corrects and checks a capture, and refuses it if it would give a wrong cube."""

from dataclasses import replace

import numpy as np

from odis_rig.core.cube import band_spans_nm
from odis_rig.core.errors import UnsoundPairError
from odis_rig.core.measurement import DispersedFrame, KnownArea, Measurement
from odis_rig.core.pair import Pair
from odis_rig.core.verdict import Finding, Verdict
from odis_rig.quality.black import check_black
from odis_rig.quality.checks import (
    FrameComparison,
    check_each_frame,
    clipped_pixels,
    compare_frames,
    unusable_pixels,
    widest_frames,
)
from odis_rig.quality.measurable import check_measurable
from odis_rig.quality.sweep import SweepCheck, check_sweep
from odis_rig.quality.wavelengths import check_edges
from odis_rig.reconstruct.corrections import correct_frame, highlights, merged

_Checked = tuple[Measurement, tuple[Finding, ...]]


def prepare(
    pair: Pair, known: tuple[KnownArea, ...] = (), *, compares: bool = True
) -> tuple[Measurement, Verdict]:
    """Return the solvers' input and the verdict. Raise UnsoundPairError for a refused capture.

    Without `compares`, the frames are not compared with each other.
    """
    measurement, verdict = _examine(pair, known, compares=compares)
    if refusals := verdict.messages("refused"):
        first = verdict.faults[0]
        advice = " ".join(refusals).removeprefix(first.evidence).strip()
        raise UnsoundPairError(first.evidence, advice=advice, remedies=first.remedies)
    return measurement, verdict


def judge(pair: Pair) -> Verdict:
    """Return only the verdict, even for a refused capture or an uncalibrated rig."""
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


def _examine(
    pair: Pair, known: tuple[KnownArea, ...] = (), *, compares: bool = True
) -> tuple[Measurement, Verdict]:
    """Run the checks. A refusal ends them, because one fault would mislead the later checks."""
    measurement = replace(merged(pair), known=known)
    findings: list[Finding] = []
    comparisons = _correct_motion, _correct_frame_changes, _correct_prism_shift, _check_measurable
    for step in (_check_frames, *comparisons * compares):
        measurement, found = step(pair, measurement)
        findings += found
        if any(finding.outcome == "refused" for finding in found):
            break
    return _behind_the_filter(pair, measurement), Verdict.of(findings)


def _behind_the_filter(pair: Pair, measurement: Measurement) -> Measurement:
    """Record the filter's range, so that the solver puts no light in the blocked wavelengths."""
    if measurement.lamp:  # A white's spectrum was measured through that filter already.
        return measurement
    low_nm, high_nm = band_spans_nm(pair.calibration.values, pair.acquisition)
    return replace(measurement, filter_nm=(float(low_nm[0]), float(high_nm[-1])))


def _check_frames(pair: Pair, measurement: Measurement) -> _Checked:
    if not all(np.isfinite(frame.pixels).all() for frame in measurement.planes):
        message = "The frames hold NaN or infinite values. Replace those pixels, or capture again."
        return measurement, (Finding(check="values", outcome="refused", message=message),)
    clipped = clipped_pixels(measurement, pair.calibration.planes.bad_pixels)
    for frame, mask in zip(measurement.planes, clipped, strict=True):
        frame.valid[mask] = False
    repeated = any(np.array_equal(pair.pan, frame) for frame in pair.frames)
    findings = check_each_frame(measurement, clipped, repeated=repeated)
    if findings[-1].outcome != "refused":
        first = measurement.frames[0]
        # Other software may have averaged its frames, which a stated gain does not allow for.
        variance = first.variance if pair.acquisition else None
        findings += (check_black(measurement.pan.pixels, first.pixels, variance),)
    return measurement, findings


def _correct_frame_changes(pair: Pair, measurement: Measurement) -> _Checked:
    """Leave out a sweep's faulty frames, and correct changes of brightness and position."""
    clipped = unusable_pixels(measurement, pair.calibration.planes.bad_pixels)
    frames = dict(enumerate(measurement.frames))
    sweep = check_sweep(measurement, clipped) if pair.further else SweepCheck(())
    findings = sweep.findings
    if any(finding.outcome == "refused" for finding in findings):
        return measurement, findings
    if sweep.levels:
        frames = {index: _at_pan_level(frames[index], one) for index, one in sweep.levels.items()}
    for index in np.array(list(frames))[widest_frames(list(frames.values()))]:
        comparison = compare_frames(
            measurement.pan.pixels,
            frames[index],
            (clipped[0], clipped[1 + index]),
            measurement.band_nm,
            level_known=bool(sweep.levels),
            order_known=sweep.is_sound,
        )
        findings += comparison.findings
        frames[index] = _undo_changes(frames[index], comparison)
    return replace(measurement, frames=tuple(frames.values())), findings


def _check_measurable(_: Pair, measurement: Measurement) -> _Checked:
    widest = measurement.frames[widest_frames(measurement.frames)[0]]
    known = [area.mask for area in measurement.known]
    return measurement, (check_measurable(measurement.pan.pixels, widest, known),)


def _correct_motion(pair: Pair, measurement: Measurement) -> _Checked:
    taken = pair.acquisition
    if pair.further or pair.following_pan is None or taken is None or taken.following_pan is None:
        return measurement, ()
    from odis_rig.reconstruct.motion import at_dispersed_instant  # OpenCV is slow to import

    following, valid = correct_frame(pair.following_pan, pair.calibration)
    if pair.brackets:  # They have filled PAN's highlights, which must not count as motion.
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


def _correct_prism_shift(pair: Pair, measurement: Measurement) -> _Checked:
    stored_nm = pair.calibration.values.filter_edges_nm
    widest = [measurement.frames[index] for index in widest_frames(measurement.frames)]
    check = check_edges(measurement.pan.pixels, widest, stored_nm, measurement.band_nm)
    if not check.shift_steps:
        return measurement, (check.finding,)
    frames = []
    for frame in measurement.frames:
        curve = frame.dispersion
        shifts_px = tuple(np.add(curve.shifts_px, check.shift_steps * curve.mean_step_px).tolist())
        frames.append(replace(frame, dispersion=curve.model_copy(update={"shifts_px": shifts_px})))
    return replace(measurement, frames=tuple(frames)), (check.finding,)


def _undo_changes(frame: DispersedFrame, comparison: FrameComparison) -> DispersedFrame:
    cross_shift_px = frame.dispersion.cross_shift_px + comparison.moved_across_px
    dispersion = frame.dispersion.model_copy(update={"cross_shift_px": cross_shift_px})
    return replace(_at_pan_level(frame, comparison.lamp_ratio), dispersion=dispersion)


def _at_pan_level(frame: DispersedFrame, level: float) -> DispersedFrame:
    if level == 1:
        return frame
    variance = frame.variance and frame.variance.scaled(1 / level)
    return replace(frame, pixels=frame.pixels / np.float32(level), variance=variance)

"""The `sweep` check: whether each frame of a sweep agrees with the others.

`prediction` predicts each frame from the others. In a sound simulated sweep, the residual is 1 to
about 4 times the noise under broadband light, and more under bright lines. A frame is faulty if:

- it shows the scene shifted by over 0.9 px along the dispersion;
- its position is wrong by over 4.5% of the widest travel;
- it alone has another level, by about 2% near the conjugate plane or 3% at the ends;
- or it is dark, or does not fit in any other way.

The prediction expects usual colours, which narrowband emitters do not have. So a fault must be
confirmed by the frame's streak (see `travels`), or by a prediction that allows any spectrum.

One dispersed frame in three may be left out of the cube, with a warning. The sweep is refused if
more are faulty, if the PAN frame is, or if the faulty frame cannot be identified, as with three
planes. If several levels differ, or no frame can be spared, the levels are corrected and `lamp`
warns. The other checks look only at the widest frame on each side.

A sweep under 32 px across the dispersion is not checked. Pixels that are not measurable pass. So
does a scene that drifts in proportion to the travel, which only the `edges` check detects.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from odis_rig.core.measurement import Measurement
from odis_rig.core.values import Mask
from odis_rig.core.verdict import Finding
from odis_rig.quality.lamp import ADVICE, HIDDEN_LEVEL, MOST_RATIO
from odis_rig.quality.prediction import Departure, Prediction
from odis_rig.quality.runs import LEAST_ROWS, Runs
from odis_rig.quality.sweep_levels import SweepLevels
from odis_rig.quality.travels import Streaks, WrongTravel
from odis_rig.quality.uniform import Uniform, mean_blur_px2

_CHECK = "sweep"
_LEAST_SHIFT_PX = 0.9
_LEAST_TRAVEL = 0.045
"""The smallest travel error that is a fault, as a share of the widest travel."""
_LEAST_SPREAD_PX = 2.0
"""A travel error must also change the spread by this much."""
_SUSPECTS = 2
_OWN_MISFIT = 5
_OUTSTANDING = 3
_WHOLE_MISFIT = 6
_RIVAL = 0.9
_FRAMES_PER_SPARE = 3
_SOUND_SHIFT_ERROR_PX = 0.3
_SOUND_LEVEL_ERROR = 0.02
_SOUND_TRAVELS = 1.5
"""A sweep is sound only if it would show this multiple of the smallest faulty travel error."""


@dataclass(frozen=True)
class SweepCheck:
    findings: tuple[Finding, ...]
    levels: dict[int, float] | None = None
    """Each kept dispersed frame's level, relative to the PAN frame's. None if not checked."""

    @property
    def is_sound(self) -> bool:
        return any(one.check == _CHECK and one.outcome == "sound" for one in self.findings)


@dataclass(frozen=True)
class _Fault:
    index: int | None
    """The faulty frame, or None if it cannot be identified."""
    what: str
    share: float = 1.0


_NO_ONE_FRAME = _Fault(None, "one of them has moved, or was taken at a wrong position")


@dataclass(frozen=True)
class _Agreement:
    prediction: Prediction
    levels: SweepLevels
    unproven: WrongTravel | None = None
    shows_travel: bool = False


def check_sweep(measurement: Measurement, clipped: Sequence[Mask]) -> SweepCheck:
    shapes = {plane.pixels.shape for plane in measurement.planes}
    comparable = len(shapes) == 1 and min(*shapes.pop()) >= LEAST_ROWS
    marked = Uniform.marked(measurement, clipped) if comparable else None
    if marked is None or (runs := Runs.of(measurement, marked)) is None:
        message = "Too little of the frames can be compared."
        return SweepCheck((Finding(check=_CHECK, outcome="cannot tell", message=message),))
    uniform, blurs_px2 = marked.whole_rows(), [mean_blur_px2(one) for one in measurement.frames]
    kept, left_out = list(range(len(measurement.planes))), list[str]()
    spares = len(measurement.frames) // _FRAMES_PER_SPARE
    while True:
        can_spare = len(left_out) < spares
        found = _examine(runs, uniform, blurs_px2, kept, can_spare=can_spare)
        if isinstance(found, _Agreement):
            break
        if found.index is None:
            return _refusal(f"The sweep's frames contradict one another: {found.what}.")
        fault = f"{_name(measurement, kept[found.index])} {found.what}."
        if not (found.index and can_spare):
            return _refusal(" ".join([*left_out, fault]))
        left_out.append(fault)
        del kept[found.index]
    lamp, levels = _check_levels(found.levels)
    return SweepCheck(
        (_report(found, left_out), lamp),
        {index - 1: level for index, level in zip(kept[1:], levels, strict=True)},
    )


def _examine(
    runs: Runs, uniform: Uniform, blurs_px2: Sequence[float], kept: list[int], *, can_spare: bool
) -> _Fault | _Agreement:
    """Look for the coarsest faults first, because each would mislead the later tests."""
    runs = runs.only(kept)

    def streaks_at(levels: SweepLevels) -> Streaks | None:
        dispersed = zip(kept[1:], _check_levels(levels)[1], strict=True)
        return Streaks.of(uniform, blurs_px2, {index - 1: level for index, level in dispersed})

    prediction = _predict(runs, streaks_at)
    if isinstance(prediction, _Fault):
        return prediction
    levels = SweepLevels.of(prediction, uniform, kept)
    changed = levels.changed
    if can_spare and len(changed) == 1 and changed[0]:
        change = levels.ratios[changed[0]] - 1
        more = "more" if change > 0 else "less"
        return _Fault(changed[0], f"has {abs(change):.1%} {more} light than the others")
    streaks = streaks_at(levels)
    if streaks is None or not streaks.is_clear:
        return _Agreement(prediction, levels)
    wrong = streaks.wrong_travel(_least_travel(runs))
    if wrong and wrong.proven:
        return _at_wrong_position(wrong.index, wrong.travel)
    shown = streaks.would_show(_SOUND_TRAVELS * _least_travel(runs))
    return _Agreement(prediction, levels, wrong, shown)


def _predict(
    runs: Runs, streaks_at: Callable[[SweepLevels], Streaks | None]
) -> _Fault | Prediction:
    """The prediction expects usual colours, so a fault must also show under any spectrum.

    The streaks allow any mean spectrum, and the second prediction any colour at any place.
    """
    totals = runs.signal.mean(axis=(1, 2))
    if totals.min() * MOST_RATIO <= np.median(totals) or totals.min() <= 0:
        return _Fault(int(totals.argmin()), "is nearly dark, compared with the others")
    prediction = Prediction(runs)
    displaced = sorted(_displaced(runs, prediction), key=lambda fault: -fault.share)
    outlier = _outlier(prediction)
    suspected = {one.index for one in (*displaced, outlier) if one and one.index is not None}
    levels = SweepLevels(prediction.levels, prediction.level_errors)
    streaks = streaks_at(levels) if suspected else None
    confirmed = {index for index in suspected if streaks and streaks.is_out_of_line(index)}
    faults = [one for one in displaced if one.index in confirmed]
    if not confirmed and (outlier or prediction.misfit > _WHOLE_MISFIT):
        prediction = Prediction(runs, any_spectrum=True)
        outlier = _outlier(prediction)
    if outlier and (not faults or faults[0].index != outlier.index):
        faults.insert(0, outlier)
    if faults:
        rivals = [fault.share for fault in faults if fault.index != faults[0].index]
        if len(totals) <= _FRAMES_PER_SPARE or max(rivals, default=0) > _RIVAL * faults[0].share:
            return _NO_ONE_FRAME
        return faults[0]
    if prediction.misfit > _WHOLE_MISFIT:
        return _Fault(None, f"they differ by {prediction.noises:.0f} times the noise")
    return prediction


def _outlier(prediction: Prediction) -> _Fault | None:
    """Return the frame that fits far worse than the others, if there is one."""
    own = np.array([prediction.own_misfit(index) for index in range(len(prediction.levels))])
    worst, whole = int(own.argmax()), prediction.misfit * len(own)
    if own[worst] <= max(_OWN_MISFIT, _OUTSTANDING * (whole - own[worst]) / (len(own) - 1)):
        return None
    what = "does not fit the others, perhaps because of motion or flicker during its exposure"
    return _Fault(worst, what, own[worst] / whole)


def _displaced(runs: Runs, prediction: Prediction) -> list[_Fault]:
    """Return the frames that would fit clearly better with a shift or another travel."""
    shifts, travels = zip(*map(prediction.departures, range(len(runs.signal))), strict=True)
    faults = []
    for index in _suspects(shifts):
        if _exceeds(shift := shifts[index], _LEAST_SHIFT_PX):
            what = f"shows the scene {abs(shift.amount):.1f} px farther along the dispersion"
            faults.append(_Fault(index, f"{what} than the others do", shift.share))
    for index in _suspects(travels):
        travel = travels[index]
        # The mean spectrum has taken up part of a wrong travel, so it is measured again without.
        if index and abs(travel.amount) > _least_travel(runs) / 3:
            travel = Prediction(runs, suspect=index).departures(index)[1]
        if _exceeds(travel, _least_travel(runs)):
            faults.append(_at_wrong_position(index, abs(travel.amount), travels[index].share))
    return faults


def _least_travel(runs: Runs) -> float:
    return float(max(_LEAST_TRAVEL, _LEAST_SPREAD_PX / np.ptp(runs.shifts_px, axis=1).max()))


def _at_wrong_position(index: int | None, travel: float, share: float = 1.0) -> _Fault:
    what = f"was taken at a wrong position, by {travel:.0%} of the full travel"
    return _NO_ONE_FRAME if index is None else _Fault(index, what, share)


def _suspects(departures: Sequence[Departure]) -> list[int]:
    return sorted(range(len(departures)), key=lambda index: -departures[index].share)[:_SUSPECTS]


def _exceeds(departure: Departure, least: float) -> bool:
    return departure.significant and abs(departure.amount) > least


def _check_levels(found: SweepLevels) -> tuple[Finding, list[float]]:
    """Return the finding, and the levels relative to PAN (all 1 unless one clearly differs)."""
    levels = found.ratios[1:] / found.ratios[0]
    if not found.changed:
        is_precise = found.errors.max() < _SOUND_LEVEL_ERROR
        finding = Finding(check="lamp", outcome="sound") if is_precise else HIDDEN_LEVEL
        return finding, [1.0] * len(levels)
    message = (
        f"The dispersed frames have {levels.min():.1%} to {levels.max():.1%} of the PAN frame's "
        f"light. {ADVICE}"
    )
    return Finding(check="lamp", outcome="warning", message=message), levels.tolist()


def _report(found: _Agreement, left_out: Sequence[str]) -> Finding:
    misfit = f"agree to within {found.prediction.noises:.1f} times the noise."
    if found.unproven:
        misfit += (
            " However, their spectra are misaligned by a fraction of a pixel. Either one frame was "
            f"taken at a wrong position, by {found.unproven.travel:.0%} of the full travel, or the "
            "calibration is that far off. Capture the sweep again. If the warning remains, run "
            "`odis calibrate dispersion`."
        )
    if left_out:
        them = "It is" if len(left_out) == 1 else "They are"
        message = f"{' '.join(left_out)} {them} left out of the cube. The other frames {misfit}"
        return Finding(check=_CHECK, outcome="warning", message=message)
    if found.unproven:
        return Finding(check=_CHECK, outcome="warning", message=f"The frames {misfit}")
    if found.prediction.departures(1)[0].error > _SOUND_SHIFT_ERROR_PX:
        message = f"The frames {misfit} But the scene has too few edges to show a faulty frame."
        return Finding(check=_CHECK, outcome="cannot tell", message=message)
    if not found.shows_travel:
        message = f"The frames {misfit} But a frame at a wrong position would not be detected."
        return Finding(check=_CHECK, outcome="cannot tell", message=message)
    return Finding(check=_CHECK, outcome="sound", message=f"The frames {misfit}")


def _refusal(cause: str) -> SweepCheck:
    message = (
        f"{cause} Check that the scene, the lamp and the stage hold still, and capture the sweep "
        "again. For other software's frames, check the order and the signs of `dispersion=`."
    )
    return SweepCheck((Finding(check=_CHECK, outcome="refused", message=message),))


def _name(measurement: Measurement, index: int) -> str:
    if not index:
        return "The PAN frame"
    travel_mm = measurement.frames[index - 1].travel_mm
    return f"Dispersed frame {index}" + ("" if travel_mm is None else f", at {travel_mm:+.2f} mm,")

"""Whether the light ends where the filter's edges should land.

The red edge is the sure one: the prism packs red into few pixels, so its step is high. Light
may fade out before an edge, as a blue scene's does. It cannot end sharply before it, or pass it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from odis_rig.core.bands import Bands
from odis_rig.core.measurement import DispersedFrame
from odis_rig.core.values import Floats
from odis_rig.core.verdict import Finding, Outcome, Verdict
from odis_rig.quality.edges import LightEnds

Range = tuple[float, float]
_CHECK = "edges"
_NAME_DOUBT_NM = 5
_RED_SLACK_PX = 0.6
_CLOSE_PX = 0.35
_BLUE_SLACK_PX = 2.0
_REFUSED_MISFIT = 20
_WARNED_MISFIT = 6
_BLUE_MISFIT = 40
_KNOCK_PX = 2.0
_AGREEMENT_PX = 0.8
_FAR_PX = 3.5
"""Farther than this inside the red edge, emitters end about as often as faults do."""
_EMITTER_PX = 16
_MUCH_LIGHT = 0.25
_PAN_TRAVELS = (-0.14, -0.1, -0.07, 0.07, 0.1, 0.14)
"""How far the conjugate plane may have moved, as shares of the travel."""
_COLOURED_NM = 15
"""Farther than this inside the blue edge, a sharp start is a red or yellow scene's."""


@dataclass(frozen=True)
class EdgeCheck:
    finding: Finding
    knock: float = 0.0
    """The shift that both stored edges show, in units of a frame's `mean_step_px`."""


def check_edges(
    pan: Floats, frames: Sequence[DispersedFrame], stored_nm: Range | None, band_nm: Range | None
) -> EdgeCheck:
    checks = [_check_frame(pan, frame, stored_nm, band_nm) for frame in frames]
    if not any(one.knock for one in checks):
        return EdgeCheck(Verdict.of(one.finding for one in checks).findings[0])
    step_px = abs(frames[0].dispersion.mean_step_px)
    knocks = [one.knock for one in checks]
    if all(knocks) and np.ptp(knocks) * step_px < _AGREEMENT_PX:
        return EdgeCheck(checks[0].finding, float(np.mean(knocks)))
    message = (
        "The filter's edges are out of place, and not alike in all frames. Check that nothing "
        "moved during the sweep, and run `odis calibrate dispersion`."
    )
    return EdgeCheck(Finding(check=_CHECK, outcome="refused", message=message))


def _check_frame(
    pan: Floats, frame: DispersedFrame, stored_nm: Range | None, band_nm: Range | None
) -> EdgeCheck:
    ends = LightEnds.of(pan, frame)
    if ends is None:
        return _cannot_tell(
            "The frames or the dispersion are too small to show the filter's edges."
        )
    check = _check_ends(
        ends, _expected_nm(ends.curve.bands, stored_nm, band_nm), nominal=frame.dispersion.nominal
    )
    if check.finding.outcome in ("warning", "refused") and not ends.spectrum.is_continuum():
        return _cannot_tell("The light may come from narrow emitters, which show no filter edge.")
    return check


def _check_ends(ends: LightEnds, expected_nm: Floats, *, nominal: bool) -> EdgeCheck:
    red_is_off = _red_misfit(ends, expected_nm, _RED_SLACK_PX) > _REFUSED_MISFIT
    if red_is_off or _blue_misfit(ends, expected_nm) > _BLUE_MISFIT:
        if knock_px := _knock_px(ends, expected_nm):
            message = (
                f"Both of the filter's edges lie {abs(knock_px):.1f} px from their stored places, "
                "as after a knock to the rig. Reconstruction corrects that shift. Run "
                "`odis calibrate dispersion`."
            )
            finding = Finding(check=_CHECK, outcome="warning", message=message)
            return EdgeCheck(finding, knock_px / ends.curve.mean_step_px)
        # The cube of an assumed curve says already that its wavelengths are not calibrated.
        outcome: Outcome = "warning" if nominal else "refused"
        return _misplaced(outcome, ends, expected_nm, red=red_is_off)
    stiff = ends.stiffened()
    for fit in (ends, stiff):
        red_misfit = _red_misfit(fit, expected_nm, _CLOSE_PX, may_fade=not _is_wide(fit))
        if red_misfit > _WARNED_MISFIT:
            return _misplaced("warning", fit, expected_nm, red=True)
    spectrum = stiff.spectrum
    if abs(spectrum.red_px - ends.curve.shift_px(expected_nm[1])).min() > _KNOCK_PX:
        return _cannot_tell("The light fades out before the filter's red edge.")
    knocked = spectrum.misfits(spectrum.blue_px, spectrum.red_px + np.array([-1, 1]) * _KNOCK_PX)
    if spectrum.is_broad(red=True) and knocked.min() - spectrum.by_red.min() > _WARNED_MISFIT:
        return EdgeCheck(Finding(check=_CHECK, outcome="sound"))
    return _cannot_tell("The light is too dim or too narrow to show the filter's red edge.")


def _red_misfit(
    ends: LightEnds, expected_nm: Floats, slack_px: float, *, may_fade: bool = True
) -> float:
    """How much worse the frames fit with the red edge in its place than with a fault."""
    spectrum, red_px = ends.spectrum, ends.curve.shift_px(expected_nm[1])
    if not spectrum.is_broad(red=True):
        return 0.0
    sound = spectrum.misfits(spectrum.blue_px, _within(red_px, slack_px, spectrum.red_px)).min()
    if may_fade and spectrum.red_px < red_px[0] - _FAR_PX:
        sound = min(sound, spectrum.gradual_misfit(red=True))
    faulty = [spectrum.by_red.min()]
    if _are_stored(expected_nm) and abs(_best_red_px(ends) - red_px[0]) > _CLOSE_PX:
        faulty += [
            spectrum.misfits(spectrum.blue_px * (1 + travel), red_px[0] * (1 + travel), travel)
            for travel in _PAN_TRAVELS
        ]
    return float(sound - min(faulty))


def _is_wide(ends: LightEnds) -> bool:
    """Whether the light reaches farther in from its red end than one emitter's does."""
    return ends.spectrum.share_before(ends.spectrum.red_px - _EMITTER_PX) > _MUCH_LIGHT


def _blue_misfit(ends: LightEnds, expected_nm: Floats) -> float:
    spectrum, blue_px = ends.spectrum, ends.curve.shift_px(expected_nm[0])
    # Broad light that passes the blue edge needs no sharp end there.
    passes = spectrum.share_before(blue_px[0] - _FAR_PX) > _MUCH_LIGHT and spectrum.is_broad(
        red=True
    )
    coloured = (
        ends.wavelength_nm(spectrum.blue_px)
        > expected_nm[0, 1] + _COLOURED_NM * ends.curve.bands.scale
    )
    if coloured or not (passes or spectrum.is_broad(red=False)):
        return 0.0
    sound = spectrum.misfits(
        _within(blue_px, _BLUE_SLACK_PX, spectrum.blue_px), spectrum.red_px
    ).min()
    if spectrum.blue_px > blue_px[1]:
        sound = min(sound, spectrum.gradual_misfit(red=False))
    return float(sound - spectrum.by_blue.min())


def _are_stored(expected_nm: Floats) -> bool:
    """Named edges, and a stated band's, come with a range of doubt."""
    return not np.ptp(expected_nm, axis=1).any()


def _expected_nm(bands: Bands, stored_nm: Range | None, band_nm: Range | None) -> Floats:
    """(blue or red, least or most)"""
    doubt_nm = np.array([-_NAME_DOUBT_NM, _NAME_DOUBT_NM])
    blue, red = np.add.outer(stored_nm or bands.ends_nm, doubt_nm * (stored_nm is None))
    if band_nm:
        blue, red = np.maximum(blue, band_nm[0] + doubt_nm), np.minimum(red, band_nm[1] + doubt_nm)
    return np.array([blue, red], float)


def _within(range_px: Floats, slack_px: float, best_px: float) -> Floats:
    """Shifts to try. A sharp edge's best one would slip between the others."""
    low_px, high_px = range_px[0] - slack_px, range_px[1] + slack_px
    return np.append(np.linspace(low_px, high_px, 13), np.clip(best_px, low_px, high_px))


def _best_red_px(ends: LightEnds) -> float:
    edge = ends.edge(red=True)
    return ends.sign * edge.shift_px if edge else ends.spectrum.red_px


def _knock_px(ends: LightEnds, expected_nm: Floats) -> float:
    """Towards red. 0 unless both edges are stored, seen, and out of place alike."""
    blue, red = ends.edge(red=False), ends.edge(red=True)
    if blue is None or red is None or not _are_stored(expected_nm):
        return 0.0
    found_px = ends.sign * np.array([blue.shift_px, red.shift_px])
    blue_px, red_px = found_px - ends.curve.shift_px(expected_nm[:, 0])
    return float(red_px) if abs(blue_px - red_px) < min(_AGREEMENT_PX, abs(red_px) / 2) else 0.0


def _misplaced(outcome: Outcome, ends: LightEnds, expected_nm: Floats, *, red: bool) -> EdgeCheck:
    found_nm = ends.wavelength_nm(_best_red_px(ends) if red else ends.spectrum.blue_px)
    edge_nm = expected_nm[int(red)].mean()
    message = (
        f"The wavelengths {'are' if outcome == 'refused' else 'may be'} wrong: by the dispersion "
        f"curve, the light ends sharply at {found_nm:.0f} nm and not at {edge_nm:.0f} nm. Check "
        "`dispersion=`; on a rig, which may have been knocked, run `odis calibrate conjugate` and "
        "`odis calibrate dispersion`."
    )
    if (found_nm < edge_nm) == red:
        message += " If a narrower filter or source limits the light, give its range as `band_nm=`."
    elif abs(edge_nm - ends.curve.bands.ends_nm[red]) > 2 * _NAME_DOUBT_NM:
        message += " If nothing limits the light to the stated range, go without `band_nm=`."
    return EdgeCheck(Finding(check=_CHECK, outcome=outcome, message=message))


def _cannot_tell(message: str) -> EdgeCheck:
    return EdgeCheck(Finding(check=_CHECK, outcome="cannot tell", message=message))

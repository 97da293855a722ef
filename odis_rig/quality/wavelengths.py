"""The `edges` check: whether the light ends where the filter's edges should land.

Under broadband light, the scene's mean spectrum ends at the two edges of the rig's filter. Light
may fade out before an edge, as in a blue scene, but it cannot end sharply before it, or pass it.
The red edge is the more reliable, because the prism packs red into few pixels and makes its step
high. The edges are expected at their calibrated wavelengths. Without those, they are expected
within 5 nm of the ends of the bands, or of a stated `band_nm`.

- Refused: the red edge is clearly over 0.6 px from its place, the blue edge is over 2 px from its
  place, or a quarter of the light lies well past the blue edge. A nominal curve only gets a
  warning.
- Warning: weaker evidence puts the red edge over 0.35 px from its place.
- Corrected, with a warning: both calibrated edges are visible and show the same shift. The blue
  edge is usually too faint for this, so a rig whose prism has shifted is usually refused.

A narrower filter looks like a curve that is too wide. It is refused until `band_nm` states it, and
the curve is never rescaled. An edge counts only if the spectrum has no gap and fits better than a
few emitters, so a shift passes under lasers or a fluorescent tube. A white LED has little light at
the red edge, and may give "cannot tell" under about 25 lux. The edges say nothing about the middle
of the curve. Frames in the paper's layout, or with under 20 px of spread, are not checked.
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
_NOMINAL_TOLERANCE_NM = 5
_RED_SLACK_PX = 0.6
_CLOSE_PX = 0.35
_BLUE_SLACK_PX = 2.0
_REFUSED_MISFIT = 20
_WARNED_MISFIT = 6
_BLUE_MISFIT = 40
_DETECTABLE_SHIFT_PX = 2.0
"""The finding is sound only if the frames would show a shift of this size."""
_AGREEMENT_PX = 0.8
_FAR_PX = 3.5
"""A sharp end farther than this inside the red edge is as likely an emitter as a fault."""
_EMITTER_PX = 16
_MUCH_LIGHT = 0.25
_PAN_TRAVELS = (-0.14, -0.1, -0.07, 0.07, 0.1, 0.14)
"""How far the conjugate plane may have moved, as shares of the travel."""
_COLOURED_NM = 15
"""A sharp start farther than this inside the blue edge is attributed to a red or yellow scene."""


@dataclass(frozen=True)
class EdgeCheck:
    finding: Finding
    shift_steps: float = 0.0
    """The shift that both stored edges show, in units of a frame's `mean_step_px`."""


def check_edges(
    pan: Floats, frames: Sequence[DispersedFrame], stored_nm: Range | None, band_nm: Range | None
) -> EdgeCheck:
    checks = [_check_frame(pan, frame, stored_nm, band_nm) for frame in frames]
    if not any(one.shift_steps for one in checks):
        return EdgeCheck(Verdict.of(one.finding for one in checks).findings[0])
    step_px = abs(frames[0].dispersion.mean_step_px)
    shifts = [one.shift_steps for one in checks]
    if all(shifts) and np.ptp(shifts) * step_px < _AGREEMENT_PX:
        return EdgeCheck(checks[0].finding, float(np.mean(shifts)))
    message = (
        "The filter's edges are out of place by a different amount in each frame. Check that "
        "nothing moved during the sweep, and run `odis calibrate dispersion`."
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
        return _cannot_tell(
            "The light may come from narrowband emitters, which show no filter edge."
        )
    return check


def _check_ends(ends: LightEnds, expected_nm: Floats, *, nominal: bool) -> EdgeCheck:
    red_is_off = _red_misfit(ends, expected_nm, _RED_SLACK_PX) > _REFUSED_MISFIT
    if red_is_off or _blue_misfit(ends, expected_nm) > _BLUE_MISFIT:
        if shift_px := _common_shift_px(ends, expected_nm):
            message = (
                "The prism seems to have shifted: both of the filter's edges lie "
                f"{abs(shift_px):.1f} px from their calibrated places. The cube is corrected for "
                "this. Run `odis calibrate dispersion` before the next capture."
            )
            finding = Finding(check=_CHECK, outcome="warning", message=message)
            return EdgeCheck(finding, shift_px / ends.curve.mean_step_px)
        # A cube from a nominal curve is already marked as not calibrated.
        outcome: Outcome = "warning" if nominal else "refused"
        return _misplaced(outcome, ends, expected_nm, red=red_is_off)
    stiff = ends.stiffened()
    for fit in (ends, stiff):
        red_misfit = _red_misfit(fit, expected_nm, _CLOSE_PX, may_fade=not _is_wide(fit))
        if red_misfit > _WARNED_MISFIT:
            return _misplaced("warning", fit, expected_nm, red=True)
    spectrum = stiff.spectrum
    if abs(spectrum.red_px - ends.curve.shift_px(expected_nm[1])).min() > _DETECTABLE_SHIFT_PX:
        return _cannot_tell("The light fades out before the filter's red edge.")
    shifted = spectrum.misfits(
        spectrum.blue_px, spectrum.red_px + np.array([-1, 1]) * _DETECTABLE_SHIFT_PX
    )
    if spectrum.is_broad(red=True) and shifted.min() - spectrum.by_red.min() > _WARNED_MISFIT:
        return EdgeCheck(Finding(check=_CHECK, outcome="sound"))
    return _cannot_tell("The light is too dim or too narrow to show the filter's red edge.")


def _red_misfit(
    ends: LightEnds, expected_nm: Floats, slack_px: float, *, may_fade: bool = True
) -> float:
    """Return how much worse the frames fit with the red edge in its place than with a fault."""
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
    """Whether the spectrum is wider, from its red end, than a single emitter's."""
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
    """Whether the edges are calibrated. Nominal and stated edges have a tolerance."""
    return not np.ptp(expected_nm, axis=1).any()


def _expected_nm(bands: Bands, stored_nm: Range | None, band_nm: Range | None) -> Floats:
    """Return the edges' expected wavelengths, as (blue or red, lowest or highest)."""
    tolerance_nm = np.array([-_NOMINAL_TOLERANCE_NM, _NOMINAL_TOLERANCE_NM])
    blue, red = np.add.outer(stored_nm or bands.ends_nm, tolerance_nm * (stored_nm is None))
    if band_nm:
        blue, red = (
            np.maximum(blue, band_nm[0] + tolerance_nm),
            np.minimum(red, band_nm[1] + tolerance_nm),
        )
    return np.array([blue, red], float)


def _within(range_px: Floats, slack_px: float, best_px: float) -> Floats:
    """Return the shifts to try. They include the best one, which a coarse grid would miss."""
    low_px, high_px = range_px[0] - slack_px, range_px[1] + slack_px
    return np.append(np.linspace(low_px, high_px, 13), np.clip(best_px, low_px, high_px))


def _best_red_px(ends: LightEnds) -> float:
    edge = ends.edge(red=True)
    return ends.sign * edge.shift_px if edge else ends.spectrum.red_px


def _common_shift_px(ends: LightEnds, expected_nm: Floats) -> float:
    """Return the shift towards red, or 0 unless both calibrated edges are seen and agree on it."""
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
        f"The wavelengths {'are' if outcome == 'refused' else 'may be'} wrong: according to the "
        f"dispersion curve, the light ends sharply at {found_nm:.0f} nm and not at {edge_nm:.0f} "
        "nm. Check `dispersion=`. On a rig, the prism may have shifted: run `odis calibrate "
        "conjugate` and then `odis calibrate dispersion`."
    )
    if (found_nm < edge_nm) == red:
        message += " If a narrower filter or source limits the light, give its range as `band_nm=`."
    elif abs(edge_nm - ends.curve.bands.ends_nm[red]) > 2 * _NOMINAL_TOLERANCE_NM:
        message += " If nothing limits the light to the stated range, try again without `band_nm=`."
    return EdgeCheck(Finding(check=_CHECK, outcome=outcome, message=message))


def _cannot_tell(message: str) -> EdgeCheck:
    return EdgeCheck(Finding(check=_CHECK, outcome="cannot tell", message=message))

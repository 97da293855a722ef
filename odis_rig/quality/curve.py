"""Whether the dispersion curve fits the frames.

Broad light leaves a streak that ends sharply where the filter cuts it, which shows the curve's
sign and size. But narrow light can mimic another curve, as cyan does red under the wrong sign.
So a pair is refused only where light has landed beyond the reach of its curve.
"""

import numpy as np

from odis_rig.core.values import Floats
from odis_rig.core.verdict import Finding
from odis_rig.quality.aligned import Aligned
from odis_rig.quality.streak import BLUR_PX, Streak, StreakFit

_CHECK = "curve"
_SIZES = 1.06 ** np.arange(-18, 15)
_LIKELY_SIZES = _SIZES[(_SIZES > 0.68) & (_SIZES < 1.35)]
_RIGHT_SIZES = _SIZES[abs(_SIZES - 1) < 0.14]
_RIVALS = (np.concatenate([_SIZES[_SIZES < 1.35], -_LIKELY_SIZES]), _SIZES[_SIZES > 0.68])
"""Factors on the curve. Large ones leave few columns to fit, so they are tried apart."""
_CLEAR_VARIANCES = 30
_SMOOTH_FIT = 0.92
_SMOOTH_LEAD = 0.05
_FREE_LEAD = 0.5
_OWN_LEAD = 0.02
_STRAY_LIGHT = 0.03
_BROAD_SHARE = 0.13
_AMBIGUOUS = "Light of this spectrum would fit other curves too."
_WAY_OUT = (
    "Check the sign and size of `dispersion=` or `step_px=`; on a rig, run "
    "`odis calibrate dispersion`."
)


def check_curve(aligned: Aligned, *, filtered: bool) -> Finding:
    """`filtered` says that the light is known to be narrow, which explains a narrow streak."""
    findings = [found for scales in _RIVALS if (found := _against(aligned, scales))]
    if filtered:
        unsure = Finding(check=_CHECK, outcome="cannot tell", message=_AMBIGUOUS)
        findings = [unsure if found.outcome == "warning" else found for found in findings]
    for outcome in ("refused", "warning"):
        for finding in findings:
            if finding.outcome == outcome:
                return finding
    if findings:
        return findings[0]
    return Finding(check=_CHECK, outcome="cannot tell", message="The frames are too small.")


def _against(aligned: Aligned, scales: Floats) -> Finding | None:
    own_px = aligned.shifts_px
    reach_px = np.outer(scales, own_px)
    fit = StreakFit.of(aligned.pan_strips, aligned.dispersed_strips, reach_px, aligned.bin_px)
    if fit is None:
        return None
    free = fit.free(reach_px)
    clear = _CLEAR_VARIANCES * fit.noise_variance
    if fit.share(free) < 0.35 or free.explained <= 4 * clear:
        return Finding(check=_CHECK, outcome="cannot tell", message="The scene has too few edges.")

    smooth = {scale: fit.smooth(scale * own_px) for scale in scales}
    scale, rival = max(smooth.items(), key=lambda item: item[1].explained)
    lead = rival.explained - max(smooth[size].explained for size in _RIGHT_SIZES)
    fits = rival.explained > _SMOOTH_FIT * free.explained - clear  # the free one fits noise too
    broad = fits and _is_broad(fit, rival, scale * own_px)
    if broad and lead > max(_SMOOTH_LEAD * free.explained, clear):
        misfit = _misfit(scale, _stray_share(fit, rival, own_px))
        # Lines on a pattern that repeats mimic stray light, but fit their own curve better.
        own_fits = fit.free(own_px).explained > (1 + _OWN_LEAD) * rival.explained + clear
        if misfit.outcome != "refused" or not own_fits:
            return misfit
    beyond = free.explained - fit.free(np.outer(_LIKELY_SIZES, own_px)).explained
    if fit.share(free) > 0.6 and beyond > max(_FREE_LEAD * free.explained, 4 * clear):
        message = f"The dispersion curve does not fit: light lies beyond its reach. {_WAY_OUT}"
        return Finding(check=_CHECK, outcome="refused", message=message)
    if broad and scale in _RIGHT_SIZES:
        return Finding(check=_CHECK, outcome="sound")
    return Finding(check=_CHECK, outcome="cannot tell", message=_AMBIGUOUS)


def _misfit(scale: float, stray_share: float) -> Finding:
    rival = "of the opposite sign" if scale < 0 else f"about {scale:.1f} times as wide"
    if scale > _LIKELY_SIZES[-1] or (scale < 0 and stray_share > _STRAY_LIGHT):
        message = f"The dispersion curve does not fit: the frames show one {rival}. {_WAY_OUT}"
        return Finding(check=_CHECK, outcome="refused", message=message)
    message = f"Unless a filter cuts the light, the frames show a curve {rival}. {_WAY_OUT}"
    return Finding(check=_CHECK, outcome="warning", message=message)


def _is_broad(fit: StreakFit, streak: Streak, shifts_px: Floats) -> bool:
    centre_px = np.average(fit.lags_px, weights=streak.weights)
    width_px = np.average((fit.lags_px - centre_px) ** 2, weights=streak.weights) ** 0.5
    bin_px = fit.lags_px[1] - fit.lags_px[0]
    return bool(width_px > max(_BROAD_SHARE * np.ptp(shifts_px), 2 * bin_px))


def _stray_share(fit: StreakFit, streak: Streak, shifts_px: Floats) -> float:
    stray = abs(fit.lags_px - fit.lags_px.clip(shifts_px.min(), shifts_px.max())) > BLUR_PX
    return float(np.average(stray, weights=streak.weights))

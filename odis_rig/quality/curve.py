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
_OWN_LEAD = 0.15
"""Of what stays unexplained. Lines gain more than this over a smooth spectrum."""
_MIRROR_CAUTION = 4
_STRAY_LIGHT = 0.03
_BROAD_SHARE = 0.13
_MOST_LIGHT = 1.3
"""Over the dispersed frame's. A smooth spectrum needs more light to mimic a line's edges."""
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
    if (fit := _fit(aligned, scales)) is None:
        return None
    free = fit.free(np.outer(scales, own_px))
    clear = _CLEAR_VARIANCES * fit.noise_variance
    if fit.share(free) < 0.35 or free.explained <= 4 * clear:
        return Finding(check=_CHECK, outcome="cannot tell", message="The scene has too few edges.")
    smooth = {scale: fit.smooth(scale * own_px).explained for scale in scales}
    scale = max(smooth, key=smooth.__getitem__)
    lead = smooth[scale] - max(smooth[size] for size in _RIGHT_SIZES)
    is_broad = _is_broad(fit, scale * own_px, free)
    is_rival = is_broad and lead > max(_SMOOTH_LEAD * free.explained, clear)
    if is_rival and (misfit := _misfit(aligned, scale)):
        return misfit
    # All rows may be alike, and any streak longer than a row fits that row.
    is_overdetermined = aligned.pan.shape[1] > 2 * np.ptp(fit.lags_px)
    beyond = free.explained - fit.free(np.outer(_LIKELY_SIZES, own_px)).explained
    if (
        is_overdetermined
        and fit.share(free) > 0.6
        and beyond > max(_FREE_LEAD * free.explained, 4 * clear)
    ):
        message = f"The dispersion curve does not fit: light lies beyond its reach. {_WAY_OUT}"
        return Finding(check=_CHECK, outcome="refused", message=message)
    if is_broad and scale in _RIGHT_SIZES:
        return Finding(check=_CHECK, outcome="sound")
    return Finding(check=_CHECK, outcome="cannot tell", message=_AMBIGUOUS)


def _misfit(aligned: Aligned, scale: float) -> Finding | None:
    """Compares the curve with its best rival again, on all the columns that these two can use."""
    own_px, scales = aligned.shifts_px, np.append(_RIGHT_SIZES, scale)
    if (fit := _fit(aligned, scales)) is None:
        return None
    free, rival = fit.free(np.outer(scales, own_px)), fit.smooth(scale * own_px)
    clear = _CLEAR_VARIANCES * fit.noise_variance
    lead = rival.explained - max(fit.smooth(size * own_px).explained for size in _RIGHT_SIZES)
    own = fit.free(own_px).explained
    # Lines can mimic another curve, but they fit their own curve better.
    # They seldom mimic its exact mirror image, which is the usual mistake.
    by_chance = clear * (_MIRROR_CAUTION if -scale in _RIGHT_SIZES else 1)
    own_fits = own - rival.explained > _OWN_LEAD * max(fit.energy - own, 0) + by_chance
    light = rival.weights.sum() * aligned.pan_strips.mean.sum()
    is_possible = light < _MOST_LIGHT * aligned.dispersed_strips.mean.sum()
    if own_fits or lead <= clear or not (is_possible and _is_broad(fit, scale * own_px, free)):
        return None
    stray = abs(fit.lags_px - fit.lags_px.clip(own_px.min(), own_px.max())) > BLUR_PX
    is_beyond = scale > _LIKELY_SIZES[-1] or (
        scale < 0 and np.average(stray, weights=rival.weights) > _STRAY_LIGHT
    )
    curve = "of the opposite sign" if scale < 0 else f"about {scale:.1f} times as wide"
    if is_beyond and lead > _SMOOTH_LEAD * free.explained:
        message = f"The dispersion curve does not fit: the frames show one {curve}. {_WAY_OUT}"
        return Finding(check=_CHECK, outcome="refused", message=message)
    message = (
        f"Unless the light has only a narrow range of wavelengths, the frames show a curve "
        f"{curve}. {_WAY_OUT}"
    )
    return Finding(check=_CHECK, outcome="warning", message=message)


def _fit(aligned: Aligned, scales: Floats) -> StreakFit | None:
    reach_px = np.outer(scales, aligned.shifts_px)
    return StreakFit.of(aligned.pan_strips, aligned.dispersed_strips, reach_px, aligned.bin_px)


def _is_broad(fit: StreakFit, shifts_px: Floats, free: Streak) -> bool:
    """Whether a smooth and wide spectrum on this curve fits about as well as the `free` streak."""
    smooth = fit.smooth(shifts_px)
    by_chance = _CLEAR_VARIANCES * fit.noise_variance
    if smooth.explained <= max(_SMOOTH_FIT * free.explained - by_chance, 0):
        return False
    centre_px = np.average(fit.lags_px, weights=smooth.weights)
    width_px = np.average((fit.lags_px - centre_px) ** 2, weights=smooth.weights) ** 0.5
    return bool(width_px > max(_BROAD_SHARE * np.ptp(shifts_px), 2 * np.diff(fit.lags_px)[0]))

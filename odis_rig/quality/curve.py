"""The `curve` check: whether the sign and the scale of the dispersion curve fit the frames.

Broadband light leaves a streak that ends sharply at the filter's edges. The check fits that streak
with scaled and mirrored copies of the curve. Narrowband light can mimic another curve: with the
wrong sign, cyan looks like red.

- Refused: light lands where the curve cannot send it. This happens with the wrong sign, or with a
  curve under about 70% of the true width. `rows` detects the wrong axis.
- Warning: another curve fits better, but narrowband light could explain that, and the user has
  stated no `band_nm`. A scene of one green emitter can cause this, or rarely a refusal.

A wrong sign shows as blue light beyond the curve's range. It can therefore be missed under lines,
in red scenes and below about 20 lux, and always with a uniform step, which is symmetric.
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
"""The scale factors to try. Large ones leave few columns to fit, so they are tried separately."""
_CLEAR_VARIANCES = 30
_SMOOTH_FIT = 0.92
_SMOOTH_LEAD = 0.05
_FREE_LEAD = 0.5
_OWN_LEAD = 0.15
"""A share of the unexplained energy. Lines beat a smooth spectrum by more than this."""
_MIRROR_CAUTION = 4
_STRAY_LIGHT = 0.03
_BROAD_SHARE = 0.13
_MOST_LIGHT = 1.3
"""The most light that a fit may need, relative to the dispersed frame's light.

A smooth spectrum needs more than this to mimic a line's edges.
"""
_AMBIGUOUS = "Light of this spectrum would fit other curves too."
_ADVICE = (
    "Check the sign and size of `dispersion=` or `step_px=`. On a rig, run `odis calibrate "
    "dispersion`."
)


def check_curve(aligned: Aligned, *, filtered: bool) -> Finding:
    """Check the curve.

    `filtered` says that the light is narrowband, which explains a short streak.
    """
    findings = [found for scales in _RIVALS if (found := _against(aligned, scales))]
    if filtered:
        ambiguous = Finding(check=_CHECK, outcome="cannot tell", message=_AMBIGUOUS)
        findings = [ambiguous if found.outcome == "warning" else found for found in findings]
    for outcome in ("refused", "warning"):
        for finding in findings:
            if finding.outcome == outcome:
                return finding
    if findings:
        return findings[0]
    return Finding(
        check=_CHECK,
        outcome="cannot tell",
        message="The frames are too small to check the dispersion curve.",
    )


def _against(aligned: Aligned, scales: Floats) -> Finding | None:
    own_px = aligned.shifts_px
    if (fit := _fit(aligned, scales)) is None:
        return None
    free = fit.free(np.outer(scales, own_px))
    clear = _CLEAR_VARIANCES * fit.noise_variance
    if fit.share(free) < 0.35 or free.explained <= 4 * clear:
        return Finding(
            check=_CHECK,
            outcome="cannot tell",
            message="The scene has too few edges to check the dispersion curve.",
        )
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
        message = (
            "The dispersion curve does not fit: light lands farther away than the curve allows. "
            f"{_ADVICE}"
        )
        return Finding(check=_CHECK, outcome="refused", message=message)
    if is_broad and scale in _RIGHT_SIZES:
        return Finding(check=_CHECK, outcome="sound")
    return Finding(check=_CHECK, outcome="cannot tell", message=_AMBIGUOUS)


def _misfit(aligned: Aligned, scale: float) -> Finding | None:
    """Compare the curve with its best rival again, on all the columns that both can use."""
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
        message = f"The dispersion curve does not fit: the frames show one {curve}. {_ADVICE}"
        return Finding(check=_CHECK, outcome="refused", message=message)
    message = (
        f"The dispersion curve may not fit: the frames show a curve {curve}. Light with a narrow "
        f"range of wavelengths has the same effect. {_ADVICE}"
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

"""The `lamp` check: whether the light level changed between the frames.

Light crosses the sensor's borders, so the frames' totals differ even in a sound pair. The level is
therefore measured between dark places and in plain areas. Each estimate has a standard error, which
grows where saturated colours meet near the frame's sides. Black cards make it small.

- Corrected, with a warning: a change of over 3.5 errors, or over 6 errors if it is under 3%. The
  error is at least 0.2%, so a change under 1.2% is never corrected.
- Warning only: a change of over 3.5% and 2.5 errors, which is not proven in that way.
- Refused: one frame has over 20 times the other's light.

Saturated colours that differ between the frame's ends can mimic or hide a change of about 5%.
Unequal exposures are corrected earlier if the capture records them, and else count as a change.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from odis_rig.core.values import Floats
from odis_rig.core.verdict import Finding
from odis_rig.quality.aligned import Aligned
from odis_rig.quality.strips import STRIP_ROWS

ADVICE = (
    "The cube is corrected for this, but not for any change of the light's colour. Check that the "
    "lamp is steady and the exposures are equal."
)
_CHECK = "lamp"
HIDDEN_LEVEL = Finding(
    check=_CHECK,
    outcome="cannot tell",
    message=(
        "A change of the light level would be hidden by noise, clipping or colour at the frame's "
        "sides."
    ),
)
_BLOCK_PX = 32
_PATCH = (3, 9)
"""The size of the smoothing window, in strips and columns."""
_GROUPS = 10
_COLUMN_ERROR_FACTOR = 1.5
_LEAST_ERROR = 0.002
_SOUND_ERROR = 0.01
MOST_RATIO = 20
_BLACK_DRIFT = 0.01
"""The black level's drift between frames, relative to a pixel's noise.

It matters in dark scenes.
"""
_LEAST_SHIFT_ERROR = 0.04
"""The least difference between the local and the scene's mean shift, as a share of the spread."""
_USUAL_SHIFT = 0.15
"""The usual size of that difference in a coloured area."""
_SUMS_CAUTION = 4
"""The sums' error allows for the worst colours, so it is this many times their usual error."""
_SUSPECT_CHANGE = 0.035
_SUSPECT_ERRORS = 2.5


@dataclass(frozen=True)
class LampRatio:
    ratio: float
    error: float
    likeliest: float | None = None
    """The best estimate for the correction, once `ratio` has proven a change."""


def check_lamp(aligned: Aligned) -> tuple[Finding, float]:
    """Return the finding, and the ratio of dispersed to PAN level (1 unless a change is proven)."""
    level = measure_level(aligned)
    change = abs(level.ratio - 1)
    amount = (
        f"{change:.1%} {'more' if level.ratio > 1 else 'less'} light than the PAN frame "
        f"(± {level.error:.1%})"
    )
    if not is_clear_change(level.ratio, level.error):
        if change > max(_SUSPECT_CHANGE, _SUSPECT_ERRORS * level.error):
            message = (
                f"The dispersed frame may have {amount}. This is not corrected, because the "
                "scene's colours could have the same effect. Check that the lamp is steady. Add "
                "black cards at both sides to make the level measurable."
            )
            return Finding(check=_CHECK, outcome="warning", message=message), 1.0
        if max(level.error, change / 2) < _SOUND_ERROR:
            return Finding(check=_CHECK, outcome="sound"), 1.0
        return HIDDEN_LEVEL, 1.0
    if not 1 / MOST_RATIO < level.ratio < MOST_RATIO:
        darker = "dispersed" if level.ratio < 1 else "PAN"
        message = (
            f"The {darker} frame is nearly dark: it has under {1 / MOST_RATIO:.0%} of the other "
            "frame's light. Check the lamp and the exposures, and capture again."
        )
        return Finding(check=_CHECK, outcome="refused", message=message), 1.0
    message = f"The dispersed frame has {amount}. {ADVICE}"
    return Finding(check=_CHECK, outcome="warning", message=message), level.likeliest or level.ratio


def is_clear_change(ratio: float, error: float) -> bool:
    """Whether a change is proven. A small one needs more proof, as a colour gradient mimics it."""
    change = abs(ratio - 1)
    return change > (3.5 if change > 0.03 else 6) * error


def measure_level(aligned: Aligned) -> LampRatio:
    usable, inside = ~aligned.clipped_strips, aligned.inside
    pan, dispersed = aligned.pan_strips.both[:, usable], aligned.dispersed_strips.both[:, usable]
    if usable.sum() < 2 or not pan[0, :, inside].mean() > 0:
        return LampRatio(1.0, math.inf)
    expected = aligned.smear(pan)[..., inside]
    seen = dispersed[..., inside]
    fine = ndimage.uniform_filter1d(pan, 4)
    nearby, squares = (aligned.mean_in_reach(values) for values in (fine, fine**2))
    variances = squares - nearby**2
    roughness = np.sqrt(np.maximum(variances[0] - variances[1], 0))
    summed = _between_dark_places(expected, seen, nearby[0], aligned.spread_px)
    if math.isinf(summed.error):
        return summed
    plain = _in_plain_places(expected, seen, roughness, aligned.spread_px)
    weights = [1 / max(estimate.error, 1e-6) ** 2 for estimate in (summed, plain)]
    ratio = float(np.average([summed.ratio, plain.ratio], weights=weights))
    disagreement = abs(summed.ratio - plain.ratio) / math.hypot(summed.error, plain.error, 1e-6)
    error = sum(weights) ** -0.5 * max(disagreement / 1.5, 1)
    # A colour gradient biases the plain areas' estimate, so the sums must show the change too.
    if abs(summed.ratio - 1) < min(summed.error, abs(ratio - 1) / 2):
        error = max(error, abs(ratio - 1) / 2)
    drift = _BLACK_DRIFT * math.sqrt(STRIP_ROWS * np.mean(seen[1] ** 2)) / pan[0, :, inside].mean()
    # Both estimates are less reliable if the brightest objects lie at the borders.
    at_borders = max(pan[0].mean() / pan[0, :, inside].mean(), 1) ** 2
    usual_weights = [weights[0] * _SUMS_CAUTION**2, weights[1]]
    likeliest = float(np.average([summed.ratio, plain.ratio], weights=usual_weights))
    return LampRatio(ratio, math.hypot(error, drift, ratio * _LEAST_ERROR * at_borders), likeliest)


def _between_dark_places(
    expected: Floats, seen: Floats, nearby: Floats, spread_px: float
) -> LampRatio:
    """Sum each strip between two places that little light can cross."""
    light = ndimage.uniform_filter(np.maximum(nearby + seen[0], 0) / 2, _PATCH)
    third = light.shape[1] // 3
    flux = light * _shift_error_px(expected[0], seen[0], light, spread_px)
    first, from_end = (
        (flux[:, ::way] / _left_between(light[:, ::way]))[:, :third].argmin(axis=1)
        for way in (1, -1)
    )
    last, strips = light.shape[1] - 1 - from_end, np.arange(len(light))
    columns = np.arange(light.shape[1])
    between = (columns >= first[:, None]) & (columns <= last[:, None])
    crossing = np.hypot(flux[strips, first], flux[strips, last])
    total = np.maximum(light.sum(axis=1, where=between), 1e-30)
    weights = 1 / (1 + (crossing / total / _LEAST_ERROR) ** 2)
    wanted, found = (weights @ frame[0].sum(axis=1, where=between) for frame in (expected, seen))
    noise = math.sqrt(2 * weights**2 @ (seen[1] ** 2).sum(axis=1))
    if not wanted > 10 * noise:
        return LampRatio(1.0, math.inf)
    ratio = found / wanted
    return LampRatio(
        ratio, math.hypot(max(ratio, 1) * (weights @ crossing) / (weights @ total), noise / wanted)
    )


def _shift_error_px(expected: Floats, seen: Floats, light: Floats, spread_px: float) -> Floats:
    """Estimate how far the light at each place may have moved, beyond the mean spectrum's shift.

    Saturated colours move far. Where they meet, the frames differ by much of the light.
    """
    level = max(seen.sum(), 0) / max(expected.sum(), 1e-30)
    misfit = ndimage.uniform_filter(seen - level * expected, _PATCH) / np.maximum(light, 1e-30)
    squares = ndimage.uniform_filter1d(misfit.clip(-1, 1) ** 2, 2 * round(spread_px) + 1)
    return np.asarray(spread_px * np.sqrt(squares.clip(_LEAST_SHIFT_ERROR**2, 1 / 4)))


def _left_between(light: Floats) -> Floats:
    """Return the light that remains in a strip if both its ends are cut by each distance."""
    return np.asarray(
        np.maximum(light.sum(axis=1, keepdims=True) - 2 * light.cumsum(axis=1), 1e-30)
    )


def _in_plain_places(
    expected: Floats, seen: Floats, roughness: Floats, spread_px: float
) -> LampRatio:
    """Measure the ratio far from edges, where both frames are equal whatever the colour."""
    count = max(roughness.shape[1] // _BLOCK_PX, 1)
    width = roughness.shape[1] // count

    def blocks(values: Floats) -> Floats:
        grouped = values[..., : count * width].reshape(*values.shape[:-1], count, width)
        return np.asarray(grouped.mean(axis=-1))

    (wanted, wanted_noise), (found, found_noise) = blocks(expected), blocks(seen)
    rough = blocks(roughness)
    variance = (0.15 * rough) ** 2 + 2 * blocks(seen[1] ** 2) / width + (0.003 * wanted) ** 2
    variance += 1e-12 * abs(wanted).max() ** 2
    # Colour shifts the light, which on a slope of brightness looks like another level.
    slopes = blocks(np.gradient(expected[0], axis=1)) * _USUAL_SHIFT * spread_px
    misfit = np.zeros_like(wanted)
    for _ in range(4):  # Reweighting suppresses colour changes that the PAN frame lacks.
        weights = 1 / (variance + misfit**2 / 2)
        all_squares = (weights * wanted**2).sum()
        squares = all_squares - (weights * wanted_noise**2).sum()
        if not squares > 0.9 * all_squares:
            return LampRatio(1.0, math.inf)
        products = (weights * (wanted * found - wanted_noise * found_noise)).sum()
        overlap = (weights * wanted * slopes).sum()
        covariance = np.linalg.inv([[squares, overlap], [overlap, 1 + (weights * slopes**2).sum()]])
        ratio, shift = covariance @ [products, (weights * slopes * found).sum()]
        misfit = found - ratio * wanted - shift * slopes
    # A lamp changes all places alike. An object's error repeats along its rows, or its columns.
    pulls = weights * wanted * misfit
    scatter = max(
        np.linalg.norm([part.sum() for part in np.array_split(pulls, _GROUPS, axis)]) * factor
        for axis, factor in ((0, 1), (1, _COLUMN_ERROR_FACTOR))
    )
    unseen = 0.03 * max(ratio, 1) * (weights * abs(wanted) * rough).sum()
    return LampRatio(ratio, math.hypot(scatter, unseen, math.sqrt(all_squares)) * covariance[0, 0])

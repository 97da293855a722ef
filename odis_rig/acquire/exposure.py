"""Choosing exposure times: from the light, in brackets, and in whole periods of flicker."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from odis_rig.core.calibration import CalibrationValues
from odis_rig.core.errors import InputError
from odis_rig.core.plan import BRACKET_RATIO, Plan
from odis_rig.core.units import format_duration
from odis_rig.core.values import Pixels

FIRST_TRIAL_S = 0.02
LONGEST_AUTO_S = 10.0
_HIGHLIGHT_FILL = 0.75
"""The highlights' target, as a fraction of the range. The rest allows for a brighter lamp."""
_CLIPPED_FRACTION = 1e-4
"""The fraction of pixels that may clip, so that one glint does not darken the whole scene."""
_FAINT_FILL = 0.1
_CLIPPED_FILL = 0.9
_MAX_TRIALS = 12


def whole_periods_s(exposure_s: float, mains_hz: int | None) -> float:
    """Round down to whole periods of flicker, unless the exposure is under one period."""
    # 50 ms is whole periods at both mains frequencies.
    periods_s = [1 / (2 * mains_hz)] if mains_hz else [0.05, 0.01]
    for period_s in periods_s:
        if count := math.floor(exposure_s / period_s + 1e-3):
            return round(count * period_s, 6)
    return exposure_s


def exposure_times_s(plan: Plan, longest_s: float, range_s: tuple[float, float]) -> list[float]:
    """Return the main exposure, followed by the shorter exposures of the brackets."""
    times_s = [longest_s]
    while len(times_s) < plan.brackets:
        times_s.append(whole_periods_s(times_s[-1] / BRACKET_RATIO, plan.mains_hz))
    for time_s in times_s:
        if not range_s[0] <= time_s <= range_s[1]:
            advice = "another `exposure_s=`" if time_s == longest_s else "fewer `brackets=`"
            raise InputError(
                f"Cannot expose for {format_duration(time_s)}: the camera's range is "
                f"{format_duration(range_s[0])} to {format_duration(range_s[1])}. Choose {advice}."
            )
    return times_s


@dataclass(frozen=True)
class Metered:
    exposure_s: float
    fill: float
    """The fraction of the range that the highlights should reach at that exposure."""

    @property
    def saturated(self) -> bool:
        return self.fill > _CLIPPED_FILL


def auto_exposure(
    expose: Callable[[float], Pixels],
    range_s: tuple[float, float],
    *,
    black_dn: float,
    range_dn: float,
    fill: float = _HIGHLIGHT_FILL,
    spared: float = _CLIPPED_FRACTION,
    mains_hz: int | None = None,
) -> Metered:
    """Bring the highlights up to `fill` of the range above black, in whole periods of flicker.

    A fraction `spared` of the pixels may clip. The result says how near the camera could come.
    """
    shortest_s, longest_s = range_s[0], min(range_s[1], LONGEST_AUTO_S)
    wanted_s = min(max(FIRST_TRIAL_S, shortest_s), longest_s)
    for _ in range(_MAX_TRIALS):
        trial_s = wanted_s
        filled = (highlight_dn(expose(trial_s), spared) - black_dn) / range_dn
        clipped = filled > _CLIPPED_FILL
        wanted_s = trial_s / 6 if clipped else trial_s * fill / max(filled, 0.01)
        wanted_s = max(whole_periods_s(min(wanted_s, longest_s), mains_hz), shortest_s)
        if _FAINT_FILL <= filled <= _CLIPPED_FILL or wanted_s == trial_s:
            break
    return Metered(wanted_s, filled * wanted_s / trial_s)


def meter_s(
    plan: Plan,
    expose: Callable[[float], Pixels],
    range_s: tuple[float, float],
    levels: CalibrationValues,
) -> float:
    """Return a plan's longest exposure, chosen so that its shortest one does not clip."""
    shortest = auto_exposure(
        expose,
        range_s,
        black_dn=levels.black_level_dn,
        range_dn=levels.unsaturated_range_dn,
        mains_hz=plan.mains_hz,
    )
    longest_s = min(shortest.exposure_s * plan.bracket_span, range_s[1], LONGEST_AUTO_S)
    return max(whole_periods_s(longest_s, plan.mains_hz), range_s[0])


def highlight_dn(pixels: Pixels, spared: float = 0) -> float:
    """Return the highlights' level, ignoring hot pixels, which have no bright neighbour."""
    neighbour = np.zeros_like(pixels)
    neighbour[1:] = pixels[:-1]
    np.maximum(neighbour[:, 1:], pixels[:, :-1], out=neighbour[:, 1:])
    return float(np.quantile(np.minimum(pixels, neighbour), 1 - spared))

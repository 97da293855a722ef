"""Estimates the light levels of a sweep's frames.

If the colour differs between a row's ends, light leaves the row in proportion to the travel. The
prediction mistakes that for a drifting lamp, so such a trend alone proves nothing. It counts only
as far as the widest frames show it too, when each is measured against the PAN frame as a pair.
`lamp` says "cannot tell" if the trend could hide a change of 2%.
"""

from dataclasses import dataclass

import numpy as np

from odis_rig.core.values import Floats
from odis_rig.quality.aligned import Aligned
from odis_rig.quality.lamp import is_clear_change, measure_level
from odis_rig.quality.prediction import Prediction
from odis_rig.quality.uniform import Uniform


@dataclass(frozen=True, eq=False)
class SweepLevels:
    ratios: Floats
    """Each frame's level relative to the median level, with the PAN frame first."""
    errors: Floats

    @classmethod
    def of(cls, prediction: Prediction, uniform: Uniform, kept: list[int]) -> "SweepLevels":
        """Estimate the levels.

        `kept` has the indices of the predicted frames; the PAN frame is 0.
        """
        levels = cls(prediction.levels, prediction.level_errors)
        if not levels.changed:
            return levels
        travels = np.array([0, *(uniform.curves[index - 1].mean_step_px for index in kept[1:])])
        travels /= abs(travels).max()
        logs = np.log(levels.ratios / levels.ratios[0])
        weights, excesses, is_shown = [], [], False
        for end in {int(travels.argmin()), int(travels.argmax())} - {0}:
            aligned = Aligned.of_uniform(uniform, kept[end] - 1)
            if aligned.large_enough and (own := measure_level(aligned)).ratio > 0:
                weights.append((travels[end] * own.ratio / max(own.error, 1e-6)) ** 2)
                excesses.append((logs[end] - np.log(own.ratio)) / travels[end])
                is_shown |= is_clear_change(own.ratio, own.error)
        trend = _median_slope(travels, logs) * travels
        if not (is_shown or levels._without(trend).changed):
            return cls(levels.ratios, np.hypot(levels.errors, trend))
        if not sum(weights) > 0:
            return levels
        trust = sum(weights) / (sum(weights) + levels.errors.max() ** -2)
        false_trend = trust * np.average(excesses, weights=weights) * travels
        return cls(levels._without(false_trend).ratios, np.hypot(levels.errors, false_trend / 4))

    def _without(self, trend: Floats) -> "SweepLevels":
        ratios = self.ratios * np.exp(-trend)
        return SweepLevels(ratios / np.median(ratios), self.errors)

    @property
    def changed(self) -> list[int]:
        clear = map(is_clear_change, self.ratios, self.errors)
        return [index for index, changed in enumerate(clear) if changed]


def _median_slope(travels: Floats, logs: Floats) -> float:
    """Return the Theil-Sen slope, which is robust against one frame of another level."""
    steps, rises = np.subtract.outer(travels, travels), np.subtract.outer(logs, logs)
    return float(np.median(rises[steps > 0] / steps[steps > 0]))

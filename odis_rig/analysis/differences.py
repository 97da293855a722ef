"""Tests whether the spectra of two areas differ by more than their errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from odis_rig.analysis.metrics import root_mean_square, spectral_angle_deg
from odis_rig.analysis.regions import AreaSpectrum
from odis_rig.core.values import Floats, Mask

COVERAGE_FACTOR = 1.645
"""The half-width of the 90% interval, in standard deviations."""
MOST_PAIRED_AREAS = 8


@dataclass(frozen=True)
class Difference:
    """The comparison of the mean spectra of two areas.

    Weak and bad bands are left out. Each limit is 1.645 times the error of the difference, which is
    the 90% interval. An error that both areas share cancels.

    Attributes
    ----------
    first : str
        The name of the first area.
    second : str
        The name of the second area.
    rms : float
        The root mean square of the difference over the bands, in the unit of the spectra.
    rms_limit : float or None
        The largest `rms` that the errors can explain. None if the cube has no error draws.
    angle_deg : float or None
        The spectral angle in degrees. None if either spectrum is zero.
    angle_limit_deg : float or None
        The largest angle that the errors can explain. None if there is no angle, or if the cube has
        no error draws.
    """

    first: str
    second: str
    rms: float
    rms_limit: float | None
    angle_deg: float | None
    angle_limit_deg: float | None

    @property
    def differs(self) -> bool | None:
        """Whether `rms` exceeds its limit, or None if the cube has no error draws."""
        return None if self.rms_limit is None else self.rms > self.rms_limit

    @property
    def differs_in_shape(self) -> bool | None:
        """Whether the angle exceeds its limit, or None without a limit. This ignores shading."""
        if self.angle_deg is None or self.angle_limit_deg is None:
            return None
        return self.angle_deg > self.angle_limit_deg


def differences(areas: Sequence[AreaSpectrum], usable: Mask) -> list[Difference]:
    """Compare every two areas that have values. Among many areas, compare each with the first."""
    shown = [one for one in areas if not one.withheld]
    pairs = [(shown[0], other) for other in shown[1:]]
    found = (
        difference(*pair, usable)
        for pair in (combinations(shown, 2) if len(shown) <= MOST_PAIRED_AREAS else pairs)
    )
    return [one for one in found if one]


def difference(first: AreaSpectrum, second: AreaSpectrum, usable: Mask) -> Difference | None:
    """Compare two areas. Return None if they have no band in common."""
    if not (used := usable & np.isfinite(first.mean + second.mean)).any():
        return None
    means = first.mean[used], second.mean[used]
    levels = np.array([root_mean_square(mean) for mean in means])
    angle_deg = float(spectral_angle_deg(*means)) if levels.all() else None
    rms_limit = angle_limit_deg = None
    if first.draws is not None and second.draws is not None:
        # Subtract draw by draw, so that an error that both areas share cancels.
        draws = first.draws[:, used], second.draws[:, used]
        rms_limit = COVERAGE_FACTOR * root_mean_square(draws[0] - draws[1])
        if levels.all():
            turns = [_shape_errors(*one) for one in zip(means, draws, strict=True)]
            share = COVERAGE_FACTOR * root_mean_square(turns[0] - turns[1])
            angle_limit_deg = math.degrees(math.asin(min(share, 1)))
    rms = root_mean_square(means[0] - means[1])
    return Difference(first.area.name, second.area.name, rms, rms_limit, angle_deg, angle_limit_deg)


def _shape_errors(mean: Floats, draws: Floats) -> Floats:
    """Return the part of each draw that changes the spectrum's shape, relative to its level."""
    along = np.outer(draws @ mean / (mean @ mean), mean)
    return np.asarray((draws - along) / root_mean_square(mean))

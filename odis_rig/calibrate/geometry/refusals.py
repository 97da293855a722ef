"""Decides whether a fit explains the grid's frames, and finds the likeliest cause if it does not.

A fit is rejected if it misses the profile by over 12%, if a main line is missing, or if a lamp is
dark between its main lines. This detects another lamp, or lasers that were taken for a tube.
"""

import numpy as np

from odis_rig.calibrate.estimators import median_and_spread
from odis_rig.calibrate.geometry.openings import OFFSETS_PX, Openings, crowded, lit
from odis_rig.calibrate.geometry.sources import Source
from odis_rig.calibrate.geometry.streak import (
    BEND,
    BEND_LIMITS,
    BLUR,
    BLUR_LIMITS_PX2,
    STEP,
    STEP_LIMITS_PX,
    LineStreak,
    LineStreakFit,
)
from odis_rig.core.errors import CalibrationError
from odis_rig.core.values import Floats

ROOMY_PX = 75
_MAX_MISFIT = 0.12
_MAX_CONTINUUM_SHARE = 0.7
_BETWEEN_NM = 12
_SMEARED_PX2 = 0.5
_LEAST_PEAK_OVER_NOISE = 20
_SMEARED = (
    "The PAN frame's spots are elongated along the dispersion, so it was not taken at the "
    "conjugate plane. Run `odis calibrate conjugate` first. With recorded frames, check that "
    "`pan=` and `dispersed=` are not swapped."
)


class PrismFaultError(CalibrationError):
    """The grid and its lines are there, but the prism was not where the stage says."""


def explains(fit: LineStreakFit, source: Source) -> bool:
    """Whether the model fits the data, using all of its main lines."""
    step_px, bend = abs(fit.parameters[STEP]), fit.parameters[BEND]
    if (
        fit.misfit > _MAX_MISFIT
        or fit.parameters[BLUR] > 0.95 * BLUR_LIMITS_PX2[1]
        or not 0.9 * STEP_LIMITS_PX[0] < step_px < 1.1 * STEP_LIMITS_PX[1]
        or not BEND_LIMITS[0] + 0.01 < bend < BEND_LIMITS[1] - 0.01
    ):
        return False
    for light, strengths in zip(source.lights, fit.strengths, strict=True):
        spectrum = strengths[: light.known] @ light.parts[: light.known]
        expected = light.parts[: light.known].sum(axis=0)
        total = float((strengths @ light.parts).sum())
        if total < 0.85 or spectrum.sum() < (1 - _MAX_CONTINUUM_SHARE) * total:
            return False
        # Lasers may stand near a lamp's main lines, but they leave it dark in between.
        between = (
            abs(light.wavelengths_nm[:, None] - source.lines_nm).min(axis=1)
            > _BETWEEN_NM * source.bands.scale
        )
        if light.strengths_known and (strengths @ light.parts)[between].sum() < (
            0.3 * expected[between].sum() * total
        ):
            return False
        least = 0.25 if light.strengths_known else 0.04
        for line_nm in source.lines_nm:
            near = abs(light.wavelengths_nm - line_nm) <= 6 * max(source.bands.scale, 1)
            if spectrum[near].sum() < least * expected[near].sum() * spectrum.sum():
                return False
    return True


def check_pan_is_sharp(blur_px2: float, openings: Openings, pan: Floats) -> None:
    """Refuse a PAN frame whose spots are elongated, and more blurred than a dispersed line."""
    if blur_px2 < -0.2 and not openings.are_slits and _elongation_px2(openings, pan) > _SMEARED_PX2:
        raise PrismFaultError(_SMEARED)


def diagnosis(
    source: Source, openings: Openings, pan: Floats, dispersed: Floats, streaks: list[LineStreak]
) -> CalibrationError:
    """The likeliest reason why no curve fits."""
    if dispersed.max() < _LEAST_PEAK_OVER_NOISE * median_and_spread(dispersed)[1]:
        return CalibrationError(
            "The dispersed spots are too faint to show lines. Use more light or a longer exposure."
        )
    observed = np.mean([streak.observed for streak in streaks], axis=0)
    gap_px = float(np.median(openings.gaps_px()))
    if gap_px < 3 * openings.half_width_px:  # A neighbour's light would pass for the spot's own.
        return crowded(gap_px)
    if observed[abs(OFFSETS_PX) <= openings.half_width_px].sum() > 0.93:
        return CalibrationError(
            "No lines spread out in the dispersed frame. Check that the prism moved, that the "
            "frames are not swapped, and that the source has lines from blue to red: mercury "
            "alone has too few."
        )
    if gap_px < ROOMY_PX:
        return crowded(gap_px)
    if not openings.are_slits and _elongation_px2(openings, pan) > _SMEARED_PX2:
        return PrismFaultError(_SMEARED)
    advice = (
        "A white LED or tungsten lamp has no lines, and mercury alone has too few. Check the "
        "lamp, shut out other light, or describe the source with `lines=` or `spectrum=`."
        if source.is_lamp
        else "Check each wavelength, shut out other light, and brighten a line that is faint, as "
        "one at the filter's edge may be."
    )
    return CalibrationError(
        f"The spots' spectra do not show the lines of {source.name}. {advice} If the source is "
        "right, run `odis calibrate conjugate` first."
    )


def _elongation_px2(openings: Openings, pan: Floats) -> float:
    """The median spot's variance along the dispersion, less that across it."""
    turned, excess = lit(openings.turned(pan)), []
    reach_px = openings.half_width_px
    for top, bottom, column in zip(openings.tops, openings.bottoms, openings.columns, strict=True):
        spot = turned[max(top, 0) : bottom, max(column - reach_px, 0) : column + reach_px + 1]
        along, across = (
            np.cov(np.arange(len(profile)), aweights=profile + 1e-9, ddof=0)
            for profile in (spot.sum(axis=0), spot.sum(axis=1))
        )
        excess.append(along - across)
    return float(np.median(excess))

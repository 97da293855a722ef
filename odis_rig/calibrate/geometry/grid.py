"""Fits the prism's curve to frames of a grid under a known source, and refuses a poor fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from odis_rig.calibrate.estimators import median_and_spread
from odis_rig.calibrate.geometry.field import FieldResiduals, measure_field
from odis_rig.calibrate.geometry.openings import (
    OFFSETS_PX,
    Openings,
    Profiles,
    crowded,
    find_openings,
    lit,
)
from odis_rig.calibrate.geometry.sources import Light, Source
from odis_rig.calibrate.geometry.streak import (
    BEND,
    BEND_LIMITS,
    BLUR,
    OFFSET,
    STEP,
    STEP_LIMITS_PX,
    Streak,
    StreakFit,
    cell_of,
    curve_terms,
    fit_streaks,
    implausibility,
    shifts_px,
    starting_points,
)
from odis_rig.core.errors import CalibrationError
from odis_rig.core.values import Floats, Mask

_MAX_MISFIT = 0.12
_MAX_GLOW_SHARE = 0.7
_MAX_IMPLAUSIBILITY = 8.0
_SMEARED_PX2 = 0.5
_ROOMY_PX = 75
_LEAST_PEAK_OVER_NOISE = 20
_SMEARED = (
    "The PAN frame's spots are drawn out along the dispersion, so it was not taken at the "
    "conjugate plane. Run `odis calibrate conjugate` first. With recorded frames, check that "
    "`pan=` and `dispersed=` are not swapped."
)


@dataclass(frozen=True, eq=False)
class GridFit:
    source: Source
    openings: Openings
    used: Mask
    spots: list[Profiles]
    """For each of the source's lights."""
    streaks: list[Streak]
    fit: StreakFit
    field: FieldResiduals

    @property
    def fit_covariance(self) -> Floats:
        """Of the curve's factors on 1, 1/λ² and 1/λ⁴, from the frames alone."""
        step_px, bend = self.fit.parameters[[STEP, BEND]]
        jacobian = np.array([[1, 0, 0], [0, 1 - bend, -step_px], [0, bend, step_px]])
        return np.asarray(jacobian @ self.fit.covariance[:3, :3] @ jacobian.T)

    @property
    def covariance(self) -> Floats:
        """The same, with what the uncertainty of the lines' own wavelengths adds."""
        lines_nm, parameters = np.array(self.source.lines_nm), self.fit.parameters
        errors_px = shifts_px(parameters, lines_nm + self.source.tolerance_nm)
        moves = np.linalg.pinv(_design(lines_nm)) * (errors_px - shifts_px(parameters, lines_nm))
        return np.asarray(self.fit_covariance + moves @ moves.T)

    @property
    def step_error_px(self) -> float:
        return float(np.sqrt(self.covariance[1:, 1:].sum()))

    def step_in(self, frames: Sequence[Floats], expected_share: float) -> float:
        """The mean step in frames of the same grid, at about this share of the fitted one."""
        streaks = []
        for streak, strengths, frame in zip(self.streaks, self.fit.strengths, frames, strict=True):
            spectrum = (strengths @ streak.light.parts)[None]
            light = replace(streak.light, parts=spectrum, known=1, strengths_known=False)
            observed = self.openings.profiles(frame).sums[self.used].sum(axis=0)
            streaks.append(Streak(light, streak.spot, observed / abs(observed).max()))
        lights = [streak.light for streak in streaks]
        for share in expected_share + np.array([0, -0.04, 0.04]):
            start = self.fit.parameters.copy()
            start[[OFFSET, STEP]] *= share
            cell = cell_of(start, lights, self.openings.half_width_px)
            fit = fit_streaks(streaks, start, cell, (OFFSET, STEP, BLUR))
            if fit.misfit <= 1.5 * self.fit.misfit + 0.05:
                return float(fit.parameters[STEP])
        raise CalibrationError(
            "The lines do not spread in proportion to the travel. Check that the prism is fixed "
            "to the stage, that the target and the lamp stay as they are, and that the spots are "
            "about 100 px apart. If the rig was rebuilt, run `odis calibrate conjugate`."
        )


def curve_errors_px(covariance: Floats, wavelengths_nm: Floats) -> Floats:
    terms = _design(wavelengths_nm)
    return np.asarray(np.sqrt(((terms @ covariance) * terms).sum(axis=1)))


def _design(wavelengths_nm: Floats) -> Floats:
    return np.column_stack([np.ones(len(wavelengths_nm)), *curve_terms(wavelengths_nm)])


def fit_grid(source: Source, pans: Sequence[Floats], dispersed: Sequence[Floats]) -> GridFit:
    """Takes one cleaned pair for each of the source's lights."""
    all_pan, all_dispersed = (sum(frames[1:], frames[0]) for frames in (pans, dispersed))
    openings = find_openings(all_pan, all_dispersed)
    spots = [openings.profiles(pan, only_spot=True) for pan in pans]
    spread = [openings.profiles(frame) for frame in dispersed]
    levels = [_level(openings, *pair) for pair in zip(pans, dispersed, strict=True)]

    def streaks_of(used: Mask) -> list[Streak]:
        if not used.any():
            raise CalibrationError(
                "No spot has its whole spectrum inside the frame. Move the grid towards the "
                "centre, or use a larger region."
            )
        return [
            _mean_streak(*one, used)
            for one in zip(source.lights, spots, spread, levels, strict=True)
        ]

    def holding(cell: Mask) -> Mask:
        slack_px = openings.half_width_px // 2
        return openings.holds(OFFSETS_PX[cell][0] + slack_px, OFFSETS_PX[cell][-1] - slack_px)

    central = openings.holds(-64, 64)
    overview = streaks_of(central if central.any() else openings.holds(0, 0))
    trials = []
    for start in starting_points(overview):
        cell = cell_of(start, source.lights, openings.half_width_px)
        streaks = streaks_of(holding(cell)) if holding(cell).any() else overview
        trials.append(fit_streaks(streaks, start, cell, most_steps=12))
    fitting = [trial for trial in trials if _explains(trial, source)]
    if not fitting:
        raise _diagnosis(source, openings, all_pan, all_dispersed, overview)
    parameters = _most_plausible(fitting).parameters

    cell = cell_of(parameters, source.lights, openings.half_width_px)
    used = holding(cell)
    if used.any():
        used &= _clear_of_others(openings, parameters, cell, all_pan, all_dispersed)
    fit = fit_streaks(streaks := streaks_of(used), parameters, cell)
    field = measure_field(source.lights, fit, spots, spread, used)
    if (odd := field.misfits > 3 * np.median(field.misfits) + 0.02).any():
        used[np.flatnonzero(used)[odd]] = False
        fit = fit_streaks(streaks := streaks_of(used), fit.parameters, cell)
        field = measure_field(source.lights, fit, spots, spread, used)
    if not _explains(fit, source):
        raise _diagnosis(source, openings, all_pan, all_dispersed, overview)
    _check_curve_is_a_prisms(fit, source)
    _check_pan_is_sharp(fit, openings, all_pan)
    return GridFit(source, openings, used, spots, streaks, fit, field)


def _level(openings: Openings, pan: Floats, dispersed: Floats) -> float:
    """The dispersed frame's light over PAN's, as recorded frames may differ in exposure."""
    level = openings.light_in_lanes(dispersed) / (openings.light_in_lanes(pan) or 1)
    # Full wells clip below the converter's top: the spots go flat, and lose light.
    tops = pan[pan > 0.6 * pan.max()]
    if level > 1.1 and tops.size and np.mean(tops > 0.98 * pan.max()) > 0.4:
        raise CalibrationError("The PAN frame's spots are saturated. Shorten the exposure.")
    return level


def _mean_streak(
    light: Light, spots: Profiles, spread: Profiles, level: float, used: Mask
) -> Streak:
    spot = spots.sums[used].sum(axis=0)
    if spot.sum() <= 0 or level <= 0:
        raise CalibrationError("One of the pairs is dark. Check its filter and the lamp.")
    return Streak(light, spot / spot.sum(), spread.sums[used].sum(axis=0) / spot.sum() / level)


def _explains(fit: StreakFit, source: Source) -> bool:
    """Whether the model follows the data with all its main lines, and not by some of them."""
    step_px, bend = abs(fit.parameters[STEP]), fit.parameters[BEND]
    if (
        fit.misfit > _MAX_MISFIT
        or not 0.9 * STEP_LIMITS_PX[0] < step_px < 1.1 * STEP_LIMITS_PX[1]
        or not BEND_LIMITS[0] + 0.01 < bend < BEND_LIMITS[1] - 0.01
    ):
        return False
    for light, strengths in zip(source.lights, fit.strengths, strict=True):
        spectrum = strengths[: light.known] @ light.parts[: light.known]
        expected = light.parts[: light.known].sum(axis=0)
        total = float((strengths @ light.parts).sum())
        if total < 0.85 or spectrum.sum() < (1 - _MAX_GLOW_SHARE) * total:
            return False
        least = 0.25 if light.strengths_known else 0.04
        for line_nm in source.lines_nm:
            near = abs(light.wavelengths_nm - line_nm) <= 6
            if spectrum[near].sum() < least * expected[near].sum() * spectrum.sum():
                return False
    return True


def _most_plausible(trials: list[StreakFit]) -> StreakFit:
    least = min(trial.misfit for trial in trials)
    close = [trial for trial in trials if trial.misfit <= 1.5 * least + 0.02]
    oddities = implausibility(*np.array([trial.parameters[:3] for trial in close]).T)
    best = close[int(oddities.argmin())]
    for trial, oddity in zip(close, oddities, strict=True):
        if trial.parameters[STEP] * best.parameters[STEP] < 0 and oddity < oddities.min() + 1.5:
            raise CalibrationError(
                "The lines fit as well with blue at either end. Add a line, or choose lines that "
                "the prism spaces unevenly, such as 450, 532 and 635 nm."
            )
    return best


def _clear_of_others(
    openings: Openings, parameters: Floats, cell: Mask, pan: Floats, dispersed: Floats
) -> Mask:
    """Crowded spots can also mimic a shorter streak, made of their neighbours' lines. That
    leaves light unexplained at the grid's end, and the streak off its own spot."""
    gaps_px = openings.gaps_px()
    clear = gaps_px >= cell.sum() - openings.half_width_px
    first_px, last_px = OFFSETS_PX[cell][[0, -1]]
    reach_px = openings.half_width_px
    unexplained = openings.share_outside(dispersed, first_px, last_px + 1)
    unexplained -= openings.share_outside(pan, -reach_px, reach_px + 1)
    off_its_spot = abs(parameters[OFFSET]) > 3 + 3 * abs(parameters[STEP])
    tight = np.median(gaps_px) < _ROOMY_PX
    if clear.mean() < 0.3 or (tight and (unexplained > 0.02 or off_its_spot)):
        raise crowded(float(np.median(gaps_px)))
    return np.asarray(clear)


def _check_curve_is_a_prisms(fit: StreakFit, source: Source) -> None:
    if source.has_no_line_to_spare and implausibility(*fit.parameters[:3]) > _MAX_IMPLAUSIBILITY:
        raise CalibrationError(
            f"The spots' spectra do not show the lines of {source.name}: only a curve unlike any "
            "direct-vision prism's would fit them. Check the wavelengths, or add a fourth line."
        )


def _check_pan_is_sharp(fit: StreakFit, openings: Openings, pan: Floats) -> None:
    """A smeared PAN spot is longer than it is wide, and blurs more than any one line does."""
    sharper = fit.parameters[BLUR] < -0.2
    if sharper and not openings.are_slits and _elongation_px2(openings, pan) > _SMEARED_PX2:
        raise CalibrationError(_SMEARED)


def _diagnosis(
    source: Source, openings: Openings, pan: Floats, dispersed: Floats, streaks: list[Streak]
) -> CalibrationError:
    """The likeliest reason why no curve fits."""
    if dispersed.max() < _LEAST_PEAK_OVER_NOISE * median_and_spread(dispersed)[1]:
        return CalibrationError(
            "The dispersed spots are too faint to show lines. Use more light or a longer exposure."
        )
    observed = np.mean([streak.observed for streak in streaks], axis=0)
    if observed[abs(OFFSETS_PX) <= openings.half_width_px].sum() > 0.93:
        return CalibrationError(
            "No lines spread out in the dispersed frame. Check that the prism moved, that the "
            "frames are not swapped, and that the source has lines from blue to red: mercury "
            "alone has too few."
        )
    if (gap_px := float(np.median(openings.gaps_px()))) < _ROOMY_PX:
        return crowded(gap_px)
    if not openings.are_slits and _elongation_px2(openings, pan) > _SMEARED_PX2:
        return CalibrationError(_SMEARED)
    return CalibrationError(
        f"The spots' spectra do not show the lines of {source.name}. A white LED or tungsten lamp "
        "has no lines, and mercury alone has too few. Check the lamp, shut out other light, or "
        "describe the source with `lines=` or `spectrum=`. If the lamp is right, run "
        "`odis calibrate conjugate` first."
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

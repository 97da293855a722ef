"""Fits the prism's curve to frames of a grid under a known source, and refuses a poor fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from odis_rig.calibrate.geometry.curve import Curve
from odis_rig.calibrate.geometry.field import SCALE, VARIANCE, Landings, StreakModel, follow
from odis_rig.calibrate.geometry.openings import OFFSETS_PX, Openings, crowded, find_openings
from odis_rig.calibrate.geometry.refusals import (
    ROOMY_PX,
    PrismFaultError,
    check_pan_is_sharp,
    diagnosis,
    explains,
)
from odis_rig.calibrate.geometry.sources import Illumination, Source
from odis_rig.calibrate.geometry.streak import (
    BLUR,
    OFFSET,
    STEP,
    LineStreak,
    LineStreakFit,
    cell_of,
    fit_streaks,
    implausibility,
    starting_points,
)
from odis_rig.core.errors import CalibrationError
from odis_rig.core.values import Floats, Mask

_SEED_REACH_PX = (250, 30)
"""Streaks within these distances (across, along) are similar enough to be summed."""


@dataclass(frozen=True, eq=False)
class GridFit:
    source: Source
    pans: Sequence[Floats]
    streaks: list[LineStreak]
    """`pans` and `streaks` have one entry for each of the source's lights."""
    fit: LineStreakFit
    landings: Landings

    @property
    def openings(self) -> Openings:
        return self.landings.openings

    def curve(self, tolerance_nm: float | None = None) -> Curve:
        """Return the curve. A lamp's broad lines fix the bend poorly, so a prior is added there."""
        curve = Curve.of(self.fit, self.source, tolerance_nm=tolerance_nm)
        return curve.with_glass_prior() if self.source.is_lamp else curve

    def followed(self, frames: Sequence[Floats], expected_share: float) -> Landings:
        """Fit other frames of the same grid, taken at about this share of the fitted travel."""
        parameters, own = self.fit.parameters.copy(), self.landings
        parameters[[OFFSET, STEP, BLUR]] *= expected_share, expected_share, expected_share**2
        found = follow(replace(own.model, parameters=parameters), self.openings, self.pans, frames)
        both = own.usable & found.usable
        if not both.any() or np.median(found.misfits[both] - 1.5 * own.misfits[both]) > 0.05:
            raise out_of_proportion()
        return found

    def step_px(self, found: Landings) -> float:
        """Return the mean step in a result of `followed`, at the openings of the fitted step."""
        both = self.landings.usable & found.usable
        now, then = (1 + one.along[both, SCALE].mean() for one in (found, self.landings))
        return float(found.model.parameters[STEP] * now / then)


def out_of_proportion() -> PrismFaultError:
    return PrismFaultError(
        "The lines do not spread in proportion to the travel. Check that the prism is fixed "
        "to the stage, that the target and the lamp stay as they are, and that the spots are "
        "about 100 px apart. If the rig was rebuilt, run `odis calibrate conjugate`."
    )


def fit_grid(source: Source, pans: Sequence[Floats], dispersed: Sequence[Floats]) -> GridFit:
    """Fit the curve to one cleaned pair for each of the source's lights.

    The curve is searched for in the middle of the frame, and then followed over the field.
    """
    all_pan, all_dispersed = (sum(frames[1:], frames[0]) for frames in (pans, dispersed))
    openings = find_openings(all_pan, all_dispersed)
    landed = openings.in_their_lanes(all_pan, all_dispersed)
    levels = [_level(openings, landed, *pair) for pair in zip(pans, dispersed, strict=True)]

    def streaks_of(chosen: Mask) -> list[LineStreak]:
        spots = (openings.only(chosen).profiles(pan, only_spot=True).sums for pan in pans)
        spread = (landed.only(chosen).profiles(frame).sums for frame in dispersed)
        return list(map(_mean_streak, source.lights, spots, spread, levels))

    seed = _seed(openings, openings.holds(-64, 64), openings.holds(0, 0))
    overview, trials = streaks_of(seed), []
    for start in starting_points(overview):
        cell = cell_of(start, source.lights, openings.half_width_px)
        streaks = streaks_of(_seed(openings, openings.holds_streak(cell), seed))
        trials.append(fit_streaks(streaks, start, cell, most_steps=12))
    if fitting := [trial for trial in trials if explains(trial, source)]:
        best = _most_plausible(fitting, source)
        model = StreakModel(best.parameters, source.lights, best.strengths)
        _check_room(openings, landed, model, all_pan, all_dispersed)
        grid = _fit_field(source, model, openings, pans, dispersed)
        if explains(grid.fit, source):
            along, across = (
                one[grid.landings.usable, VARIANCE]
                for one in (grid.landings.along, grid.landings.across)
            )
            check_pan_is_sharp(float(np.median(along - across.clip(0))), openings, all_pan)
            return grid
    raise diagnosis(source, openings, all_pan, all_dispersed, overview)


def _any_of(*choices: Mask) -> Mask:
    """The first choice of openings that is not empty."""
    for choice in choices:
        if choice.any():
            return choice
    raise CalibrationError(
        "No spot has its whole spectrum inside the frame. Move the grid towards the centre, or "
        "use a larger region."
    )


def _seed(openings: Openings, *choices: Mask) -> Mask:
    """The most central opening of the first choice that has any, and those close to it."""
    chosen = _any_of(*choices)
    places_px = np.c_[(openings.tops + openings.bottoms) / 2, openings.columns]
    off_centre_px = np.linalg.norm(places_px - np.divide(openings.shape, 2), axis=1)
    first = places_px[np.where(chosen, off_centre_px, np.inf).argmin()]
    return np.asarray(chosen & (abs(places_px - first) <= _SEED_REACH_PX).all(axis=1))


def _fit_field(
    source: Source,
    model: StreakModel,
    openings: Openings,
    pans: Sequence[Floats],
    dispersed: Sequence[Floats],
) -> GridFit:
    """Alternate between fitting each opening to the mean model, and that model to all openings."""
    landings = follow(model, openings, pans, dispersed)
    levels = [
        _level(openings, landings.landed, *pair) for pair in zip(pans, dispersed, strict=True)
    ]
    for _ in range(2):
        used = _any_of(landings.usable)
        spots, spread = landings.spots[:, used], landings.straightened[:, used]
        streaks = list(map(_mean_streak, source.lights, spots, spread, levels))
        fit = fit_streaks(streaks, model.parameters, model.cell(openings))
        model = StreakModel(fit.parameters, source.lights, fit.strengths)
        landings = follow(model, openings, pans, dispersed)
    _any_of(landings.usable)
    return GridFit(source, pans, streaks, fit, landings)


def _level(openings: Openings, landed: Openings, pan: Floats, dispersed: Floats) -> float:
    """Return the ratio of dispersed to PAN light. Recorded frames may differ in exposure."""
    level = landed.light_in_lanes(dispersed) / (openings.light_in_lanes(pan) or 1)
    # Full wells clip below the converter's top: the spots go flat, and lose light.
    tops = pan[pan > 0.6 * pan.max()]
    if level > 1.1 and tops.size and np.mean(tops > 0.98 * pan.max()) > 0.4:
        raise CalibrationError("The PAN frame's spots are saturated. Shorten the exposure.")
    return level


def _mean_streak(light: Illumination, spots: Floats, spread: Floats, level: float) -> LineStreak:
    spot = spots.sum(axis=0)
    if spot.sum() <= 0 or level <= 0:
        raise CalibrationError("One of the pairs is dark. Check its filter and the lamp.")
    return LineStreak(light, spot / spot.sum(), spread.sum(axis=0) / spot.sum() / level)


def _most_plausible(trials: list[LineStreakFit], source: Source) -> LineStreakFit:
    least = min(trial.misfit for trial in trials)
    close = [trial for trial in trials if trial.misfit <= 1.5 * least + 0.02]
    penalties = implausibility(source.form, *np.array([trial.parameters[:3] for trial in close]).T)
    best = close[int(penalties.argmin())]
    for trial, penalty in zip(close, penalties, strict=True):
        if trial.parameters[STEP] * best.parameters[STEP] < 0 and penalty < penalties.min() + 1.5:
            raise CalibrationError(
                "The lines fit as well with blue at either end. Add a line, or choose lines that "
                "the prism spaces unevenly, such as {:.0f}, {:.0f} and {:.0f} nm.".format(
                    *source.bands.stretched([450, 532, 635])
                )
            )
    return best


def _check_room(
    openings: Openings, landed: Openings, model: StreakModel, pan: Floats, dispersed: Floats
) -> None:
    """Refuse a grid whose spots are too close together.

    Crowded spots can mimic a shorter streak, made of their neighbours' lines. That leaves light
    unexplained at the grid's end, and puts the streak off its own spot.
    """
    gaps_px, reach_px = openings.gaps_px(), openings.half_width_px
    cell, (offset_px, step_px) = model.cell(openings), model.parameters[[OFFSET, STEP]]
    if (gaps_px < cell.sum() - reach_px).mean() > 0.7:
        raise crowded(float(np.median(gaps_px)))
    if np.median(gaps_px) < ROOMY_PX:
        first_px, last_px = OFFSETS_PX[cell][[0, -1]]
        unexplained = landed.share_outside(dispersed, first_px, last_px + 1)
        unexplained -= openings.share_outside(pan, -reach_px, reach_px + 1)
        if unexplained > 0.02 or abs(offset_px) > 3 + 3 * abs(step_px):
            raise crowded(float(np.median(gaps_px)))

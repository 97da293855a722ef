"""The model of a dispersed spot, and its fit.

The spot's own PAN profile is convolved with the source's spectrum, laid out along the prism's
curve. The strengths of the spectrum's parts are free.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage, optimize

from odis_rig.calibrate.geometry.form import RIPPLE_LIMITS, STEPS, CurveForm, flint_ripple
from odis_rig.calibrate.geometry.openings import OFFSETS_PX, REACH_PX
from odis_rig.calibrate.geometry.sources import Illumination
from odis_rig.core.bands import Bands
from odis_rig.core.values import Floats, Mask, Pixels

FREQUENCIES = fft.rfftfreq(len(OFFSETS_PX))
OFFSET, STEP, BEND, BLUR, CHROMATIC_BLUR, RIPPLE = range(6)
"""A model's parameters: the shift in mid-range; the mean step; the share of 1/λ⁴ in the curve,
beside 1/λ²; the variance that the dispersed frame's blur adds in mid-range and at the ends; and,
where the glasses are unknown, the ripple beyond the form's own."""
_BEND_BEYOND_THE_USUAL = 0.03
BEND_LIMITS = (-2.0, 1.8)
"""These range from a straight line to a curve that is flat at the red end."""
BLUR_LIMITS_PX2 = (-0.4, 9.0)

_LOWER = np.array([-np.inf, -np.inf, BEND_LIMITS[0], BLUR_LIMITS_PX2[0], -0.2, RIPPLE_LIMITS[0]])
_UPPER = np.array([np.inf, np.inf, BEND_LIMITS[1], BLUR_LIMITS_PX2[1], 4.0, RIPPLE_LIMITS[1]])
_SCALES = np.array([1.0, 0.1, 0.3, 0.5, 0.5, 1.0])
_STRENGTH_PRIOR = 0.03
"""This prior holds blended lines near their listed ratios, which the frames cannot resolve."""
STEP_LIMITS_PX = (0.7, 7.5)
_STARTS_PER_DIRECTION = 2
_SLACK_PX = 1.2
"""Both profiles are blurred by this much, to bridge the gaps between the trial curves."""


def shifts_px(form: CurveForm, parameters: Floats, wavelengths_nm: ArrayLike) -> Floats:
    squared, fourth = form.terms(wavelengths_nm)
    shape = squared + parameters[BEND] * (fourth - squared)
    shape += (
        parameters[RIPPLE] * flint_ripple(form.bands, wavelengths_nm) if form.fits_ripple else 0
    )
    return np.asarray(parameters[OFFSET] + parameters[STEP] * shape)


def chromatic_share(bands: Bands, wavelengths_nm: Floats) -> Floats:
    return np.asarray(((wavelengths_nm - bands.middle_nm) / (bands.span_nm / 2)) ** 2)


def transfers(
    form: CurveForm, parameters: Floats, wavelengths_nm: Floats, frequencies: Floats = FREQUENCIES
) -> Pixels:
    """Return the transfer functions of the shift and the blur, as (wavelength, frequency)."""
    variances = parameters[BLUR] + parameters[CHROMATIC_BLUR] * chromatic_share(
        form.bands, wavelengths_nm
    )
    exponents = -2j * np.pi * np.outer(shifts_px(form, parameters, wavelengths_nm), frequencies)
    return np.asarray(np.exp(exponents - 2 * np.pi**2 * np.outer(variances, frequencies**2)))


@dataclass(frozen=True, eq=False)
class LineStreak:
    """One light's mean profiles, scaled to a flux of about one."""

    light: Illumination
    spot: Floats
    observed: Floats


@dataclass(frozen=True, eq=False)
class LineStreakFit:
    parameters: Floats
    covariance: Floats
    """The covariance of the free parameters."""
    cell: Mask
    """The offsets that were fitted."""
    strengths: list[Floats]
    """For each streak, the factor on each part of its light."""
    modelled: list[Floats]
    misfit: float
    """The norm of the residual, divided by the norm of the data."""


def cell_of(parameters: Floats, lights: Sequence[Illumination], margin_px: float) -> Mask:
    """The offsets that the lights reach."""
    reached_nm = np.concatenate([light.wavelengths_nm for light in lights])
    form = lights[0].form
    ends_nm = np.clip([reached_nm.min(), reached_nm.max()], *form.bands.stretched([448, 652]))
    first_px, last_px = np.sort(shifts_px(form, parameters, ends_nm))
    return np.asarray(
        abs(OFFSETS_PX - (first_px + last_px) / 2) <= (last_px - first_px) / 2 + margin_px
    )


def fit_streaks(
    streaks: Sequence[LineStreak],
    start: Floats,
    cell: Mask,
    most_steps: int = 40,
) -> LineStreakFit:
    varied = list(range(RIPPLE + streaks[0].light.form.fits_ripple))

    def with_values(values: Floats) -> Floats:
        parameters = start.copy()
        parameters[varied] = values
        return parameters

    def residuals(values: Floats) -> Floats:
        parameters = with_values(values)
        return np.concatenate([_solve(streak, parameters, cell)[2] for streak in streaks])

    lower, upper = _LOWER[varied], _UPPER[varied]
    solution = optimize.least_squares(
        residuals,
        start[varied].clip(lower + 1e-6, upper - 1e-6),
        bounds=(lower, upper),
        x_scale=_SCALES[varied],
        ftol=1e-5,
        xtol=1e-6,
        max_nfev=most_steps,
    )
    parameters = with_values(solution.x)
    strengths, modelled, _ = zip(*(_solve(one, parameters, cell) for one in streaks), strict=True)
    observed = np.array([streak.observed[cell] for streak in streaks])
    # A misfit is as wide as the spot, so only about one sample in three is independent.
    variance = 3 * np.mean(solution.fun**2)
    return LineStreakFit(
        parameters=parameters,
        covariance=variance * np.linalg.pinv(solution.jac.T @ solution.jac),
        cell=cell,
        strengths=list(strengths),
        modelled=list(modelled),
        misfit=float(np.linalg.norm(observed - modelled) / (np.linalg.norm(observed) or np.inf)),
    )


def _solve(streak: LineStreak, parameters: Floats, cell: Mask) -> tuple[Floats, Floats, Floats]:
    """The parts' strengths, the modelled profile in the cell, and the weighted residuals."""
    light, observed = streak.light, streak.observed[cell]
    spectra = light.parts @ transfers(light.form, parameters, light.wavelengths_nm)
    profiles = fft.irfft(spectra * fft.rfft(streak.spot))[:, cell]
    stray = np.ones_like(observed) / len(observed)
    design = np.column_stack([*profiles, stray, -stray, 0 * stray])
    weights = 1 / np.sqrt(observed.clip(min=0) + 0.1 * abs(observed).max() + 1e-12)
    prior = np.zeros((light.known if light.strengths_known else 0, design.shape[1]))
    np.fill_diagonal(prior, _STRENGTH_PRIOR)
    prior[:, -1] = -_STRENGTH_PRIOR  # The last unknown is the strength that they share.
    system = np.vstack([design * weights[:, None], prior])
    target = np.r_[observed * weights, np.zeros(len(prior))]
    strengths = optimize.nnls(system, target, maxiter=50 * len(system))[0]
    return strengths[: len(profiles)], design @ strengths, system @ strengths - target


def implausibility(form: CurveForm, offset_px: Floats, step_px: Floats, bend: Floats) -> Floats:
    """Return a penalty for curves that a direct-vision prism is unlikely to have.

    Three lines fit a mirrored curve as well as the true one. But such a prism hardly deviates the
    middle wavelength, and glass spreads blue the most.
    """
    spread_px = abs(step_px) * STEPS
    return np.asarray(
        (offset_px / (0.06 * spread_px)) ** 2
        + ((bend - form.usual_bend[0] - _BEND_BEYOND_THE_USUAL) / 0.5) ** 2
    )


def starting_points(streaks: Sequence[LineStreak]) -> list[Floats]:
    trials = np.meshgrid(np.geomspace(*STEP_LIMITS_PX, 72), np.linspace(*BEND_LIMITS, 8))
    sizes_px, bends = (values.ravel() for values in trials)
    starts: list[Floats] = []
    for steps_px in (sizes_px, -sizes_px):
        scores = np.mean([_match(streak, steps_px, bends) for streak in streaks], axis=0)
        penalties = implausibility(
            streaks[0].light.form, OFFSETS_PX * 1.0, steps_px[:, None], bends[:, None]
        )
        scores -= np.where(penalties < 200, 0.012 * np.sqrt(penalties), np.inf)
        for _ in range(_STARTS_PER_DIRECTION):
            trial, place = np.unravel_index(scores.argmax(), scores.shape)
            start = np.zeros(6)
            start[[OFFSET, STEP, BEND]] = OFFSETS_PX[place], steps_px[trial], bends[trial]
            starts.append(start)
            similar = abs(np.log(steps_px / steps_px[trial])) < 0.15
            scores[np.ix_(similar, abs(OFFSETS_PX - OFFSETS_PX[place]) <= 8)] = -np.inf
    return starts


def _match(streak: LineStreak, steps_px: Floats, bends: Floats) -> Floats:
    """Score each (trial, offset). It is 1 if the expected light matches one opening's exactly."""
    light, size = streak.light, len(OFFSETS_PX)
    power = light.parts[: light.known].sum(axis=0)
    kept = power > 1e-3 * power.max()
    squared, fourth = light.form.terms(light.wavelengths_nm[kept])
    shifts_px = steps_px[:, None] * (squared + bends[:, None] * (fourth - squared))
    places = (np.rint(shifts_px).astype(int) + REACH_PX).clip(0, size - 1)
    flat_places = (places + size * np.arange(len(places))[:, None]).ravel()
    expected = np.bincount(flat_places, np.tile(power[kept], len(places)), len(places) * size)
    spot = ndimage.gaussian_filter1d(streak.spot, _SLACK_PX)
    expected = fft.irfft(fft.rfft(expected.reshape(-1, size)) * fft.rfft(fft.ifftshift(spot)))
    expected[expected < 0.002 * expected.max(axis=1, keepdims=True)] = 0
    reached = expected > 0
    span = (
        np.logical_or.accumulate(reached, 1)
        & np.logical_or.accumulate(reached[:, ::-1], 1)[:, ::-1]
    )
    observed = ndimage.gaussian_filter1d(streak.observed, _SLACK_PX).clip(min=0)
    overlap = _correlate(np.sqrt(expected), np.sqrt(observed))
    return np.asarray(overlap / np.maximum(_correlate(span * 1.0, observed), 1))


def _correlate(templates: Floats, profile: Floats) -> Floats:
    spectra = fft.rfft(fft.ifftshift(templates, axes=1)).conj()
    return np.asarray(fft.irfft(spectra * fft.rfft(profile)))

"""Measures the position, length and blur of each opening's streak, relative to the mean model.

A streak may lie up to 32 px along and 12 px across the dispersion from where the model has it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft, ndimage
from scipy.interpolate import CubicSpline

from odis_rig.calibrate.geometry.form import CurveForm
from odis_rig.calibrate.geometry.openings import Openings
from odis_rig.calibrate.geometry.sources import Illumination
from odis_rig.calibrate.geometry.streak import (
    BLUR,
    BLUR_LIMITS_PX2,
    CHROMATIC_BLUR,
    FREQUENCIES,
    OFFSET,
    cell_of,
    chromatic_share,
    shifts_px,
    transfers,
)
from odis_rig.core.values import Floats, Mask, Pixels

SHIFT, SCALE, VARIANCE = range(3)
_SEARCH_PX = 32
_MAX_SCALE = 0.2
_SMOOTHINGS_PX = (2.5, 2.5, 1.2, 0, 0, 0)
"""The fit runs from coarse to fine, so that it converges from a few pixels away."""
_Kernel = Callable[[Floats, int], Pixels]
"""A transfer function at some frequencies, or its first derivative."""


@dataclass(frozen=True, eq=False)
class StreakModel:
    """The model that all openings share: the curve, and the spectrum of each light."""

    parameters: Floats
    lights: Sequence[Illumination]
    strengths: Sequence[Floats]

    @property
    def form(self) -> CurveForm:
        return self.lights[0].form

    def cell(self, openings: Openings) -> Mask:
        return cell_of(self.parameters, self.lights, openings.half_width_px)

    def kernels(self) -> list[_Kernel]:
        """Return each light's transfer function, centred on the pivot and without the mean blur."""
        centred = self.parameters.copy()
        centred[[OFFSET, BLUR]] = 0, self.parameters[BLUR] - self.blur_px2
        frequencies = np.linspace(0, 0.5 * (1 + _MAX_SCALE), 1024)
        return [
            CubicSpline(frequencies, spectrum @ transfers(self.form, centred, at_nm, frequencies))
            for at_nm, spectrum in self._spectra()
        ]

    @property
    def blur_px2(self) -> float:
        """The blur's variance, averaged over the spectrum."""
        at_nm, spectrum = np.hstack(self._spectra())
        ends = np.average(chromatic_share(self.form.bands, at_nm), weights=spectrum)
        return float(self.parameters[BLUR] + self.parameters[CHROMATIC_BLUR] * ends)

    @property
    def length_px2(self) -> float:
        """The variance of the light's shifts."""
        at_nm, spectrum = np.hstack(self._spectra())
        return float(
            np.cov(shifts_px(self.form, self.parameters, at_nm), aweights=spectrum, ddof=0)
        )

    def _spectra(self) -> list[tuple[Floats, Floats]]:
        both = zip(self.lights, self.strengths, strict=True)
        return [(light.wavelengths_nm, strengths @ light.parts) for light, strengths in both]


@dataclass(frozen=True, eq=False)
class Landings:
    """Where each opening's light landed. The arrays have one row for each opening."""

    model: StreakModel
    openings: Openings
    landed: Openings
    """The openings, each moved by whole pixels to where its streak lies."""
    along: Floats
    """The pivot's SHIFT, the streak's relative change of SCALE, and the VARIANCE added to it."""
    along_errors: Floats
    across: Floats
    """The pivot's SHIFT, the SCALE against the mean streak, and the VARIANCE."""
    across_errors: Floats
    misfits: Floats
    spots: Floats
    straightened: Floats
    """The dispersed profiles, as if the optics were those of the mean model everywhere.

    These and `spots`, the PAN profiles, have the shape (light, opening, offset).
    """

    @cached_property
    def usable(self) -> Mask:
        """The openings that are whole, clear of their neighbours, and fit as well as the others."""
        openings, cell = self.openings, self.model.cell(self.openings)
        whole = openings.holds(0, 0) & self.landed.holds_streak(cell)
        whole &= openings.gaps_px() >= cell.sum() - openings.half_width_px
        usual = np.median(self.misfits[whole]) if whole.any() else 0
        return np.asarray(whole & (self.misfits <= 3 * usual + 0.02))


def follow(
    model: StreakModel, openings: Openings, pans: Sequence[Floats], dispersed: Sequence[Floats]
) -> Landings:
    """Fit each opening's streak. This takes one cleaned pair for each of the model's lights."""
    kernels, cell = model.kernels(), model.cell(openings)
    all_pan, all_dispersed = (sum(frames[1:], frames[0]) for frames in (pans, dispersed))
    spots, spot_moments = _profiles(openings, pans, only_spot=True)
    mean = np.tile([model.parameters[OFFSET], 0, model.blur_px2], (len(openings.columns), 1))
    expected = _modelled(kernels, spots, mean)[0]
    landed = openings.in_their_lanes(all_pan, all_dispersed)
    landed = landed.moved(along_px=_lags_px(expected, _profiles(landed, dispersed)[0]))
    observed, moments = _profiles(landed, dispersed)

    along, along_errors, levels = _align(kernels, spots, observed, cell, mean)
    plain, _, _, _, weighted = levels[:, None] * _modelled(kernels, spots, along)
    residuals = observed - plain
    misfits = _norms(residuals[..., cell]) / _norms(observed[..., cell])
    back = np.exp(2j * np.pi * np.outer(along[:, SHIFT] - mean[:, SHIFT], FREQUENCIES))
    straightened = levels[:, None] * expected + fft.irfft(fft.rfft(residuals) * back)

    moments -= levels[:, None] * _modelled(kernels, spot_moments, along)[0]
    across, across_errors = _regress_each(np.array([plain, weighted]), moments, cell * 1.0)
    variances, variance_errors = _blur_across(openings, landed, all_pan, all_dispersed, cell)
    across = np.c_[across, variances - across[:, SCALE] ** 2 * model.length_px2]
    across_errors = np.c_[across_errors, variance_errors]
    along[:, SHIFT] += landed.columns - openings.columns
    across[:, SHIFT] += landed.tops - openings.tops
    return Landings(
        model,
        openings,
        landed,
        along,
        along_errors,
        across,
        across_errors,
        misfits,
        spots,
        straightened,
    )


def _profiles(openings: Openings, frames: Sequence[Floats], *, only_spot: bool = False) -> Floats:
    """Return the profiles as (sums or moments, light, opening, offset)."""
    each = (openings.profiles(frame, only_spot=only_spot) for frame in frames)
    return np.array([(one.sums, one.moments) for one in each]).swapaxes(0, 1)


def _norms(profiles: Floats) -> Floats:
    return np.asarray(np.sqrt((profiles**2).sum(axis=(0, 2))) + 1e-30)


def _lags_px(expected: Floats, observed: Floats) -> Pixels:
    """Cross-correlate the profiles.

    Square roots boost weak lines, so that lines are not confused.
    """
    wanted, found = (
        fft.rfft(np.sqrt((one - 0.02 * one.max(axis=-1, keepdims=True)).clip(0)))
        for one in ndimage.gaussian_filter1d([expected, observed], 1.5)
    )
    lags_px = np.arange(-_SEARCH_PX, _SEARCH_PX + 1)
    return np.asarray(lags_px[fft.irfft(found * wanted.conj()).sum(0)[:, lags_px].argmax(axis=1)])


def _modelled(kernels: Sequence[_Kernel], spots: Floats, values: Floats) -> Floats:
    """Return the model's terms, as (term, light, opening, offset).

    They are the profile, its derivatives by SHIFT, SCALE and VARIANCE, and the profile weighted by
    each wavelength's shift from the pivot.
    """
    frequencies = fft.rfftfreq(spots.shape[-1])
    shift_px, scale, variance_px2 = values.T[..., None]
    moved, blurred = -2j * np.pi * frequencies, -2 * np.pi**2 * frequencies**2
    spectra = fft.rfft(spots) * np.exp(moved * shift_px + blurred * variance_px2)
    plain, slope = (
        spectra * [kernel(frequencies * (1 + scale), order) for kernel in kernels]
        for order in (0, 1)
    )
    terms = plain, plain * moved, slope * frequencies, plain * blurred, slope / (-2j * np.pi)
    return np.asarray(fft.irfft(terms, spots.shape[-1]))


def _align(
    kernels: Sequence[_Kernel], spots: Floats, observed: Floats, cell: Mask, start: Floats
) -> tuple[Floats, Floats, Floats]:
    """Run Gauss-Newton on all openings at once. Return their values, errors and levels."""
    values, size = start.copy(), abs(observed).max(axis=(0, 2), keepdims=True) + 1e-30
    lowest, highest = np.transpose([(-np.inf, np.inf), (-_MAX_SCALE, _MAX_SCALE), BLUR_LIMITS_PX2])
    for smoothing_px in _SMOOTHINGS_PX:
        smoothed = ndimage.gaussian_filter1d(observed, smoothing_px or 0.01)
        widened = values.copy()
        widened[:, VARIANCE] += smoothing_px**2
        terms = _modelled(kernels, spots, widened)
        terms[-1] = size
        weights = cell / np.sqrt(smoothed.clip(0) / size + 0.1)
        found, errors = _regress_each(terms, smoothed, weights)
        levels = found[:, :1].clip(1e-6)
        steps = (found[:, 1:4] / levels).clip([-3, -0.05, -1], [3, 0.05, 1])
        values = (values + steps * [1, 1, not smoothing_px]).clip(lowest, highest)
    return values, errors[:, 1:4] / levels, levels[:, 0]


def _regress_each(terms: Floats, observed: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """(opening, term): least squares over each opening's lights and offsets, and the errors."""
    weights = np.broadcast_to(weights, observed.shape)
    count = observed.shape[1]
    design = (terms * weights).transpose(2, 0, 1, 3).reshape(count, len(terms), -1)
    target = (observed * weights).swapaxes(0, 1).reshape(count, -1, 1)
    sizes = np.linalg.norm(design, axis=2) + 1e-30
    design /= sizes[..., None]
    inverse = np.linalg.inv(design @ design.swapaxes(1, 2) + 1e-9 * np.eye(len(terms)))
    values = inverse @ design @ target
    squares = ((target - design.swapaxes(1, 2) @ values) ** 2).sum(axis=1)
    # The profiles are smoothed, so only about one sample in three is independent.
    variances = 3 * squares / np.count_nonzero(weights[:, 0]) * inverse.diagonal(0, 1, 2)
    return values[..., 0] / sizes, np.sqrt(variances) / sizes


def _blur_across(
    openings: Openings, landed: Openings, pan: Floats, dispersed: Floats, cell: Mask
) -> tuple[Floats, Floats]:
    def unspread(frequencies: Floats, order: int) -> Any:
        return np.full(frequencies.shape, 1.0 - order)

    spots = openings.cross_sections(pan)[None]
    observed = landed.cross_sections(dispersed, cell)[None]
    lane = np.asarray(spots.any(axis=(0, 1)))
    values, errors, _ = _align([unspread], spots, observed, lane, np.zeros((spots.shape[1], 3)))
    return values[:, VARIANCE], errors[:, VARIANCE]

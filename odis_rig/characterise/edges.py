"""The spatial resolution of each band, from the edges of the chart's patches in the PAN frame.

A cube has the PAN frame's detail. An edge there is blurred by the mean over its patch's spectrum,
so patches of many colours show how the blur changes with the wavelength.
"""

from itertools import product

import numpy as np
from scipy import optimize, special

from odis_rig.calibrate.estimators import regress
from odis_rig.characterise.chart_finder import ChartPlace, Window
from odis_rig.characterise.datasheet import Reading
from odis_rig.characterise.intervals import student_factor
from odis_rig.characterise.lines import FWHM_PER_SIGMA
from odis_rig.core.values import Floats

_LEAST_CONTRAST = 2.5
"""The least ratio of a patch's level to the background's."""
_LEAST_EDGES = 24
_USED_LENGTH = 0.6
_FINEST_PX = 0.2


def spatial_resolution(
    pan: Floats, place: ChartPlace, signals: Floats, bands_nm: Floats
) -> list[Reading]:
    """Return each band's FWHM, or nothing if too few edges are clear.

    `signals` is (patch, band).
    """
    variances_px2, errors_px2, shares = [], [], []
    for patch, signal in enumerate(signals):
        window = place.window(patch)
        for axis, side in product((0, 1), (-1, 1)):
            if edge := _fit_edge(pan[window.box], window, place.fill, axis, side):
                sigma_px, error_px, background_share = edge
                variances_px2.append(sigma_px**2)
                errors_px2.append(2 * sigma_px * error_px)
                # The background is grey, and only the patch's light above it forms the edge.
                grey = signals.sum(axis=0) / signals.sum()
                shares.append(
                    (signal / signal.sum() - background_share * grey) / (1 - background_share)
                )
    if len(shares) < _LEAST_EDGES:
        return []
    powers = np.vander(np.interp(bands_nm, bands_nm[[0, -1]], (-1, 1)), 3)
    errors = np.maximum(errors_px2, np.median(errors_px2))
    fit = regress(list((np.array(shares) @ powers).T), variances_px2, 1 / errors)
    by_band_px2 = (powers @ fit.values).clip(_FINEST_PX**2)
    intervals_px2 = np.sqrt(((powers @ fit.covariance) * powers).sum(axis=1))
    intervals_px2 *= student_factor(len(shares) - 3)
    widths_px = FWHM_PER_SIGMA * np.sqrt(by_band_px2)
    return [
        Reading(value=width_px, uncertainty=width_px * share / 2, wavelength_nm=band_nm)
        for width_px, share, band_nm in zip(
            widths_px, intervals_px2 / by_band_px2, bands_nm, strict=True
        )
    ]


def _fit_edge(
    pixels: Floats, window: Window, fill: float, axis: int, side: int
) -> tuple[float, float, float] | None:
    """Fit a slanted, Gaussian-blurred step.

    Return σ, its error, and background over patch level.
    """
    outward, sideways = side * window.offsets[axis], window.offsets[1 - axis]
    half_gap = (1 - fill) / 2
    near = (abs(outward - 0.5 + 1.5 * half_gap) <= 1.5 * half_gap) & (
        abs(sideways) <= _USED_LENGTH * fill / 2
    )
    inside_px = (fill / 2 - outward[near]) * window.pitches_px[axis]
    along, values = sideways[near], pixels[near].astype(np.float64)
    if not values.size or np.ptp(inside_px) < 3:
        return None
    background, level = np.quantile(values, [0.1, 0.9])
    if level < _LEAST_CONTRAST * abs(background):
        return None

    def residuals(guess: Floats) -> Floats:
        low, high, place_px, slope_px, sigma_px = guess
        step = special.ndtr((inside_px - place_px - slope_px * along) / sigma_px)
        return np.asarray(low + (high - low) * step - values / level)

    reach_px = half_gap * window.pitches_px[axis]
    lowest = [-np.inf, -np.inf, -np.inf, -np.inf, _FINEST_PX]
    fit = optimize.least_squares(
        residuals, [background / level, 1, 0, 0, 1], bounds=(lowest, np.inf)
    )
    low, high, place_px, _, sigma_px = fit.x
    is_clear_of_neighbour = abs(place_px) < reach_px and 2 * sigma_px < reach_px
    if not (fit.success and is_clear_of_neighbour and low < high / 2):
        return None
    covariance = np.linalg.pinv(fit.jac.T @ fit.jac) * np.mean(fit.fun**2)
    return float(sigma_px), float(np.sqrt(covariance[-1, -1])) or 1e-9, float(low / high)

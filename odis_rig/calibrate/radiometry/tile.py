"""The spectrum of a small white tile on black, read from how the prism smears its edges."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage, optimize

from odis_rig.calibrate.estimators import hat_functions, median_and_spread
from odis_rig.core.bands import BAND_CENTRES_NM, BAND_COUNT, BAND_WIDTH_NM
from odis_rig.core.dispersion import PIVOT_NM, Dispersion
from odis_rig.core.errors import CalibrationError
from odis_rig.core.values import Floats

_TAIL_NM = 5.0
_EDGE_KNOTS = 3
"""At each end, those on the filter's edge, where the spectrum may bend sharply."""
_SIDE_LIMITS_PX = (6, 200)
_MARGIN_PX = 8
_BLUR_VARIANCES_PX2 = (0.0, 0.1, 0.25, 0.5, 1.0, 2.0)
_SMOOTHINGS = np.geomspace(1e-3, 3, 10)
_MAX_MISFIT = 0.02


@dataclass(frozen=True, eq=False)
class TileSpectrum:
    level_dn: float
    """What the tile's middle gives a pixel of the PAN frame."""
    centre_px: tuple[int, int]
    shares: Floats
    """Each band's share of that."""
    share_errors: Floats
    offsets_px: Floats
    observed: Floats
    modelled: Floats


def measure_tile(
    pan: Floats, dispersed: Floats, dispersion: Dispersion, edges_nm: tuple[float, float]
) -> TileSpectrum:
    """Takes corrected frames, and where the filter passes half."""
    blue_nm, red_nm = edges_nm[0] - _TAIL_NM, edges_nm[1] + _TAIL_NM
    fine_nm = np.arange(blue_nm + 0.25, red_nm, 0.5)
    knots_nm = np.linspace(blue_nm, red_nm, round((red_nm - blue_nm) / 2.5) + 1)
    hats = hat_functions(knots_nm, fine_nm)
    turned = dispersion.axis == "rows"
    if turned:
        pan, dispersed = pan.T, dispersed.T
    rows, columns = _find_tile(pan)
    centre = (rows.start + rows.stop) // 2, (columns.start + columns.stop) // 2

    def along_px(wavelengths_nm: ArrayLike, places_px: ArrayLike) -> Floats:
        column, row = (centre[0], places_px) if turned else (places_px, centre[0])
        return dispersion.offset_px(wavelengths_nm, column, row)[0]

    shifts_px = along_px(fine_nm, centre[1])
    first = columns.start + int(min(shifts_px.min(), 0)) - _MARGIN_PX // 2
    last = columns.stop + int(max(shifts_px.max(), 0)) + _MARGIN_PX // 2
    if (
        first < 0
        or last > pan.shape[1]
        or not _MARGIN_PX <= rows.start < rows.stop <= len(pan) - _MARGIN_PX
    ):
        raise CalibrationError(
            "The tile's spectrum runs off the frame. Use a smaller tile, in the middle of the "
            "field, with black all round it."
        )
    lane = slice(rows.start - _MARGIN_PX, rows.stop + _MARGIN_PX)
    profile, observed = (frame[lane].sum(axis=0, dtype=np.float64) for frame in (pan, dispersed))
    # The ground is much the same all along, so the prism leaves it as it is.
    ground = np.median(np.delete(profile, np.s_[max(columns.start - 4, 0) : columns.stop + 4]))
    peak = profile[columns].max() - ground
    profile, observed = (profile - ground) / peak, (observed[first:last] - ground) / peak

    profile = _stretched(profile, along_px(PIVOT_NM, np.arange(len(profile))), centre[1])

    designs = (_design(profile, shifts_px, hats, blur)[first:last] for blur in _BLUR_VARIANCES_PX2)
    fits = [(*_deconvolve(design, observed), design) for design in designs]
    _, amounts, covariance, design = min(fits, key=lambda fit: fit[0])
    modelled = design @ amounts
    if np.linalg.norm(observed - modelled) > _MAX_MISFIT * np.linalg.norm(observed) or not (
        0.8 < amounts @ hats.sum(axis=1) < 1.2
    ):
        raise CalibrationError(
            "The dispersed tile is not the PAN frame's, spread along the calibrated curve. Keep "
            "the tile and the lamp steady, clear everything else from the field, and check the "
            "curve with `odis calibrate dispersion`."
        )
    band_of = np.rint((fine_nm - BAND_CENTRES_NM[0]) / BAND_WIDTH_NM).clip(0, BAND_COUNT - 1)
    to_bands = (band_of == np.arange(BAND_COUNT)[:, None]) @ hats.T
    to_bands /= (to_bands @ amounts).sum()
    return TileSpectrum(
        level_dn=float(pan[_middle(rows), _middle(columns)].mean()),
        centre_px=(centre[1], centre[0]) if turned else centre,
        shares=to_bands @ amounts,
        share_errors=np.sqrt(np.diag(to_bands @ covariance @ to_bands.T)),
        offsets_px=np.arange(first, last) * 1.0 - centre[1],
        observed=observed,
        modelled=modelled,
    )


def _middle(side: slice) -> slice:
    quarter = max((side.stop - side.start) // 4, 2)
    return slice(side.start + quarter, side.stop - quarter)


def _find_tile(pan: Floats) -> tuple[slice, slice]:
    smoothed = ndimage.uniform_filter(pan, 3)
    ground, noise = median_and_spread(pan)
    peak = float(smoothed.max())
    labels, count = ndimage.label(smoothed > 0.5 * peak)
    if count and ground < 0.15 * peak and peak > 20 * noise:
        areas = np.bincount(labels.ravel())[1:]
        rows, columns = ndimage.find_objects(labels)[int(areas.argmax())]
        sides_px = rows.stop - rows.start, columns.stop - columns.start
        low_px, high_px = _SIDE_LIMITS_PX
        if areas.max() > 0.9 * areas.sum() and low_px <= min(sides_px) and sides_px[1] <= high_px:
            return rows, columns
    raise CalibrationError(
        "The PAN frame does not show one small white tile on black. A tile that fills the frame "
        "looks the same in both frames, and says nothing about the spectrum. Take the cap off, "
        f"and use one of {_SIDE_LIMITS_PX[0]} to {_SIDE_LIMITS_PX[1]} px; about 30 is best."
    )


def _stretched(profile: Floats, shared_px: Floats, centre: int) -> Floats:
    """As a doublet stretches it about `centre`, with the same light."""
    places_px = np.arange(len(profile))
    landed_px = places_px + shared_px - shared_px[centre]
    sources_px = np.interp(places_px, landed_px, places_px)
    return np.asarray(ndimage.map_coordinates(profile, [sources_px]) * np.gradient(sources_px))


def _design(profile: Floats, shifts_px: Floats, hats: Floats, blur_px2: float) -> Floats:
    """(column, knot): the dispersed profile that the light at each knot gives."""
    size = fft.next_fast_len(len(profile) + int(np.ptp(shifts_px)) + 2 * _MARGIN_PX, real=True)
    frequencies = fft.rfftfreq(size)
    moves = hats @ np.exp(-2j * np.pi * np.outer(shifts_px, frequencies))
    blurred = fft.rfft(profile, size) * np.exp(-2 * np.pi**2 * blur_px2 * frequencies**2)
    return np.asarray(fft.irfft(moves * blurred, size).T)


def _deconvolve(design: Floats, observed: Floats) -> tuple[float, Floats, Floats]:
    """The score, amounts and covariance. A second fit is smoother where the first found little
    light, so that the ringing of a lamp's peak does not spoil the dip beside it."""
    bends = np.diff(np.eye(design.shape[1]), 2, axis=0) * 5
    bends[:_EDGE_KNOTS] *= 0.05
    bends[-_EDGE_KNOTS:] *= 0.05
    levels = ndimage.maximum_filter1d(_smoothed_fit(design, observed, bends)[1], 3)[1:-1]
    levels = np.maximum(levels / (levels.mean() or 1), 0.2)
    return _smoothed_fit(design, observed, bends / np.sqrt(levels)[:, None])


def _smoothed_fit(design: Floats, observed: Floats, bends: Floats) -> tuple[float, Floats, Floats]:
    """With the smoothing that cross-validation prefers."""
    trials = []
    for smoothing in _SMOOTHINGS:
        system = np.vstack([design, smoothing * bends])
        target = np.r_[observed, np.zeros(len(bends))]
        amounts = optimize.nnls(system, target, maxiter=50 * len(system))[0]
        inverse = np.linalg.inv(system.T @ system)
        spare = len(observed) - 1.4 * np.trace(design @ inverse @ design.T)
        squares = np.sum((observed - design @ amounts) ** 2)
        if spare > 1:
            trials.append((float(squares / spare**2), amounts, inverse * squares / spare))
    return min(trials, key=lambda trial: trial[0])

"""The spectrum of a small white tile on black, read from how the prism smears its edges."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, optimize

from odis_rig.calibrate.estimators import hat_functions, median_and_spread
from odis_rig.calibrate.geometry.sources import BLUE_END_NM, RED_END_NM
from odis_rig.core.bands import BAND_CENTRES_NM, BAND_COUNT, BAND_WIDTH_NM
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import CalibrationError
from odis_rig.core.values import Floats

_FINE_NM = np.arange(BLUE_END_NM - 4.75, RED_END_NM + 5, 0.5)
_KNOTS_NM = np.arange(BLUE_END_NM - 5.0, RED_END_NM + 6, 2.5)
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


def measure_tile(pan: Floats, dispersed: Floats, dispersion: Dispersion) -> TileSpectrum:
    """Takes corrected frames."""
    turned = dispersion.axis == "rows"
    if turned:
        pan, dispersed = pan.T, dispersed.T
    rows, columns = _find_tile(pan)
    shifts_px = dispersion.shift_px(_FINE_NM)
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

    designs = (_design(profile, shifts_px, blur)[first:last] for blur in _BLUR_VARIANCES_PX2)
    fits = [(*_deconvolve(design, observed), design) for design in designs]
    _, amounts, covariance, design = min(fits, key=lambda fit: fit[0])
    modelled = design @ amounts
    if np.linalg.norm(observed - modelled) > _MAX_MISFIT * np.linalg.norm(observed) or not (
        0.8 < amounts @ hat_functions(_KNOTS_NM, _FINE_NM).sum(axis=1) < 1.2
    ):
        raise CalibrationError(
            "The dispersed tile is not the PAN frame's, spread along the calibrated curve. Keep "
            "the tile and the lamp steady, clear everything else from the field, and check the "
            "curve with `odis calibrate dispersion`."
        )
    band_of = np.rint((_FINE_NM - BAND_CENTRES_NM[0]) / BAND_WIDTH_NM).clip(0, BAND_COUNT - 1)
    to_bands = (band_of == np.arange(BAND_COUNT)[:, None]) @ hat_functions(_KNOTS_NM, _FINE_NM).T
    to_bands /= (to_bands @ amounts).sum()
    centre = (rows.start + rows.stop) // 2, (columns.start + columns.stop) // 2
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


def _design(profile: Floats, shifts_px: Floats, blur_px2: float) -> Floats:
    """(column, knot): the dispersed profile that the light at each knot gives."""
    size = fft.next_fast_len(len(profile) + int(np.ptp(shifts_px)) + 2 * _MARGIN_PX, real=True)
    frequencies = fft.rfftfreq(size)
    moves = hat_functions(_KNOTS_NM, _FINE_NM) @ np.exp(
        -2j * np.pi * np.outer(shifts_px, frequencies)
    )
    blurred = fft.rfft(profile, size) * np.exp(-2 * np.pi**2 * blur_px2 * frequencies**2)
    return np.asarray(fft.irfft(moves * blurred, size).T)


def _deconvolve(design: Floats, observed: Floats) -> tuple[float, Floats, Floats]:
    """The score, amounts and covariance of the smoothing that cross-validation prefers."""
    bends = np.diff(np.eye(len(_KNOTS_NM)), 2, axis=0) * 5
    bends[np.minimum(_KNOTS_NM - BLUE_END_NM, RED_END_NM - _KNOTS_NM)[1:-1] <= 2.5] *= 0.05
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

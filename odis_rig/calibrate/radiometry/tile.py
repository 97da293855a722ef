"""Measures the spectrum of a small white tile on black, from how the prism smears its edges."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize

from odis_rig.calibrate.estimators import hat_functions, median_and_spread
from odis_rig.core.areas import Rectangle
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.errors import CalibrationError
from odis_rig.core.values import Floats
from odis_rig.quality.tile import (
    BLUR_VARIANCES_PX2,
    MARGIN_PX,
    TileProfiles,
    band_sums,
    find_tile,
    middle_of,
    tile_samples_nm,
)

_TAIL_NM = 5.0
_EDGE_KNOTS = 3
"""This many knots at each end lie on the filter's edge, where the spectrum may bend sharply."""
_LONGEST_SIDE_PX = 200
_LEAST_SIGNAL_TO_NOISE = 20
_SMOOTHINGS = np.geomspace(1e-3, 3, 10)
_MAX_MISFIT = 0.02


@dataclass(frozen=True, eq=False)
class TileSpectrum:
    box: Rectangle
    level_dn: float
    """The signal of a PAN pixel in the middle of the tile."""
    shares: Floats
    """Each band's share of that signal."""
    share_errors: Floats
    knots_nm: Floats
    amounts: Floats
    """The spectrum at `knots_nm`, on an arbitrary scale."""
    profiles: TileProfiles
    modelled: Floats


def measure_tile(
    pan: Floats, dispersed: Floats, dispersion: Dispersion, edges_nm: tuple[float, float]
) -> TileSpectrum:
    """Measure the tile in corrected frames. `edges_nm` are where the filter passes half."""
    box = find_tile(pan)
    level_dn = float(pan[middle_of(box).index(pan.shape)].mean()) if box else 0.0
    is_clear = level_dn > _LEAST_SIGNAL_TO_NOISE * median_and_spread(pan)[1]
    if not (box and is_clear) or max(box.width, box.height) > _LONGEST_SIDE_PX:
        raise CalibrationError(
            "The PAN frame does not show one small white tile on black. Take the cap off, and use "
            f"a tile that is 6 to {_LONGEST_SIDE_PX} px wide. About 30 px is best. A tile that "
            "fills the frame cannot be measured, because only its edges show its spectrum."
        )
    if not (profiles := TileProfiles.of(pan, dispersed, dispersion, box)):
        raise CalibrationError(
            "The tile's spectrum runs off the frame. Move the tile inwards, so that the black "
            f"around it is at least {2 * MARGIN_PX} px wide, and as long as the spectrum at both "
            "ends."
        )
    bands, at_nm = dispersion.bands, tile_samples_nm(dispersion.bands)
    blue_nm, red_nm = edges_nm[0] - _TAIL_NM * bands.scale, edges_nm[1] + _TAIL_NM * bands.scale
    knots_nm = np.linspace(blue_nm, red_nm, round((red_nm - blue_nm) / (2.5 * bands.scale)) + 1)
    hats = hat_functions(knots_nm, at_nm) * (at_nm.clip(blue_nm, red_nm) == at_nm)
    observed = profiles.dispersed
    designs = (profiles.predicted(hats, blur_px2) for blur_px2 in BLUR_VARIANCES_PX2)
    fits = [(*_deconvolve(design, observed), design) for design in designs]
    _, amounts, covariance, design = min(fits, key=lambda fit: fit[0])
    modelled = design @ amounts
    if np.linalg.norm(observed - modelled) > _MAX_MISFIT * np.linalg.norm(observed) or not (
        0.8 < amounts @ hats.sum(axis=1) < 1.2
    ):
        raise CalibrationError(
            "The tile in the dispersed frame does not match the PAN frame and the calibrated "
            "curve. Keep the tile and the lamp steady, clear everything else from the field, and "
            "check the curve with `odis calibrate dispersion`."
        )
    to_bands = band_sums(hats, bands).T
    to_bands /= (to_bands @ amounts).sum()
    errors = np.sqrt(np.diag(to_bands @ covariance @ to_bands.T))
    return TileSpectrum(
        box, level_dn, to_bands @ amounts, errors, knots_nm, amounts, profiles, modelled
    )


def _deconvolve(design: Floats, observed: Floats) -> tuple[float, Floats, Floats]:
    """Return the cross-validation score, the amplitudes and their covariance.

    A second fit is smoother where the first found little light, so that ringing from a lamp's peak
    does not distort the dip beside it.
    """
    bends = np.diff(np.eye(design.shape[1]), 2, axis=0) * 5
    bends[:_EDGE_KNOTS] *= 0.05
    bends[-_EDGE_KNOTS:] *= 0.05
    levels = ndimage.maximum_filter1d(_smoothed_fit(design, observed, bends)[1], 3)[1:-1]
    levels = np.maximum(levels / (levels.mean() or 1), 0.2)
    return _smoothed_fit(design, observed, bends / np.sqrt(levels)[:, None])


def _smoothed_fit(design: Floats, observed: Floats, bends: Floats) -> tuple[float, Floats, Floats]:
    """Fit with the smoothing that generalised cross-validation prefers."""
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

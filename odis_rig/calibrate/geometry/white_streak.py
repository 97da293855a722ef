"""Finds the ends of a white lamp's streak. Pinholes show them more precisely than a scene does."""

import numpy as np
from scipy import fft, optimize, special
from scipy.interpolate import BSpline

from odis_rig.calibrate.geometry.field import Landings
from odis_rig.calibrate.geometry.openings import OFFSETS_PX
from odis_rig.calibrate.geometry.streak import FREQUENCIES
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.values import Floats

# These wavelengths are for the default bands, and are stretched to a rig's.
_GRID_NM = np.arange(425.0, 691)
_KNOTS_NM = (425, 425, 425, 468, 485, 510, 545, 580, 615, 690, 690, 690)
"""The knots of a quadratic spline. None is near an edge, so the lamp's shape cannot mimic one."""
_SEEN_NM = (442, 658)
_TRIED_NM = np.arange(436.0, 470, 3), np.arange(620.0, 685, 10)
_EDGE_WIDTH_NM = 0.6
_MOST_OPENINGS = 16
_MAX_MISFIT = 0.08


def white_ends_nm(
    landings: Landings, curve: Dispersion, pan: Floats, dispersed: Floats
) -> tuple[float, float] | None:
    """Return the ends' wavelengths according to `curve`, or None if the spectrum is not smooth."""
    off_centre_px = np.hypot(*(landings.openings.places_px.T - np.divide(pan.shape, 2)).T)
    usable = np.flatnonzero(landings.usable)
    chosen = usable[off_centre_px[usable].argsort()[:_MOST_OPENINGS]]
    openings, landed = landings.openings.only(chosen), landings.landed.only(chosen)
    rows, columns = openings.places_px[..., None]
    shifts_px = curve.offset_px(curve.bands.stretched(_GRID_NM), columns, rows)[0]
    shifts_px -= (landed.columns - openings.columns)[:, None]
    spots = fft.rfft(openings.profiles(pan, only_spot=True).sums)
    spots *= np.exp(-2 * np.pi**2 * curve.blur_px2(columns, rows) * FREQUENCIES**2)
    moves = np.exp(-2j * np.pi * shifts_px[..., None] * FREQUENCIES)
    first_px, last_px = np.sort(np.interp(_SEEN_NM, _GRID_NM, shifts_px.mean(axis=0)))
    slack_px = openings.half_width_px / 2
    cell = (first_px - slack_px <= OFFSETS_PX) & (last_px + slack_px >= OFFSETS_PX)
    lines = fft.irfft((spots[:, None] * moves).sum(axis=0))[:, cell]
    observed = landed.profiles(dispersed).sums.sum(axis=0)[cell]
    if not observed.any():
        return None
    parts = BSpline.design_matrix(_GRID_NM, _KNOTS_NM, 2).toarray().T
    weights = 1 / np.sqrt(observed.clip(0) + 0.02 * abs(observed).max() + 1e-30)
    stray = np.ones_like(observed)

    def residuals(ends_nm: Floats) -> Floats:
        inside_nm = np.minimum(_GRID_NM - ends_nm[0], ends_nm[1] - _GRID_NM)
        passed = parts * special.expit(inside_nm / _EDGE_WIDTH_NM)
        design, target = (
            (np.vstack([passed @ lines, stray, -stray]) * weights).T,
            observed * weights,
        )
        left = design @ optimize.nnls(design, target, maxiter=1000)[0] - target
        return np.asarray(left / np.linalg.norm(target))

    tried_nm = np.reshape(np.meshgrid(*_TRIED_NM), (2, -1)).T
    start_nm = min(tried_nm, key=lambda ends_nm: float(np.linalg.norm(residuals(ends_nm))))
    fit = optimize.least_squares(residuals, start_nm, bounds=_GRID_NM[[0, -1]], diff_step=1e-4)
    blue_nm, red_nm = curve.bands.stretched(fit.x).tolist()
    return (blue_nm, red_nm) if np.linalg.norm(fit.fun) <= _MAX_MISFIT else None

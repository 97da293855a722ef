"""How uncertain a fitted curve is, from its frames and from its source's wavelengths."""

import numpy as np

from odis_rig.calibrate.geometry.grid import GridFit
from odis_rig.calibrate.geometry.streak import BEND, STEP, curve_terms, shifts_px
from odis_rig.core.values import Floats


def _terms(wavelengths_nm: Floats) -> Floats:
    """(wavelength, term). The covariances here are of the factors on 1, 1/λ² and 1/λ⁴."""
    return np.column_stack([np.ones(len(wavelengths_nm)), *curve_terms(wavelengths_nm)])


def curve_errors_px(covariance: Floats, wavelengths_nm: Floats) -> Floats:
    terms = _terms(wavelengths_nm)
    return np.asarray(np.sqrt(((terms @ covariance) * terms).sum(axis=1)))


def fit_covariance(grid: GridFit) -> Floats:
    step_px, bend = grid.fit.parameters[[STEP, BEND]]
    jacobian = np.array([[1, 0, 0], [0, 1 - bend, -step_px], [0, bend, step_px]])
    return np.asarray(jacobian @ grid.fit.covariance[:3, :3] @ jacobian.T)


def source_covariance(grid: GridFit) -> Floats:
    """What the uncertainty of the lines' own wavelengths does to the curve."""
    source, parameters = grid.source, grid.fit.parameters
    lines_nm = np.array(source.lines_nm)
    errors_px = shifts_px(parameters, lines_nm + source.tolerance_nm)
    errors_px -= shifts_px(parameters, lines_nm)
    moves = np.linalg.pinv(_terms(lines_nm)) * errors_px
    return np.asarray(moves @ moves.T)


def step_error_px(grid: GridFit) -> float:
    return float(np.sqrt((fit_covariance(grid) + source_covariance(grid))[1:, 1:].sum()))

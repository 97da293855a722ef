"""Propagates a cube's errors through the response, the wavelength scale and a white.

Each step transforms the error draws as it transforms the bands, and adds its own uncertainty.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from odis_rig.core.cube import Cube
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.draws import (
    ErrorDraws,
    cell_sums,
    correlated_root,
    independent_draws,
    on_pixels,
    sizes_of,
)
from odis_rig.core.values import Floats
from odis_rig.files.cubes import band_labels

# A dispersion curve has three parameters, so its errors change slowly with wavelength.
_CURVE_CORRELATION_NM = 100
# A white tile's bands are fitted almost independently.
_RESPONSE_CORRELATION_NM = 10
_CURVE_SEED, _RESPONSE_SEED = 101, 102


def with_calibration_errors(cube: Cube) -> Cube:
    """Convert the draws from sensor signal to the cube's unit, and add the calibration's errors."""
    values = cube.metadata.calibration
    assert values is not None
    response, curve = values.response, values.dispersion
    if not (response or curve.errors_nm):
        return cube
    centres_nm, widths_nm, _ = band_labels(cube.metadata)

    def change(errors: Floats, spectra: Floats) -> Floats:
        if response:
            factors = np.array(response.factors, np.float32)
            signal = (spectra / factors).mean(axis=-1) / spectra.mean(axis=-1).clip(1e-30)
            # The expected error was a share of the mean band, which the factors have changed.
            errors *= np.where(signal > 0, signal, 1 / factors.mean())[..., None, None] * factors
        if response and response.errors:
            root = correlated_root(centres_nm, _RESPONSE_CORRELATION_NM)
            shares = independent_draws(np.c_[list(response.errors)] * root, _RESPONSE_SEED)
            errors += spectra[..., None, :] * shares
        if curve.errors_nm:
            per_nm = (np.ones_like(widths_nm) if response else 1 / widths_nm).astype(np.float32)
            slopes = np.gradient(spectra * per_nm, centres_nm.astype(np.float32), axis=-1) / per_nm
            errors += slopes[..., None, :] * _shifts_nm(curve, centres_nm)
        return errors

    return _changed(cube, change)


def with_white_errors(cube: Cube, factors: Floats, white_draws: Floats) -> Cube:
    """Update the errors after the bands have been multiplied by a white's `factors`.

    `white_draws` (draw, band) are the white's relative errors. An error that the white shares with
    a pixel cancels, such as one caused by a lamp's lines.
    """

    def change(errors: Floats, spectra: Floats) -> Floats:
        errors *= factors.astype(np.float32)
        errors -= spectra[..., None, :] * white_draws.astype(np.float32)
        return errors

    return _changed(cube, change)


def _shifts_nm(curve: Dispersion, centres_nm: Floats) -> Floats:
    """Return error draws of the wavelength scale, of shape (draw, band)."""
    errors_nm = np.interp(centres_nm, curve.wavelengths_nm, curve.errors_nm)
    root = correlated_root(centres_nm, _CURVE_CORRELATION_NM)
    return independent_draws(errors_nm[:, None] * root, _CURVE_SEED)


def _changed(cube: Cube, change: Callable[[Floats, Floats], Floats]) -> Cube:
    """`change` takes each cell's errors (row, column, draw, band) and its spectrum."""
    if cube.draws is None or cube.expected_error is None:
        return cube
    side = cube.draws.cell_px
    before, errors = cell_sums(cube.expected_error, side), cube.draws.values()
    errors *= before[..., None, None]
    errors = change(errors, np.moveaxis(cell_sums(cube.bands, side), 0, -1))
    after = sizes_of(errors, ~np.isin(cube.metadata.wavelengths_nm, cube.metadata.weak_bands_nm))
    gains = np.divide(after, before, out=np.ones_like(after), where=before > 0)
    expected_error = cube.expected_error * on_pixels(gains, cube.expected_error.shape, side)
    return replace(cube, expected_error=expected_error, draws=ErrorDraws.of(errors, after, side))

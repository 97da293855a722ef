"""What the calibration does to a cube's error draws."""

from dataclasses import replace

import numpy as np
import pytest

import odis_rig as odis
from odis_rig.core.calibration import Response
from odis_rig.core.draws import DRAW_COUNT
from odis_rig.reconstruct.errors import with_calibration_errors
from tests.analysis.test_quantities import DRAWS, HILL, LEFT, cube_of, values_of

TINY = np.full((DRAW_COUNT, 21), 1e-6)


def calibrated(cube, response=None, **curve):
    values = cube.metadata.calibration
    changes = {"response": response, "dispersion": values.dispersion.model_copy(update=curve)}
    metadata = cube.metadata.model_copy(update={"calibration": values.model_copy(update=changes)})
    return with_calibration_errors(replace(cube, metadata=metadata))


def band_errors(cube):
    return odis.measure_spectra(cube, [LEFT]).areas[0].band_errors


def test_each_bands_error_is_multiplied_by_its_response():
    factors = np.geomspace(5, 0.5, 21)
    # The solver states its error as a share of the mean band, here of the converted one.
    cube = cube_of(HILL * factors, draws=DRAWS * (HILL * factors).mean() / HILL.mean())
    made = calibrated(cube, Response(unit="reflectance", factors=tuple(factors)))
    np.testing.assert_allclose(band_errors(made), 0.004 * factors, rtol=3e-3)
    assert made.expected_error[0, 0] == pytest.approx(0.004 * np.mean(factors**2) ** 0.5, rel=1e-3)


def test_the_white_references_stated_error_reaches_every_band():
    response = Response(unit="reflectance", factors=(1,) * 21, errors=(0.02,) * 21)
    made = calibrated(cube_of(HILL, draws=TINY), response)
    np.testing.assert_allclose(band_errors(made), 0.02 * HILL, rtol=0.01)


def test_the_curves_stated_error_reaches_a_peaks_wavelength():
    made = calibrated(cube_of(HILL - 0.1, draws=TINY), errors_nm=(1.5, 1.5))
    assert values_of(made, "centroid")[0].error == pytest.approx(1.5, rel=0.25)
    assert values_of(made, "peak")[0].error == pytest.approx(1.5, rel=0.25)

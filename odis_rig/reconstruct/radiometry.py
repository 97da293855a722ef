"""Converts a cube from sensor signal to the calibration's unit."""

import numpy as np

from odis_rig.core.calibration import Calibration, CalibrationValues
from odis_rig.core.cube import CubeUnit
from odis_rig.core.pair import Acquisition
from odis_rig.core.values import Floats


def to_calibrated_unit(
    bands: Floats, calibration: Calibration, acquisition: Acquisition | None = None
) -> tuple[Floats, CubeUnit]:
    """Divide the shading out of (band, row, column) and apply the response, both in place.

    `acquisition` gives the PAN frame's exposure, where that may differ from the calibration's.
    """
    values = calibration.values
    if calibration.planes.shading is not None:
        bands /= calibration.planes.shading
    if values.response is None:
        return bands, "sensor signal"
    bands *= response_factors(values, acquisition)[:, None, None]
    return bands, values.response.unit


def response_factors(values: CalibrationValues, acquisition: Acquisition | None) -> Floats:
    """Return the response's factors for the PAN frame's exposure time."""
    assert values.response is not None
    factors = np.array(values.response.factors, np.float32)
    if acquisition and values.exposure_s:
        factors *= values.exposure_s / acquisition.pan.exposures[0].exposure_s
    return factors

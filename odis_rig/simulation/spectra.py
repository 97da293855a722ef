"""The fine wavelength grid, and what the filter and the silicon make of light."""

import numpy as np

from odis_rig.core.bands import BAND_CENTRES_NM, BAND_COUNT, BAND_WIDTH_NM
from odis_rig.core.values import Floats

STEP_NM = 0.5
WAVELENGTHS_NM: Floats = np.arange(440 + STEP_NM / 2, 660, STEP_NM)
WHITE_REFLECTANCE = 0.9
"""The brightest surface of a scene, and the one that a lux reading is tied to."""
FILTER_EDGES_NM = (450.0, 650.0)
FILTER_WIDTH_NM = 1.2

_band_index = np.rint((WAVELENGTHS_NM - BAND_CENTRES_NM[0]) / BAND_WIDTH_NM).clip(0, BAND_COUNT - 1)
BAND_SUMS: Floats = (_band_index == np.arange(BAND_COUNT)[:, None]).astype(np.float64)
"""(band, wavelength). The end bands take the filter's tails, so the bands sum to PAN."""


def edge(half_nm: float, width_nm: float) -> Floats:
    """A step from 0 to 1, which falls instead where the width is negative."""
    return 0.5 + 0.5 * np.tanh((WAVELENGTHS_NM - half_nm) / width_nm)


def bell(centre_nm: float, fwhm_nm: float) -> Floats:
    return np.asarray(np.exp2(-4 * ((WAVELENGTHS_NM - centre_nm) / fwhm_nm) ** 2))


def line(centre_nm: float, fwhm_nm: float) -> Floats:
    """A line of unit power. One too narrow for the grid is widened, which keeps its centre."""
    fwhm_nm = max(fwhm_nm, 1.5 * STEP_NM)
    return bell(centre_nm, fwhm_nm) * 0.9394 / fwhm_nm


def passband(edges_nm: tuple[float, float], width_nm: float = FILTER_WIDTH_NM) -> Floats:
    """What a filter passes, which is half at `edges_nm`."""
    return edge(edges_nm[0], width_nm) * edge(edges_nm[1], -width_nm)


def sensitivity(edges_nm: tuple[float, float], width_nm: float) -> Floats:
    """Electrons per unit of energy behind such a filter, up to a constant."""
    quantum_efficiency = 0.72 * bell(525, 360)
    return passband(edges_nm, width_nm) * quantum_efficiency * WAVELENGTHS_NM / 550


SENSITIVITY: Floats = sensitivity(FILTER_EDGES_NM, FILTER_WIDTH_NM)
"""Of the default rig."""

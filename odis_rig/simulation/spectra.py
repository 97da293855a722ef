"""The simulator's wavelength grid, simple spectral shapes, and the sensor's sensitivity."""

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.values import Floats

WAVELENGTHS_NM: Floats = np.arange(440.25, 660, 0.5)
"""The wavelengths of the scenes. A rig uses `bands.stretched(WAVELENGTHS_NM)`."""
WHITE_REFLECTANCE = 0.9
"""The reflectance of white, which is a scene's brightest surface and defines its lux."""
FILTER_WIDTH_NM = 1.2
_INFRARED_NM, _INFRARED_SLOPE = 660, 0.7
"""Above 660 nm, silicon's response falls more slowly: to a seventh of its peak at 900 nm."""


def edge(half_nm: float, width_nm: float, at_nm: Floats = WAVELENGTHS_NM) -> Floats:
    """A step from 0 to 1, which falls instead where the width is negative."""
    return 0.5 + 0.5 * np.tanh((at_nm - half_nm) / width_nm)


def bell(centre_nm: float, fwhm_nm: float, at_nm: Floats = WAVELENGTHS_NM) -> Floats:
    return np.asarray(np.exp2(-4 * ((at_nm - centre_nm) / fwhm_nm) ** 2))


def line(centre_nm: float, fwhm_nm: float, at_nm: Floats = WAVELENGTHS_NM) -> Floats:
    """A line of unit power. One too narrow for the grid is widened, which keeps its centre."""
    fwhm_nm = max(fwhm_nm, 1.5 * (at_nm[1] - at_nm[0]))
    return bell(centre_nm, fwhm_nm, at_nm) * 0.9394 / fwhm_nm


def continued(spectra: Floats, known_nm: Floats, at_nm: ArrayLike) -> Floats:
    """Resample spectra as (spectrum, wavelength), mirroring them beyond `known_nm`."""
    span_nm = known_nm[-1] - known_nm[0]
    mirrored_nm = known_nm[-1] - abs(span_nm - np.subtract(at_nm, known_nm[0]) % (2 * span_nm))
    return np.array([np.interp(mirrored_nm, known_nm, one) for one in spectra])


def passband(
    edges_nm: tuple[float, float], at_nm: Floats, width_nm: float = FILTER_WIDTH_NM
) -> Floats:
    """Return a filter's transmission, which is 50% at `edges_nm`."""
    return edge(edges_nm[0], width_nm, at_nm) * edge(edges_nm[1], -width_nm, at_nm)


def sensitivity(
    bands: Bands = PAPER_BANDS,
    edges_nm: tuple[float, float] | None = None,
    width_nm: float = FILTER_WIDTH_NM,
) -> Floats:
    """Electrons per unit of energy behind a rig's filter, up to a constant."""
    at_nm = bands.stretched(WAVELENGTHS_NM)
    slowed_nm = at_nm - (1 - _INFRARED_SLOPE) * (at_nm - _INFRARED_NM).clip(0)
    passed = passband(edges_nm or bands.ends_nm, at_nm, width_nm * bands.scale)
    return passed * (0.72 * bell(525, 360, slowed_nm)) * at_nm / 550

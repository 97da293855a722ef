"""Cubes and single bands as a screen shows them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from odis_rig.colour.observer import matching_functions, xyz_weights
from odis_rig.core.bands import BAND_CENTRES_NM
from odis_rig.core.cube import CubeUnit
from odis_rig.core.values import Floats, Pixels

_XYZ_TO_SRGB = np.array(  # IEC 61966-2-1
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)
GAMMA = 2.2
VISIBLE_NM = (400, 700)
_COLOUR_NEEDS_NM = (480, 620)
_WHITE_QUANTILE = 0.995
_EXPOSURE_SAMPLES = 250_000
_LINEAR_LEVELS = 2**14
_TYPICAL_QUANTUM_EFFICIENCY = {450: 0.9, 525: 1.0, 650: 0.8}
"""A mono CMOS sensor's, relative to its peak. It sets only the tint of uncalibrated pictures."""


def cube_to_srgb(
    bands: Floats, unit: CubeUnit, wavelengths_nm: ArrayLike = BAND_CENTRES_NM
) -> NDArray[np.uint8]:
    """(band, row, column) to (row, column, 3). A flat reflectance or energy spectrum is grey.

    The exposure puts the brightest half percent of the pixels at full scale.
    """
    weights = _rgb_weights(np.asarray(wavelengths_nm, dtype=np.float64), unit)
    linear = np.empty((*bands.shape[1:], 3), np.float32)
    np.matmul(bands.transpose(1, 2, 0), weights.T.astype(np.float32), out=linear)
    pixels = linear.reshape(-1, 3)
    sample = pixels[:: len(pixels) // _EXPOSURE_SAMPLES | 1].max(axis=1)
    # A few spots on black lie above any quantile, and would be burnt out.
    white = max(float(np.quantile(sample, _WHITE_QUANTILE)), float(sample.max()) / 20)
    linear /= white if white > 0 else 1
    return _encode(linear)


def shows_colour(wavelengths_nm: ArrayLike) -> bool:
    blue_nm, red_nm = _COLOUR_NEEDS_NM
    all_nm = np.asarray(wavelengths_nm)
    seen_nm = all_nm[(VISIBLE_NM[0] <= all_nm) & (all_nm <= VISIBLE_NM[1])]
    return bool(len(seen_nm) >= 3 and seen_nm[0] <= blue_nm and seen_nm[-1] >= red_nm)


def cube_picture(bands: Floats, unit: CubeUnit, wavelengths_nm: ArrayLike) -> NDArray[np.uint8]:
    """sRGB, or the bands' mean in grey where they do not span the visible."""
    if shows_colour(wavelengths_nm):
        return cube_to_srgb(bands, unit, wavelengths_nm)
    return tinted(bands.mean(axis=0, keepdims=True))[0]


def tinted(planes: Floats, colours: Pixels | None = None) -> list[NDArray[np.uint8]]:
    """All at one exposure, so that their brightness can be compared. Grey by default."""
    white = max(float(np.quantile(planes.max(axis=0), _WHITE_QUANTILE)), planes.max() / 20)
    levels = (planes / (white if white > 0 else 1)).clip(0, 1) ** (1 / GAMMA)
    tints = np.full((len(planes), 3), 255) if colours is None else colours
    return list(np.round(levels[..., None] * tints[:, None, None]).astype(np.uint8))


def band_colours(wavelengths_nm: ArrayLike = BAND_CENTRES_NM) -> NDArray[np.uint8]:
    """Each wavelength's hue at full brightness, as (wavelength, 3)."""
    linear = (_XYZ_TO_SRGB @ matching_functions(wavelengths_nm)).T
    # Pure colours lie outside sRGB. Clipping alone would give all greens one colour.
    linear -= 0.25 * linear.min(axis=1, keepdims=True)
    return _encode(linear / linear.max(axis=1, keepdims=True))


def _rgb_weights(wavelengths_nm: Floats, unit: CubeUnit) -> Floats:
    used = np.ones(len(wavelengths_nm), bool)
    per_energy = np.ones(len(wavelengths_nm))
    if unit in ("sensor signal", "relative radiance (photons)"):
        per_energy *= wavelengths_nm / 550
    if unit == "sensor signal":
        known_nm, efficiencies = zip(*_TYPICAL_QUANTUM_EFFICIENCY.items(), strict=True)
        per_energy *= np.interp(wavelengths_nm, known_nm, efficiencies)
        used[[0, -1]] = False  # the filter cuts into them, by an amount that is not known here
    weights = np.zeros((3, len(wavelengths_nm)))
    weights[:, used] = _XYZ_TO_SRGB @ xyz_weights(wavelengths_nm[used])
    return np.asarray(weights / weights.sum(axis=1, keepdims=True) / per_energy)


def _encode(linear: Floats) -> NDArray[np.uint8]:
    levels = np.linspace(0, 1, _LINEAR_LEVELS)
    curve = np.where(levels <= 0.0031308, 12.92 * levels, 1.055 * levels ** (1 / 2.4) - 0.055)
    codes: NDArray[np.uint8] = np.round(255 * curve).astype(np.uint8)
    return np.asarray(codes[(linear.clip(0, 1) * (_LINEAR_LEVELS - 1) + 0.5).astype(np.uint16)])

"""From light on the sensor to the numbers that the camera gives."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from odis_rig.core.camera import Region
from odis_rig.core.errors import InputError
from odis_rig.core.images import blocks_of
from odis_rig.core.values import Floats, Mask
from odis_rig.simulation.truth import RigTruth

SENSOR_PX = 2016
FULL_SENSOR = Region(rows=SENSOR_PX, columns=SENSOR_PX)
STEP_DN = 4
"""The converter has 14 bits, which are aligned to the top of 16."""
MAX_DN = 2**16 - STEP_DN

_TILE_PX = 96
_GAUSSIAN_FROM_E = 400
"""Above this, shot noise is drawn as Gaussian, which is several times quicker."""


@dataclass(frozen=True, eq=False)
class PixelPattern:
    gain: Floats
    offset_e: Floats
    dark_e_per_s: Floats
    hot: Mask
    dead: Mask


def check_region(region: Region, binning: int) -> None:
    if max(region.top + region.rows, region.left + region.columns) > SENSOR_PX:
        raise InputError(
            f"A region of {region.rows} rows and {region.columns} columns from row {region.top} "
            f"and column {region.left} leaves the simulated sensor of {SENSOR_PX} × {SENSOR_PX}. "
            "Choose a smaller region in the profile."
        )
    if region.rows % binning or region.columns % binning:
        raise InputError(
            f"A region of {region.rows} × {region.columns} cannot be binned by {binning}. "
            f"Choose sides that are multiples of {binning} in the profile."
        )


@lru_cache(maxsize=2)
def pixel_pattern(truth: RigTruth, region: Region) -> PixelPattern:
    """Draw the pixels' gains and defects in tiles, so that they do not depend on the region."""
    (first_row, top), (first_column, left) = (
        divmod(start, _TILE_PX) for start in (region.top, region.left)
    )
    tiles = [
        [
            np.random.default_rng([truth.pattern_seed, row, column]).random(
                (4, _TILE_PX, _TILE_PX), dtype=np.float32
            )
            for column in range(first_column, (region.left + region.columns - 1) // _TILE_PX + 1)
        ]
        for row in range(first_row, (region.top + region.rows - 1) // _TILE_PX + 1)
    ]
    window = np.s_[:, top : top + region.rows, left : left + region.columns]
    gain, dark, lot, offset = np.block(tiles)[window]
    hot, dead = lot < truth.hot_fraction, lot > 1 - truth.dead_fraction
    return PixelPattern(
        gain=np.where(dead, 0, 1 + truth.pixel_gain_spread * 12**0.5 * (gain - 0.5)),
        offset_e=truth.offset_spread_e * 12**0.5 * (offset - 0.5),
        dark_e_per_s=np.where(hot, 300 * 10**dark, truth.dark_current_e_per_s * (0.7 + 0.6 * dark)),
        hot=hot,
        dead=dead,
    )


def system_gain_dn_per_e(truth: RigTruth, gain_db: float) -> float:
    return float(truth.gain_dn_per_e * 10 ** (gain_db / 20))


def black_level_dn(truth: RigTruth, black_level_percent: float) -> float:
    return 2**16 * black_level_percent / 100 + truth.offset_error_dn


def binned(planes: Floats, binning: int) -> Floats:
    """Sum over squares of pixels, as a CCD does with their charge."""
    if binning == 1:
        return planes
    return np.asarray(blocks_of(planes, binning).sum(axis=(-3, -1)))


def collect(mean_e: Floats, truth: RigTruth, rng: np.random.Generator) -> Floats:
    """Return the charge in each pixel, with shot noise, limited by the full well."""
    charge_e = mean_e + np.sqrt(mean_e) * rng.standard_normal(mean_e.shape, dtype=np.float32)
    faint = mean_e < _GAUSSIAN_FROM_E
    charge_e[faint] = rng.poisson(mean_e[faint])
    return np.asarray(np.minimum(charge_e, truth.full_well_e))


def digitise(
    charge_e: Floats,
    truth: RigTruth,
    rng: np.random.Generator,
    *,
    gain_db: float,
    black_level_percent: float,
) -> NDArray[np.uint16]:
    read_e = charge_e + truth.read_noise_e * rng.standard_normal(charge_e.shape, dtype=np.float32)
    level_dn = read_e * system_gain_dn_per_e(truth, gain_db)
    level_dn += black_level_dn(truth, black_level_percent)
    return np.asarray((np.rint(level_dn / STEP_DN) * STEP_DN).clip(0, MAX_DN), dtype=np.uint16)

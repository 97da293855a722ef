"""Estimates the transfer function from the PAN frame's detail to a dispersed frame's, along rows.

Its impulse response is the scene's mean spectrum, against the shift. Colour that differs from the
mean acts as noise, so each part of the frame is weighted by its signal-to-noise ratio.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from odis_rig.core.values import Complexes, Floats
from odis_rig.quality.strips import taper

TILE_ROWS = 32
_TILE_COLUMNS = 512
_TILE_SPREADS = 6
_MOST_PIXELS = 800_000
_NEIGHBOURHOOD = (1, 3, 25)
"""Tiles, and frequencies across and along the rows, over which a power is averaged."""
_RAMP_PX = 32


@dataclass(frozen=True, eq=False)
class Transfer:
    radians_per_px: Floats
    response: Complexes
    information: Floats
    """The approximate inverse variance of the response."""
    damping: Floats
    """The factor by which the PAN frame's noise has lowered the response."""

    @classmethod
    def of(
        cls, pan: Floats, dispersed: Floats, spread_px: float, blur_px2: float
    ) -> "Transfer | None":
        """Estimate it without the known blur. Return None if the frames are small or plain."""
        length = 2 * fft.next_fast_len(max(_TILE_COLUMNS, round(_TILE_SPREADS * spread_px)) // 2)
        if len(pan) < TILE_ROWS or pan.shape[1] < 2 * spread_px:
            return None
        tiles = [_tiles(frame, length) for frame in (pan, dispersed)]
        detail = (tiles[0][:, 1:] * tiles[0][:, :-1]).sum(axis=(1, 2))  # noise adds nothing to it
        best = np.argsort(-detail)[: _MOST_PIXELS // tiles[0][0].size + 1]
        if not (unit := tiles[0][best].std()) > 0:
            return None
        window = taper(tiles[0].shape[2], _RAMP_PX) / unit
        source, target = (
            fft.rfft(fft.dct(one[best] * window.astype(np.float32), axis=1, norm="ortho"), length)
            for one in tiles
        )
        radians_per_px = 2 * np.pi * fft.rfftfreq(length)
        across = np.pi * np.arange(TILE_ROWS)[:, None] / TILE_ROWS
        blur = np.exp(-(across**2 + radians_per_px**2) * blur_px2 / 2).astype(np.float32)
        signal_share = (1 - _noise(target, radians_per_px) / _mean_power(source)).clip(0)
        clean_power = (abs(source) ** 2 - _noise(source, radians_per_px)) * blur**2
        source *= blur
        weights = signal_share / _mean_power(target)
        information = (weights * signal_share * abs(source) ** 2).sum((0, 1), float) + 1e-9
        response = (weights * target * source.conj()).sum((0, 1), complex) / information
        damping = (weights * clean_power).sum((0, 1), float) / information
        # A periodic pattern is strong at a few frequencies, but gives no more independent samples.
        usual = ndimage.median_filter(information, _NEIGHBOURHOOD[2], mode="nearest")
        return cls(radians_per_px, response, np.minimum(information, usual), damping)


def _tiles(frame: Floats, length: int) -> Floats:
    """Return the gradients along the rows, as (tile, row, column)."""
    slopes = np.diff(frame[: len(frame) // TILE_ROWS * TILE_ROWS])
    width = min(length, slopes.shape[1])
    starts = np.linspace(0, slopes.shape[1] - width, -(-slopes.shape[1] // width)).astype(int)
    parts = [slopes[:, start : start + width].reshape(-1, TILE_ROWS, width) for start in starts]
    return np.concatenate(parts)


def _mean_power(spectra: Complexes) -> Floats:
    return np.asarray(ndimage.uniform_filter(abs(spectra) ** 2, _NEIGHBOURHOOD).clip(0) + 1e-6)


def _noise(spectra: Complexes, radians_per_px: Floats) -> Floats:
    """Estimate the noise power, above the scene's frequencies and below those resampling damps."""
    slope_gain = ((2 * np.sin(radians_per_px / 2)) ** 2 + 1e-3).astype(np.float32)
    along = abs(radians_per_px - np.pi / 2) < np.pi / 8
    power = abs(spectra[:, TILE_ROWS // 4 : TILE_ROWS // 2, along]) ** 2 / slope_gain[along]
    return np.asarray(np.median(power, axis=(1, 2), keepdims=True) / math.log(2) * slope_gain)

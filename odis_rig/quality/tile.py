"""Finds a small white tile on black, and models how the prism smears its edges into a spectrum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from odis_rig.core.areas import Rectangle
from odis_rig.core.bands import Bands
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.kernels import waves
from odis_rig.core.values import Floats
from odis_rig.quality.uniform import turned

MARGIN_PX = 4
"""The black margin around the tile, which allows for the blur and the tilt of its spectrum."""
BLUR_VARIANCES_PX2 = (0.0, 0.1, 0.25, 0.5, 1.0, 2.0)
_BEYOND_THE_SPREAD = 1.05
_LEAST_SIDE_PX = 6
_BRIGHTEST_BACKGROUND = 0.15
_LEAST_SHARE_OF_BRIGHT = 0.9


def find_tile(pan: Floats) -> Rectangle | None:
    """Return the only bright object on a dark background, or None if there is no such object."""
    smoothed = ndimage.uniform_filter(pan, 3)
    peak = float(smoothed.max())
    labels, count = ndimage.label(smoothed > 0.5 * peak)
    if not count or not np.median(pan) < _BRIGHTEST_BACKGROUND * peak:
        return None
    areas = np.bincount(labels.ravel())[1:]
    rows, columns = ndimage.find_objects(labels)[int(areas.argmax())]
    box = Rectangle(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
    is_alone = areas.max() > _LEAST_SHARE_OF_BRIGHT * areas.sum()
    return box if is_alone and min(box.width, box.height) >= _LEAST_SIDE_PX else None


def middle_of(box: Rectangle) -> Rectangle:
    """The part of a tile that the blur of its edges does not reach."""
    x, y = (max(side // 4, 2) for side in (box.width, box.height))
    return Rectangle(box.x + x, box.y + y, box.width - 2 * x, box.height - 2 * y)


def surroundings(box: Rectangle, dispersion: Dispersion, shape: tuple[int, ...]) -> Rectangle:
    """The tile, and the part of the frame whose light would land on the tile's spectrum."""
    along_px = round(abs(dispersion.spread_px) * _BEYOND_THE_SPREAD)
    x, y = (MARGIN_PX, along_px) if dispersion.axis == "rows" else (along_px, MARGIN_PX)
    left, top = max(box.x - x, 0), max(box.y - y, 0)
    right, bottom = min(box.x + box.width + x, shape[1]), min(box.y + box.height + y, shape[0])
    return Rectangle(left, top, right - left, bottom - top)


def tile_samples_nm(bands: Bands) -> Floats:
    return bands.stretched(np.arange(435.25, 665, 0.5))


def band_sums(spectra: Floats, bands: Bands) -> Floats:
    """Sum (..., sample) to (..., band). The end bands include the filter's tails."""
    return np.asarray(spectra @ bands.sums(tile_samples_nm(bands)).T)


@dataclass(frozen=True, eq=False)
class TileProfiles:
    """Both frames, summed across the dispersion over the tile, as shares of the tile's level."""

    pan: Floats
    dispersed: Floats
    """The dispersed profile, cropped to where the tile's light lands."""
    noise_variance: float
    """The variance of one value of `dispersed`."""
    offsets_px: Floats
    """The positions of `dispersed`, from the tile's centre."""
    _first_px: int
    _shifts_px: Floats

    @classmethod
    def of(
        cls, pan: Floats, dispersed: Floats, dispersion: Dispersion, box: Rectangle
    ) -> "TileProfiles | None":
        """Take the profiles of corrected frames. Return None if the spectrum leaves the frame."""
        is_turned = dispersion.axis == "rows"
        around = surroundings(box, dispersion, pan.shape).index(pan.shape)
        rows, columns = box.index(pan.shape)[:: -1 if is_turned else 1]
        pan, dispersed = turned(pan, dispersion), turned(dispersed, dispersion)
        row, column = (rows.start + rows.stop) // 2, (columns.start + columns.stop) // 2

        def offset_px(wavelengths_nm: ArrayLike, places_px: ArrayLike) -> tuple[Floats, Floats]:
            x, y = (row, places_px) if is_turned else (places_px, row)
            return dispersion.offset_px(wavelengths_nm, x, y)

        ends_px = offset_px(dispersion.bands.stretched([445, 655]), column)[0]
        first = columns.start + int(min(ends_px.min(), 0)) - MARGIN_PX
        last = columns.stop + int(max(ends_px.max(), 0)) + MARGIN_PX
        top, bottom = rows.start - MARGIN_PX, rows.stop + MARGIN_PX
        across = round(float(offset_px(dispersion.bands.middle_nm, column)[1]))
        lowest, highest = min(top, top + across), max(bottom, bottom + across)
        if min(first, lowest) < 0 or last > pan.shape[1] or highest > len(pan):
            return None
        lane = dispersed[top + across : bottom + across, first:last].astype(np.float64)
        near = around[0 if is_turned else 1]
        places_px = np.arange(pan.shape[1])
        profile = pan[top:bottom].sum(axis=0, dtype=np.float64)
        is_near = (near.start <= places_px) & (places_px < near.stop)
        is_tile = abs(places_px - places_px.clip(columns.start, columns.stop - 1)) <= MARGIN_PX
        # The background is nearly uniform, so the prism does not change it.
        background = np.median(profile[is_near & ~is_tile])
        peak = profile[columns].max() - background
        profile = np.where(is_near, profile - background, 0) / peak
        inner = lane[MARGIN_PX + 2 : -MARGIN_PX - 2]
        return cls(
            _stretched(profile, offset_px(dispersion.bands.middle_nm, places_px)[0], column),
            (lane.sum(axis=0) - background) / peak,
            float(len(lane) * np.mean(np.diff(inner, axis=0) ** 2) / 2 / peak**2),
            np.arange(first, last) * 1.0 - column,
            first,
            offset_px(tile_samples_nm(dispersion.bands), column)[0],
        )

    def predicted(self, spectra: Floats, blur_px2: float) -> Floats:
        """Return the dispersed profiles (place, spectrum) for `spectra` (spectrum, sample)."""
        size = fft.next_fast_len(len(self.pan) + int(np.ptp(self._shifts_px)), real=True)
        frequencies = fft.rfftfreq(size)
        moves = spectra @ waves(self._shifts_px, 2 * np.pi * frequencies)
        blurred = fft.rfft(self.pan, size) * np.exp(-2 * np.pi**2 * blur_px2 * frequencies**2)
        whole = fft.irfft(moves * blurred, size).T
        return np.asarray(whole[self._first_px :][: len(self.dispersed)])


def _stretched(profile: Floats, shared_px: Floats, centre: int) -> Floats:
    """Stretch a profile about `centre` as the prism does, conserving its light."""
    places_px = np.arange(len(profile))
    landed_px = places_px + shared_px - shared_px[centre]
    sources_px = np.interp(places_px, landed_px, places_px)
    return np.asarray(ndimage.map_coordinates(profile, [sources_px]) * np.gradient(sources_px))

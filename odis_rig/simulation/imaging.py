"""Renders the light that reaches the sensor through the lenses and the prism.

A surface is a few maps, each with one spectrum. At one position, the prism and the blur turn each
spectrum into one streak, which is its point spread function. The maps are split among a grid of
nodes, and each part is convolved with its node's streaks. The distortion that is common to all
wavelengths is applied last, to the sum.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy import fft, ndimage, special

from odis_rig.core.camera import Region
from odis_rig.core.threads import side_by_side
from odis_rig.core.values import Floats, Pixels
from odis_rig.simulation.light_path import LightPath, field_place
from odis_rig.simulation.scenes.surface import Surface
from odis_rig.simulation.truth import RigTruth

_BLUR_REACH_PX = 5
_STRIP_ROWS = 128
_NODE_STEP_PX = 0.4
"""The most that neighbouring nodes' streaks differ. Blending them adds at most 0.04 px² of blur."""
_NODE_ERROR_PX = 0.025
"""How far a blend of streaks may lie from the true one."""
_HALO_PX = 129
"""Stray light falls off linearly to this distance."""


def shading(truth: RigTruth, top: int, left: int, shape: tuple[int, int]) -> Floats:
    """Return the vignetting, which acts before the prism."""
    down, right = (
        field_place(np.arange(start, start + count, dtype=np.float32))
        for start, count in zip((top, left), shape, strict=True)
    )
    return np.asarray(1 / (1 + truth.vignetting * (down[:, None] ** 2 + right**2) / 2))


def image(surface: Surface, weights: Floats, path: LightPath, region: Region) -> Floats:
    """Render a frame. `weights` is the signal of a reflectance of 1 at each wavelength."""
    spectra = (surface.spectra * weights).astype(np.float32)
    lit = abs(spectra).max(axis=0) >= 1e-7 * abs(spectra).max()
    light = _SceneLight(surface, spectra[:, lit], path.truth.wavelengths_nm[lit], path)
    rows = np.arange(region.top, region.top + region.rows, dtype=np.float64)
    columns = np.arange(region.left, region.left + region.columns, dtype=np.float64)
    if path.distorts:
        frame = _distorted(light, rows, columns)
    else:
        frame = light.streaked(np.array([region.top, region.left]), (region.rows, region.columns))
    np.maximum(frame, 0, out=frame)
    if stray := path.truth.stray_fraction:
        halo = ndimage.uniform_filter(ndimage.uniform_filter(frame, _HALO_PX), _HALO_PX)
        frame += stray * (halo.clip(min=0) - frame)
    return frame


def _distorted(light: "_SceneLight", rows: Floats, columns: Floats) -> Floats:
    """Resample the streaked image by the common distortion, conserving the light."""
    sources, areas = light.path.sources(rows, columns)
    first = np.floor(sources.min(axis=(1, 2))).astype(int) - _BLUR_REACH_PX
    shape = np.ceil(sources.max(axis=(1, 2))).astype(int) + _BLUR_REACH_PX + 1 - first
    sources -= first[:, None, None]
    spline = ndimage.spline_filter(light.streaked(first, shape), mode="constant")
    strips = side_by_side(
        partial(ndimage.map_coordinates, spline, output=np.float32, prefilter=False),
        np.array_split(sources, -(-len(rows) // _STRIP_ROWS), axis=1),
    )
    return np.asarray(np.concatenate(strips) * areas)


@dataclass(frozen=True, eq=False)
class _SceneLight:
    surface: Surface
    spectra: Floats
    wavelengths_nm: Floats
    path: LightPath

    def streaked(self, corner: Pixels, shape: Sequence[int] | Pixels) -> Floats:
        """Render the undistorted image in a window that starts at the sensor's pixel `corner`."""
        ends_nm = self.wavelengths_nm[[0, -1]]
        probes = [np.linspace(c, c + side - 1, 3) for c, side in zip(corner, shape, strict=True)]
        landings_px = self.path.streak_px(ends_nm, *np.ix_(*probes))
        blur_px2 = self.path.added_blur_px2(*np.ix_(*probes))
        reach_px = math.ceil(_BLUR_REACH_PX + 2 * blur_px2.max() ** 0.5)
        each_way = landings_px.reshape(2, -1)
        first = np.floor(each_way.min(axis=1)).astype(int) - reach_px
        last = np.ceil(each_way.max(axis=1)).astype(int) + reach_px
        # Light comes in from as far as the streaks are long.
        origin, seen = corner - last, shape + last - first
        varying = np.concatenate([landings_px.reshape(-1, 3, 3), blur_px2.reshape(-1, 3, 3)])
        shares = [_shares(seen[axis], _node_count(varying, axis + 1)) for axis in (0, 1)]

        frame = np.zeros(seen + last - first, np.float32)
        for (row, top, down), (column, left, right) in product(*shares):
            streaks = self._streaks(origin[0] + row, origin[1] + column, first, last)
            tile = self._convolved(
                streaks, origin[0] + top, origin[1] + left, np.outer(down, right)
            )
            frame[top : top + tile.shape[0], left : left + tile.shape[1]] += tile
        return frame[last[0] - first[0] : seen[0], last[1] - first[1] : seen[1]].copy()

    def _streaks(self, row: float, column: float, first: Pixels, last: Pixels) -> Floats:
        """Return the streaks as (spectrum, row, column), for shifts from `first` to `last`."""
        truth, place = self.path.truth, (np.full((1, 1), row), np.full((1, 1), column))
        downs_px, rights_px = self.path.streak_px(self.wavelengths_nm, *place)[..., 0, 0]
        added_px2 = self.path.added_blur_px2(*place)[..., 0]
        sigmas_px = np.sqrt(truth.focused_blur_px(self.wavelengths_nm) ** 2 + added_px2)
        streaks = np.zeros((len(self.spectra), *(last - first + 1)), np.float32)
        for index, travel_mm in enumerate(self.path.travels_mm):
            down = _spread(downs_px[index], sigmas_px[index], first[0], last[0])
            right = _spread(rights_px[index], sigmas_px[index], first[1], last[1])
            streaks += truth.throughput(travel_mm) * ((self.spectra[:, None, :] * down.T) @ right)
        return streaks / len(self.path.travels_mm)

    def _convolved(self, streaks: Floats, top: int, left: int, share: Floats) -> Floats:
        rows, columns = share.shape
        full = rows + streaks.shape[1] - 1, columns + streaks.shape[2] - 1
        padded = [fft.next_fast_len(side, real=True) for side in full]
        share = share * shading(self.path.truth, top, left, (rows, columns))
        # A streak is thin, so its transform starts along its length.
        thin = int(streaks.shape[2] < streaks.shape[1])
        transform = np.zeros((), np.complex64)
        for index, streak in enumerate(streaks):
            light = self.surface.window(index, top, left, (rows, columns)) * share
            transform = transform + _transform(streak, padded, thin) * _transform(
                light, padded, thin
            )
        axes = thin, 1 - thin
        tile = fft.irfftn(transform, [padded[axis] for axis in axes], axes)
        return np.asarray(tile[: full[0], : full[1]])


def _transform(plane: Floats, padded: Sequence[int], last_axis: int) -> Pixels:
    half = fft.rfft(plane, padded[1 - last_axis], 1 - last_axis)
    return np.asarray(fft.fft(half, padded[last_axis], last_axis, overwrite_x=True))


def _node_count(varying: Floats, axis: int) -> int:
    """`varying` holds each quantity at the field's borders and middle: (quantity, 3, 3)."""
    change = float(np.ptp(varying, axis=axis).max())
    if change <= 2 * _NODE_ERROR_PX:
        return 1
    bow = float(abs(np.diff(varying, 2, axis=axis)).max()) / 2
    steepest = 2 * float(abs(np.diff(varying, axis=axis)).max()) + 2 * bow
    return 1 + math.ceil(max(steepest / _NODE_STEP_PX, math.sqrt(bow / _NODE_ERROR_PX)))


def _shares(length: int, count: int) -> list[tuple[float, int, Floats]]:
    """Return each node's position, the first pixel that it weights, and its weights."""
    if count == 1:
        return [((length - 1) / 2, 0, np.ones(length, np.float32))]
    places, pitch = np.linspace(0, length - 1, count, retstep=True)
    tents = (1 - abs(np.arange(length) - places[:, None]) / pitch).astype(np.float32)
    return [
        (place, int((tent > 0).argmax()), tent[tent > 0])
        for place, tent in zip(places, tents, strict=True)
    ]


def band_images(
    surface: Surface,
    band_weights: Floats,
    truth: RigTruth,
    region: Region,
    offset_px: tuple[float, float],
) -> Floats:
    """Render each band at the conjugate plane, with blur but without shading."""
    reach = _BLUR_REACH_PX
    whole_px = [round(offset) for offset in offset_px]
    top, left = region.top - reach - whole_px[0], region.left - reach - whole_px[1]
    seen = region.rows + 2 * reach, region.columns + 2 * reach
    maps = np.stack([surface.window(index, top, left, seen) for index in range(len(surface.maps))])
    mixtures = (band_weights @ surface.spectra.T).astype(np.float32)
    sigmas_px = truth.focused_blur_px(np.array(truth.bands.centres_nm))
    bands = np.empty((len(mixtures), region.rows, region.columns), np.float32)
    for band, mixture, sigma_px in zip(bands, mixtures, sigmas_px, strict=True):
        plane = np.tensordot(mixture, maps, 1)
        for axis in (0, 1):
            centre_px = np.array([offset_px[axis] - whole_px[axis]])
            spread = _spread(centre_px, np.array([sigma_px]), -reach, reach)[0]
            plane = ndimage.convolve1d(plane, spread, axis)
        np.maximum(plane[reach:-reach, reach:-reach], 0, out=band)
    return bands


def _spread(centres_px: Floats, sigmas_px: Floats, first: int, last: int) -> Floats:
    """Return the fraction of each Gaussian spot that falls on each pixel, as (spot, pixel)."""
    borders_px = np.arange(first, last + 2) - 0.5
    # Clipped, because far tails are denormal in float32, which slows every product.
    distances = ((borders_px - centres_px[:, None]) / sigmas_px[:, None]).clip(-6, 6)
    return np.asarray(np.diff(special.ndtr(distances)), dtype=np.float32)

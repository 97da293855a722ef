"""Resampling that makes real optics uniform: the same curve along every row of a grid.

The grid's rows follow the direction of the dispersion, and its columns are spaced by the local
spread. Each dispersed frame is also moved back by the shift that all its colours share. Points
are complex: the real part runs along the dispersion's axis, and the imaginary part across it.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import ive

from odis_rig.core.dispersion import Dispersion
from odis_rig.core.values import Floats, Mask, Pixels

Points = NDArray[np.complexfloating[Any, Any]]
_KNOTS = 65
_BLUR_LEVELS = 3
_NOISE_SHARE = 0.1
"""Wiener's constant: sharpening raises no frequency by more than 1.7 along either axis."""


class Warp:
    """A smooth map from each pixel of a result of `shape` to its place in a source."""

    def __init__(self, source_of: Callable[[Points], Points], shape: tuple[int, int]) -> None:
        self._knots = source_of(knots(shape))
        self._shape = shape
        self._maps = [interpolated(part, shape) for part in (self._knots.real, self._knots.imag)]

    def image(self, source: Pixels, interpolation: int = cv2.INTER_CUBIC) -> Floats:
        along, across = self._maps
        source = np.ascontiguousarray(source, np.float32)
        return np.asarray(
            cv2.remap(source, along, across, interpolation, None, cv2.BORDER_REPLICATE)
        )

    def light(self, source: Pixels, interpolation: int = cv2.INTER_CUBIC) -> Floats:
        """Resample like `image`, but conserve the total light."""
        down, right = np.gradient(self._knots, *(np.subtract(self._shape, 1) / (_KNOTS - 1)))
        area = np.abs(np.imag(right.conj() * down))
        moved = self.image(source, interpolation)
        return np.asarray(moved * interpolated(np.asarray(area), self._shape))

    def mask(self, source: Mask) -> Mask:
        """Resample a mask. The result is False outside the source."""
        good = abs(self.image(~source)) < 0.2
        for place, length in zip(self._maps, source.shape[::-1], strict=True):
            good &= (place > -0.6) & (place < length - 0.4)
        return good


class Rectification:
    """The warps to and from the grid, for frames of `shape` whose dispersion is along the rows."""

    def __init__(self, dispersions: Sequence[Dispersion], shape: tuple[int, int]) -> None:
        self._dispersions, self._frame_shape = dispersions, shape
        self._centre = complex(shape[1] - 1, shape[0] - 1) / 2
        self._scales = [_direction(one, np.array([self._centre]))[0].real for one in dispersions]
        drift = self._drift(knots(shape))
        margins_px = [math.ceil(abs(part).max() - 1e-6) for part in (drift.real, drift.imag)]
        self._margin = complex(*margins_px)
        self.shape = shape[0] + 2 * margins_px[1], shape[1] + 2 * margins_px[0]

    def curve(self, index: int) -> Dispersion:
        """The dispersion curve of one frame on the grid."""
        dispersion = self._dispersions[index]
        pivot_px = float(dispersion.shift_px(dispersion.bands.middle_nm))
        shifts_px = pivot_px + self._scales[index] * (np.array(dispersion.shifts_px) - pivot_px)
        return dispersion.plain().model_copy(update={"shifts_px": tuple(shifts_px.tolist())})

    def from_pan(self) -> Warp:
        return Warp(self._on_pan, self.shape)

    def from_frame(self, index: int) -> Warp:
        dispersion = self._dispersions[index]

        def source_of(points: Points) -> Points:
            on_pan = self._on_pan(points - float(dispersion.shift_px(dispersion.bands.middle_nm)))
            return on_pan + _offset(dispersion, on_pan, dispersion.bands.middle_nm)

        return Warp(source_of, self.shape)

    def to_pan(self) -> Warp:
        def source_of(points: Points) -> Points:
            found = points + self._margin
            for _ in range(4):
                found = found + points - self._on_pan(found)
            return found

        return Warp(source_of, self._frame_shape)

    def equally_blurred(self, image: Floats, index: int | None = None, undone: float = 0) -> Floats:
        """Give PAN, or dispersed frame `index`, the blur that all frames will share.

        That is the largest blur of any frame at each place, minus `undone` times its minimum.
        """
        blurs_px2 = self._blurs_px2
        greatest_px2 = np.max(blurs_px2, 0)
        lacking_px2 = greatest_px2 - (0 if index is None else blurs_px2[index])
        image = _sharpened(image, undone * float(greatest_px2.min()))
        if np.ptp(lacking_px2) < 0.02:
            return _blurred(image, float(lacking_px2.mean()))
        levels_px2 = np.linspace(lacking_px2.min(), lacking_px2.max(), _BLUR_LEVELS)
        blend = np.zeros_like(image)
        for level_px2, is_it in zip(levels_px2, np.eye(_BLUR_LEVELS), strict=True):
            share = interpolated(np.interp(lacking_px2, levels_px2, is_it), self.shape)
            blend += share * _blurred(image, level_px2)
        return blend

    @cached_property
    def _blurs_px2(self) -> list[Floats]:
        points = self._on_pan(knots(self.shape))
        return [one.blur_px2(*_column_and_row(one, points)) for one in self._dispersions]

    def _on_pan(self, points: Points) -> Points:
        return points - self._margin + self._drift(points - self._margin)

    def _drift(self, points: Points) -> Points:
        """How far following the dispersion from the middle column departs from a straight row."""
        run_px = points.real - self._centre.real
        start, middle, end = (
            self._mean_direction(points - share * run_px) for share in (1, 0.5, 0)
        )
        return np.asarray(run_px * ((start + 4 * middle + end) / 6 - 1))

    def _mean_direction(self, points: Points) -> Points:
        directions = [
            _direction(dispersion, points) / scale
            for dispersion, scale in zip(self._dispersions, self._scales, strict=True)
        ]
        weights = [dispersion.mean_step_px**2 + 1e-9 for dispersion in self._dispersions]
        return np.asarray(np.average(directions, 0, weights))


def knots(shape: tuple[int, int]) -> Points:
    across, along = (np.linspace(0, length - 1, _KNOTS) for length in shape)
    return np.asarray(along + 1j * across[:, None])


def interpolated(at_knots: Floats, shape: tuple[int, int]) -> Floats:
    """Interpolate values at `knots(shape)` to every pixel."""
    down, right = (
        (1 - abs(np.linspace(0, _KNOTS - 1, length)[:, None] - np.arange(_KNOTS))).clip(0)
        for length in shape
    )
    return np.asarray((down @ at_knots).astype(np.float32) @ right.T.astype(np.float32))


def _column_and_row(dispersion: Dispersion, points: Points) -> tuple[Floats, Floats]:
    by_rows = dispersion.axis == "rows"
    return (points.imag, points.real) if by_rows else (points.real, points.imag)


def _offset(dispersion: Dispersion, points: Points, wavelength_nm: float) -> Points:
    along_px, across_px = dispersion.offset_px(wavelength_nm, *_column_and_row(dispersion, points))
    return np.asarray(along_px + 1j * across_px)


def _direction(dispersion: Dispersion, points: Points) -> Points:
    """The displacement per pixel of the curve's shift, after the common shift is removed."""
    (blue_nm, red_nm), length_px = dispersion.bands.ends_nm, dispersion.spread_px
    step = (_offset(dispersion, points, red_nm) - _offset(dispersion, points, blue_nm)) / length_px
    shared_px = _offset(dispersion, points + step, dispersion.bands.middle_nm) - _offset(
        dispersion, points, dispersion.bands.middle_nm
    )
    return step - shared_px


def _blurred(image: Floats, variance_px2: float) -> Floats:
    """Blur with the discrete Gaussian, whose variance is exact even when it is small."""
    if variance_px2 < 0.01:
        return image
    reach_px = math.ceil(4 * variance_px2**0.5) + 1
    kernel = ive(np.arange(-reach_px, reach_px + 1), variance_px2)
    kernel /= kernel.sum()
    return np.asarray(cv2.sepFilter2D(image, -1, kernel, kernel, borderType=cv2.BORDER_REPLICATE))


def _sharpened(image: Floats, variance_px2: float) -> Floats:
    if variance_px2 < 0.01:
        return image
    passed = np.exp(variance_px2 * (np.cos(np.linspace(0, np.pi, 65)) - 1))
    reach_px = min(math.ceil(6 * variance_px2**0.5) + 1, 60)
    kernel = np.fft.irfft(passed / (passed**2 + _NOISE_SHARE))[np.arange(-reach_px, reach_px + 1)]
    kernel /= kernel.sum()
    return np.asarray(cv2.sepFilter2D(image, -1, kernel, kernel, borderType=cv2.BORDER_REPLICATE))

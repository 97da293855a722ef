"""A pair of frames, transposed if necessary so that the dispersion runs along the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from odis_rig.core.measurement import DispersedFrame
from odis_rig.core.values import Floats, Mask
from odis_rig.quality.streak import BLUR_PX, StreakFit
from odis_rig.quality.strips import STRIP_ROWS, Strips
from odis_rig.quality.uniform import Uniform

_SAMPLES_NM = np.arange(448, 653)
"""These wavelengths are for the default bands, and are stretched to a rig's."""
_BINS_PER_SPREAD = 30
_LEAST_INSIDE_PX = 32


@dataclass(frozen=True, eq=False)
class Aligned:
    pan: Floats
    dispersed: Floats
    shifts_px: Floats
    """The shifts of evenly spaced wavelengths."""
    clipped_strips: Mask

    @classmethod
    def of(cls, pan: Floats, frame: DispersedFrame, clipped: Sequence[Mask] = ()) -> "Aligned":
        turned = frame.dispersion.axis == "rows"
        dispersed = frame.pixels
        if turned:
            pan, dispersed = pan.T, dispersed.T
        shifts_px = frame.dispersion.shifts_like(_SAMPLES_NM)
        if extra := dispersed.shape[1] - pan.shape[1]:  # the paper's layout: dark outside
            dark = 2 * extra + 2 * BLUR_PX
            pan = np.pad(pan, ((0, 0), (dark, dark + extra)))
            dispersed = np.pad(dispersed, ((0, 0), (dark, dark)))
        count = len(pan) // STRIP_ROWS
        rows = np.zeros(len(pan), bool)
        for mask in clipped:
            rows |= mask.any(axis=0 if turned else 1)
        strips = rows[: count * STRIP_ROWS].reshape(count, STRIP_ROWS).any(axis=1)
        return cls(pan, dispersed, shifts_px, np.asarray(strips))

    @classmethod
    def of_uniform(cls, uniform: Uniform, index: int = 0) -> "Aligned":
        shifts_px = uniform.curves[index].shifts_like(_SAMPLES_NM)
        unclipped = np.zeros(len(uniform.pan) // STRIP_ROWS, bool)
        return cls(uniform.pan, uniform.frames[index], shifts_px, unclipped)

    def resampled(self, uniform: Uniform) -> "Aligned":
        """Return this pair resampled. Resampling crops as many rows at the top as at the bottom."""
        cut_rows = (len(self.pan) - len(uniform.pan)) // 2
        near_clipped = ndimage.binary_dilation(self.clipped_strips)
        strips = near_clipped[cut_rows // STRIP_ROWS :][: len(uniform.pan) // STRIP_ROWS]
        return replace(Aligned.of_uniform(uniform), clipped_strips=strips)

    def moved_back(self, rows: int) -> "Aligned":
        """Shift the dispersed frame up by `rows`, repeating the row at its border."""
        if not rows:
            return self
        sources = (np.arange(len(self.pan)) + rows).clip(0, len(self.pan) - 1)
        return replace(self, dispersed=self.dispersed[sources])

    @cached_property
    def pan_strips(self) -> Strips:
        return Strips.of(self.pan)

    @cached_property
    def dispersed_strips(self) -> Strips:
        return Strips.of(self.dispersed)

    @cached_property
    def fit(self) -> StreakFit | None:
        return StreakFit.of(self.pan_strips, self.dispersed_strips, self.shifts_px, self.bin_px)

    @cached_property
    def streak(self) -> Floats:
        """The share of the light at each integer shift. The middle element is the zero shift.

        It is fitted if the scene has edges. Otherwise a flat spectrum is assumed.
        """
        reach = math.ceil(abs(self.shifts_px).max()) + BLUR_PX + self.bin_px
        lags_px = np.arange(-reach, reach + 1)
        weights = np.histogram(self.shifts_px, len(lags_px), (-reach - 0.5, reach + 0.5))[0]
        if fit := self.fit:
            fitted = fit.free(self.shifts_px)
            if fit.share(fitted) > 0.3 and fitted.explained > 100 * fit.noise_variance:
                weights = np.interp(lags_px, fit.lags_px, fitted.weights, left=0, right=0)
        return np.asarray(weights / weights.sum())

    def smear(self, values: Floats) -> Floats:
        """Predict the dispersed frame, assuming that the whole scene has its mean spectrum."""
        reach = len(self.streak) // 2
        padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(reach, reach)], mode="edge")
        length = fft.next_fast_len(padded.shape[-1], real=True)
        spectrum = fft.rfft(padded, length) * fft.rfft(self.streak.astype(values.dtype), length)
        return np.asarray(fft.irfft(spectrum, length)[..., 2 * reach : padded.shape[-1]])

    def mean_in_reach(self, values: Floats) -> Floats:
        """Average, for each column of `inside`, the columns whose light can land on it."""
        width = round(self.spread_px) + 2 * BLUR_PX
        middle = round((self.shifts_px.min() + self.shifts_px.max()) / 2)
        means = ndimage.uniform_filter1d(values, width)
        return np.asarray(means[..., self.inside.start - middle : self.inside.stop - middle])

    @property
    def spread_px(self) -> float:
        return float(np.ptp(self.shifts_px))

    @property
    def bin_px(self) -> int:
        return max(round(self.spread_px / _BINS_PER_SPREAD), 1)

    @property
    def inside(self) -> slice:
        """The columns of the dispersed frame that no light from outside the field can reach."""
        first = max(math.ceil(self.shifts_px.max()), 0) + BLUR_PX
        return slice(first, self.pan.shape[1] + min(math.floor(self.shifts_px.min()), 0) - BLUR_PX)

    @property
    def large_enough(self) -> bool:
        inside_px = self.inside.stop - self.inside.start
        return len(self.pan) >= 2 * STRIP_ROWS and inside_px >= max(
            _LEAST_INSIDE_PX, self.spread_px / 2
        )

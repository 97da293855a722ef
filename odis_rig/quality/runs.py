"""Reduces a sweep's frames to runs, which are smoothed segments of rows, for the `sweep` check."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from odis_rig.core.measurement import Measurement
from odis_rig.core.values import Floats
from odis_rig.quality.uniform import Uniform, mean_blur_px2, turned

SAMPLES_NM = np.arange(446.0, 655, 2)
"""These wavelengths are for the default bands, and are stretched to a rig's."""
BLUR_BINS = 0.6
"""The Gaussian's σ along the rows."""
_BINS_PER_SPREAD = 16
_LEAST_BIN_PX = 2
_BORDER_BINS = 3
_ROW_STEP_PX = 8
LEAST_ROWS = 32
_RUN_BINS = (32, 96)
_MOST_UNKNOWNS = 900
"""The most bins in one run, summed over all frames. The time grows with their cube."""
_MOST_RUNS = 600
_LEAST_RUNS = 8


@dataclass(frozen=True, eq=False)
class Runs:
    """Smoothed segments of rows, as (frame, run, bin), with the PAN frame first."""

    signal: Floats
    noise: Floats
    """The same sums with alternating signs for the rows, which leaves only the noise."""
    shifts_px: Floats
    """(frame, wavelength)"""
    bin_px: int

    @classmethod
    def of(cls, measurement: Measurement, uniform: Uniform) -> "Runs | None":
        """Return None if too little of the frames is usable. Runs that hold NaN are left out."""
        frames = measurement.frames
        shifts_px = np.array(
            [0 * SAMPLES_NM, *(one.shifts_like(SAMPLES_NM) for one in uniform.curves)]
        )
        bin_px = max(round(np.ptp(shifts_px, axis=1).max() / _BINS_PER_SPREAD), _LEAST_BIN_PX)
        rows, columns = uniform.pan.shape
        bins = columns // bin_px - 2 * _BORDER_BINS
        length = min(bins, int(np.clip(_MOST_UNKNOWNS // len(shifts_px), *_RUN_BINS)))
        if length < _RUN_BINS[0] or rows < LEAST_ROWS:
            return None
        starts = _BORDER_BINS + np.linspace(0, bins - length, max(round(bins / length), 1)).astype(
            int
        )
        taken = bin_px * (starts[:, None] + np.arange(length))
        blurs_px2 = np.array([0, *(mean_blur_px2(frame) for frame in frames)])
        lacking_px2 = blurs_px2.max() - blurs_px2
        signal, noise = [], []
        for plane, image, extra_px2 in zip(
            measurement.planes, (uniform.pan, *uniform.frames), lacking_px2, strict=True
        ):
            # Resampling has damped the noise between rows, so it is read from the frame itself.
            recorded = turned(plane.pixels, frames[0].dispersion)
            top, left = np.subtract(recorded.shape, image.shape) // 2
            recorded = recorded[top : top + rows, left : left + columns]
            signal.append(_smoothed(image, 1, bin_px, extra_px2)[:, taken].reshape(-1, length))
            noise.append(_smoothed(recorded, -1, bin_px, extra_px2)[:, taken].reshape(-1, length))
        detail = np.abs(np.diff(signal)).sum(axis=(0, 2))
        whole = np.flatnonzero(np.isfinite(detail))
        best = np.sort(whole[np.argsort(-detail[whole])[:_MOST_RUNS]])
        if len(best) < _LEAST_RUNS or not detail[best].any():
            return None
        return cls(
            np.array(signal, float)[:, best], np.array(noise, float)[:, best], shifts_px, bin_px
        )

    def only(self, kept: list[int]) -> "Runs":
        return Runs(self.signal[kept], self.noise[kept], self.shifts_px[kept], self.bin_px)

    def over(self, levels: Floats) -> "Runs":
        scales = 1 / levels[:, None, None]
        return replace(self, signal=self.signal * scales, noise=self.noise * scales)


def _smoothed(image: Floats, row_sign: int, bin_px: int, extra_px2: float) -> Floats:
    offsets_px = np.arange(-2 * _ROW_STEP_PX + 1, 2 * _ROW_STEP_PX)
    taps = np.exp(-(offsets_px**2) / (2 * ((_ROW_STEP_PX / 2) ** 2 + extra_px2)))
    taps *= float(row_sign) ** offsets_px / taps.sum()
    windows = np.lib.stride_tricks.sliding_window_view(image, len(taps), axis=0)[::_ROW_STEP_PX]
    strips = windows @ taps.astype(np.float32)
    return np.asarray(
        ndimage.gaussian_filter1d(strips, math.sqrt((BLUR_BINS * bin_px) ** 2 + extra_px2))
    )

"""Reduces a frame to strips, which are means of a few rows. Most checks need nothing more.

Averaging across the dispersion is exact, and it lowers the noise. The same rows with alternating
signs hold as much noise and almost none of the scene, so no check needs a noise calibration.
"""

from dataclasses import dataclass

import numpy as np

from odis_rig.core.values import Floats

STRIP_ROWS = 8
_MEAN_AND_NOISE = np.array([[1, 1], [1, -1]] * (STRIP_ROWS // 2), np.float32).T / STRIP_ROWS


@dataclass(frozen=True, eq=False)
class Strips:
    """The strips and their noise, kept together so that linear operations apply to both."""

    both: Floats
    """(mean or noise, strip, column)"""

    @classmethod
    def of(cls, frame: Floats) -> "Strips":
        count = len(frame) // STRIP_ROWS
        grouped = frame[: count * STRIP_ROWS].reshape(count, STRIP_ROWS, frame.shape[1])
        return cls((_MEAN_AND_NOISE @ grouped).swapaxes(0, 1).astype(np.float64))

    @property
    def mean(self) -> Floats:
        return np.asarray(self.both[0])

    @property
    def noise(self) -> Floats:
        return np.asarray(self.both[1])

    def slopes(self, bin_px: int) -> "Strips":
        """The differences between neighbouring bins of columns."""
        count = self.both.shape[2] // bin_px
        bins = sum(self.both[..., first : count * bin_px : bin_px] for first in range(bin_px))
        return Strips(np.diff(np.asarray(bins) / bin_px))

    def energy(self) -> tuple[float, float]:
        """The sum of squares without the noise's share, and its standard error."""
        excess = (self.mean**2 - self.noise**2).sum()
        return float(excess), float(np.sqrt(6 * (self.mean**2 * self.noise**2).sum()))


def taper(length: int, ramp: float) -> Floats:
    """A window that rises smoothly over `ramp` samples at each end."""
    from_end = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return np.asarray(np.sin(np.pi / 2 * np.minimum(from_end / ramp, 1)) ** 2)

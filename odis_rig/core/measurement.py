"""A capture after its corrections: what the solvers take."""

from dataclasses import dataclass

import numpy as np

from odis_rig.core.bands import Bands
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.values import Floats, Mask


@dataclass(frozen=True)
class Variance:
    """A pixel's noise variance is `slope * signal + floor`, in the frames' unit."""

    slope: float
    floor: float

    def scaled(self, factor: float) -> "Variance":
        """That of the frame times `factor`."""
        return Variance(self.slope * factor, self.floor * factor**2)


@dataclass(frozen=True, eq=False)
class CorrectedFrame:
    pixels: Floats
    """Dark-subtracted, signed float32, on the PAN frame's scale."""
    valid: Mask
    """False where a pixel is clipped, bad or unmatched. Such a pixel still holds the best guess
    at its value: the clipping level, or its neighbours' median."""
    variance: Variance | None = None
    """None where no calibration gives it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class DispersedFrame(CorrectedFrame):
    dispersion: Dispersion
    travel_mm: float | None = None
    """From the conjugate plane, with its sign. None for frames from other software."""
    time_s: float | None = None
    """After the PAN frame."""


@dataclass(frozen=True, eq=False)
class KnownArea:
    mask: Mask
    """On the PAN frame's pixels."""
    signal: tuple[float, ...]
    """Each band's sensor signal, up to a common factor."""
    name: str = ""


@dataclass(frozen=True)
class Material:
    name: str
    signal: tuple[float, ...]
    """The sensor signal in each band's shorter and then its longer half. It sums to one."""

    @property
    def banded(self) -> Floats:
        """The signal in whole bands."""
        return np.asarray(np.reshape(self.signal, (-1, 2)).sum(axis=1))


@dataclass(frozen=True, eq=False)
class Measurement:
    pan: CorrectedFrame
    frames: tuple[DispersedFrame, ...]
    """One for a pair, and several for a sweep."""
    lamp: tuple[float, ...] | None = None
    """Each band's share of white's signal, where a white reference has measured it."""
    band_nm: tuple[float, float] | None = None
    """The range that a filter or the source limits the light to, where that is stated."""
    known: tuple[KnownArea, ...] = ()
    materials: tuple[Material, ...] = ()
    """Where they are stated, the scene is a sum of these, with no negative amount."""
    filter_nm: tuple[float, float] = (0, np.inf)
    """The range that the rig's own filter passes."""

    @property
    def bands(self) -> Bands:
        return self.frames[0].dispersion.bands

    @property
    def bands_nm(self) -> tuple[float, ...]:
        return self.bands.centres_nm

    @property
    def planes(self) -> tuple[CorrectedFrame, ...]:
        return self.pan, *self.frames

"""A capture after its corrections, which is the input of the solvers."""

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
        """Return the variance of the frame multiplied by `factor`."""
        return Variance(self.slope * factor, self.floor * factor**2)


@dataclass(frozen=True, eq=False)
class CorrectedFrame:
    # Signed float32 with the dark subtracted, on the PAN frame's scale.
    pixels: Floats
    # False where a pixel is clipped, bad or unmatched after motion. Such a pixel still holds an
    # estimate: the clipping level, or its neighbours' median.
    valid: Mask
    # None if the noise is not calibrated.
    variance: Variance | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class DispersedFrame(CorrectedFrame):
    dispersion: Dispersion
    # The signed distance from the conjugate plane. It is None for frames from other software.
    travel_mm: float | None = None
    # The time since the PAN frame.
    time_s: float | None = None


@dataclass(frozen=True, eq=False)
class KnownArea:
    # The mask has the PAN frame's shape.
    mask: Mask
    # Each band's sensor signal, on an arbitrary scale.
    signal: tuple[float, ...]
    name: str = ""


@dataclass(frozen=True)
class Material:
    name: str
    # The sensor signal in the lower and then the upper half of each band. It sums to 1.
    signal: tuple[float, ...]

    @property
    def banded(self) -> Floats:
        """The signal in whole bands."""
        return np.asarray(np.reshape(self.signal, (-1, 2)).sum(axis=1))


@dataclass(frozen=True, eq=False)
class Measurement:
    pan: CorrectedFrame
    # A pair has one dispersed frame, and a sweep has several.
    frames: tuple[DispersedFrame, ...]
    # Each band's share of a white's signal, if a white reference has measured it.
    lamp: tuple[float, ...] | None = None
    # The stated range of the light.
    band_nm: tuple[float, float] | None = None
    known: tuple[KnownArea, ...] = ()
    # If there are materials, the scene is a non-negative sum of them.
    materials: tuple[Material, ...] = ()
    # The range that the rig's own filter passes.
    filter_nm: tuple[float, float] = (0, np.inf)

    @property
    def bands(self) -> Bands:
        return self.frames[0].dispersion.bands

    @property
    def bands_nm(self) -> tuple[float, ...]:
        return self.bands.centres_nm

    @property
    def planes(self) -> tuple[CorrectedFrame, ...]:
        return self.pan, *self.frames

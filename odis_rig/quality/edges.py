"""Finds the filter's edges in a dispersed frame. They are a wavelength reference in each capture.

An end of the spectrum counts as an edge only if its position is well determined, and broadband
light lies beside it. `wavelengths` judges the result.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from odis_rig.core.dispersion import Dispersion
from odis_rig.core.measurement import DispersedFrame
from odis_rig.core.values import Floats
from odis_rig.quality.cut_spectrum import FLEXIBLE_KNOTS, STIFF_KNOTS, CutSpectrum
from odis_rig.quality.transfer import TILE_ROWS, Transfer
from odis_rig.quality.uniform import Uniform, mean_blur_px2

LEAST_SPREAD_PX = 20
_SHARP_STEPS = 8
_SHARP_ERRORS = 3.0
_OWN_ERROR_PX = 0.1


@dataclass(frozen=True)
class Edge:
    """The position at which the light falls to half."""

    shift_px: float
    error_px: float
    wavelength_nm: float
    """The wavelength that the frame's curve assigns to this shift."""
    error_nm: float


@dataclass(frozen=True)
class Edges:
    """The two edges. One is None if the light has no sharp end there, or is too faint."""

    blue: Edge | None = None
    red: Edge | None = None


def find_edges(pan: Floats, frame: DispersedFrame) -> Edges:
    """Find both edges. Their shifts refer to the middle of the field."""
    ends = LightEnds.of(pan, frame)
    return Edges(ends.edge(red=False), ends.edge(red=True)) if ends else Edges()


@dataclass(frozen=True, eq=False)
class LightEnds:
    transfer: Transfer
    curve: Dispersion
    """The curve, mirrored if necessary so that its shifts rise from blue to red."""
    sign: int
    """The factor that converts those shifts to the frame's."""
    knots_per_spread: int = FLEXIBLE_KNOTS

    @classmethod
    def of(cls, pan: Floats, frame: DispersedFrame) -> "LightEnds | None":
        """Return None if the dispersion or the frames are too small, or in the paper's layout."""
        spread_px = frame.dispersion.spread_px
        if abs(spread_px) < LEAST_SPREAD_PX or pan.shape != frame.pixels.shape:
            return None
        if min(pan.shape) < TILE_ROWS:
            return None
        uniform, sign = Uniform.of(pan, [frame]), int(np.sign(spread_px))
        images = uniform.pan[:, ::sign], uniform.frames[0][:, ::sign]
        if (transfer := Transfer.of(*images, abs(spread_px), mean_blur_px2(frame))) is None:
            return None
        return cls(transfer, uniform.curves[0].scaled(sign), sign)

    @cached_property
    def spectrum(self) -> CutSpectrum:
        ends_px = self.curve.shift_px(self.curve.bands.ends_nm)
        return CutSpectrum(self.transfer, ends_px, self.knots_per_spread)

    def stiffened(self) -> "LightEnds":
        return replace(self, knots_per_spread=STIFF_KNOTS)

    def edge(self, *, red: bool) -> Edge | None:
        spectrum = self.spectrum
        misfits = spectrum.by_red if red else spectrum.by_blue
        best = int(misfits.argmin())
        far = abs(np.arange(len(misfits)) - best) > _SHARP_STEPS
        sharp = misfits[far].min() - misfits[best] > _SHARP_ERRORS**2
        if not (sharp and 0 < best < len(misfits) - 1 and spectrum.is_broad(red=red)):
            return None
        before, at, after = misfits[best - 1 : best + 2]
        bend = max(before - 2 * at + after, 1e-9)
        shift_px = float(spectrum.cuts_px[best] + spectrum.step_px * (before - after) / (2 * bend))
        error_px = math.hypot(spectrum.step_px * math.sqrt(2 / bend), _OWN_ERROR_PX)
        found_nm = self.wavelength_nm(shift_px)
        error_nm = self.wavelength_nm(shift_px + error_px) - found_nm
        return Edge(self.sign * shift_px, error_px, found_nm, error_nm)

    def wavelength_nm(self, shift_px: float) -> float:
        wavelengths_nm = self.curve.bands.stretched(np.arange(300.0, 1000))
        rising_px = np.maximum.accumulate(self.curve.shift_px(wavelengths_nm))
        return float(np.interp(shift_px, rising_px, wavelengths_nm))

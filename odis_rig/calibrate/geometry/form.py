"""The family of curves that a calibration fits, for a wavelength range and a prism's glasses.

A curve is a + b/λ² + c/λ⁴, plus a "ripple" from a 1/λ⁶ term. Its "bend" is the share of the 1/λ⁴
term. Three lines cannot show the ripple, so for the paper's prism it is fixed at half of ZF88's. A
light flint has none, and the assumption then costs up to 0.12 px.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from odis_rig.core.bands import Bands
from odis_rig.core.glasses import curve_shape
from odis_rig.core.optics import Optics
from odis_rig.core.values import Floats

STEPS = 20
"""In a calibration, a step is 1/20 of the spread, whatever the number of bands."""
RIPPLE_LIMITS = (-2.5, 2.5)
"""How far a fit may depart from the ripple of a flint of medium density."""
_SIXTH_POWER_SHARE = 0.165
_FLINTS = ("F2", "N-SF66")
_BEND_TOLERANCE = 0.08
"""The difference in bend between a thin prism and one with real angles."""


@dataclass(frozen=True)
class CurveForm:
    """A curve is an offset, plus a step times: 1/λ², a `bend` towards 1/λ⁴, and a fixed ripple."""

    optics: Optics
    bends: tuple[float, float]
    """The lowest and the highest bend that the prism can have."""
    usual_bend: tuple[float, float]
    """The mean and the standard deviation of the bend's prior."""
    ripple: float
    ripple_error: float
    """The ripple and its standard deviation are in units of `flint_ripple`."""

    @property
    def bands(self) -> Bands:
        return self.optics.wavelengths

    @property
    def fits_ripple(self) -> bool:
        """Whether the glasses are unknown, so that the lines must fix the ripple too."""
        return self.optics.glasses is None and not self.optics.is_papers

    @property
    def bands_per_step(self) -> float:
        return (self.bands.count - 1) / STEPS

    def terms(self, wavelengths_nm: ArrayLike) -> Floats:
        """1/λ² and 1/λ⁴, each with the ripple, zero in mid-range and with a mean step of one."""
        ripple = self.ripple * flint_ripple(self.bands, wavelengths_nm)
        return np.asarray(_powers(self.bands, wavelengths_nm)[:2] + ripple)

    def design(self, wavelengths_nm: Floats) -> Floats:
        """Return the matrix (wavelength, coefficient) that turns three coefficients into shifts."""
        return np.column_stack([np.ones(len(wavelengths_nm)), *self.terms(wavelengths_nm)])


@lru_cache(maxsize=8)
def form_of(optics: Optics) -> CurveForm:
    if optics.is_papers:
        # The bend is 0.50 for SF10, and 0.62 for ZF88. A light flint has no ripple, and ZF88 has 2.
        return CurveForm(optics, (0.5, 0.66), (0.6, 0.06), 1, 1)
    pairs = [optics.glasses] if optics.glasses else [("N-BK7", flint) for flint in _FLINTS]
    bends, ripples = np.transpose([_bend_and_ripple(one, optics.wavelengths) for one in pairs])
    return CurveForm(
        optics,
        (bends.min() - _BEND_TOLERANCE, bends.max() + _BEND_TOLERANCE),
        (bends.mean(), np.ptp(bends) / 2 + _BEND_TOLERANCE),
        ripples.mean(),
        0.15 if optics.glasses else 1.5,
    )


def flint_ripple(bands: Bands, wavelengths_nm: ArrayLike) -> Floats:
    """Return, in steps, the part of the 1/λ⁶ term that three lines cannot show."""
    squared, fourth, sixth = _powers(bands, wavelengths_nm)
    blue = _powers(bands, bands.first_nm)
    bend = (blue[2] - blue[0]) / (blue[1] - blue[0])
    return np.asarray(_SIXTH_POWER_SHARE * (sixth - squared - bend * (fourth - squared)))


def _powers(bands: Bands, wavelengths_nm: ArrayLike) -> Floats:
    relative = np.asarray(wavelengths_nm, np.float64) / bands.middle_nm
    blue, red = np.divide(bands.ends_nm, bands.middle_nm)
    terms = [(relative**-power - 1) / (red**-power - blue**-power) for power in (2, 4, 6)]
    return np.asarray(np.array(terms) * STEPS)


def _bend_and_ripple(glasses: tuple[str, str], bands: Bands) -> Floats:
    at_nm = np.linspace(*bands.ends_nm, 41)
    squared, fourth, _ = _powers(bands, at_nm)
    design = np.column_stack([fourth - squared, flint_ripple(bands, at_nm)])
    left = STEPS * curve_shape(glasses, bands, at_nm) - squared
    return np.asarray(np.linalg.lstsq(design, left, rcond=None)[0])

"""The dispersion geometry in a linear form, for interpolation between travels and for cropping."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polypow

from odis_rig.core.camera import CameraSettings
from odis_rig.core.dispersion import Dispersion, FieldVariation, Polynomial
from odis_rig.core.values import Floats

# A polynomial has at most this many powers of x, and of y.
TERMS = 8
ALONG, ACROSS, STEP_ALONG, STEP_ACROSS, BLUR = range(5)


class Travel(NamedTuple):
    """The travel from the PAN frame to a dispersed frame. A heading is the last move's sign."""

    reading_mm: float
    heading: float
    pan_heading: float


def travels_of(
    readings_mm: Sequence[float], headings: Sequence[float] | None = None
) -> list[Travel]:
    """`headings` starts with that of PAN. By default, the planes are visited in a cycle."""
    if headings is None:
        cycle_mm = (readings_mm[-1], 0.0, *readings_mm)
        headings = [float(np.sign(after - before)) for before, after in pairwise(cycle_mm)]
    return [Travel(*one, headings[0]) for one in zip(readings_mm, headings[1:], strict=True)]


@dataclass(frozen=True, eq=False)
class Geometry:
    """A wavelength lands at ALONG + STEP_ALONG × its `steps`, and likewise across."""

    # This gives the wavelengths, the axis, and how the curve was obtained.
    template: Dispersion
    # Each wavelength's shift from the middle of the range, in mean steps.
    steps: Floats
    # The shape is (ALONG to BLUR, power of x, power of y), as in `FieldVariation`.
    polynomials: Floats
    # None means that the optics are the same everywhere.
    shape: tuple[int, int] | None

    @classmethod
    def of(cls, curve: Dispersion) -> "Geometry":
        pivot_px, step_px = float(curve.shift_px(curve.bands.middle_nm)), curve.mean_step_px
        polynomials = np.zeros((5, TERMS, TERMS))
        if field := curve.field:
            terms = field.along_px, field.across_px, field.spread, field.slope, field.blur_px2
            for polynomial, term in zip(polynomials, terms, strict=True):
                polynomial[: len(term), : len(term[0])] = term
        slope = np.tan(np.radians(curve.tilt_deg))
        polynomials[:BLUR, 0, 0] += pivot_px, curve.cross_shift_px + pivot_px * slope, 1, slope
        polynomials[[STEP_ALONG, STEP_ACROSS]] *= step_px
        steps = (np.array(curve.shifts_px) - pivot_px) / step_px
        return cls(curve, steps, polynomials, field.shape if field else None)

    def dispersion(self) -> Dispersion:
        """Convert to a `Dispersion` whose curve is that at the frame's centre."""
        pivot_px, across_px, step_px, step_across_px, _ = self.polynomials[:, 0, 0].tolist()
        departures = self.polynomials.copy()
        departures[:BLUR, 0, 0] = 0
        departures[[STEP_ALONG, STEP_ACROSS]] /= step_px
        along, across, spread, slope, blur = map(_trimmed, departures)
        field = self.shape and FieldVariation(
            shape=self.shape,
            along_px=along,
            across_px=across,
            spread=spread,
            slope=slope,
            blur_px2=blur,
        )
        centre = {
            "shifts_px": tuple((pivot_px + step_px * self.steps).tolist()),
            "tilt_deg": float(np.degrees(np.arctan(step_across_px / step_px))),
            "cross_shift_px": across_px - pivot_px * step_across_px / step_px,
        }
        return self.template.model_copy(update={**centre, "field": field})


def between(first: Dispersion, second: Dispersion, shares: tuple[float, float]) -> Dispersion:
    """Return the weighted sum of two dispersions with the same frame size and wavelengths."""
    both = Geometry.of(first), Geometry.of(second)
    weighted = np.array([share * one.polynomials for share, one in zip(shares, both, strict=True)])
    steps = np.average([one.steps for one in both], 0, weighted[:, STEP_ALONG, 0, 0])
    return replace(both[0], steps=steps, polynomials=weighted.sum(axis=0)).dispersion()


def reframed(curve: Dispersion, then: CameraSettings, now: CameraSettings) -> Dispersion:
    """Convert a dispersion to the pixels of another sensor region and binning."""
    curve = curve.scaled(then.binning / now.binning)
    if curve.field is None or (then.region, then.binning) == (now.region, now.binning):
        return curve
    corner_px = now.region.top - then.region.top, now.region.left - then.region.left
    old_px, new_px = (np.multiply(one.frame_shape, one.binning) for one in (then, now))
    return _within(curve, np.divide(corner_px, old_px), new_px / old_px, now.frame_shape)


def cropped(curve: Dispersion, window: tuple[slice, slice]) -> Dispersion:
    """Convert a dispersion to a window of its frames."""
    if curve.field is None:
        return curve
    rows, columns = (side.stop - side.start for side in window)
    corner = np.divide([side.start for side in window], curve.field.shape)
    return _within(curve, corner, np.divide((rows, columns), curve.field.shape), (rows, columns))


def _within(curve: Dispersion, corner: Floats, sides: Floats, shape: tuple[int, int]) -> Dispersion:
    """`corner` and `sides` are shares of the frame that the curve describes."""
    down, right = map(_substitution, 2 * corner + sides - 1, sides)
    geometry = Geometry.of(curve)
    polynomials = right.T @ geometry.polynomials @ down
    return replace(geometry, polynomials=polynomials, shape=shape).dispersion()


def _substitution(centre: float, scale: float) -> Floats:
    """Row n holds (centre + scale·x)ⁿ."""
    powers = [polypow([centre, scale], power) for power in range(TERMS)]
    return np.array([np.pad(power, (0, TERMS - len(power))) for power in powers])


def _trimmed(polynomial: Floats) -> Polynomial:
    rows, columns = np.argwhere(polynomial).max(axis=0, initial=0) + 1
    return tuple(map(tuple, polynomial[:rows, :columns].tolist()))

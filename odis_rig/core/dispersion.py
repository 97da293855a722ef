"""Where each wavelength lands in the dispersed frame."""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
from numpy.polynomial.polynomial import polyval2d
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.errors import InputError
from odis_rig.core.values import Floats, Record

Axis = Literal["columns", "rows"]

LEAST_STEP_PX = 0.7
"""Bands that lie closer in the dispersed frame cannot be told apart."""
Polynomial = Annotated[
    tuple[Annotated[tuple[float, ...], Field(min_length=1, max_length=8)], ...],
    Field(min_length=1, max_length=8),
]
"""`c[i][j]` multiplies xⁱ yʲ, where x runs from −1 to 1 between the frame's left and right edges,
and y between its top and bottom."""


class FieldVariation(Record):
    """How the optics depart from their curve over the field. Places are the PAN frame's."""

    shape: tuple[PositiveInt, PositiveInt]
    """The rows and columns of the frames that it describes."""
    along_px: Polynomial = ((0.0,),)
    across_px: Polynomial = ((0.0,),)
    """These two move all colours alike, as a doublet's stretch does."""
    spread: Polynomial = ((0.0,),)
    """The relative change of each wavelength's shift from that of the middle of the range."""
    slope: Polynomial = ((0.0,),)
    """Pixels across the axis for each pixel of that shift."""
    blur_px2: Polynomial = ((0.0,),)
    """The variance of the Gaussian blur that the dispersed frame has beyond PAN's."""

    @model_validator(mode="after")
    def _check_terms(self) -> "FieldVariation":
        terms = self.along_px, self.across_px, self.spread, self.slope, self.blur_px2
        if any(len(set(map(len, term))) > 1 for term in terms):
            raise ValueError("the rows of a polynomial must be equally long")
        return self

    def at(self, term: Polynomial, column: ArrayLike, row: ArrayLike) -> Floats:
        y, x = (
            (2 * np.asarray(place) + 1) / length - 1
            for place, length in zip((row, column), self.shape, strict=True)
        )
        x, y = np.broadcast_arrays(x, y)
        return np.asarray(polyval2d(x, y, np.array(term)))

    @property
    def lattice(self) -> Floats:
        """(row or column, place): a coarse grid over the whole frame."""
        sides = (np.linspace(0, length - 1, 17) for length in self.shape)
        return np.reshape(np.meshgrid(*sides), (2, -1))

    def scaled(self, factor: float) -> "FieldVariation":
        powers = {"along_px": 1, "across_px": 1, "blur_px2": 2}
        scaled = {name: np.multiply(getattr(self, name), factor**n) for name, n in powers.items()}
        return self.model_copy(update={k: tuple(map(tuple, v.tolist())) for k, v in scaled.items()})


class Dispersion(Record):
    """Shift against wavelength, in the pixels of the frames that it belongs to.

    A positive shift puts a wavelength to the right of its place in the PAN frame, or below it
    where `axis` is "rows". A shift common to all colours is part of the curve. Across the axis
    (down, or to the right where `axis` is "rows"), a wavelength lands at
    `cross_shift_px + shift * tan(tilt_deg)`.
    """

    wavelengths_nm: tuple[float, ...]
    shifts_px: tuple[float, ...]
    axis: Axis = "columns"
    tilt_deg: float = 0.0
    cross_shift_px: float = 0.0
    nominal: bool = False
    """True where the curve was assumed and not measured."""
    measured_nm: tuple[float, float] | None = None
    """The span of the lines behind a fitted curve, which is extrapolated outside it."""
    field: FieldVariation | None = None
    """None where the optics are the same everywhere."""
    errors_nm: tuple[NonNegativeFloat, ...] = ()
    """One standard deviation of each of `wavelengths_nm`, where a calibration has stated it."""
    bands: Bands = PAPER_BANDS
    """The rig's. The shift that all colours share is that of the middle of their range."""

    @model_validator(mode="after")
    def _check_curve(self) -> "Dispersion":
        if not len(self.wavelengths_nm) == len(self.shifts_px) >= 2:
            raise ValueError("a curve needs two or more wavelengths, each with one shift")
        if any(second <= first for first, second in pairwise(self.wavelengths_nm)):
            raise ValueError("the wavelengths must rise")
        if len(self.errors_nm) not in (0, len(self.wavelengths_nm)):
            raise ValueError("a curve's errors need one value for each wavelength")
        return self

    @classmethod
    def uniform(
        cls,
        step_px: float,
        *,
        unshifted_nm: float,
        axis: Axis = "columns",
        bands: Bands = PAPER_BANDS,
    ) -> "Dispersion":
        """The same step between all neighbouring bands, as the paper assumes."""
        ends_nm, px_per_nm = bands.ends_nm, step_px * (bands.count - 1) / bands.span_nm
        shifts_px = tuple(px_per_nm * (end_nm - unshifted_nm) for end_nm in ends_nm)
        return cls(
            wavelengths_nm=ends_nm, shifts_px=shifts_px, axis=axis, nominal=True, bands=bands
        )

    def plain(self) -> "Dispersion":
        """The curve alone: along the rows, and the same everywhere."""
        return Dispersion(
            wavelengths_nm=self.wavelengths_nm, shifts_px=self.shifts_px, bands=self.bands
        )

    def scaled(self, factor: float) -> "Dispersion":
        """The same optics at `factor` times the travel, or in pixels 1/`factor` as wide."""
        shifts_px = tuple(shift_px * factor for shift_px in self.shifts_px)
        cross_shift_px, field = (
            self.cross_shift_px * factor,
            self.field and self.field.scaled(factor),
        )
        return self.model_copy(
            update={"shifts_px": shifts_px, "cross_shift_px": cross_shift_px, "field": field}
        )

    def binned(self, binning: int) -> "Dispersion":
        """For frames whose pixels are joined `binning` to a side."""
        scaled = self.scaled(1 / binning)
        if scaled.field is None:
            return scaled
        shape = tuple(length // binning for length in scaled.field.shape)
        return scaled.model_copy(update={"field": scaled.field.model_copy(update={"shape": shape})})

    def offset_px(
        self, wavelength_nm: ArrayLike, column: ArrayLike, row: ArrayLike
    ) -> tuple[Floats, Floats]:
        """How far along the axis, and across it, the light of a place in the PAN frame lands."""
        along_px = self.shift_px(wavelength_nm) + np.zeros(np.broadcast(column, row).shape)
        across_px = self.cross_shift_px + along_px * np.tan(np.radians(self.tilt_deg))
        if (field := self.field) is None:
            return along_px, across_px
        from_pivot_px = along_px - self.shift_px(self.bands.middle_nm)
        along, across, spread, slope = (
            field.at(term, column, row)
            for term in (field.along_px, field.across_px, field.spread, field.slope)
        )
        return along_px + along + spread * from_pivot_px, across_px + across + slope * from_pivot_px

    def blur_px2(self, column: ArrayLike, row: ArrayLike) -> Floats:
        if self.field is None:
            return np.zeros(np.broadcast(column, row).shape)
        return self.field.at(self.field.blur_px2, column, row).clip(0)

    def magnification(self, column: ArrayLike, row: ArrayLike) -> Floats:
        """The area that a pixel of the PAN frame covers in the dispersed one, in mid-range."""
        here, right, below = (
            np.array(
                self.offset_px(self.bands.middle_nm, np.add(column, step[0]), np.add(row, step[1]))
            )
            for step in ((0, 0), (1, 0), (0, 1))
        )
        along, across = (right - here, below - here)[:: -1 if self.axis == "rows" else 1]
        return np.asarray((1 + along[0]) * (1 + across[1]) - along[1] * across[0])

    @property
    def greatest_departure_px(self) -> float:
        """How far from the curve's place the field puts any light."""
        if self.field is None:
            return 0.0
        place = np.array(self.bands.ends_nm)[:, None], *self.field.lattice[::-1]
        uniform = self.model_copy(update={"field": None})
        return float(
            np.hypot(*np.subtract(self.offset_px(*place), uniform.offset_px(*place))).max()
        )

    def shift_px(self, wavelengths_nm: ArrayLike) -> Floats:
        """Interpolate the curve; beyond its ends, continue along its tangents."""
        spline = _spline(tuple(self.wavelengths_nm), tuple(self.shifts_px))
        asked_nm = np.asarray(wavelengths_nm, dtype=np.float64)
        inside_nm = asked_nm.clip(self.wavelengths_nm[0], self.wavelengths_nm[-1])
        return np.asarray(spline(inside_nm) + spline(inside_nm, 1) * (asked_nm - inside_nm))

    def shifts_like(self, paper_nm: ArrayLike) -> Floats:
        """At the wavelengths that lie in its range where `paper_nm` lie in the paper's."""
        return self.shift_px(self.bands.stretched(paper_nm))

    @property
    def spread_px(self) -> float:
        """How far the last band lands from the first, with the sign of `mean_step_px`."""
        return float(np.diff(self.shift_px(self.bands.ends_nm))[0])

    @property
    def mean_step_px(self) -> float:
        """Pixels per band, positive where red lands to the right of blue (or below it)."""
        return self.spread_px / (self.bands.count - 1)

    def check_separates_bands(self) -> None:
        """The paper's bands are exempt, so that binned captures keep giving their cubes."""
        if abs(self.mean_step_px) < LEAST_STEP_PX and self.bands != PAPER_BANDS:
            raise InputError(
                f"The dispersion cannot separate {self.bands.description}: they lie "
                f"{abs(self.mean_step_px):.2f} px apart, and need {LEAST_STEP_PX}. Use a longer "
                f"travel or less binning, or at most "
                f"{int(abs(self.spread_px) / LEAST_STEP_PX) + 1} bands."
            )

    @property
    def greatest_cross_shift_px(self) -> float:
        """How far across the axis the end of the spectrum that strays most lands."""
        ends_px = self.shift_px(self.bands.ends_nm)
        return float(abs(self.cross_shift_px + ends_px * np.tan(np.radians(self.tilt_deg))).max())


@lru_cache(maxsize=128)
def _spline(
    wavelengths_nm: tuple[float, ...], shifts_px: tuple[float, ...]
) -> Callable[..., Floats]:
    from scipy.interpolate import CubicSpline  # slow to import, and captures never need it

    spline: Callable[..., Floats] = CubicSpline(wavelengths_nm, shifts_px)
    return spline

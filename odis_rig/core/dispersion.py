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

# Bands that are closer than this in the dispersed frame cannot be separated.
LEAST_STEP_PX = 0.7
# Its form is described in `FieldVariation`.
Polynomial = Annotated[
    tuple[Annotated[tuple[float, ...], Field(min_length=1, max_length=8)], ...],
    Field(min_length=1, max_length=8),
]


class FieldVariation(Record):
    """How the dispersion varies over the frame.

    Each term is a polynomial in the position in the PAN frame. Its coefficient ``c[i][j]``
    multiplies ``x**i * y**j``. Here x runs from −1 at the left edge to 1 at the right edge, and y
    from −1 at the top to 1 at the bottom.

    Attributes
    ----------
    shape : (int, int)
        The rows and columns of the frames.
    along_px : polynomial
        An extra shift of all wavelengths along the dispersion, in pixels.
    across_px : polynomial
        An extra shift of all wavelengths across the dispersion, in pixels.
    spread : polynomial
        The relative change of each wavelength's shift from the middle wavelength.
    slope : polynomial
        The shift across the dispersion, per pixel of shift from the middle wavelength.
    blur_px2 : polynomial
        The variance, in px², of the Gaussian blur that the dispersed frame has in addition to that
        of the PAN frame.
    """

    shape: tuple[PositiveInt, PositiveInt]
    along_px: Polynomial = ((0.0,),)
    across_px: Polynomial = ((0.0,),)
    spread: Polynomial = ((0.0,),)
    slope: Polynomial = ((0.0,),)
    blur_px2: Polynomial = ((0.0,),)

    @model_validator(mode="after")
    def _check_terms(self) -> "FieldVariation":
        terms = self.along_px, self.across_px, self.spread, self.slope, self.blur_px2
        if any(len(set(map(len, term))) > 1 for term in terms):
            raise ValueError("the rows of a polynomial must be equally long")
        return self

    def at(self, term: Polynomial, column: ArrayLike, row: ArrayLike) -> Floats:
        """Evaluate one of the polynomials.

        Parameters
        ----------
        term : polynomial
            The polynomial, such as `along_px`.
        column : array_like
            The columns in the PAN frame.
        row : array_like
            The rows in the PAN frame.

        Returns
        -------
        ndarray
            The values, with the broadcast shape of `column` and `row`.
        """
        y, x = (
            (2 * np.asarray(place) + 1) / length - 1
            for place, length in zip((row, column), self.shape, strict=True)
        )
        x, y = np.broadcast_arrays(x, y)
        return np.asarray(polyval2d(x, y, np.array(term)))

    @property
    def lattice(self) -> Floats:
        """The rows and columns of a 17 × 17 grid over the frame, with the shape (2, 289)."""
        sides = (np.linspace(0, length - 1, 17) for length in self.shape)
        return np.reshape(np.meshgrid(*sides), (2, -1))

    def scaled(self, factor: float) -> "FieldVariation":
        """Return the variation at another travel.

        Parameters
        ----------
        factor : float
            The new travel divided by the present one.

        Returns
        -------
        FieldVariation
            A copy whose shifts and blur width are multiplied by `factor`.
        """
        powers = {"along_px": 1, "across_px": 1, "blur_px2": 2}
        scaled = {name: np.multiply(getattr(self, name), factor**n) for name, n in powers.items()}
        return self.model_copy(update={k: tuple(map(tuple, v.tolist())) for k, v in scaled.items()})


class Dispersion(Record):
    """The shift of each wavelength in one dispersed frame, relative to the PAN frame.

    A positive shift points to the right, or down if `axis` is ``"rows"``. The curve includes any
    shift that all wavelengths share. Across the axis (down, or to the right if `axis` is
    ``"rows"``), a wavelength is shifted by ``cross_shift_px + shift * tan(tilt_deg)``.

    Attributes
    ----------
    wavelengths_nm : tuple of float
        The wavelengths at which the curve is given, in nm, in rising order.
    shifts_px : tuple of float
        The shift at each of these wavelengths, in pixels of the frame.
    axis : {"columns", "rows"}
        ``"columns"`` for a horizontal dispersion, and ``"rows"`` for a vertical one.
    tilt_deg : float
        The angle between the dispersion and that axis, in degrees.
    cross_shift_px : float
        The shift across the axis that all wavelengths share, in pixels.
    nominal : bool
        True if the curve was assumed, not measured.
    measured_nm : (float, float) or None
        The range of the spectral lines to which the curve was fitted, in nm. Outside this range,
        the curve is extrapolated.
    field : FieldVariation or None
        How the dispersion varies over the frame. None means that it is the same everywhere.
    errors_nm : tuple of float
        One standard deviation of each wavelength, in nm. It is empty if it is unknown.
    bands : Bands
        The rig's wavelength bands.

    Examples
    --------
    >>> curve = pair.calibration.values.dispersion
    >>> curve.axis, curve.shift_px([450, 550, 650]).shape
    ('columns', (3,))
    """

    wavelengths_nm: tuple[float, ...]
    shifts_px: tuple[float, ...]
    axis: Axis = "columns"
    tilt_deg: float = 0.0
    cross_shift_px: float = 0.0
    nominal: bool = False
    measured_nm: tuple[float, float] | None = None
    field: FieldVariation | None = None
    errors_nm: tuple[NonNegativeFloat, ...] = ()
    bands: Bands = PAPER_BANDS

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
        """Return a nominal curve with the same shift between all neighbouring bands.

        Parameters
        ----------
        step_px : float
            The shift from one band to the next, in pixels.
        unshifted_nm : float
            The wavelength whose shift is zero, in nm.
        axis : {"columns", "rows"}, optional
            The direction of the dispersion. The default is horizontal.
        bands : Bands, optional
            The rig's bands. The default is 450 to 650 nm in steps of 10 nm.

        Returns
        -------
        Dispersion
            The straight curve.
        """
        ends_nm, px_per_nm = bands.ends_nm, step_px * (bands.count - 1) / bands.span_nm
        shifts_px = tuple(px_per_nm * (end_nm - unshifted_nm) for end_nm in ends_nm)
        return cls(
            wavelengths_nm=ends_nm, shifts_px=shifts_px, axis=axis, nominal=True, bands=bands
        )

    def plain(self) -> "Dispersion":
        """Return only the wavelengths and their shifts.

        Returns
        -------
        Dispersion
            A horizontal dispersion with no tilt, cross shift or variation over the frame.
        """
        return Dispersion(
            wavelengths_nm=self.wavelengths_nm, shifts_px=self.shifts_px, bands=self.bands
        )

    def scaled(self, factor: float) -> "Dispersion":
        """Return the dispersion of the same optics at another travel.

        Parameters
        ----------
        factor : float
            The new travel divided by the present one.

        Returns
        -------
        Dispersion
            A copy whose shifts are multiplied by `factor`.
        """
        shifts_px = tuple(shift_px * factor for shift_px in self.shifts_px)
        cross_shift_px, field = (
            self.cross_shift_px * factor,
            self.field and self.field.scaled(factor),
        )
        return self.model_copy(
            update={"shifts_px": shifts_px, "cross_shift_px": cross_shift_px, "field": field}
        )

    def binned(self, binning: int) -> "Dispersion":
        """Return the dispersion for binned frames.

        Parameters
        ----------
        binning : int
            The number of present pixels along each side of a binned pixel.

        Returns
        -------
        Dispersion
            A copy in the binned pixels.
        """
        scaled = self.scaled(1 / binning)
        if scaled.field is None:
            return scaled
        shape = tuple(length // binning for length in scaled.field.shape)
        return scaled.model_copy(update={"field": scaled.field.model_copy(update={"shape": shape})})

    def offset_px(
        self, wavelength_nm: ArrayLike, column: ArrayLike, row: ArrayLike
    ) -> tuple[Floats, Floats]:
        """Return the shift of light from a given position, including the geometry.

        Parameters
        ----------
        wavelength_nm : array_like
            The wavelengths, in nm.
        column : array_like
            The columns in the PAN frame.
        row : array_like
            The rows in the PAN frame.

        Returns
        -------
        along_px, across_px : ndarray
            The shifts along the axis and across it, in pixels, with the arguments' broadcast shape.
        """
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
        """Return the blur that the dispersed frame has in addition to that of the PAN frame.

        Parameters
        ----------
        column : array_like
            The columns in the PAN frame.
        row : array_like
            The rows in the PAN frame.

        Returns
        -------
        ndarray
            The variance of the Gaussian blur, in px², with the arguments' broadcast shape.
        """
        if self.field is None:
            return np.zeros(np.broadcast(column, row).shape)
        return self.field.at(self.field.blur_px2, column, row).clip(0)

    def magnification(self, column: ArrayLike, row: ArrayLike) -> Floats:
        """Return the area that one pixel of the PAN frame covers in the dispersed frame.

        Parameters
        ----------
        column : array_like
            The columns in the PAN frame.
        row : array_like
            The rows in the PAN frame.

        Returns
        -------
        ndarray
            The area at the middle wavelength, in px², with the arguments' broadcast shape.
        """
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
        """The largest extra shift that the variation over the frame causes, in pixels."""
        if self.field is None:
            return 0.0
        place = np.array(self.bands.ends_nm)[:, None], *self.field.lattice[::-1]
        uniform = self.model_copy(update={"field": None})
        return float(
            np.hypot(*np.subtract(self.offset_px(*place), uniform.offset_px(*place))).max()
        )

    def shift_px(self, wavelengths_nm: ArrayLike) -> Floats:
        """Return the shift along the axis at any wavelengths.

        The curve is a cubic spline. Beyond its ends, it continues along its tangents.

        Parameters
        ----------
        wavelengths_nm : array_like
            The wavelengths, in nm.

        Returns
        -------
        ndarray
            The shifts, in pixels, with the same shape.
        """
        spline = _spline(tuple(self.wavelengths_nm), tuple(self.shifts_px))
        asked_nm = np.asarray(wavelengths_nm, dtype=np.float64)
        inside_nm = asked_nm.clip(self.wavelengths_nm[0], self.wavelengths_nm[-1])
        return np.asarray(spline(inside_nm) + spline(inside_nm, 1) * (asked_nm - inside_nm))

    def shifts_like(self, paper_nm: ArrayLike) -> Floats:
        """Return the shifts at wavelengths that are given for the default range.

        Parameters
        ----------
        paper_nm : array_like
            Wavelengths in the range 450 to 650 nm, which `Bands.stretched` maps to the rig's range.

        Returns
        -------
        ndarray
            The shifts, in pixels, with the same shape.
        """
        return self.shift_px(self.bands.stretched(paper_nm))

    @property
    def spread_px(self) -> float:
        """The shift of the last band minus that of the first, in pixels."""
        return float(np.diff(self.shift_px(self.bands.ends_nm))[0])

    @property
    def mean_step_px(self) -> float:
        """The mean shift per band, in pixels, positive if red lands right of or below blue."""
        return self.spread_px / (self.bands.count - 1)

    def check_separates_bands(self) -> None:
        """Check that the dispersion is large enough to separate the bands.

        Raises
        ------
        OdisError
            If the bands are less than 0.7 px apart on average. The default bands are exempt, so
            that binned captures with these bands still give cubes.
        """
        if abs(self.mean_step_px) < LEAST_STEP_PX and self.bands != PAPER_BANDS:
            raise InputError(
                f"The dispersion cannot separate {self.bands.description}: they lie "
                f"{abs(self.mean_step_px):.2f} px apart, and need {LEAST_STEP_PX} px. Use a longer "
                "travel or less binning, or at most "
                f"{int(abs(self.spread_px) / LEAST_STEP_PX) + 1} bands."
            )

    @property
    def greatest_cross_shift_px(self) -> float:
        """The largest shift across the axis, at the first or the last band, in pixels."""
        ends_px = self.shift_px(self.bands.ends_nm)
        return float(abs(self.cross_shift_px + ends_px * np.tan(np.radians(self.tilt_deg))).max())


@lru_cache(maxsize=128)
def _spline(
    wavelengths_nm: tuple[float, ...], shifts_px: tuple[float, ...]
) -> Callable[..., Floats]:
    from scipy.interpolate import CubicSpline  # slow to import, and captures never need it

    spline: Callable[..., Floats] = CubicSpline(wavelengths_nm, shifts_px)
    return spline

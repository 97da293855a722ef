"""A rig's spectral bands."""

import re

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError, model_serializer, model_validator

from odis_rig.core.errors import BadOptionError, InputError
from odis_rig.core.values import Floats, Mask, Record

BAND_COUNTS = (8, 64)
RANGE_NM = (350, 1100)
# Before a band is divided by a white, the white is raised to this share of its mean band.
LEAST_SHARE = 0.03
_WEAK_SHARE = 0.2
# An end band is weak if the filter passes less than this share of its width.
_LEAST_PASSED = 0.25
_PAPER_FIRST_NM, _PAPER_SPAN_NM = 450, 200
_NUMBER = r"\s*(\d{1,5}(?:[.,]\d{1,6})?)\s*(?:nm)?\s*"

# The 28 bands of TSA-Net's benchmark, which the paper follows.
# fmt: off
BENCHMARK_BANDS_NM = (
    453.3, 457.6, 462.1, 466.8, 471.6, 476.5, 481.6, 486.9, 492.4, 498.0, 503.9, 509.9, 516.2,
    522.7, 529.5, 536.5, 543.8, 551.4, 558.6, 567.5, 575.3, 584.3, 594.4, 604.2, 614.4, 625.1,
    636.3, 648.1,
)
# fmt: on


class Bands(Record):
    """The evenly spaced wavelength bands of a rig.

    Files and options write them as ``FIRST:LAST:STEP`` in nm. The default is ``450:650:10``. There
    are 8 to 64 bands, between 350 and 1100 nm. The transmission of the rig's filter falls to half
    near the centres of the first and the last band.

    Attributes
    ----------
    first_nm : float
        The centre of the first band, in nm.
    last_nm : float
        The centre of the last band, in nm.
    step_nm : float
        The distance between neighbouring centres, in nm.

    Examples
    --------
    >>> pair.calibration.values.bands.description
    '21 bands from 450 to 650 nm'
    """

    first_nm: float
    last_nm: float
    step_nm: float

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: object) -> object:
        if isinstance(given, dict | Bands):
            return given
        if not (match := re.fullmatch(":".join([_NUMBER] * 3), str(given).casefold())):
            raise ValueError("write FIRST:LAST:STEP in nm, such as 400:700:10")
        numbers = (float(number.replace(",", ".")) for number in match.groups())
        return dict(zip(cls.model_fields, numbers, strict=True))

    @model_validator(mode="after")
    def _check(self) -> "Bands":
        (low_nm, high_nm), (least, most) = RANGE_NM, BAND_COUNTS
        if not low_nm <= self.first_nm < self.last_nm <= high_nm:
            raise ValueError(f"the bands must rise, and lie between {low_nm} and {high_nm} nm")
        if self.step_nm <= 0 or abs(self.span_nm / self.step_nm + 1 - self.count) > 0.01:
            raise ValueError("a whole number of steps must lead from the first band to the last")
        if not least <= self.count <= most:
            raise ValueError(f"there must be {least} to {most} bands, and these are {self.count}")
        return self

    @model_serializer
    def _as_text(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return f"{self.first_nm:.10g}:{self.last_nm:.10g}:{self.step_nm:.10g}"

    @property
    def description(self) -> str:
        """The bands in words, such as ``"21 bands from 450 to 650 nm"``."""
        return f"{self.count} bands from {self.first_nm:g} to {self.last_nm:g} nm"

    @property
    def count(self) -> int:
        """The number of bands."""
        return round(self.span_nm / self.step_nm) + 1

    @property
    def centres_nm(self) -> tuple[float, ...]:
        """The centre of each band, in nm, in rising order."""
        return tuple(np.linspace(*self.ends_nm, self.count).round(6).tolist())

    @property
    def ends_nm(self) -> tuple[float, float]:
        """The centres of the first and the last band, in nm."""
        return self.first_nm, self.last_nm

    @property
    def middle_nm(self) -> float:
        """The wavelength halfway between the first and the last band, in nm."""
        return (self.first_nm + self.last_nm) / 2

    @property
    def span_nm(self) -> float:
        """The distance from the first centre to the last, in nm."""
        return self.last_nm - self.first_nm

    @property
    def scale(self) -> float:
        """The ratio of `span_nm` to the 200 nm that the default bands span."""
        # Every rig spreads its range over about the same number of pixels. So a length in nm that
        # stands for a number of pixels is written for the default bands, and multiplied by this.
        return self.span_nm / _PAPER_SPAN_NM

    def stretched(self, paper_nm: ArrayLike) -> Floats:
        """Map wavelengths linearly from the default range, 450 to 650 nm, to this range.

        Parameters
        ----------
        paper_nm : array_like
            Wavelengths in the default range, in nm.

        Returns
        -------
        ndarray
            The corresponding wavelengths in this range, in nm, with the same shape.
        """
        return np.asarray(self.first_nm + np.subtract(paper_nm, _PAPER_FIRST_NM) * self.scale)

    @property
    def cube_bytes_per_pixel(self) -> int:
        """The approximate disk space of a cube with its errors and picture, in bytes per pixel."""
        return 4 * (self.count + 1) + self.count // 2 + 3

    def spans_nm(self, edges_nm: tuple[float, float] | None = None) -> tuple[Floats, Floats]:
        """Return the lower and the upper limit of each band.

        Parameters
        ----------
        edges_nm : (float, float), optional
            The edges of a filter, in nm. They replace the outer limits of the first and the last
            band. By default, all bands are `step_nm` wide.

        Returns
        -------
        low_nm, high_nm : ndarray of shape (bands,)
            The limits, in nm.
        """
        centres_nm, thinnest_nm = np.array(self.centres_nm), self.step_nm / 10
        low_nm, high_nm = centres_nm - self.step_nm / 2, centres_nm + self.step_nm / 2
        if edges_nm:
            low_nm[0] = min(edges_nm[0], high_nm[0] - thinnest_nm)
            high_nm[-1] = max(edges_nm[1], low_nm[-1] + thinnest_nm)
        return low_nm, high_nm

    def half_spans_nm(
        self, spans_nm: tuple[Floats, Floats], band_nm: tuple[float, float] | None
    ) -> tuple[Floats, Floats]:
        """Split each band at its centre, and return the limits of the halves.

        Parameters
        ----------
        spans_nm : (ndarray, ndarray)
            The limits of the bands, from `spans_nm`.
        band_nm : (float, float) or None
            The range of the light, in nm. A half outside this range gets zero width.

        Returns
        -------
        low_nm, high_nm : ndarray of shape (2 × bands,)
            The limits, in nm.
        """
        low_nm, high_nm = spans_nm
        middles_nm = np.clip(self.centres_nm, low_nm, high_nm)
        ends_nm = np.c_[low_nm, middles_nm, high_nm].clip(*band_nm or (0, np.inf))
        return ends_nm[:, :2].ravel(), ends_nm[:, 1:].ravel()

    def sums(self, wavelengths_nm: Floats) -> Floats:
        """Return the matrix that sums the samples of a spectrum into the bands.

        Parameters
        ----------
        wavelengths_nm : ndarray of shape (samples,)
            The wavelengths of the samples, in nm.

        Returns
        -------
        ndarray of shape (bands, samples)
            It is 1 where a sample lies in a band, and 0 elsewhere. Samples outside the range belong
            to the nearest end band.
        """
        index = np.rint((wavelengths_nm - self.first_nm) / self.step_nm).clip(0, self.count - 1)
        return np.asarray(index == np.arange(self.count)[:, None], np.float64)

    def is_weak(self, white: Floats, spans_nm: tuple[Floats, Floats]) -> Mask:
        """Find the bands in which a white gives too little signal to divide by.

        Parameters
        ----------
        white : ndarray of shape (bands,)
            The white's sensor signal.
        spans_nm : (ndarray, ndarray)
            The limits of the bands, from `spans_nm`.

        Returns
        -------
        ndarray of bool, of shape (bands,)
            It is True where the signal, scaled to a full band, is under 20% of the mean, or where
            the filter passes under 25% of the band's width.
        """
        passed = (spans_nm[1] - spans_nm[0]) / self.step_nm
        return np.asarray((white / passed < _WEAK_SHARE * white.mean()) | (passed < _LEAST_PASSED))

    def check_light_range(self, band_nm: tuple[float, float] | None) -> None:
        """Check that a range of light overlaps the bands by at least one step.

        Parameters
        ----------
        band_nm : (float, float) or None
            The range, in nm. It can extend beyond the bands, as that of a long-pass filter does.

        Raises
        ------
        OdisError
            If the overlap is less than `step_nm`.
        """
        if band_nm and np.diff(np.clip(band_nm, *self.ends_nm))[0] < self.step_nm:
            raise BadOptionError(
                f"`band_nm=` is {band_nm[0]:g} to {band_nm[1]:g} nm. Give a range that covers at "
                f"least {self.step_nm:g} nm of {self.first_nm:g} to {self.last_nm:g} nm."
            )


# The default bands are the 21 bands of the paper's instrument.
PAPER_BANDS = Bands(first_nm=_PAPER_FIRST_NM, last_nm=_PAPER_FIRST_NM + _PAPER_SPAN_NM, step_nm=10)


def parse_bands(text: str) -> Bands:
    try:
        return Bands.model_validate(text)
    except ValidationError as error:
        fault = error.errors()[0]["ctx"]["error"]
        raise InputError(f"Cannot use `wavelengths=` {text[:40]!r}: {fault}.") from None


def passed_shares(band_nm: tuple[float, float] | None, spans_nm: tuple[Floats, Floats]) -> Floats:
    """Return the share of each band that lies inside `band_nm`. It is 1 if there is no range."""
    low_nm, high_nm = spans_nm
    first_nm, last_nm = band_nm or (0, np.inf)
    inside_nm = high_nm.clip(first_nm, last_nm) - low_nm.clip(first_nm, last_nm)
    return np.asarray(inside_nm / (high_nm - low_nm))

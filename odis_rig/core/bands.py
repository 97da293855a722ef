"""A rig's spectral bands."""

import re

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError, model_serializer, model_validator

from odis_rig.core.errors import BadOptionError, InputError
from odis_rig.core.values import Floats, Mask, Record

BAND_COUNTS = (8, 64)
RANGE_NM = (350, 1100)
LEAST_SHARE = 0.03
"""Of a white's mean band: no band is divided by less."""
_WEAK_SHARE = 0.2
_LEAST_PASSED = 0.25
"""An end band of which the filter passes less is too thin to be told from its neighbour."""
_PAPER_FIRST_NM, _PAPER_SPAN_NM = 450, 200
_NUMBER = r"\s*(\d{1,5}(?:[.,]\d{1,6})?)\s*(?:nm)?\s*"

# fmt: off
BENCHMARK_BANDS_NM = (
    453.3, 457.6, 462.1, 466.8, 471.6, 476.5, 481.6, 486.9, 492.4, 498.0, 503.9, 509.9, 516.2,
    522.7, 529.5, 536.5, 543.8, 551.4, 558.6, 567.5, 575.3, 584.3, 594.4, 604.2, 614.4, 625.1,
    636.3, 648.1,
)
# fmt: on
"""The 28 bands of TSA-Net's benchmark, which the paper follows."""


class Bands(Record):
    """Evenly spaced bands. Files and options write them as FIRST:LAST:STEP, in nm.

    The rig's filter passes half at about the centres of the first band and of the last.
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
        return f"{self.count} bands from {self.first_nm:g} to {self.last_nm:g} nm"

    @property
    def count(self) -> int:
        return round(self.span_nm / self.step_nm) + 1

    @property
    def centres_nm(self) -> tuple[float, ...]:
        return tuple(np.linspace(*self.ends_nm, self.count).round(6).tolist())

    @property
    def ends_nm(self) -> tuple[float, float]:
        return self.first_nm, self.last_nm

    @property
    def middle_nm(self) -> float:
        return (self.first_nm + self.last_nm) / 2

    @property
    def span_nm(self) -> float:
        return self.last_nm - self.first_nm

    @property
    def scale(self) -> float:
        """The span over that of the paper's bands.

        Every rig spreads its range over about as many pixels. So a length in nm that stands for a
        number of pixels is written for the paper's bands, and multiplied by this.
        """
        return self.span_nm / _PAPER_SPAN_NM

    def stretched(self, paper_nm: ArrayLike) -> Floats:
        """The wavelengths that lie in this range where `paper_nm` lie in 450 to 650 nm."""
        return np.asarray(self.first_nm + np.subtract(paper_nm, _PAPER_FIRST_NM) * self.scale)

    @property
    def cube_bytes_per_pixel(self) -> int:
        """On disk: the bands, the expected error, the error draws and, at most, the picture."""
        return 4 * (self.count + 1) + self.count // 2 + 3

    def spans_nm(self, edges_nm: tuple[float, float] | None = None) -> tuple[Floats, Floats]:
        """Each band's ends. A filter's `edges_nm` cut the first and the last, usually in half."""
        centres_nm, thinnest_nm = np.array(self.centres_nm), self.step_nm / 10
        low_nm, high_nm = centres_nm - self.step_nm / 2, centres_nm + self.step_nm / 2
        if edges_nm:
            low_nm[0] = min(edges_nm[0], high_nm[0] - thinnest_nm)
            high_nm[-1] = max(edges_nm[1], low_nm[-1] + thinnest_nm)
        return low_nm, high_nm

    def half_spans_nm(
        self, spans_nm: tuple[Floats, Floats], band_nm: tuple[float, float] | None
    ) -> tuple[Floats, Floats]:
        """The ends of each band's halves, within a range. A half that is cut off has no width."""
        low_nm, high_nm = spans_nm
        middles_nm = np.clip(self.centres_nm, low_nm, high_nm)
        ends_nm = np.c_[low_nm, middles_nm, high_nm].clip(*band_nm or (0, np.inf))
        return ends_nm[:, :2].ravel(), ends_nm[:, 1:].ravel()

    def sums(self, wavelengths_nm: Floats) -> Floats:
        """(band, wavelength): 1 where it lies in the band. The end bands take all beyond them."""
        index = np.rint((wavelengths_nm - self.first_nm) / self.step_nm).clip(0, self.count - 1)
        return np.asarray(index == np.arange(self.count)[:, None], np.float64)

    def is_weak(self, white: Floats, spans_nm: tuple[Floats, Floats]) -> Mask:
        """The bands in which a white's signal is too small to divide by."""
        passed = (spans_nm[1] - spans_nm[0]) / self.step_nm
        return np.asarray((white / passed < _WEAK_SHARE * white.mean()) | (passed < _LEAST_PASSED))

    def check_light_range(self, band_nm: tuple[float, float] | None) -> None:
        """It may reach past the bands, as a long-pass filter's does."""
        if band_nm and np.diff(np.clip(band_nm, *self.ends_nm))[0] < self.step_nm:
            raise BadOptionError(
                f"`band_nm=` is {band_nm[0]:g} to {band_nm[1]:g} nm. Give a range that holds at "
                f"least {self.step_nm:g} nm of {self.first_nm:g} to {self.last_nm:g} nm."
            )


PAPER_BANDS = Bands(first_nm=_PAPER_FIRST_NM, last_nm=_PAPER_FIRST_NM + _PAPER_SPAN_NM, step_nm=10)
"""The default: the 21 bands of the paper's instrument."""


def parse_bands(text: str) -> Bands:
    try:
        return Bands.model_validate(text)
    except ValidationError as error:
        fault = error.errors()[0]["ctx"]["error"]
        raise InputError(f"Cannot use `wavelengths=` {text[:40]!r}: {fault}.") from None


def passed_shares(band_nm: tuple[float, float] | None, spans_nm: tuple[Floats, Floats]) -> Floats:
    """How much of each band lies within a range. With no range, all of it."""
    low_nm, high_nm = spans_nm
    first_nm, last_nm = band_nm or (0, np.inf)
    inside_nm = high_nm.clip(first_nm, last_nm) - low_nm.clip(first_nm, last_nm)
    return np.asarray(inside_nm / (high_nm - low_nm))

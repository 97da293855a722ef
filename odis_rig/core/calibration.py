"""The calibration that applies to one pair, in that pair's pixels and DN."""

import math
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import TYPE_CHECKING, Literal, TypedDict

import numpy as np
from pydantic import AwareDatetime, Field, NonNegativeFloat, PositiveFloat

from odis_rig.core.bands import Bands
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.values import Floats, Mask, Record

if TYPE_CHECKING:
    from typing_extensions import Unpack

_SURE_SHARE_OF_CONVERTER = 0.6
_USUAL_CURRENT_SPREAD = 0.3
"""The standard deviation of the pixels' dark currents over their mean, where it is not known."""
ResponseUnit = Literal["relative radiance (energy)", "relative radiance (photons)", "reflectance"]
RECENT_HOURS = 2
"""For so long, a white reference gives reflectance without its tile in the frame."""
NOMINAL = "nominal"
"""The source of a part that was computed, not measured."""


class Part(str, Enum):
    """What one source gives a calibration. The values are those that files hold."""

    CONJUGATE = "conjugate"
    DISPERSION = "dispersion"
    DARK = "dark"
    BAD_PIXELS = "bad pixels"
    BLACK_LEVEL = "black level"
    """These two stand in for a dark, where none fits."""
    NOISE = "noise"
    FLAT = "flat"
    RESPONSE = "response"

    def __str__(self) -> str:
        return str(self.value)

    @property
    def routine(self) -> str:
        """The one that measures it."""
        return str(Part.DARK if self in (Part.BAD_PIXELS, Part.BLACK_LEVEL) else self)


class NoiseModel(Record):
    """Shot noise and read noise of one frame."""

    gain_dn_per_e: PositiveFloat
    read_noise_e: NonNegativeFloat


class Tile(Record):
    """The white tile as the reference saw it, so that a capture can measure its light again."""

    box_px: tuple[int, int, int, int]
    """Its x, y, width and height. It may lie outside the frame of a capture."""
    reflectance: PositiveFloat
    """Its level in the PAN frame over that of a perfect white."""
    span_nm: tuple[float, float]
    spectrum: tuple[NonNegativeFloat, ...] = Field(min_length=2, max_length=1000)
    """Its signal at evenly spaced wavelengths over `span_nm`, up to its level."""

    def spectrum_at(self, wavelengths_nm: Floats) -> Floats:
        knots_nm = np.linspace(*self.span_nm, len(self.spectrum))
        return np.interp(wavelengths_nm, knots_nm, self.spectrum, 0, 0)


class Response(Record):
    """What turns each band's sensor signal into `unit`."""

    unit: ResponseUnit
    factors: tuple[float, ...]
    weak_bands_nm: tuple[float, ...] = ()
    relative_to: str | None = None
    """The white reference, where its reflectance is unknown and was taken as 1."""
    lamp_signal: tuple[float, ...] | None = None
    """For reflectance: each band's share of the signal that a perfect white gives."""
    lux: PositiveFloat | None = None
    """A light meter's reading on the white reference, where one was stated."""
    measured: AwareDatetime | None = None
    tile: Tile | None = None
    """Both are None in captures of format versions 1 and 2."""
    errors: tuple[NonNegativeFloat, ...] = ()
    """One standard deviation of each factor, as a share of it, where that was measured."""


class CalibrationValues(Record):
    dispersion: Dispersion
    black_level_dn: float
    clip_level_dn: float | None = None
    noise: NoiseModel | None = None
    """None where it was not measured; reconstruction then estimates it from the frames."""
    throughput_ratio: PositiveFloat = 1.0
    """The first dispersed frame's throughput over the conjugate plane's."""
    response: Response | None = None
    sources: dict[Part, str] = Field(default_factory=dict)
    """For each part, the stored record or the file behind it, or NOMINAL."""
    exposure_s: PositiveFloat | None = None
    """The exposure that the dark plane and the response's factors are stated for."""
    unknown: tuple[Part, ...] = ()
    """What a real rig had no calibration for. The value above is then a stand-in, good for
    judging the exposure and no more, and reconstruction refuses the pair."""
    further_dispersions: tuple[Dispersion, ...] = ()
    """Of a sweep's other dispersed frames."""
    filter_edges_nm: tuple[float, float] | None = None
    """Where the rig's filter passes half, on the scale of `dispersion`, if that was measured."""
    band_nm: tuple[float, float] | None = None
    """The narrower range that a further filter or the source was said to limit the light to."""

    @property
    def bands(self) -> Bands:
        return self.dispersion.bands

    @property
    def dispersions(self) -> tuple[Dispersion, ...]:
        """One for each dispersed frame."""
        return self.dispersion, *self.further_dispersions

    @property
    def nominal(self) -> bool:
        """Whether any frame's curve was assumed and not measured."""
        return any(one.nominal for one in self.dispersions)

    @property
    def throughput_ratios(self) -> tuple[float, ...]:
        """One for each dispersed frame. The loss grows with the travel, of either sign."""
        spreads_px = [abs(one.shifts_px[-1] - one.shifts_px[0]) for one in self.dispersions]
        further = (self.throughput_ratio ** (one / spreads_px[0]) for one in spreads_px[1:])
        return self.throughput_ratio, *further

    @property
    def sure_range_dn(self) -> float:
        """How far above black a pixel can be trusted not to clip.

        Until the noise calibration finds where, the wells may fill well below the converter's top.
        """
        range_dn = (self.clip_level_dn or math.inf) - self.black_level_dn
        return range_dn * (1 if self.noise else _SURE_SHARE_OF_CONVERTER)


class PartValues(TypedDict, total=False):
    dispersion: Dispersion
    further_dispersions: tuple[Dispersion, ...]
    filter_edges_nm: tuple[float, float] | None
    black_level_dn: float
    clip_level_dn: float
    noise: NoiseModel
    throughput_ratio: float
    response: Response


@dataclass(frozen=True, eq=False)
class CalibrationPlanes:
    dark_dn: Floats | None = None
    """Each pixel's dark signal above the black level, at the pair's exposure."""
    bad_pixels: Mask | None = None
    pixel_gain: Floats | None = None
    """Acts after the prism, so it is divided out of the frames."""
    shading: Floats | None = None
    """Acts before the prism, so it is divided out of the cube."""
    dark_dn_per_s: Floats | None = None
    """Each pixel's dark current, which carries `dark_dn` to other exposures."""

    def dark_dn_at(self, exposure_s: float | None, stated_s: float | None) -> Floats | None:
        """The dark signal at `exposure_s`, where `dark_dn` is the one at `stated_s`."""
        if self.dark_dn is None or not exposure_s or not stated_s or exposure_s == stated_s:
            return self.dark_dn
        current = self.dark_dn_per_s
        if current is None:
            current = _likely_current_dn(self.dark_dn, self.bad_pixels) / np.float32(stated_s)
        return self.dark_dn + current * np.float32(exposure_s - stated_s)


def _likely_current_dn(dark_dn: Floats, bad: Mask | None) -> Floats:
    """The part of a dark of one exposure that is current, and not a fixed offset.

    The mean is all current. It accounts for a pattern in proportion, and the rest is offset.
    """
    good_dn = dark_dn if bad is None or bad.all() else dark_dn[~bad]
    mean_dn, variance = float(good_dn.mean(dtype=np.float64)), float(good_dn.var(dtype=np.float64))
    share = min((_USUAL_CURRENT_SPREAD * mean_dn) ** 2 / variance, 1) if variance else 1
    return np.asarray(mean_dn + share * (dark_dn - mean_dn), np.float32)


@dataclass(frozen=True, eq=False)
class Calibration:
    values: CalibrationValues
    planes: CalibrationPlanes = field(default_factory=CalibrationPlanes)

    def with_part(
        self,
        part: Part,
        source: str,
        planes: CalibrationPlanes | None = None,
        **values: "Unpack[PartValues]",
    ) -> "Calibration":
        """What is given replaces what was there, except that a bad pixel stays bad."""
        new = {k: v for k, v in vars(planes or CalibrationPlanes()).items() if v is not None}
        if "bad_pixels" in new and self.planes.bad_pixels is not None:
            new["bad_pixels"] = new["bad_pixels"] | self.planes.bad_pixels
        replaced = {part}
        if part in (Part.DARK, Part.BLACK_LEVEL):  # A dark plane is counted from its own level.
            replaced = {Part.DARK, Part.BLACK_LEVEL}
            new = {"dark_dn": None, "dark_dn_per_s": None} | new
        if part is Part.DISPERSION:  # These were measured with the curve that goes.
            values.setdefault("further_dispersions", ())
            values.setdefault("filter_edges_nm", None)
        sources = {one: name for one, name in self.values.sources.items() if one not in replaced}
        unknown = tuple(one for one in self.values.unknown if one not in replaced)
        origins = {"sources": sources | {part: source}, "unknown": unknown}
        return Calibration(
            self.values.model_copy(update={**values, **origins}), replace(self.planes, **new)
        )

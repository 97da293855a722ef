"""The calibration that applies to one capture, in that capture's pixels and DN."""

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

_SAFE_SHARE_OF_CONVERTER = 0.6
# The assumed relative standard deviation of the pixels' dark currents.
_USUAL_CURRENT_SPREAD = 0.3
ResponseUnit = Literal["relative radiance (energy)", "relative radiance (photons)", "reflectance"]
# A white reference gives reflectance for this long when its tile is not in the frame.
RECENT_HOURS = 2
# The source of a part that was assumed, not measured.
NOMINAL = "nominal"


class Part(str, Enum):
    """A part of a calibration. Files store these values."""

    CONJUGATE = "conjugate"
    DISPERSION = "dispersion"
    DARK = "dark"
    # The next two replace a dark calibration when none fits the capture.
    BAD_PIXELS = "bad pixels"
    BLACK_LEVEL = "black level"
    NOISE = "noise"
    FLAT = "flat"
    RESPONSE = "response"

    def __str__(self) -> str:
        return str(self.value)

    @property
    def routine(self) -> str:
        """The name of the calibration routine that measures this part."""
        return str(Part.DARK if self in (Part.BAD_PIXELS, Part.BLACK_LEVEL) else self)


class NoiseModel(Record):
    """The shot noise and the read noise of one frame.

    Attributes
    ----------
    gain_dn_per_e : float
        The camera's conversion gain, in DN per electron.
    read_noise_e : float
        The standard deviation of the read noise, in electrons.
    """

    gain_dn_per_e: PositiveFloat
    read_noise_e: NonNegativeFloat


class Tile(Record):
    """The white tile as the white reference recorded it.

    A later capture that shows the same tile measures its own light against this record.

    Attributes
    ----------
    box_px : (int, int, int, int)
        The tile's x, y, width and height, in pixels. It can lie outside the frame of a capture.
    reflectance : float
        The tile's level in the PAN frame, divided by that of a perfect white.
    span_nm : (float, float)
        The first and the last wavelength of `spectrum`, in nm.
    spectrum : tuple of float
        The tile's sensor signal at evenly spaced wavelengths, on an arbitrary scale.
    """

    box_px: tuple[int, int, int, int]
    reflectance: PositiveFloat
    span_nm: tuple[float, float]
    spectrum: tuple[NonNegativeFloat, ...] = Field(min_length=2, max_length=1000)

    def spectrum_at(self, wavelengths_nm: Floats) -> Floats:
        """Interpolate the tile's spectrum linearly.

        Parameters
        ----------
        wavelengths_nm : ndarray
            The wavelengths, in nm.

        Returns
        -------
        ndarray
            The signal at each wavelength. It is zero outside `span_nm`.
        """
        knots_nm = np.linspace(*self.span_nm, len(self.spectrum))
        return np.interp(wavelengths_nm, knots_nm, self.spectrum, 0, 0)


class Response(Record):
    """The conversion from sensor signal to reflectance or relative radiance.

    Attributes
    ----------
    unit : str
        The result: ``"reflectance"``, ``"relative radiance (energy)"`` or
        ``"relative radiance (photons)"``.
    factors : tuple of float
        The factor that multiplies each band's sensor signal.
    weak_bands_nm : tuple of float
        The centres of the bands in which the white had too little light, in nm.
    relative_to : str or None
        The name of the white, if its reflectance was not given and was taken as 1.
    lamp_signal : tuple of float or None
        For reflectance, each band's share of the signal from a perfect white.
    lux : float or None
        The illuminance on the white reference, in lux, if you stated it.
    measured : datetime or None
        The time of the measurement. It is None in captures of format versions 1 and 2.
    tile : Tile or None
        The white tile's position and spectrum. It is None in captures of format versions 1 and 2.
    errors : tuple of float
        The relative standard deviation of each factor. It is empty if it was not measured.
    """

    unit: ResponseUnit
    factors: tuple[float, ...]
    weak_bands_nm: tuple[float, ...] = ()
    relative_to: str | None = None
    lamp_signal: tuple[float, ...] | None = None
    lux: PositiveFloat | None = None
    measured: AwareDatetime | None = None
    tile: Tile | None = None
    errors: tuple[NonNegativeFloat, ...] = ()


class CalibrationValues(Record):
    """The numbers of a calibration, without its images.

    Attributes
    ----------
    dispersion : Dispersion
        The dispersion curve and the geometry of the first dispersed frame.
    black_level_dn : float
        The black level, in DN.
    clip_level_dn : float or None
        The level at which a pixel saturates, in DN, if it is known.
    noise : NoiseModel or None
        The camera's noise. If it is None, reconstruction estimates the noise from the frames.
    throughput_ratio : float
        The optical throughput for the first dispersed frame, divided by that for the PAN frame.
    response : Response or None
        The conversion to reflectance or radiance. If it is None, cubes hold sensor signal.
    sources : dict of str to str
        For each part of the calibration, the stored calibration or the file that it came from, or
        ``"nominal"`` if it was assumed.
    exposure_s : float or None
        The exposure time, in seconds, to which the dark image and the response's factors apply.
    unknown : tuple of str
        The necessary parts that a real rig had no calibration for. Their values are placeholders,
        and reconstruction refuses the capture.
    further_dispersions : tuple of Dispersion
        The curves of a sweep's other dispersed frames.
    filter_edges_nm : (float, float) or None
        The measured wavelengths at which the rig's filter transmits half, in nm.
    band_nm : (float, float) or None
        The stated range of the light, in nm, if another filter or the source limits it.
    """

    dispersion: Dispersion
    black_level_dn: float
    clip_level_dn: float | None = None
    noise: NoiseModel | None = None
    throughput_ratio: PositiveFloat = 1.0
    response: Response | None = None
    sources: dict[Part, str] = Field(default_factory=dict)
    exposure_s: PositiveFloat | None = None
    unknown: tuple[Part, ...] = ()
    further_dispersions: tuple[Dispersion, ...] = ()
    filter_edges_nm: tuple[float, float] | None = None
    band_nm: tuple[float, float] | None = None

    @property
    def bands(self) -> Bands:
        """The rig's wavelength bands."""
        return self.dispersion.bands

    @property
    def dispersions(self) -> tuple[Dispersion, ...]:
        """The dispersion curves, one for each dispersed frame."""
        return self.dispersion, *self.further_dispersions

    @property
    def nominal(self) -> bool:
        """Whether the curve of any frame was assumed, not measured."""
        return any(one.nominal for one in self.dispersions)

    @property
    def throughput_ratios(self) -> tuple[float, ...]:
        """The throughput for each dispersed frame, divided by that for the PAN frame."""
        # The loss grows with the travel, on either side of the conjugate plane.
        spreads_px = [abs(one.shifts_px[-1] - one.shifts_px[0]) for one in self.dispersions]
        further = (self.throughput_ratio ** (one / spreads_px[0]) for one in spreads_px[1:])
        return self.throughput_ratio, *further

    @property
    def unsaturated_range_dn(self) -> float:
        """The signal above the black level, in DN, up to which a pixel does not saturate."""
        # Pixels can saturate far below the converter's maximum. The noise calibration finds where.
        range_dn = (self.clip_level_dn or math.inf) - self.black_level_dn
        return range_dn * (1 if self.noise else _SAFE_SHARE_OF_CONVERTER)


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
    """The images of a calibration.

    Each has the shape (rows, columns), or is None if it was not measured.

    Attributes
    ----------
    dark_dn : ndarray or None
        The dark signal above the black level, in DN, at the capture's exposure time.
    bad_pixels : ndarray of bool or None
        True for each defective pixel.
    pixel_gain : ndarray or None
        The relative gain of each pixel. It acts after the prism, so the frames are divided by it.
    shading : ndarray or None
        The relative brightness over the field. It acts before the prism, so the cube is divided by
        it.
    dark_dn_per_s : ndarray or None
        The dark current, in DN per second.
    """

    dark_dn: Floats | None = None
    bad_pixels: Mask | None = None
    pixel_gain: Floats | None = None
    shading: Floats | None = None
    dark_dn_per_s: Floats | None = None

    def dark_dn_at(self, exposure_s: float | None, stated_s: float | None) -> Floats | None:
        """Return the dark signal for another exposure time.

        Parameters
        ----------
        exposure_s : float or None
            The exposure time that you need, in seconds.
        stated_s : float or None
            The exposure time of `dark_dn`, in seconds.

        Returns
        -------
        ndarray of shape (rows, columns) or None
            The dark signal, in DN. If either time is None, this is `dark_dn` itself.
        """
        if self.dark_dn is None or not exposure_s or not stated_s or exposure_s == stated_s:
            return self.dark_dn
        current = self.dark_dn_per_s
        if current is None:
            current = _likely_current_dn(self.dark_dn, self.bad_pixels) / np.float32(stated_s)
        return self.dark_dn + current * np.float32(exposure_s - stated_s)


def _likely_current_dn(dark_dn: Floats, bad: Mask | None) -> Floats:
    """Estimate the part of a single dark frame that is dark current, not a fixed offset.

    The mean is all dark current, and so is a spatial pattern in proportion to that mean.
    """
    good_dn = dark_dn if bad is None or bad.all() else dark_dn[~bad]
    mean_dn, variance = float(good_dn.mean(dtype=np.float64)), float(good_dn.var(dtype=np.float64))
    share = min((_USUAL_CURRENT_SPREAD * mean_dn) ** 2 / variance, 1) if variance else 1
    return np.asarray(mean_dn + share * (dark_dn - mean_dn), np.float32)


@dataclass(frozen=True, eq=False)
class Calibration:
    """The calibration that applies to one capture.

    A capture's file contains its calibration, so it can be reconstructed on any computer.

    Attributes
    ----------
    values : CalibrationValues
        The numbers, such as the dispersion curve and the black level.
    planes : CalibrationPlanes
        The images, such as the dark signal and the bad pixels.
    """

    values: CalibrationValues
    planes: CalibrationPlanes = field(default_factory=CalibrationPlanes)

    def with_part(
        self,
        part: Part,
        source: str,
        planes: CalibrationPlanes | None = None,
        **values: "Unpack[PartValues]",
    ) -> "Calibration":
        """Return a copy in which one part is replaced.

        Parameters
        ----------
        part : Part
            The part to replace.
        source : str
            Where the new part came from, for ``values.sources``.
        planes : CalibrationPlanes, optional
            The new images. New bad pixels are added to the old ones.
        **values
            The new numbers, named as in `CalibrationValues`.

        Returns
        -------
        Calibration
            The changed copy.
        """
        new = {k: v for k, v in vars(planes or CalibrationPlanes()).items() if v is not None}
        if "bad_pixels" in new and self.planes.bad_pixels is not None:
            new["bad_pixels"] = new["bad_pixels"] | self.planes.bad_pixels
        replaced = {part}
        if part in (Part.DARK, Part.BLACK_LEVEL):  # A dark image is relative to its black level.
            replaced = {Part.DARK, Part.BLACK_LEVEL}
            new = {"dark_dn": None, "dark_dn_per_s": None} | new
        if part is Part.DISPERSION:  # These belong to the old curve.
            values.setdefault("further_dispersions", ())
            values.setdefault("filter_edges_nm", None)
        sources = {one: name for one, name in self.values.sources.items() if one not in replaced}
        unknown = tuple(one for one in self.values.unknown if one not in replaced)
        origins = {"sources": sources | {part: source}, "unknown": unknown}
        return Calibration(
            self.values.model_copy(update={**values, **origins}), replace(self.planes, **new)
        )

"""The stored result of each calibration routine, and the conditions in which it is valid."""

import math
from typing import Annotated, Final, Literal

from pydantic import AwareDatetime, ConfigDict, Field, PositiveFloat
from pydantic.dataclasses import dataclass

from odis_rig.core.bands import PAPER_BANDS, Bands
from odis_rig.core.calibration import NoiseModel, Response
from odis_rig.core.camera import CameraSettings, DeviceInfo
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.geometry import Travel, between
from odis_rig.core.values import Record

# Version 2 adds the field, the far side, the backlash and the filter's edges to a dispersion.
# Version 3 adds each pixel's dark current to a dark, and the rig's bands.
FORMAT_VERSION: Final = 3
Kind = Literal["dark", "noise", "conjugate", "dispersion", "flat", "response"]
# A new rig is calibrated in this order.
KINDS: tuple[Kind, ...] = ("dark", "noise", "conjugate", "dispersion", "flat", "response")


@dataclass(frozen=True, config=ConfigDict(extra="forbid", allow_inf_nan=False))
class Estimate:
    """One value that a calibration reports.

    Attributes
    ----------
    key : str
        The value's name in JSON.
    label : str
        The value's name for people.
    value : float or str
        The value, in `unit`.
    uncertainty : float or None
        One standard deviation, in `unit`.
    unit : str
        The unit, or an empty string.
    """

    key: str
    label: str
    value: float | str
    uncertainty: float | None = None
    unit: str = ""

    @property
    def text(self) -> str:
        """The value with its uncertainty and its unit, rounded for display."""
        if isinstance(self.value, str):
            return self.value
        if self.uncertainty:
            decimals = min(max(1 - math.floor(math.log10(self.uncertainty)), 0), 6)
            value = round(self.value, decimals) + 0.0  # which is never "-0.0"
            number = f"{value:.{decimals}f} ± {self.uncertainty:.{decimals}f}"
        else:
            number = f"{self.value:.0f}" if abs(self.value) >= 100 else f"{self.value:.3g}"
        return f"{number} {self.unit}".strip()


class Conditions(Record):
    """The state of the rig when a calibration was measured.

    Attributes
    ----------
    camera : DeviceInfo
        The camera.
    stage : DeviceInfo
        The stage.
    settings : CameraSettings
        The camera's settings.
    conjugate_mm : float
        The stage position of the conjugate plane, in mm.
    travel_mm : float
        The travel, in mm, with its sign.
    exposure_s : float or None
        The exposure time, in seconds.
    temperature_c : float or None
        The camera's temperature, in °C, if it reports one.
    bands : Bands
        The rig's wavelength bands.
    """

    camera: DeviceInfo
    stage: DeviceInfo
    settings: CameraSettings
    conjugate_mm: float
    travel_mm: float
    exposure_s: PositiveFloat | None = None
    temperature_c: float | None = None
    bands: Bands = PAPER_BANDS

    @property
    def simulated(self) -> bool:
        """Whether the camera or the stage was simulated."""
        return self.camera.simulated or self.stage.simulated


class DarkResult(Record):
    """The result of a dark calibration.

    Attributes
    ----------
    kind : str
        Always ``"dark"``.
    black_level_dn : float
        The black level, in DN.
    dark_dn_per_s : float
        The sensor's typical dark current, in DN per second.
    has_pixel_currents : bool
        Whether the dark current of each pixel was measured. This needs two exposure times.
    """

    kind: Literal["dark"] = "dark"
    black_level_dn: float
    dark_dn_per_s: float
    has_pixel_currents: bool = False


class NoiseResult(Record):
    """The result of a noise calibration.

    Attributes
    ----------
    kind : str
        Always ``"noise"``.
    noise : NoiseModel
        The conversion gain and the read noise.
    black_level_dn : float
        The black level, in DN.
    dark_dn_per_s : float
        The sensor's typical dark current, in DN per second.
    clip_level_dn : float
        The level at which a pixel saturates, in DN.
    """

    kind: Literal["noise"] = "noise"
    noise: NoiseModel
    black_level_dn: float
    dark_dn_per_s: float
    clip_level_dn: float


class ConjugateResult(Record):
    """The result of a calibration of the conjugate plane.

    Attributes
    ----------
    kind : str
        Always ``"conjugate"``.
    position_mm : float
        The stage position of the plane, in mm, when the stage arrives from the dispersed frame.
    backlash_mm : float or None
        The stage's backlash, in mm. It is None if all positions were reached from one side.
    """

    kind: Literal["conjugate"] = "conjugate"
    position_mm: float
    backlash_mm: float | None


class FarSide(Record):
    """The dispersion on the other side of the conjugate plane, which sweeps need.

    Attributes
    ----------
    prism_mm : float
        The prism's true distance from the conjugate plane, in mm, with its sign.
    dispersion : Dispersion
        The curve and the geometry at that distance.
    """

    prism_mm: float
    dispersion: Dispersion


class DispersionResult(Record):
    """The result of a dispersion calibration.

    Attributes
    ----------
    kind : str
        Always ``"dispersion"``.
    dispersion : Dispersion
        The curve and the geometry at the travel of the calibration.
    lost_travel_mm : float
        The part of the stage's travel that the prism does not follow, in mm.
    backlash_mm : float or None
        The stage's backlash, in mm. It is None if it was not measured separately from
        `lost_travel_mm`.
    far_side : FarSide or None
        The dispersion on the other side of the conjugate plane, if it was measured.
    filter_edges_nm : (float, float) or None
        The wavelengths at which the rig's filter transmits half, in nm, if they were measured.
    """

    kind: Literal["dispersion"] = "dispersion"
    dispersion: Dispersion
    lost_travel_mm: float = 0.0
    backlash_mm: float | None = None
    far_side: FarSide | None = None
    filter_edges_nm: tuple[float, float] | None = None

    def backlash_at(self, measured_mm: float) -> float:
        """Return the backlash, or the lost travel if the backlash was not measured.

        Parameters
        ----------
        measured_mm : float
            The travel of the calibration, in mm, with its sign.

        Returns
        -------
        float
            The backlash, in mm.
        """
        lost_mm = self.lost_travel_mm * math.copysign(1, measured_mm)
        return lost_mm if self.backlash_mm is None else self.backlash_mm

    def at(self, travel: Travel, measured_mm: float) -> Dispersion:
        """Return the dispersion at another travel.

        Parameters
        ----------
        travel : Travel
            The new travel, with the directions from which the stage reached the two frames.
        measured_mm : float
            The travel of the calibration, in mm, with its sign.

        Returns
        -------
        Dispersion
            Between the two measured sides, the shifts follow a parabola through both sides and the
            conjugate plane. A side that was not measured is mirrored, and marked as nominal.
        """
        side = math.copysign(1, measured_mm)
        # The calibration reached the dispersed frame moving outwards, and PAN moving back.
        reversals = (travel.heading != side) + (travel.pan_heading == side)
        prism_mm = travel.reading_mm - self.lost_travel_mm
        prism_mm += side * reversals * self.backlash_at(measured_mm)
        near_mm, far = measured_mm - self.lost_travel_mm, self.far_side
        if far is None or prism_mm / near_mm >= 1:
            curve = self.dispersion.scaled(prism_mm / near_mm)
            mirrored = travel.reading_mm * side < 0
            return curve.model_copy(update={"nominal": curve.nominal or mirrored})
        if prism_mm / far.prism_mm >= 1:
            return far.dispersion.scaled(prism_mm / far.prism_mm)
        near_share, far_share = (
            prism_mm * (prism_mm - other_mm) / (own_mm * (own_mm - other_mm))
            for own_mm, other_mm in ((near_mm, far.prism_mm), (far.prism_mm, near_mm))
        )
        return between(self.dispersion, far.dispersion, (near_share, far_share))


class FlatResult(Record):
    """The result of a flat-field calibration.

    Attributes
    ----------
    kind : str
        Always ``"flat"``.
    throughput_ratio : float
        The optical throughput for the dispersed frame, divided by that for the PAN frame.
    """

    kind: Literal["flat"] = "flat"
    throughput_ratio: PositiveFloat


class ResponseResult(Record):
    """The result of a response calibration, such as a white reference.

    Attributes
    ----------
    kind : str
        Always ``"response"``.
    response : Response
        Its factors apply to an exposure of 1 s at the tile's position, with no shading correction.
    tile_px : (int, int)
        The row and the column of the tile's centre.
    """

    kind: Literal["response"] = "response"
    response: Response
    tile_px: tuple[int, int]


Result = DarkResult | NoiseResult | ConjugateResult | DispersionResult | FlatResult | ResponseResult


class CalibrationRecord(Record):
    """One stored calibration.

    Attributes
    ----------
    version : int
        The version of the file format.
    created : datetime
        The time of the calibration.
    odis_version : str
        The version of the software that measured it.
    conditions : Conditions
        The state of the rig at that time.
    result : object
        What was measured: a `DarkResult`, `NoiseResult`, `ConjugateResult`, `DispersionResult`,
        `FlatResult` or `ResponseResult`.
    figures : tuple of Estimate
        The values that the routine reported.
    notes : tuple of str
        The routine's remarks.
    restored_from : str or None
        The name of the earlier calibration, if this one is a restored copy of it.
    """

    version: Literal[1, 2, 3] = FORMAT_VERSION
    created: AwareDatetime
    odis_version: str
    conditions: Conditions
    result: Annotated[Result, Field(discriminator="kind")]
    figures: tuple[Estimate, ...] = ()
    notes: tuple[str, ...] = ()
    restored_from: str | None = None

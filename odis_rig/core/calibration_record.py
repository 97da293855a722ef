"""What each calibration routine measured, and the rig that it holds for."""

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

FORMAT_VERSION: Final = 3
"""Version 2 adds the field, the far side, the backlash and the filter's edges to a dispersion.
Version 3 adds each pixel's current to a dark, and the rig's bands."""
Kind = Literal["dark", "noise", "conjugate", "dispersion", "flat", "response"]
KINDS: tuple[Kind, ...] = ("dark", "noise", "conjugate", "dispersion", "flat", "response")
"""In the order in which a new rig is calibrated."""


@dataclass(frozen=True, config=ConfigDict(extra="forbid", allow_inf_nan=False))
class Estimate:
    """One reported value. `key` names it in JSON, and `label` for people."""

    key: str
    label: str
    value: float | str
    uncertainty: float | None = None
    """One standard deviation."""
    unit: str = ""

    @property
    def text(self) -> str:
        """With its unit, to two figures of the uncertainty, or three of the value."""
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
    """The state of a rig, as far as any calibration depends on it."""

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
        return self.camera.simulated or self.stage.simulated


class DarkResult(Record):
    kind: Literal["dark"] = "dark"
    black_level_dn: float
    dark_dn_per_s: float
    has_pixel_currents: bool = False
    """False for a dark of one exposure, which cannot tell a pixel's current from its offset."""


class NoiseResult(Record):
    kind: Literal["noise"] = "noise"
    noise: NoiseModel
    black_level_dn: float
    dark_dn_per_s: float
    clip_level_dn: float


class ConjugateResult(Record):
    kind: Literal["conjugate"] = "conjugate"
    position_mm: float
    """The stage's reading, when it arrives from the defocused side."""
    backlash_mm: float | None
    """None where every stop was reached from one side."""


class FarSide(Record):
    """The geometry beyond the conjugate plane, seen from the defocused one."""

    prism_mm: float
    """The prism's own distance from the plane, with its sign."""
    dispersion: Dispersion


class DispersionResult(Record):
    kind: Literal["dispersion"] = "dispersion"
    dispersion: Dispersion
    lost_travel_mm: float = 0.0
    """How much of the travel the prism does not follow. The shifts grow with the rest."""
    backlash_mm: float | None = None
    """None where it was not measured apart from the lost travel."""
    far_side: FarSide | None = None
    filter_edges_nm: tuple[float, float] | None = None

    def backlash_at(self, measured_mm: float) -> float:
        """`measured_mm` is the travel at which it was measured."""
        lost_mm = self.lost_travel_mm * math.copysign(1, measured_mm)
        return lost_mm if self.backlash_mm is None else self.backlash_mm

    def at(self, travel: Travel, measured_mm: float) -> Dispersion:
        """The geometry at any travel. A side that was not measured is mirrored, as nominal.

        Between the two sides it follows the parabola through both and the conjugate plane.
        """
        side = math.copysign(1, measured_mm)
        # It was measured with the frame reached moving out, and PAN moving back.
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
    kind: Literal["flat"] = "flat"
    throughput_ratio: PositiveFloat


class ResponseResult(Record):
    kind: Literal["response"] = "response"
    response: Response
    """Its factors hold for an exposure of 1 s at the tile's place, with no shading taken out."""
    tile_px: tuple[int, int]
    """The row and column of the tile's centre in the frame."""


Result = DarkResult | NoiseResult | ConjugateResult | DispersionResult | FlatResult | ResponseResult


class CalibrationRecord(Record):
    version: Literal[1, 2, 3] = FORMAT_VERSION
    created: AwareDatetime
    odis_version: str
    conditions: Conditions
    result: Annotated[Result, Field(discriminator="kind")]
    figures: tuple[Estimate, ...] = ()
    notes: tuple[str, ...] = ()
    restored_from: str | None = None

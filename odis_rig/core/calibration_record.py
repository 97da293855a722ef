"""What each calibration routine measured, and the rig that it holds for."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, ConfigDict, Field, PositiveFloat
from pydantic.dataclasses import dataclass

from odis_rig.core.calibration import NoiseModel, Response
from odis_rig.core.camera import CameraSettings, DeviceInfo
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.values import Record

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


class Conditions(Record):
    """The state of a rig, as far as any calibration depends on it."""

    camera: DeviceInfo
    stage: DeviceInfo
    settings: CameraSettings
    conjugate_mm: float
    travel_mm: float
    exposure_s: PositiveFloat | None = None
    temperature_c: float | None = None

    @property
    def simulated(self) -> bool:
        return self.camera.simulated or self.stage.simulated


class DarkResult(Record):
    kind: Literal["dark"] = "dark"
    black_level_dn: float
    dark_dn_per_s: float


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
    backlash_mm: float


class DispersionResult(Record):
    kind: Literal["dispersion"] = "dispersion"
    dispersion: Dispersion
    lost_travel_mm: float = 0.0
    """How much of the travel the prism does not follow. The shifts grow with the rest."""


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
    version: Literal[1] = 1
    created: AwareDatetime
    odis_version: str
    conditions: Conditions
    result: Annotated[Result, Field(discriminator="kind")]
    figures: tuple[Estimate, ...] = ()
    notes: tuple[str, ...] = ()
    restored_from: str | None = None

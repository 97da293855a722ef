"""A rig's profile: its devices, planes and optics. See docs/reference/profiles.md."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from odis_rig.core.camera import Region
from odis_rig.core.optics import PAPER_OPTICS, Optics
from odis_rig.core.plan import PlaneCount
from odis_rig.core.values import Record

PROFILE_VERSION = 1
SIMULATED = "simulated"
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def checked_name(name: str) -> str:
    """A profile's name is also the name of its file."""
    if not re.fullmatch(r"\w([\w .-]{0,78}\w)?", name) or _RESERVED_ON_WINDOWS.fullmatch(name):
        raise ValueError(
            f"{name!r} cannot name a file on every system: use up to 80 letters, digits, - and _"
        )
    return name


DriverName = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
Label = Annotated[
    str, Field(coerce_numbers_to_str=True), StringConstraints(strip_whitespace=True, min_length=1)
]
DriverOptions = dict[str, str | int | float | bool]


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_compiles)]
Command = Annotated[str, Field(pattern=r"^[\x00-\x7f]+$")]


class Query(Record):
    send: Command
    expect: Pattern


class TextCommands(Record):
    # This contains {position} and optionally {speed}, both in the controller's units.
    move: Command
    stop: Command
    home: Command | None = None
    setup: tuple[Command, ...] = ()
    decimals: int = Field(4, ge=0, le=9)
    # The controller's reply to a command. None means that it does not reply.
    acknowledgement: Pattern | None = None
    position: Query | None = None
    idle: Query | None = None
    referenced: Query | None = None
    healthy: Query | None = None
    # A reply that matches this is a fault.
    error: Pattern | None = None
    # Without an `idle` query, this is added to a move's expected time.
    extra_wait_s: float = Field(0.5, ge=0, le=600)
    # Without an `idle` query, this is the longest time that homing takes.
    home_wait_s: float | None = Field(None, gt=0, le=3600)
    send_terminator: Command = "\r\n"
    reply_terminator: Command = "\n"
    data_bits: Literal[7, 8] = 8
    parity: Literal["N", "E", "O"] = "N"
    stop_bits: Literal[1, 2] = 1
    flow_control: Literal["none", "xonxoff", "rtscts"] = "none"

    @model_validator(mode="after")
    def _is_complete(self) -> "TextCommands":
        if "{position}" not in self.move:
            raise ValueError("move must hold {position}")
        if self.position and re.compile(self.position.expect).groups != 1:
            raise ValueError("position.expect must have one (group), around the number")
        if not (self.position or self.home):
            raise ValueError("give position or home, so that odis knows where the stage is")
        if self.home and not (self.idle or self.home_wait_s):
            raise ValueError("give idle or home_wait_s, so that odis knows when homing ends")
        return self


class CameraProfile(Record):
    driver: DriverName
    serial: Label | None = None
    gain_db: float = 0.0
    black_level_percent: float = Field(2.0, ge=0, lt=100)
    region: Region | None = None
    binning: PositiveInt = 1
    # A Micro-Manager hardware configuration.
    config_file: Path | None = None
    # Micro-Manager properties, or the settings of a third party's driver.
    options: DriverOptions = Field(default_factory=dict)

    @model_validator(mode="after")
    def _region_holds_whole_bins(self) -> "CameraProfile":
        if self.region and any(side % self.binning for side in self.region.model_dump().values()):
            raise ValueError(f"every number of the region must divide by binning ({self.binning})")
        return self


class StageProfile(Record):
    driver: DriverName
    # The soft limits protect the lenses on both sides of the prism.
    limits_mm: tuple[float, float]
    safe_to_home: bool = False
    port: Label | None = None
    # None selects the controller's usual rate.
    baud: PositiveInt | None = None
    address: int | None = Field(None, ge=1, le=127)
    axis: Annotated[Label, StringConstraints(pattern=r"^[A-Za-z0-9_]{1,16}$")] | None = None
    # This is needed for controllers that use encoder counts or microsteps.
    counts_per_mm: PositiveFloat | None = None
    speed_mm_s: float = Field(2.0, ge=0.01, le=1000)
    acceleration_mm_s2: float = Field(1.5, ge=0.01, le=100_000)
    tolerance_mm: PositiveFloat = 0.005
    homing_timeout_s: float = Field(120.0, gt=0, le=3600)
    commands: TextCommands | None = None
    # A Micro-Manager hardware configuration.
    config_file: Path | None = None
    # Micro-Manager properties, or the settings of a third party's driver.
    options: DriverOptions = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_consistent(self) -> "StageProfile":
        low_mm, high_mm = self.limits_mm
        if low_mm >= high_mm:
            raise ValueError(f"limits_mm must rise, but go from {low_mm:g} to {high_mm:g}")
        if self.counts_per_mm and self.tolerance_mm < 1 / self.counts_per_mm:
            raise ValueError(
                f"tolerance_mm is under one count ({1 / self.counts_per_mm:.3g} mm), "
                "so no move could finish"
            )
        return self

    @property
    def forgets_reference(self) -> bool:
        """Whether the stage has to be homed again each time that its port is opened."""
        if self.commands:
            return bool(self.commands.home and not self.commands.referenced)
        return self.driver == "grbl"


class PlanesProfile(Record):
    # The expected position of the conjugate plane, until a calibration measures it.
    conjugate_mm: float
    # The distance to the dispersed frame's plane. It is negative towards lower positions.
    travel_mm: float = 7.0
    # The number of frames in a capture, including PAN. None means a pair.
    count: PlaneCount | None = None
    settle_s: float = Field(0.1, ge=0, le=60)
    # The shortest final move to a plane. It must exceed the stage's backlash.
    approach_mm: PositiveFloat = 0.3


class Profile(Record):
    """The description of a rig, as its profile file gives it.

    Attributes
    ----------
    version : int
        The version of the file format.
    name : str
        The profile's name, which is also the name of its file.
    camera : CameraProfile
        The keys of the file's ``camera`` section, as attributes.
    stage : StageProfile
        The keys of the ``stage`` section.
    planes : PlanesProfile
        The keys of the ``planes`` section.
    optics : Optics
        The wavelength bands and the prism's glasses.
    """

    version: Literal[1] = 1
    name: Annotated[str, AfterValidator(checked_name)]
    camera: CameraProfile
    stage: StageProfile
    planes: PlanesProfile
    optics: Optics = PAPER_OPTICS

    @model_validator(mode="after")
    def _planes_can_be_reached(self) -> "Profile":
        low_mm, high_mm = self.stage.limits_mm
        conjugate_mm, travel_mm = self.planes.conjugate_mm, self.planes.travel_mm
        if not all(low_mm <= at <= high_mm for at in (conjugate_mm, conjugate_mm + travel_mm)):
            raise ValueError(
                f"planes.conjugate_mm and planes.travel_mm put the planes at {conjugate_mm:g} and "
                f"{conjugate_mm + travel_mm:g} mm, but stage.limits_mm are {low_mm:g} to "
                f"{high_mm:g} mm"
            )
        if self.stage.tolerance_mm >= abs(travel_mm) / 2:
            raise ValueError(
                f"stage.tolerance_mm ({self.stage.tolerance_mm:g}) must be under half of "
                f"planes.travel_mm ({travel_mm:g}), so that the two planes cannot be confused"
            )
        return self

    @property
    def wholly_simulated(self) -> bool:
        """Whether both the camera and the stage are simulated."""
        return self.camera.driver == self.stage.driver == SIMULATED

"""What a stage driver provides. Limits, waiting and stopping are the guard's job."""

from dataclasses import dataclass
from typing import Protocol

from odis_rig.core.camera import DeviceInfo
from odis_rig.core.errors import ProfileError
from odis_rig.core.profile import StageProfile

SCALE_HINTS = {
    "apt": "34554.96 for a Z8 or an MTS25",
    "zaber": "1000 divided by the microstep size in µm",
    "text": "1 if the controller's unit is the millimetre",
}


@dataclass(frozen=True)
class Status:
    position_mm: float
    busy: bool
    referenced: bool
    fault: str | None = None
    """In words, with the controller's own code. It need be reported only once."""


class Controller(Protocol):
    """Built from a StageProfile and a Clock, without moving the stage.

    Calls come one at a time. Each returns or raises DeviceError within a few seconds. One that
    moves more slowly than asked gives the values in force as an attribute `profile`.
    """

    @property
    def info(self) -> DeviceInfo: ...

    def status(self) -> Status: ...

    def start_move(self, target_mm: float) -> None: ...

    def start_home(self) -> None: ...

    def halt(self) -> None:
        """Send the stop command before waiting for any reply."""

    def close(self) -> None: ...


def travel_time_s(distance_mm: float, profile: StageProfile) -> float:
    """For a move that speeds up, cruises if there is room, and slows down."""
    speed, acceleration = profile.speed_mm_s, profile.acceleration_mm_s2
    if abs(distance_mm) >= speed**2 / acceleration:
        return abs(distance_mm) / speed + speed / acceleration
    return float(2 * (abs(distance_mm) / acceleration) ** 0.5)


def required_scale(profile: StageProfile) -> float:
    if profile.counts_per_mm is None:
        raise ProfileError(
            f"The {profile.driver} driver needs stage.counts_per_mm in the profile, "
            f"because the controller speaks in counts: {SCALE_HINTS[profile.driver]}."
        )
    return profile.counts_per_mm


def how_to_home(profile: StageProfile) -> str:
    if profile.forgets_reference:
        return (
            "It loses its reference whenever its port is opened. If the whole travel is clear, "
            "add `home=True`, or set safe_to_home = true in the profile."
        )
    return (
        "Check that the whole travel is clear, then run `odis stage home`. "
        "If it always is, set safe_to_home = true in the profile."
    )

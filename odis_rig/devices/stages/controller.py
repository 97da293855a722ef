"""The interface of a stage driver. `GuardedStage` adds the limits, waiting and stopping."""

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
    """The state of a stage, as `Controller.status` reports it.

    Parameters
    ----------
    position_mm
        The position in mm.
    busy
        Whether the stage is moving or homing.
    referenced
        Whether the stage is homed.
    fault
        A description of any fault, with the controller's own code. It is enough to report each
        fault once. None means no fault.
    """

    position_mm: float
    busy: bool
    referenced: bool
    fault: str | None = None


class Controller(Protocol):
    """A stage driver, which only starts, stops and reports motion.

    The soft limits, the deadlines and the stop after a failure are added for it, which makes it a
    `Stage`.

    Notes
    -----
    To add a driver, write a class with these members, and offer it as an entry point in the group
    ``odis_rig.stages``. The entry point's name becomes the profile's ``driver``. The class is
    called with the profile's ``[stage]`` table and a clock, and must not move the stage when it
    opens. ``odis doctor`` can test a driver.

    Calls come one at a time. Each must return within a few seconds, or raise
    ``odis_rig.core.errors.DeviceError``.

    If the controller moves more slowly than the profile asks, give the driver an attribute
    ``profile``. It is a copy of the table with the real speed and acceleration, from which the
    deadlines are computed.
    """

    @property
    def info(self) -> DeviceInfo:
        """The driver's name, and the controller's model, serial number and firmware."""

    def status(self) -> Status:
        """Ask the controller for its state.

        Returns
        -------
        Status
            The position, whether the stage is moving and homed, and any fault.
        """

    def start_move(self, target_mm: float) -> None:
        """Start a move, and return without waiting for its end.

        Parameters
        ----------
        target_mm
            The absolute position in mm. It is already checked against the soft limits.
        """

    def start_home(self) -> None:
        """Start homing, and return without waiting for its end."""

    def halt(self) -> None:
        """Send the stop command first, before waiting for any reply."""

    def close(self) -> None:
        """Close the connection to the controller."""


def travel_time_s(distance_mm: float, profile: StageProfile) -> float:
    """Return the time of a move with a trapezoidal speed profile."""
    speed, acceleration = profile.speed_mm_s, profile.acceleration_mm_s2
    if abs(distance_mm) >= speed**2 / acceleration:
        return abs(distance_mm) / speed + speed / acceleration
    return float(2 * (abs(distance_mm) / acceleration) ** 0.5)


def required_scale(profile: StageProfile) -> float:
    if profile.counts_per_mm is None:
        raise ProfileError(
            f"The {profile.driver} driver needs stage.counts_per_mm in the profile, "
            f"because the controller works in counts: {SCALE_HINTS[profile.driver]}."
        )
    return profile.counts_per_mm


def how_to_home(profile: StageProfile) -> str:
    if profile.forgets_reference:
        return (
            "The stage must be homed whenever its port is opened. If its whole path is clear, "
            "add `home=True`, or set safe_to_home = true in the profile."
        )
    return (
        "Check that the stage's whole path is clear, then run `odis stage home`. "
        "If it always is, set safe_to_home = true in the profile."
    )

"""The rules that hold for every stage, whatever its controller."""

import threading
from collections.abc import Callable
from contextlib import suppress

from odis_rig.core.camera import DeviceInfo
from odis_rig.core.errors import DeviceError, DeviceTimeoutError, MotionError, Remedy, TravelError
from odis_rig.core.profile import StageProfile
from odis_rig.devices.clock import Clock
from odis_rig.devices.interrupts import uninterrupted
from odis_rig.devices.protocols import refuse_outside_limits
from odis_rig.devices.stages.controller import Controller, Status, how_to_home, travel_time_s

_POLL_S = 0.05
_MOVE_MARGIN_S = 3.0
_STOPPING_S = 5.0
_IDLE_OFF_TARGET_S = 1.0
"""How long a stage may be idle off target: its status can lag, and a servo settles slowly."""
_CHECK_THE_PATH = "Check that nothing blocks the carriage, and that the motor has power."


class GuardedStage:
    def __init__(self, controller: Controller, profile: StageProfile, clock: Clock) -> None:
        self._controller = controller
        self._profile = profile
        self._clock = clock
        self._name = f"The {profile.driver} stage" + (f" on {profile.port}" if profile.port else "")
        self._one_exchange = threading.RLock()
        self._one_motion = threading.Lock()
        self._stops = 0
        self._fault: str | None = None
        self._closed = False

    @property
    def info(self) -> DeviceInfo:
        return self._controller.info

    @property
    def limits_mm(self) -> tuple[float, float]:
        return self._profile.limits_mm

    def position_mm(self) -> float:
        return self._status().position_mm

    def is_referenced(self) -> bool:
        return self._status().referenced

    def move_duration_s(self, distance_mm: float) -> float:
        return travel_time_s(distance_mm, getattr(self._controller, "profile", self._profile))

    def home(self) -> None:
        stops = self._stops
        with self._one_motion:
            self._status_at_rest()
            self._run(self._controller.start_home, None, 0.0, stops)

    def move_to(self, target_mm: float) -> float:
        stops = self._stops
        refuse_outside_limits(target_mm, self.limits_mm)
        with self._one_motion:
            before = self._status_at_rest()
            if not before.referenced:
                raise TravelError(
                    f"{self._name} is not homed, so it has not moved.",
                    advice=how_to_home(self._profile),
                    remedies=[Remedy.HOME],
                )
            distance_mm = target_mm - before.position_mm
            return self._run(
                lambda: self._controller.start_move(target_mm), target_mm, distance_mm, stops
            )

    def stop(self) -> None:
        with self._one_exchange:
            if self._closed:
                return
            self._stops += 1
            self._controller.halt()
        deadline_s = self._clock.monotonic_s() + _STOPPING_S
        while self._status().busy:
            if self._clock.monotonic_s() > deadline_s:
                raise DeviceTimeoutError(f"{self._name} does not stop. Switch its power off.")
            self._clock.sleep(_POLL_S)

    def close(self) -> None:
        try:
            # A dead link must not hide the error that it caused.
            with uninterrupted(), suppress(DeviceError):
                self.stop()
        finally:
            with self._one_exchange:
                if not self._closed:
                    self._closed = True
                    self._controller.close()

    def _status(self) -> Status:
        with self._one_exchange:
            if self._closed:
                raise DeviceError(f"{self._name} is closed. Open the rig again.")
            status = self._controller.status()
            # Some controllers forget a fault once it is read, perhaps by another thread.
            self._fault = self._fault or status.fault
            return status

    def _status_at_rest(self) -> Status:
        status = self._status()
        if status.busy:
            raise TravelError(
                f"{self._name} is already moving. Wait for it, or run `odis stage stop`."
            )
        return status

    def _run(
        self, start: Callable[[], None], target_mm: float | None, distance_mm: float, stops: int
    ) -> float:
        """Start a move, or homing if there is no target. Any failure stops the stage."""
        try:
            with self._one_exchange:
                self._refuse_if_stopped(stops)
                self._fault = None
                start()
            if target_mm is None:
                return self._await_arrival(None, self._profile.homing_timeout_s, stops)
            allowed_s = 2 * self.move_duration_s(distance_mm) + _MOVE_MARGIN_S
            if commands := self._profile.commands:
                allowed_s += commands.extra_wait_s
            return self._await_arrival(target_mm, allowed_s, stops)
        except DeviceError as error:
            raise type(error)(f"{error} {self._stop_after_failure()}") from error
        except BaseException:
            self._stop_after_failure()
            raise

    def _stop_after_failure(self) -> str:
        try:
            with uninterrupted():
                self.stop()
        except DeviceError:
            return "The stage did not confirm a stop: if it still moves, switch its power off."
        return "The stage is stopped."

    def _refuse_if_stopped(self, stops: int) -> None:
        if self._stops != stops:
            raise MotionError(f"{self._name} was told to stop, so its move is cancelled.")

    def _await_arrival(self, target_mm: float | None, allowed_s: float, stops: int) -> float:
        action = "homing" if target_mm is None else f"the move to {target_mm:g} mm"
        started_s = last_busy_s = self._clock.monotonic_s()
        while True:
            self._clock.sleep(_POLL_S)
            now_s = self._clock.monotonic_s()  # before asking, so a paused host cannot time out
            status = self._status()
            self._refuse_if_stopped(stops)
            if self._fault:
                raise MotionError(
                    f"{self._name} reports a fault during {action}: {self._fault}. "
                    f"{_CHECK_THE_PATH} Then run `odis stage home`."
                )
            if status.busy:
                last_busy_s = now_s
            elif status.referenced and self._within_tolerance(status, target_mm):
                return status.position_mm
            elif now_s - last_busy_s > _IDLE_OFF_TARGET_S:
                raise MotionError(f"{self._name} {self._shortfall(status, action)}")
            if now_s - started_s > allowed_s:
                keys = "homing_timeout_s" if target_mm is None else "speed and acceleration"
                raise MotionError(
                    f"{self._name} did not finish {action} in {allowed_s:.3g} s. "
                    f"{_CHECK_THE_PATH} Check the profile's {keys} too."
                )

    def _within_tolerance(self, status: Status, target_mm: float | None) -> bool:
        tolerance_mm = self._profile.tolerance_mm
        return target_mm is None or abs(status.position_mm - target_mm) <= tolerance_mm

    def _shortfall(self, status: Status, action: str) -> str:
        if not status.referenced:
            return (
                f"is not homed after {action}: the controller may have restarted. "
                "Check its power supply, then run `odis stage home`."
            )
        return (
            f"ended {action} at {status.position_mm:.4f} mm, further off than tolerance_mm "
            f"({self._profile.tolerance_mm:g}). {_CHECK_THE_PATH}"
        )

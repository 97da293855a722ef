"""The plain simulated camera and stage, and a clock that never waits."""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta, timezone

from odis_rig.core.camera import CameraSettings, DeviceInfo, Exposure, Frame
from odis_rig.core.errors import DeviceError
from odis_rig.core.values import Pixels
from odis_rig.devices.clock import Clock
from odis_rig.devices.protocols import refuse_out_of_range, refuse_outside_limits
from odis_rig.simulation.carriage import Carriage

EXPOSURE_RANGE_S = (20e-6, 30.0)
READOUT_S = 1 / 18
TEMPERATURE_C = 38.0
SPEED_MM_PER_S = 20.0
_POLL_S = 0.02


class VirtualClock:
    """Starts at the present, and advances only by sleeping."""

    def __init__(self) -> None:
        self._started = datetime.now(timezone.utc)
        self._elapsed_s = 0.0
        self._lock = threading.Lock()

    def monotonic_s(self) -> float:
        return self._elapsed_s

    def now(self) -> datetime:
        return self._started + timedelta(seconds=self._elapsed_s)

    def sleep(self, duration_s: float) -> None:
        with self._lock:
            self._elapsed_s += max(duration_s, 0.0)


class SimulatedCamera:
    def __init__(
        self,
        settings: CameraSettings,
        clock: Clock,
        carriage: Carriage,
        read_out: Callable[[float, float], Pixels],
        serial: str = "SIM-1",
    ) -> None:
        self.info = DeviceInfo(
            driver="simulated", model="Simulated camera", serial=serial, simulated=True
        )
        self.settings = settings
        self._clock = clock
        self._carriage = carriage
        self._read_out = read_out
        self._frame_counter = 0
        self._closed = False

    def exposure_range_s(self) -> tuple[float, float]:
        return EXPOSURE_RANGE_S

    def expose(self, exposure_s: float) -> Frame:
        if self._closed:
            raise DeviceError("The simulated camera is closed. Open it again to take frames.")
        refuse_out_of_range(exposure_s, EXPOSURE_RANGE_S)
        started, start_s = self._clock.now(), self._clock.monotonic_s()
        end_s = start_s + exposure_s
        # Render during the exposure to keep real time. Render again if the stage's path changed.
        pixels = self._read_out(start_s, exposure_s)
        foreseen_mm = self._carriage.prism_mm(end_s)
        self._clock.sleep(end_s + READOUT_S - self._clock.monotonic_s())
        if self._carriage.prism_mm(end_s) != foreseen_mm:
            pixels = self._read_out(start_s, exposure_s)
        self._frame_counter += 1
        exposure = Exposure(
            exposure_s=exposure_s,
            started=started,
            frame_counter=self._frame_counter,
            temperature_c=TEMPERATURE_C,
        )
        return Frame(pixels, exposure)

    def close(self) -> None:
        self._closed = True


class SimulatedStage:
    info = DeviceInfo(driver="simulated", model="Simulated stage", serial="SIM-1", simulated=True)

    def __init__(self, limits_mm: tuple[float, float], clock: Clock, carriage: Carriage) -> None:
        self.limits_mm = limits_mm
        self._clock = clock
        self._carriage = carriage

    def position_mm(self) -> float:
        return self._carriage.commanded_mm()

    def is_referenced(self) -> bool:
        return True

    def home(self) -> None:
        self._travel(0.0)

    def move_duration_s(self, distance_mm: float) -> float:
        return abs(distance_mm) / SPEED_MM_PER_S

    def move_to(self, target_mm: float) -> float:
        refuse_outside_limits(target_mm, self.limits_mm)
        return self._travel(target_mm)

    def stop(self) -> None:
        self._carriage.halt()

    def close(self) -> None:
        self.stop()

    def _travel(self, target_mm: float) -> float:
        self._carriage.start_move(target_mm, SPEED_MM_PER_S)
        try:
            while remaining_s := self._carriage.remaining_s():
                self._clock.sleep(min(remaining_s + 1e-6, _POLL_S))
        finally:
            self.stop()
        if (position_mm := self.position_mm()) != target_mm:
            raise DeviceError(
                f"The simulated stage was stopped at {position_mm:g} mm on its way to "
                f"{target_mm:g} mm. Move it again to continue."
            )
        return position_mm

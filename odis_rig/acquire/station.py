"""Takes frames at the planes, and recovers from lost frames and disconnected devices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from odis_rig.acquire.events import Notice, Report
from odis_rig.acquire.planes import Planes, Positioner, Stop
from odis_rig.core.camera import Frame
from odis_rig.core.errors import DeviceError, FrameError, MotionError, OdisError
from odis_rig.core.pair import PlaneRecord
from odis_rig.core.values import Pixels
from odis_rig.devices.instrument import Instrument
from odis_rig.devices.interrupts import interruptible

_FRAME_TRIES = 3
_REOPEN_PAUSES_S = (1, 2, 4, 8, 15, 30)
_STOP_POLL_S = 0.1


class StoppedError(OdisError):
    """The caller asked the run to stop."""


@dataclass(frozen=True, eq=False)
class Shot:
    """One frame, or the mean of several."""

    pixels: Pixels
    record: PlaneRecord


class Station:
    """Moves and exposes. Ctrl-C interrupts its waits, even inside an `uninterrupted` block."""

    def __init__(
        self,
        instrument: Instrument,
        planes: Planes,
        reopen: Callable[[], Instrument],
        report: Report,
        stopped: Callable[[], bool],
    ) -> None:
        self.instrument = instrument
        self.planes = planes
        self.report = report
        self._positioner = Positioner(instrument, planes)
        self._reopen = reopen
        self._stopped = stopped

    def visit(self, stop: Stop, exposures_s: Sequence[float], average: int) -> list[Shot]:
        """Go to a plane, settle, and take a shot of each exposure time."""
        reached = stop._replace(position_mm=self.arrive(stop))
        return [self._shot(reached, exposure_s, average) for exposure_s in exposures_s]

    def arrive(self, stop: Stop) -> float:
        self.wait(0)
        with interruptible():
            return self._positioner.approach(*stop)

    def wait(self, duration_s: float) -> None:
        """Raises StoppedError as soon as the caller asks for a stop."""
        clock = self.instrument.clock
        end_s = clock.monotonic_s() + duration_s
        while not self._stopped():
            if (left_s := end_s - clock.monotonic_s()) < 1e-6:
                return
            with interruptible():
                clock.sleep(min(left_s, _STOP_POLL_S))
        raise StoppedError("The capture was stopped.")

    def reconnect(self, cause: DeviceError) -> None:
        """Try for a minute to reopen the devices, and check that they have not changed."""
        self.wait(0)  # a move that the caller stopped is no fault
        if isinstance(cause, MotionError):
            raise cause
        self.report(Notice(f"{cause} Reopening the devices.", warning=True))
        before = self.instrument.camera.info.serial, self.instrument.camera.settings
        for pause_s in _REOPEN_PAUSES_S:
            self.wait(pause_s)
            try:
                with interruptible():
                    self.instrument = self._reopen()
                    referenced = self.instrument.stage.is_referenced()
                break
            except MotionError:  # while homing
                raise
            except DeviceError as error:
                cause = error
        else:
            raise DeviceError(f"The devices did not come back within a minute. {cause}")
        if not referenced:
            raise DeviceError(
                "The stage is no longer homed after reconnecting, and the profile does not set "
                "safe_to_home. Check that its path is clear, then run `odis stage home`."
            )
        if before != (self.instrument.camera.info.serial, self.instrument.camera.settings):
            raise DeviceError(
                "The camera came back with another serial number or other settings, so its "
                "frames would not match the earlier ones. Check it with `odis doctor`."
            )
        self._positioner = Positioner(self.instrument, self.planes)
        self.report(Notice("The devices are back."))

    def _shot(self, reached: Stop, exposure_s: float, average: int) -> Shot:
        first = self._frame(exposure_s)
        pixels, exposures = first.pixels, [first.exposure]
        if average > 1:
            total = pixels.astype(np.uint32)
            for _ in range(average - 1):
                frame = self._frame(exposure_s)
                total += frame.pixels
                exposures.append(frame.exposure)
            pixels = (total / average).astype(np.float32)
        record = PlaneRecord(
            position_mm=reached.position_mm,
            heading=1 if reached.heading > 0 else -1,
            exposures=tuple(exposures),
        )
        return Shot(pixels, record)

    def _frame(self, exposure_s: float) -> Frame:
        for _ in range(_FRAME_TRIES - 1):
            self.wait(0)
            try:
                return self._expose(exposure_s)
            except FrameError as error:
                self.report(Notice(f"{error} Taking the frame again.", warning=True))
        return self._expose(exposure_s)

    def _expose(self, exposure_s: float) -> Frame:
        with interruptible():
            return self.instrument.camera.expose(exposure_s)

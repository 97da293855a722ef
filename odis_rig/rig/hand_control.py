"""An open rig worked by hand: single frames, moves and captures, from any thread."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Lock

from odis_rig.acquire.events import Report, ignore
from odis_rig.acquire.exposure import meter_s
from odis_rig.acquire.placement import calibration_for, pair_planes
from odis_rig.acquire.planes import Plane, Positioner
from odis_rig.acquire.station import StoppedError
from odis_rig.core.camera import Frame
from odis_rig.core.errors import DeviceError, InputError, OdisError
from odis_rig.core.plan import Plan
from odis_rig.core.values import Pixels
from odis_rig.devices.interrupts import uninterrupted
from odis_rig.devices.protocols import refuse_out_of_range
from odis_rig.files.atomic import make_folder
from odis_rig.rig.capture import Saving, record
from odis_rig.rig.opening import Rig

_STOP_REPEAT_S = 0.1


class BusyError(OdisError):
    """One action at a time: a queued move could start long after it was asked for."""


@dataclass(frozen=True)
class StageState:
    position_mm: float | None = None
    """None where the stage is not homed, or does not answer."""
    plane: Plane | None = None
    fault: str | None = None


class HandControl:
    """Each action blocks its caller. Frames go on during a move, and `stop` ends any action."""

    def __init__(self, rig: Rig, exposure_s: float) -> None:
        self.rig = rig
        self.activity: str | None = None
        self.planes = pair_planes(rig.instrument)
        self.exposure_range_s = rig.instrument.camera.exposure_range_s()
        self.set_exposure(exposure_s)
        values = self._levels = calibration_for(
            self.planes, rig.instrument, exposure_s
        ).calibration.values
        self.black_dn = values.black_level_dn
        self.clip_dn = values.clip_level_dn or rig.instrument.camera.settings.max_dn
        self.axis = values.dispersion.axis
        self._one_action, self._one_exposure = Lock(), Lock()
        self._stopping, self._idle, self._camera_reserved = Event(), Event(), Event()
        self._idle.set()
        self._closed = False

    def frame(self) -> Frame | None:
        """Expose once. None while an action needs the camera, which never waits for a queue."""
        if self._camera_reserved.is_set():
            return None
        with self._one_exposure:
            if self._camera_reserved.is_set():
                return None
            return self.rig.instrument.camera.expose(self.exposure_s)

    def stage_state(self) -> StageState:
        stage, profile = self.rig.instrument.stage, self.rig.instrument.profile
        try:
            if not stage.is_referenced():
                return StageState()
            position_mm = stage.position_mm()
        except DeviceError as error:
            return StageState(fault=str(error))
        for plane in ("conjugate", "defocused"):
            if abs(position_mm - self.planes.position_mm(plane)) <= profile.stage.tolerance_mm:
                return StageState(position_mm, plane)
        return StageState(position_mm)

    def set_exposure(self, exposure_s: float) -> None:
        """For the next frames and captures. A capture under way keeps its own."""
        refuse_out_of_range(exposure_s, self.exposure_range_s)
        self.exposure_s = exposure_s

    def meter_exposure(self) -> None:
        """Choose the exposure from the light, with the prism where it stands."""

        def expose(trial_s: float) -> Pixels:
            self._refuse_if_stopped()
            return self.rig.instrument.camera.expose(trial_s).pixels

        with self._action("Metering"), self._camera():
            self.exposure_s = meter_s(
                Plan(scene="preview", exposure_s="auto"),
                expose,
                self.exposure_range_s,
                self._levels,
            )

    def jog(self, step_mm: float) -> None:
        with self._action("Moving"):
            stage = self.rig.instrument.stage
            target_mm = round(stage.position_mm() + step_mm, 6)
            self._refuse_if_stopped()
            stage.move_to(target_mm)

    def go_to(self, plane: Plane) -> None:
        """Arrive from the side that a capture does."""
        with self._action(f"Moving to the {plane} plane"):
            Positioner(self.rig.instrument, self.planes).go_to(plane)

    def home(self) -> None:
        """This ignores the soft limits, so the whole travel must be clear."""
        with self._action("Homing"):
            self.rig.instrument.stage.home()

    def reconnect(self) -> None:
        with self._action("Reconnecting"), self._camera():
            self.rig.reopen()

    def capture(self, plan: Plan, folder: Path, report: Report = ignore) -> Path:
        """Save one pair or sweep in `folder`, then return to the conjugate plane."""
        if plan.is_series:
            raise InputError("This plan is a series, which `record` captures.")
        with self._action("Capturing"):
            with self._camera():
                make_folder(folder)  # or a name with a dot would mean a file
                saving = Saving(output=folder)
                recording = record(self.rig, plan, saving, report=report, stop=self._stopping)
            self._refuse_if_stopped()
            self.activity = "Returning to the conjugate plane"
            Positioner(self.rig.instrument, self.planes).go_to("conjugate")
        return recording.pairs[0]

    def stop(self) -> None:
        """Halt the stage at once, and return when the action under way has ended."""
        self._stopping.set()
        self.rig.instrument.stage.stop()
        # A halt between two moves of one action finds nothing to halt.
        while not self._idle.wait(_STOP_REPEAT_S) and self._stopping.is_set():
            self.rig.instrument.stage.stop()

    def close(self) -> None:
        """Stop, and wait for the frame in progress, so that the rig can be closed."""
        self._closed = True
        with uninterrupted():
            with suppress(DeviceError):
                self.stop()
            self._idle.wait()
            self._camera_reserved.set()
            with self._one_exposure:
                pass

    def _refuse_if_stopped(self) -> None:
        if self._stopping.is_set() or self._closed:
            raise StoppedError("Stopped.")

    @contextmanager
    def _action(self, activity: str) -> Iterator[None]:
        if not self._one_action.acquire(blocking=False):
            raise BusyError("The rig is busy. Wait for it, or press Stop.")
        try:
            self._stopping.clear()
            self._idle.clear()
            self.activity = activity
            self._refuse_if_stopped()
            yield
        except (DeviceError, StoppedError):
            self._refuse_if_stopped()
            raise
        finally:
            self.activity = None
            self._idle.set()
            self._one_action.release()

    @contextmanager
    def _camera(self) -> Iterator[None]:
        self._camera_reserved.set()
        try:
            with self._one_exposure:
                self._refuse_if_stopped()
                yield
        finally:
            self._camera_reserved.clear()

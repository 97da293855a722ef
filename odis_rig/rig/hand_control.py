"""An open rig worked by hand: single frames, moves and captures, from any thread."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event, Lock
from typing import TypeVar

from odis_rig.acquire.events import Report, ignore
from odis_rig.acquire.exposure import meter_s
from odis_rig.acquire.placement import planes_of
from odis_rig.acquire.planes import Plane, Planes, Positioner
from odis_rig.acquire.sequencer import Sequencer
from odis_rig.acquire.station import Station, StoppedError
from odis_rig.analysis.alignment import dispersion_axis
from odis_rig.core.camera import Frame
from odis_rig.core.dispersion import Axis
from odis_rig.core.errors import DeviceError, InputError, OdisError
from odis_rig.core.pair import Pair
from odis_rig.core.plan import PAIR_PLANES, Plan
from odis_rig.core.values import Pixels
from odis_rig.devices.interrupts import uninterrupted
from odis_rig.devices.protocols import refuse_out_of_range
from odis_rig.files.atomic import make_folder
from odis_rig.rig.capture import Saving, record
from odis_rig.rig.opening import Rig
from odis_rig.rig.standing import Standing
from odis_rig.rig.watched_camera import WatchedCamera

_STOP_REPEAT_S = 0.1
_LAST_SHARE = 0.95
"""Progress rests here if a job takes more frames than expected."""
T = TypeVar("T")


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
        self.progress: float | None = None
        """The share of the activity that is done, where that is known."""
        self.newest_frame: Frame | None = None
        """Also of those that an action took."""
        self.exposure_range_s = rig.instrument.camera.exposure_range_s()
        self.set_exposure(exposure_s)
        self._standing = Standing.of(rig.instrument, exposure_s)
        self._seen_axis: Axis | None = None
        self._one_action, self._one_exposure = Lock(), Lock()
        self._stopping, self._idle = Event(), Event()
        self._idle.set()
        self._camera_claims: list[None] = []
        self._closed = self._waits_for_user = False

    def standing(self) -> Standing:
        """The calibration in force. A new one is taken up at once."""
        celsius = self.newest_frame.exposure.temperature_c if self.newest_frame else None
        if self._standing.is_outdated(celsius):
            with suppress(DeviceError):  # A lost camera has no settings to look it up by.
                self._standing = Standing.of(self.rig.instrument, self.exposure_s, celsius)
        return self._standing

    @property
    def planes(self) -> Planes:
        return self.standing().planes

    @property
    def black_dn(self) -> float:
        return self.standing().values.black_level_dn

    @property
    def clip_dn(self) -> float:
        return self.standing().values.clip_level_dn or self.rig.instrument.camera.settings.max_dn

    @property
    def known_axis(self) -> Axis | None:
        """Of the dispersion. None until a calibration or `find_axis` has shown it."""
        dispersion = self.standing().values.dispersion
        return self._seen_axis if dispersion.nominal else dispersion.axis

    @property
    def axis(self) -> Axis:
        return self.known_axis or "columns"

    def frame(self) -> Frame | None:
        """Expose once. None while an action needs the camera, which never waits for a queue."""
        if self._camera_claims:
            return None
        with self._one_exposure:
            if self._camera_claims:
                return None
            frame = self.newest_frame = self.rig.instrument.camera.expose(self.exposure_s)
            return frame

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
            self.refuse_if_stopped()
            return self.rig.instrument.camera.expose(trial_s).pixels

        with nullcontext() if self._waits_for_user else self._action("Metering"), self._camera():
            self.exposure_s = meter_s(
                Plan(scene="preview", exposure_s="auto"),
                expose,
                self.exposure_range_s,
                self.standing().values,
            )

    def jog(self, step_mm: float) -> None:
        with self._action("Moving"):
            stage = self.rig.instrument.stage
            target_mm = round(stage.position_mm() + step_mm, 6)
            self.refuse_if_stopped()
            stage.move_to(target_mm)

    def move_to(self, position_mm: float) -> None:
        with self._action("Moving"):
            self.rig.instrument.stage.move_to(position_mm)

    def go_to(self, plane: Plane) -> None:
        """Arrive from the side that a capture does."""
        with self._action(f"Moving to the {plane} plane"):
            Positioner(self.rig.instrument, self.planes).go_to(plane)

    def home(self) -> None:
        """This ignores the soft limits, so the whole travel must be clear."""
        with self._action("Homing"):
            self.rig.instrument.stage.home()

    def find_axis(self) -> None:
        """Compare a frame from each plane, and end at the conjugate one."""

        def frames() -> list[Pixels]:
            positioner, taken = Positioner(self.rig.instrument, self.planes), []
            for plane in ("defocused", "conjugate"):
                positioner.go_to(plane)
                taken.append(self.rig.instrument.camera.expose(self.exposure_s).pixels)
            return taken

        dispersed, pan = self.run("Finding the direction of dispersion", frames, frames=2)
        if not (axis := dispersion_axis(pan, dispersed)):
            raise InputError(
                "The picture has too little detail to show the direction of dispersion. Focus on "
                "a lit target with sharp edges, and try again."
            )
        self._seen_axis = axis

    def reconnect(self) -> None:
        with self._action("Reconnecting"), self._camera():
            self.rig.reopen()

    def capture(self, plan: Plan, folder: Path, report: Report = ignore) -> Path:
        """Save one pair or sweep in `folder`, then return to the conjugate plane."""
        if plan.is_series:
            raise InputError("This plan is a series, which `record` captures.")
        with self._action("Capturing"):
            planes = plan.plane_count(self.rig.instrument.profile.planes.count)
            with self._camera(), self._watched(planes * plan.average * plan.brackets):
                make_folder(folder)  # or a name with a dot would mean a file
                saving = Saving(output=folder)
                recording = record(self.rig, plan, saving, report=report, stop=self._stopping)
            self.refuse_if_stopped()
            self.activity = "Returning to the conjugate plane"
            Positioner(self.rig.instrument, self.planes).go_to("conjugate")
        return recording.pairs[0]

    def oscillate(self, deliver: Callable[[Pair], None]) -> None:
        """Take pair after pair, and save none. `stop` ends it, or an error of `deliver`."""

        def strokes() -> None:
            while True:
                plan = Plan(scene="Live colour", exposure_s=self.exposure_s, planes=PAIR_PLANES)
                instrument, stopped = self.rig.instrument, self._stopping.is_set
                planes = planes_of(plan, instrument)
                station = Station(instrument, planes, self.rig.reopen, ignore, stopped)
                sequencer = Sequencer(station, plan)
                while self.exposure_s == plan.exposure_s:
                    pairs: list[Pair] = []
                    sequencer.run(pairs.append)
                    deliver(sequencer.at_its_temperature(pairs.pop()))

        self.run("Live colour", strokes)

    def run(self, activity: str, job: Callable[[], T], *, frames: int | None = None) -> T:
        """Give the rig to a job, which `stop` ends at its next frame or move.

        `frames` is about how many it takes, by which `progress` is counted.
        """
        with self._action(activity), self._camera(), self._watched(frames):
            return job()

    def advance(self, share: float) -> None:
        """For a job of `run` that counts its own progress."""
        self.refuse_if_stopped()
        self.progress = (self.progress or 0) + float(share)

    def wait_for(self, done: Event) -> None:
        """Inside a job of `run`: free the camera for `frame` until the user has done something."""
        self._camera_claims.pop()
        self._one_exposure.release()
        self._waits_for_user = True
        try:
            while not done.wait(_STOP_REPEAT_S):
                self.refuse_if_stopped()
        finally:
            self._waits_for_user = False
            self._camera_claims.append(None)
            self._one_exposure.acquire()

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
            self._camera_claims.append(None)
            with self._one_exposure:
                pass

    def refuse_if_stopped(self) -> None:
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
            self.refuse_if_stopped()
            yield
        except (DeviceError, StoppedError):
            self.refuse_if_stopped()
            raise
        finally:
            self.activity = self.progress = None
            self._idle.set()
            self._one_action.release()

    @contextmanager
    def _camera(self) -> Iterator[None]:
        self._camera_claims.append(None)
        try:
            with self._one_exposure:
                self.refuse_if_stopped()
                yield
        finally:
            self._camera_claims.pop()

    @contextmanager
    def _watched(self, expected_frames: int | None) -> Iterator[None]:
        def count(frame: Frame) -> None:
            self.newest_frame = frame
            if expected_frames and not self._waits_for_user:
                self.progress = min((self.progress or 0) + 1 / expected_frames, _LAST_SHARE)

        rig, camera = self.rig, self.rig.instrument.camera
        watched = WatchedCamera(camera, self.refuse_if_stopped, count)
        rig.instrument = replace(rig.instrument, camera=watched)
        self.progress = 0.0 if expected_frames else None
        try:
            yield
        finally:
            if rig.instrument.camera is watched:  # A camera that was reopened has replaced it.
                rig.instrument = replace(rig.instrument, camera=camera)

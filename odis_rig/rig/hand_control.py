"""Manual control of an open rig: single frames, moves and captures, from any thread."""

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
from odis_rig.rig.calibration_state import CalibrationState
from odis_rig.rig.capture import Saving, record
from odis_rig.rig.opening import Rig
from odis_rig.rig.watched_camera import WatchedCamera

_STOP_REPEAT_S = 0.1
_LAST_SHARE = 0.95
"""Progress stays at this value if a job takes more frames than expected."""
T = TypeVar("T")


class BusyError(OdisError):
    """Another action is running. Actions are not queued, since a late move could surprise."""


@dataclass(frozen=True)
class StageState:
    """Where the stage is, as `HandControl.stage_state` reports it.

    Attributes
    ----------
    position_mm
        The stage's position in mm. None if the stage is not homed, or does not answer.
    plane
        ``"conjugate"`` or ``"defocused"`` if the stage is within its tolerance of that plane, and
        otherwise None. The defocused plane is that of a pair's dispersed frame.
    fault
        The error message if the stage does not answer, and otherwise None.
    """

    position_mm: float | None = None
    plane: Plane | None = None
    fault: str | None = None


class HandControl:
    """Control an open rig by hand, with single frames, moves and captures.

    The page of ``odis live`` uses this class. Its methods may be called from any thread.

    Parameters
    ----------
    rig
        An open rig, from `open_rig`.
    exposure_s
        The exposure to start with, in seconds.

    Raises
    ------
    OdisError
        If the exposure is outside the camera's range.

    Notes
    -----
    An *action* is a move, a capture or another call that occupies the rig. It returns when it has
    finished. Only one action runs at a time, and a second one raises `OdisError` at once. `frame`
    still works during a move, and `stop` ends any action.

    Another thread can follow an action through these attributes:

    - ``activity`` names the running action, or is None.
    - ``progress`` is the fraction of it that is done, or None if that is not known.
    - ``newest_frame`` is the latest frame from `frame`, `capture` or `run`, or None.

    ``exposure_s`` is the present exposure, and ``exposure_range_s`` is the camera's range.

    Examples
    --------
    >>> from odis_rig.rig.hand_control import HandControl
    >>> with odis.open_rig(simulate=True) as rig:
    ...     control = HandControl(rig, exposure_s=0.5)
    ...     control.jog(0.5)
    ...     print(control.stage_state().position_mm, control.frame().pixels.shape)
    5.5 (512, 512)
    """

    def __init__(self, rig: Rig, exposure_s: float) -> None:
        self.rig = rig
        self.activity: str | None = None
        self.progress: float | None = None
        self.newest_frame: Frame | None = None
        self.exposure_range_s = rig.instrument.camera.exposure_range_s()
        self.set_exposure(exposure_s)
        self._calibration_state = CalibrationState.of(rig.instrument, exposure_s)
        self._seen_axis: Axis | None = None
        self._one_action, self._one_exposure = Lock(), Lock()
        self._stopping, self._idle = Event(), Event()
        self._idle.set()
        self._camera_claims: list[None] = []
        self._closed = self._waits_for_user = False

    def calibration_state(self) -> CalibrationState:
        """Return the calibration in force, including any that was stored since the last call.

        Returns
        -------
        CalibrationState
            Its ``planes`` are those of a pair, its ``values`` are the calibrated values, and its
            ``in_force`` maps each routine's name to its stored result.
        """
        celsius = self.newest_frame.exposure.temperature_c if self.newest_frame else None
        if self._calibration_state.is_outdated(celsius):
            with suppress(DeviceError):  # The look-up needs a connected camera's settings.
                self._calibration_state = CalibrationState.of(
                    self.rig.instrument, self.exposure_s, celsius
                )
        return self._calibration_state

    @property
    def planes(self) -> Planes:
        """The two planes of a pair, as stage positions in mm."""
        return self.calibration_state().planes

    @property
    def black_dn(self) -> float:
        """The black level in force, in DN."""
        return self.calibration_state().values.black_level_dn

    @property
    def clip_dn(self) -> float:
        """The level at which pixels clip, in DN."""
        return (
            self.calibration_state().values.clip_level_dn
            or self.rig.instrument.camera.settings.max_dn
        )

    @property
    def known_axis(self) -> Axis | None:
        """The dispersion axis, or None until a calibration or `find_axis` has found it."""
        dispersion = self.calibration_state().values.dispersion
        return self._seen_axis if dispersion.nominal else dispersion.axis

    @property
    def axis(self) -> Axis:
        """The dispersion axis: ``"rows"``, or ``"columns"`` (horizontal, and the default)."""
        return self.known_axis or "columns"

    def frame(self) -> Frame | None:
        """Take one frame with the present exposure.

        Returns
        -------
        Frame or None
            The frame, whose ``pixels`` have the shape (rows, columns) and are in DN. None if an
            action is using the camera, or is waiting for it.

        Raises
        ------
        OdisError
            If the camera fails.
        """
        if self._camera_claims:
            return None
        with self._one_exposure:
            if self._camera_claims:
                return None
            frame = self.newest_frame = self.rig.instrument.camera.expose(self.exposure_s)
            return frame

    def stage_state(self) -> StageState:
        """Ask the stage where it is.

        Returns
        -------
        StageState
            The position and the plane. If the stage does not answer, it holds the error message.
        """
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
        """Set the exposure of the next frames. A capture keeps the exposure of its plan.

        Parameters
        ----------
        exposure_s
            The exposure in seconds.

        Raises
        ------
        OdisError
            If the exposure is outside the camera's range.
        """
        refuse_out_of_range(exposure_s, self.exposure_range_s)
        self.exposure_s = exposure_s

    def meter_exposure(self) -> None:
        """Set the exposure automatically from the light, without moving the prism.

        Raises
        ------
        OdisError
            If the rig is busy, the action is stopped, or the camera fails.
        """

        def expose(trial_s: float) -> Pixels:
            self.refuse_if_stopped()
            return self.rig.instrument.camera.expose(trial_s).pixels

        with nullcontext() if self._waits_for_user else self._action("Metering"), self._camera():
            self.exposure_s = meter_s(
                Plan(scene="preview", exposure_s="auto"),
                expose,
                self.exposure_range_s,
                self.calibration_state().values,
            )

    def jog(self, step_mm: float) -> None:
        """Move the stage by a distance. The backlash is not corrected.

        Parameters
        ----------
        step_mm
            The distance in mm. A negative one moves towards lower positions.

        Raises
        ------
        OdisError
            In the same cases as `move_to`.
        """
        with self._action("Moving"):
            stage = self.rig.instrument.stage
            target_mm = round(stage.position_mm() + step_mm, 6)
            self.refuse_if_stopped()
            stage.move_to(target_mm)

    def move_to(self, position_mm: float) -> None:
        """Move the stage to a position. The backlash is not corrected.

        Parameters
        ----------
        position_mm
            The stage position in mm.

        Raises
        ------
        OdisError
            If the position is outside the soft limits, the stage is not homed, the rig is busy, or
            the move is stopped or fails.
        """
        with self._action("Moving"):
            self.rig.instrument.stage.move_to(position_mm)

    def go_to(self, plane: Plane) -> None:
        """Move to a plane, arriving from the same side as a capture does.

        Parameters
        ----------
        plane
            ``"conjugate"`` for the plane of the PAN frame, or ``"defocused"`` for the plane of a
            pair's dispersed frame.

        Raises
        ------
        OdisError
            In the same cases as `move_to`.
        """
        with self._action(f"Moving to the {plane} plane"):
            Positioner(self.rig.instrument, self.planes).go_to(plane)

    def home(self) -> None:
        """Home the stage. Homing ignores the soft limits, so the stage's whole path must be clear.

        Raises
        ------
        OdisError
            If the rig is busy, or homing is stopped or fails.
        """
        with self._action("Homing"):
            self.rig.instrument.stage.home()

    def find_axis(self) -> None:
        """Find the dispersion axis by comparing a frame from each plane.

        The result is in `known_axis`. The prism ends at the conjugate plane.

        Raises
        ------
        OdisError
            If the scene has too little detail, the rig is busy, the action is stopped, or a device
            fails.
        """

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
        """Reopen the devices after one was disconnected, as `Rig.reopen` does.

        Raises
        ------
        OdisError
            If the rig is busy, or a device cannot be opened.
        """
        with self._action("Reconnecting"), self._camera():
            self.rig.reopen()

    def capture(self, plan: Plan, folder: Path, report: Report = ignore) -> Path:
        """Save one pair or sweep, and then return to the conjugate plane.

        Parameters
        ----------
        plan
            What to capture. It must not be a series.
        folder
            The folder for the file, as a ``Path``. It is created if necessary.
        report
            A function that is called with each event, as in `record`.

        Returns
        -------
        pathlib.Path
            The saved file, which is named after the scene and numbered.

        Raises
        ------
        OdisError
            If the plan is a series, the rig is busy, the capture is stopped, or `record` fails.
        """
        if plan.is_series:
            raise InputError("This plan is a series. Capture it with `record`.")
        with self._action("Capturing"):
            planes = plan.plane_count(self.rig.instrument.profile.planes.count)
            with self._camera(), self._watched(planes * plan.average * plan.brackets):
                make_folder(folder)  # otherwise a name with a dot would be taken as a file
                saving = Saving(output=folder)
                recording = record(self.rig, plan, saving, report=report, stop=self._stopping)
            self.refuse_if_stopped()
            self.activity = "Returning to the conjugate plane"
            Positioner(self.rig.instrument, self.planes).go_to("conjugate")
        return recording.pairs[0]

    def oscillate(self, deliver: Callable[[Pair], None]) -> None:
        """Capture pairs continuously, without checking or saving them.

        This runs until `stop` is called or `deliver` raises an exception.

        Parameters
        ----------
        deliver
            A function that is called with each `Pair`.

        Raises
        ------
        OdisError
            When it is stopped. It is also raised if the rig is busy, or a device fails.
        """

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
        """Run your own function as an action, with the rig reserved for it.

        `stop` ends the function at its next frame or move.

        Parameters
        ----------
        activity
            The name of the action, for the attribute ``activity``.
        job
            A function with no arguments, which uses the rig.
        frames
            About how many frames the job takes, from which ``progress`` is counted. By default, the
            progress is unknown unless the job calls `advance`.

        Returns
        -------
        object
            The value that `job` returns.

        Raises
        ------
        OdisError
            If the rig is busy, or the action is stopped.
        """
        with self._action(activity), self._camera(), self._watched(frames):
            return job()

    def advance(self, share: float) -> None:
        """Add to ``progress``, from inside a job of `run`.

        Parameters
        ----------
        share
            The fraction of the job that was done since the last call.

        Raises
        ------
        OdisError
            If `stop` has been called.
        """
        self.refuse_if_stopped()
        self.progress = (self.progress or 0) + float(share)

    def wait_for(self, done: Event) -> None:
        """Wait for the user, from inside a job of `run`. Meanwhile `frame` can use the camera.

        Parameters
        ----------
        done
            A ``threading.Event`` that ends the wait when it is set.

        Raises
        ------
        OdisError
            If `stop` is called during the wait.
        """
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
        """Stop the stage at once, and return when the running action has ended.

        Raises
        ------
        OdisError
            If the stage does not answer, or does not stop.
        """
        self._stopping.set()
        self.rig.instrument.stage.stop()
        # Repeat the stop: one that falls between two moves of an action has no effect.
        while not self._idle.wait(_STOP_REPEAT_S) and self._stopping.is_set():
            self.rig.instrument.stage.stop()

    def close(self) -> None:
        """Stop any action, and wait for the frame in progress. Call this before closing the rig."""
        self._closed = True
        with uninterrupted():
            with suppress(DeviceError):
                self.stop()
            self._idle.wait()
            self._camera_claims.append(None)
            with self._one_exposure:
                pass

    def refuse_if_stopped(self) -> None:
        """End a job of `run` if it has been told to stop.

        Raises
        ------
        OdisError
            If `stop` or `close` has been called.
        """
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

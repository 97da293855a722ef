"""Opens the devices of a profile, and closes them however the program ends."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from odis_rig.core.errors import DeviceError, InputError
from odis_rig.core.optics import Optics
from odis_rig.core.profile import SIMULATED, CameraProfile, Profile, StageProfile
from odis_rig.devices.clock import Clock, RealClock
from odis_rig.devices.instrument import Instrument
from odis_rig.devices.interrupts import ending_as_interrupt, interruptible, uninterrupted
from odis_rig.devices.protocols import Camera, Stage
from odis_rig.devices.registry import open_camera, open_stage
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.options import SimulationOptions
from odis_rig.store.calibration_files import history_of
from odis_rig.store.calibrations import conditions_of
from odis_rig.store.home import odis_home
from odis_rig.store.profiles import choose_profile

MayHome = bool | Callable[[], bool]
"""Whether the stage may be homed. A function is called only if homing is needed."""


@dataclass
class Rig:
    """An open rig, as `open_rig` gives it.

    Pass it to `capture_pair`, `record` or `Calibrator`. It is valid only inside the ``with`` block
    that opened it.

    Attributes
    ----------
    instrument
        The open devices. It has the rig's ``profile``, its ``camera`` (a `Camera`) and its
        ``stage`` (a `Stage`).
    bench
        The `SimulatedBench`, if the camera or the stage is simulated. Otherwise None.
    """

    instrument: Instrument
    bench: SimulatedBench | None
    _camera: ExitStack = field(default_factory=ExitStack, repr=False)
    _stage: ExitStack = field(default_factory=ExitStack, repr=False)

    @property
    def optics(self) -> Optics:
        """The bands and the prism's glasses, from the profile."""
        return self.instrument.profile.optics

    def reopen(self) -> Instrument:
        """Reconnect after a device was disconnected.

        The camera is always reopened. A stage that still answers stays open, because some
        controllers must be homed after each opening. A stage that is no longer homed is homed only
        if the profile has ``safe_to_home = true``.

        Returns
        -------
        Instrument
            The new value of `instrument`.

        Raises
        ------
        OdisError
            If a device cannot be opened. You may then call this method again.
        """
        profile, config_file = self.instrument.profile, self.instrument.profile.camera.config_file
        self._camera.close()
        # Micro-Manager loads the devices of one configuration together.
        if (config_file and config_file == profile.stage.config_file) or not self._stage_answers():
            self._stage.close()
            stage = connect_stage(profile, self.bench, self._stage)
            self.instrument = replace(self.instrument, stage=stage)
        camera = connect_camera(profile, self.bench, self._camera)
        self.instrument = replace(self.instrument, camera=camera)
        home_if_allowed(self.instrument.stage, profile, asked=False)
        return self.instrument

    def place_simulated_tile(self) -> None:
        """Put the simulated white tile where the newest white reference was measured.

        `open_rig` and `Calibrator.response` call this for you. It does nothing for a real camera,
        or with ``SimulationOptions(tile=False)``.
        """
        if not (self.bench and self.bench.options.tile and self.instrument.camera.info.simulated):
            return
        for one in history_of(conditions_of(self.instrument)).stored:
            if (result := one.record.result).kind == "response":
                field = one.record.conditions.settings.region
                self.bench.show(tile_field=field if result.response.tile else None)
                return

    def _stage_answers(self) -> bool:
        try:
            self.instrument.stage.position_mm()
        except DeviceError:
            return False
        return True


@contextmanager
def open_rig(
    profile: str | Path | Profile | None = None,
    *,
    simulate: bool = False,
    simulation: SimulationOptions | None = None,
    home: MayHome = False,
    check: Callable[[Instrument], object] | None = None,
) -> Iterator[Rig]:
    """Open a rig's camera and stage, for use in a ``with`` block.

    Leaving the block stops the stage and frees the camera. While a real rig is open, no other
    ``odis`` process can use its devices.

    Parameters
    ----------
    profile
        The name of a stored or bundled profile, the path of a profile file, or a loaded profile.
        The default is the only stored profile. With `simulate`, the default is the bundled profile
        ``simulated``, whose frames have 512 × 512 pixels.
    simulate
        Whether to use a simulated camera and stage. They take the profile's region, limits and
        planes. Their calibrations are stored separately from those of the real rig.
    simulation
        The simulated scene, lamp and rig. The default is ``SimulationOptions()``.
    home
        Whether to home the stage if it is not homed. Homing ignores the soft limits, so the stage's
        whole path must be clear. You may give a function that returns True or False, which is
        called only if homing is needed. With ``safe_to_home = true`` in the profile, the stage is
        homed without asking.
    check
        A function that is called with the open devices, before homing. It can raise an exception to
        refuse the rig before anything moves.

    Yields
    ------
    Rig
        The open rig.

    Raises
    ------
    OdisError
        If the profile is missing or wrong, a device is in use or cannot be opened, homing fails, or
        `simulation` has options for a rig that is not simulated.

    Notes
    -----
    In the main thread, any request to end the process also closes the rig. Ctrl-C leaves the block
    as ``KeyboardInterrupt``. Other requests, such as SIGTERM or a closed terminal, leave it as
    ``SystemExit``. A signal that your program handles itself is not affected.

    Examples
    --------
    >>> with odis.open_rig(simulate=True) as rig:  # for a real rig: odis.open_rig("my-profile")
    ...     position_mm = rig.instrument.stage.move_to(5.0)
    ...     frame = rig.instrument.camera.expose(0.5)
    >>> position_mm, frame.pixels.shape
    (5.0, (512, 512))
    """
    chosen = choose_profile(profile, simulate=simulate)
    with open_devices() as devices:
        devices.enter_context(claim(chosen.stage))
        devices.enter_context(claim(chosen.camera))
        bench = bench_for(chosen, simulation)
        if bench:  # simulated devices never disconnect, so `Rig.reopen` leaves them open
            devices.callback(bench.camera.close)
            devices.callback(bench.stage.close)
        of_camera, of_stage = devices.enter_context(ExitStack()), devices.enter_context(ExitStack())
        try:
            camera = connect_camera(chosen, bench, of_camera)
            stage = connect_stage(chosen, bench, of_stage)
        except DeviceError as error:
            raise type(error)(
                f"{error} To work without the hardware, add `simulate=True`; for other devices, "
                "run `odis init`."
            ) from None
        instrument = Instrument(chosen, camera, stage, clock_of(bench))
        if check:
            check(instrument)
        home_if_allowed(stage, chosen, asked=home)
        rig = Rig(instrument, bench, of_camera, of_stage)
        rig.place_simulated_tile()
        yield rig


@contextmanager
def open_devices() -> Iterator[ExitStack]:
    """Give a stack that is closed fully, even if the process is asked to end several times."""
    with ending_as_interrupt(), uninterrupted(), ExitStack() as devices, interruptible():
        yield devices


@contextmanager
def open_stage_alone(
    profile: Profile, simulation: SimulationOptions | None = None
) -> Iterator[Stage]:
    """Open only the stage, without homing it."""
    bench = bench_for(profile, simulation)
    with open_devices() as devices:
        devices.enter_context(claim(profile.stage))
        yield connect_stage(profile, bench if profile.stage.driver == SIMULATED else None, devices)


def home_if_allowed(stage: Stage, profile: Profile, *, asked: MayHome) -> None:
    safe = profile.stage.safe_to_home
    if (safe or asked) and not stage.is_referenced() and (safe or not callable(asked) or asked()):
        stage.home()


def bench_for(profile: Profile, options: SimulationOptions | None) -> SimulatedBench | None:
    if SIMULATED in (profile.camera.driver, profile.stage.driver):
        clock = None if profile.wholly_simulated else RealClock()
        return SimulatedBench(profile, options or SimulationOptions(), clock=clock)
    if options not in (None, SimulationOptions()):
        raise InputError(
            f"The rig {profile.name} is real, so the options of a simulation do not apply. "
            "MayHome them out, or add `simulate=True`."
        )
    return None


@contextmanager
def claim(device: CameraProfile | StageProfile) -> Iterator[None]:
    """Lock a device for this process. The lock is per device, so it holds across profiles."""
    if device.driver == SIMULATED:
        yield
        return
    if isinstance(device, CameraProfile):
        kind, identity = "camera", f"{device.driver} {device.serial} {device.config_file}"
    elif device.port:
        port = device.port.upper() if os.name == "nt" else os.path.realpath(device.port)
        kind, identity = "stage", port
    else:
        kind, identity = "stage", f"{device.driver} {device.config_file}"
    folder = odis_home() / "locks"
    lock = FileLock(folder / f"{kind}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise DeviceError(
            f"The {kind} is in use by another odis process. Wait for it, or press Ctrl-C in its "
            "window, which also stops the stage."
        ) from None
    except OSError as error:
        raise DeviceError(
            f"Cannot lock the {kind} in {folder}: {error.strerror}. "
            "Set ODIS_HOME to a folder that you can write to."
        ) from None
    try:
        yield
    finally:
        lock.release()


def connect_camera(profile: Profile, bench: SimulatedBench | None, devices: ExitStack) -> Camera:
    if bench and profile.camera.driver == SIMULATED:
        return bench.camera
    return devices.enter_context(closing(open_camera(profile.camera, clock_of(bench))))


def connect_stage(profile: Profile, bench: SimulatedBench | None, devices: ExitStack) -> Stage:
    if bench and profile.stage.driver == SIMULATED:
        return bench.stage
    stage = devices.enter_context(closing(open_stage(profile.stage, clock_of(bench))))
    if bench:
        bench.carriage.follow(stage.position_mm)
    return stage


def clock_of(bench: SimulatedBench | None) -> Clock:
    return bench.clock if bench else RealClock()

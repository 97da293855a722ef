"""Opening the devices of a profile, and making sure that they are closed."""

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

Leave = bool | Callable[[], bool]
"""Whether the stage may be homed. A function is asked only when homing is needed."""


@dataclass
class Rig:
    instrument: Instrument
    bench: SimulatedBench | None
    """Present where the camera or the stage is simulated."""
    _camera: ExitStack = field(default_factory=ExitStack, repr=False)
    _stage: ExitStack = field(default_factory=ExitStack, repr=False)

    @property
    def optics(self) -> Optics:
        """The profile's wavelengths and glasses."""
        return self.instrument.profile.optics

    def reopen(self) -> Instrument:
        """Reconnect after a device dropped out, and return the new `instrument`.

        A stage that still answers stays open, since opening costs some their reference. It homes
        only where the profile allows. After a DeviceError it may be called again.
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
        """As at a real bench, the tile stays where the newest white reference was measured."""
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
    home: Leave = False,
    check: Callable[[Instrument], object] | None = None,
) -> Iterator[Rig]:
    """Open a rig for this process alone. Leaving stops the stage and frees the camera.

    So does any request to end the process, if the block is in the main thread.
    A stage with no reference is homed if `home` asks for it, or the profile calls it safe.
    `check` comes first, so that what it refuses moves nothing.
    """
    chosen = choose_profile(profile, simulate=simulate)
    with open_devices() as devices:
        devices.enter_context(claim(chosen.stage))
        devices.enter_context(claim(chosen.camera))
        bench = bench_for(chosen, simulation)
        if bench:  # its devices never drop out, so they outlast `Rig.reopen`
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
    """A stack that is closed however the process is asked to end, and however often."""
    with ending_as_interrupt(), uninterrupted(), ExitStack() as devices, interruptible():
        yield devices


@contextmanager
def open_stage_alone(
    profile: Profile, simulation: SimulationOptions | None = None
) -> Iterator[Stage]:
    """Open the stage as it stands, with no camera and no homing."""
    bench = bench_for(profile, simulation)
    with open_devices() as devices:
        devices.enter_context(claim(profile.stage))
        yield connect_stage(profile, bench if profile.stage.driver == SIMULATED else None, devices)


def home_if_allowed(stage: Stage, profile: Profile, *, asked: Leave) -> None:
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
            "Leave them out, or add `simulate=True`."
        )
    return None


@contextmanager
def claim(device: CameraProfile | StageProfile) -> Iterator[None]:
    """Locks go by device, so two profiles of one rig exclude each other too."""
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

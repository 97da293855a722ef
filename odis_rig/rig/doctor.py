"""Checks a whole rig for `odis doctor`. A failed check does not hide the others."""

import json
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from typing import Any

from odis_rig import __version__
from odis_rig.core.calibration import Part
from odis_rig.core.camera import CameraSettings, DeviceInfo
from odis_rig.core.errors import DeviceError, OdisError
from odis_rig.core.profile import Profile
from odis_rig.devices.clock import Clock
from odis_rig.devices.contract import (
    CAMERA_CONTRACT,
    STAGE_CONTRACT,
    InconclusiveError,
    departure_from_linearity,
)
from odis_rig.devices.instrument import Instrument
from odis_rig.devices.protocols import Camera, Stage
from odis_rig.devices.stages.controller import how_to_home
from odis_rig.files.atomic import write_text
from odis_rig.rig import opening
from odis_rig.rig.checks import RigCheck, check_disk, check_port, check_sdk, check_usb_buffer
from odis_rig.rig.opening import claim
from odis_rig.simulation.bench import SimulatedBench
from odis_rig.simulation.options import SimulationOptions
from odis_rig.store.calibrations import calibration_in_force
from odis_rig.store.profiles import choose_profile

_LINEAR_WITHIN = 0.02
_USUAL_EXPOSURE_S = 0.5
_NEEDED_CALIBRATIONS = (Part.DARK, Part.NOISE, Part.CONJUGATE, Part.DISPERSION, Part.FLAT)


@dataclass
class Examination:
    checks: list[RigCheck] = field(default_factory=list)
    profile: Profile | None = None
    camera: DeviceInfo | None = None
    settings: CameraSettings | None = None
    stage: DeviceInfo | None = None

    @property
    def passed(self) -> bool:
        return all(check.outcome != "failed" for check in self.checks)

    @property
    def simulated(self) -> bool:
        return any(info and info.simulated for info in (self.camera, self.stage))

    def as_report(self) -> dict[str, object]:
        records = {name: getattr(self, name) for name in ("profile", "camera", "settings", "stage")}
        return {
            "format": "odis hardware report",
            "version": 1,
            "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "passed": self.passed,
            "simulated": self.simulated,
            "checks": [asdict(check) for check in self.checks],
            "software": {
                "odis": __version__,
                "system": platform.platform(),
                "python": platform.python_version(),
                **{package: version(package) for package in ("numpy", "pyserial")},
            },
            **{name: each and each.model_dump(mode="json") for name, each in records.items()},
        }

    def write(self, path: Path, *, overwrite: bool) -> None:
        write_text(json.dumps(self.as_report(), indent=2) + "\n", path, overwrite=overwrite)


def examine(
    profile: str | Path | Profile | None = None,
    *,
    simulate: bool = False,
    simulation: SimulationOptions | None = None,
    hardware: bool = False,
    home: opening.MayHome = False,
    on_check: Callable[[RigCheck], None] = lambda check: None,
) -> Examination:
    """Run all checks. The stage moves only for `home`, or for the device tests of `hardware`."""
    doctor = _Doctor(on_check)
    chosen, bench = None, None
    with doctor.checking("profile"):
        chosen = choose_profile(profile, simulate=simulate)
        bench = opening.bench_for(chosen, simulation)
        doctor.found.profile = chosen
        doctor.add(RigCheck("profile", "ok", chosen.name))
    for check in (check_sdk(chosen), check_usb_buffer(chosen), check_port(chosen), check_disk()):
        doctor.add(check)
    if chosen and doctor.outcome("profile") == "ok":
        with opening.open_devices() as devices:
            camera = doctor.open_camera(chosen, bench, devices)
            stage = doctor.open_stage(chosen, bench, devices)
            if stage:
                doctor.check_homing(stage, chosen, home or (hardware and chosen.stage.safe_to_home))
            if camera and stage:
                doctor.check_calibration(Instrument(chosen, camera, stage, opening.clock_of(bench)))
            if hardware and camera:
                doctor.run(CAMERA_CONTRACT, camera, chosen, opening.clock_of(bench))
            if hardware and stage:
                doctor.run_on_stage(stage, chosen, opening.clock_of(bench))
    return doctor.found


class _Doctor:
    def __init__(self, on_check: Callable[[RigCheck], None]) -> None:
        self.found = Examination()
        self._on_check = on_check

    def add(self, check: RigCheck) -> None:
        self.found.checks.append(check)
        self._on_check(check)

    def outcome(self, name: str) -> str:
        return next(check.outcome for check in self.found.checks if check.name == name)

    @contextmanager
    def checking(self, name: str) -> Iterator[None]:
        try:
            yield
        except InconclusiveError as error:
            self.add(RigCheck(name, "skipped", str(error)))
        except OdisError as error:
            self.add(RigCheck(name, "failed", str(error)))

    def open_camera(
        self, profile: Profile, bench: SimulatedBench | None, devices: ExitStack
    ) -> Camera | None:
        if self.outcome("SDK") == "failed":
            return None
        with self.checking("camera"):
            devices.enter_context(claim(profile.camera))
            camera = opening.connect_camera(profile, bench, devices)
            info, settings = self.found.camera, self.found.settings = camera.info, camera.settings
            rows, columns = settings.frame_shape
            frames = f"{columns} × {rows} px, up to {settings.max_dn} DN"
            self.add(RigCheck("camera", "ok", f"{info.model} {info.serial}, {frames}"))
            self._check_linearity(camera)
            return camera
        return None

    def open_stage(
        self, profile: Profile, bench: SimulatedBench | None, devices: ExitStack
    ) -> Stage | None:
        if self.outcome("port") == "failed":
            return None
        with self.checking("stage"):
            devices.enter_context(claim(profile.stage))
            stage = opening.connect_stage(profile, bench, devices)
            self.found.stage = stage.info
            self.add(RigCheck("stage", "ok", f"{stage.info.model} {stage.info.serial}".strip()))
            return stage
        return None

    def check_homing(self, stage: Stage, profile: Profile, may_home: opening.MayHome) -> None:
        with self.checking("homing"):
            if may_home:
                opening.home_if_allowed(stage, profile, asked=may_home)
            if "reference" in stage.info.unverified:
                detail = (
                    "This driver cannot tell whether the stage is homed. After each power-up, "
                    "run `odis stage home`."
                )
                self.add(RigCheck("homing", "warning", detail))
            elif stage.is_referenced():
                self.add(RigCheck("homing", "ok", f"homed, and at {stage.position_mm():.3f} mm"))
            elif profile.stage.safe_to_home:
                self.add(RigCheck("homing", "ok", "it will be homed before its first move"))
            else:
                detail = f"The stage is not homed. {how_to_home(profile.stage)}"
                self.add(RigCheck("homing", "warning", detail))

    def check_calibration(self, instrument: Instrument) -> None:
        with self.checking("calibration"):
            travel_mm = instrument.profile.planes.travel_mm
            in_force = calibration_in_force(
                instrument, exposure_s=_USUAL_EXPOSURE_S, travel_mm=travel_mm
            )
            sources = in_force.calibration.values.sources
            lacking = [k for k in _NEEDED_CALIBRATIONS if sources.get(k, "nominal") == "nominal"]
            if lacking:
                detail = f"Not measured for these settings: {', '.join(lacking)}."
                self.add(RigCheck("calibration", "warning", f"{detail} Run `odis calibrate`."))
            else:
                self.add(RigCheck("calibration", "ok", ", ".join(_NEEDED_CALIBRATIONS)))

    def run_on_stage(self, stage: Stage, profile: Profile, clock: Clock) -> None:
        with self.checking("stage contract"):
            if not stage.is_referenced():
                raise DeviceError(f"This check needs a homed stage. {how_to_home(profile.stage)}")
            for clause in STAGE_CONTRACT:
                if self.run([clause], stage, profile, clock) == "failed":
                    break  # something may be in the way

    def run(self, clauses: Sequence[Callable[..., str]], *arguments: Any) -> str:
        """Return the last clause's outcome."""
        for clause in clauses:
            name = clause.__name__.replace("_", " ")
            with self.checking(name):
                self.add(RigCheck(name, "ok", clause(*arguments)))
        return self.found.checks[-1].outcome

    def _check_linearity(self, camera: Camera) -> None:
        with self.checking("linearity"):
            departure = departure_from_linearity(camera)
            if departure <= _LINEAR_WITHIN:
                self.add(RigCheck("linearity", "ok", f"within {departure:.1%} of a straight line"))
            else:
                detail = (
                    f"The signal departs from a straight line by {departure:.1%}. Use a still "
                    "scene and a lamp that does not flicker. If that does not help, switch off "
                    "the camera's gamma and automatic controls."
                )
                self.add(RigCheck("linearity", "warning", detail))

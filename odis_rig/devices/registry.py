"""Finds drivers by name: the built-in ones, and those from other packages' entry points."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from odis_rig.core.errors import DeviceError, ProfileError
from odis_rig.core.profile import SIMULATED, CameraProfile, StageProfile
from odis_rig.devices.clock import Clock
from odis_rig.devices.protocols import Camera, Stage
from odis_rig.devices.stages.guard import GuardedStage

Kind = Literal["camera", "stage"]

_BUILT_IN: dict[Kind, dict[str, str]] = {
    "camera": {
        "spinnaker": "spinnaker.camera:SpinnakerCamera",
        "micromanager": "micromanager.camera:MicroManagerCamera",
    },
    "stage": {
        "apt": "stages.apt:AptController",
        "zaber": "stages.zaber:ZaberController",
        "smc100": "stages.newport:Smc100Controller",
        "conex": "stages.newport:ConexController",
        "gcs2": "stages.gcs2:Gcs2Controller",
        "grbl": "stages.grbl:GrblController",
        "text": "stages.text:TextController",
        "micromanager": "micromanager.stage:MicroManagerController",
    },
}


def _drivers(kind: Kind) -> dict[str, EntryPoint]:
    group = f"odis_rig.{kind}s"
    drivers = {
        name: EntryPoint(name, f"odis_rig.devices.{target}", group)
        for name, target in _BUILT_IN[kind].items()
    }
    for offered in entry_points(group=group):
        drivers.setdefault(offered.name.lower(), offered)
    return drivers


def driver_names(kind: Kind) -> list[str]:
    return [*_drivers(kind), SIMULATED]


def check_driver_name(kind: Kind, name: str) -> None:
    if name not in (names := driver_names(kind)):
        raise ProfileError(f"There is no {kind} driver named {name!r}. Use: {', '.join(names)}.")


def _load(kind: Kind, name: str) -> Any:
    check_driver_name(kind, name)
    try:
        return _drivers(kind)[name].load()
    except (ImportError, AttributeError) as error:
        raise DeviceError(
            f"The {kind} driver {name!r} cannot be loaded: {error}. Reinstall its package."
        ) from error


def open_camera(profile: CameraProfile, clock: Clock) -> Camera:
    camera: Camera = _load("camera", profile.driver)(profile, clock)
    return camera


def open_stage(profile: StageProfile, clock: Clock) -> Stage:
    return GuardedStage(_load("stage", profile.driver)(profile, clock), profile, clock)

"""One Micro-Manager core for each configuration, which the camera and the stage may share."""

import importlib
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from odis_rig.core.camera import DeviceInfo
from odis_rig.core.errors import DeviceError, ProfileError
from odis_rig.core.profile import DriverOptions
from odis_rig.devices.openmp import preload_torch_openmp

_DEMO_LIBRARY = "DemoCamera"
_SERIAL_PROPERTIES = ("Serial Number", "SerialNumber", "CameraID")
_cores: dict[Path, Any] = {}
_users: Counter[Path] = Counter()


def load_pymmcore() -> Any:
    preload_torch_openmp()  # its FLIR adapter loads Spinnaker
    try:
        return importlib.import_module("pymmcore_plus")
    except ImportError:
        raise DeviceError(
            "The micromanager driver needs pymmcore-plus, which is not installed. In your clone "
            'of odis, run `python -m pip install ".[micromanager]"`, then `mmcore install` for '
            "the device adapters."
        ) from None


@contextmanager
def core_errors(action: str, kind: type[DeviceError] = DeviceError) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, OSError) as error:
        raise kind(
            f"Micro-Manager failed to {action}: {error}. Check that the device works in "
            "Micro-Manager with this configuration, then close Micro-Manager."
        ) from None


@contextmanager
def shared_core(config_file: Path | None) -> Iterator[Any]:
    if config_file is None or not config_file.is_file():
        absent = f" There is no file {config_file}." if config_file else ""
        raise ProfileError(
            "The micromanager driver needs config_file in the profile: "
            f"a hardware configuration saved by Micro-Manager.{absent}"
        )
    path = config_file.resolve()
    _users[path] += 1
    try:
        if path not in _cores:
            _cores[path] = load_pymmcore().CMMCorePlus()
            with core_errors(f"load {path}"):
                _cores[path].loadSystemConfiguration(str(path))
        yield _cores[path]
    finally:
        _users[path] -= 1
        if not _users[path] and path in _cores:
            with suppress(DeviceError), core_errors("close"):
                _cores.pop(path).unloadAllDevices()


def set_property(core: Any, label: str, name: str, value: object) -> None:
    with core_errors(f"set {name} of {label} to {value}"):
        core.setProperty(label, name, value)
    check_property(core, label, name, value)


def check_property(core: Any, label: str, name: str, value: object) -> None:
    """Read a property back, because a write to a locked one is ignored silently."""
    wanted, held = (
        str(int(value) if isinstance(value, bool) else value),
        core.getProperty(label, name),
    )
    with suppress(ValueError):  # a device may round a number
        if math.isclose(float(held), float(wanted), rel_tol=0.01, abs_tol=0.05):
            return
    if held != wanted:
        raise ProfileError(
            f"Micro-Manager's {label} keeps {name} at {held}, where {wanted} is needed. Another "
            "property may lock it: check that in Micro-Manager, or correct the profile."
        )


def set_up_device(core: Any, label: str, kind: str, properties: DriverOptions) -> DeviceInfo:
    if not label:
        raise ProfileError(f"The Micro-Manager configuration has no default {kind}. Choose one.")
    for name, value in properties.items():
        if not core.hasProperty(label, name):
            known = ", ".join(core.getDevicePropertyNames(label))
            raise ProfileError(f"Micro-Manager's {kind} has no property {name}. It has: {known}.")
        set_property(core, label, name, value)
    library = core.getDeviceLibrary(label)
    serials = [name for name in _SERIAL_PROPERTIES if core.hasProperty(label, name)]
    return DeviceInfo(
        driver="micromanager",
        model=f"{library} {core.getDeviceName(label)}",
        serial=core.getProperty(label, serials[0]) if serials else "",
        simulated=library == _DEMO_LIBRARY,
    )

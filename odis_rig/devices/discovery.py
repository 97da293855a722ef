"""Lists the connected cameras and serial ports, without opening any of them."""

from dataclasses import dataclass

from odis_rig.core.camera import DeviceInfo
from odis_rig.core.errors import DeviceError
from odis_rig.devices.spinnaker.sdk import find_cameras


@dataclass(frozen=True)
class Discovery:
    cameras: list[DeviceInfo]
    camera_trouble: str | None
    """The reason why the search for FLIR cameras failed, if it did."""
    ports: dict[str, str] | None


def list_ports() -> dict[str, str] | None:
    """Return each port's description, or None if the system cannot list its ports."""
    try:
        from serial.tools.list_ports import comports  # even the import makes system calls

        return {port.device: port.description for port in sorted(comports())}
    except Exception:  # a missing system call, or one odd device, surfaces as almost any type
        return None


def describe_ports(ports: dict[str, str] | None) -> str:
    if ports is None:
        return "this system cannot list them"
    named = (port if text == "n/a" else f"{port} ({text})" for port, text in ports.items())
    return ", ".join(named) or "none"


def discover() -> Discovery:
    try:
        return Discovery(find_cameras(), None, list_ports())
    except DeviceError as error:
        return Discovery([], str(error), list_ports())

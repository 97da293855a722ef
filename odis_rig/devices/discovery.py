"""What is plugged in. Nothing here opens a port or starts a camera."""

from dataclasses import dataclass

from odis_rig.core.camera import DeviceInfo
from odis_rig.core.errors import DeviceError
from odis_rig.devices.spinnaker.sdk import find_cameras


@dataclass(frozen=True)
class Discovery:
    cameras: list[DeviceInfo]
    camera_trouble: str | None
    """Why FLIR cameras could not be looked for."""
    ports: dict[str, str] | None


def list_ports() -> dict[str, str] | None:
    """Each port's description. None where the system cannot list them; they may still open."""
    try:
        from serial.tools.list_ports import comports  # even this calls on the system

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

"""The checks of `odis doctor` that need no open device."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from odis_rig.core.errors import DeviceError
from odis_rig.core.profile import SIMULATED, Profile
from odis_rig.devices.discovery import describe_ports, list_ports
from odis_rig.devices.micromanager.core import load_pymmcore
from odis_rig.devices.spinnaker import sdk
from odis_rig.devices.stages.link import GRANT_PORT_ACCESS, missing_port_advice
from odis_rig.store.home import odis_home

_LOW_DISK_GB = 5.0
_FULL_CUBE_GB = 0.35


@dataclass(frozen=True)
class RigCheck:
    name: str
    outcome: Literal["ok", "skipped", "warning", "failed"]
    detail: str
    """What the check found, and how to fix any problem."""


def check_sdk(profile: Profile | None) -> RigCheck:
    """Check that the drivers' libraries load. With no profile, assume a FLIR camera."""
    drivers = {profile.camera.driver, profile.stage.driver} if profile else {"spinnaker"}
    loaders = {"spinnaker": sdk.load_pyspin, "micromanager": load_pymmcore}
    try:
        loaded = [load().__name__ for driver, load in loaders.items() if driver in drivers]
    except DeviceError as error:
        return RigCheck("SDK", "failed", str(error))
    if not loaded:
        return RigCheck("SDK", "skipped", "this rig needs none")
    return RigCheck("SDK", "ok", f"{' and '.join(loaded)} can be loaded")


def check_usb_buffer(profile: Profile | None) -> RigCheck:
    if profile and profile.camera.driver != "spinnaker":
        return RigCheck("USB buffer", "skipped", "it concerns only FLIR cameras")
    granted_mb = sdk.usb_buffer_mb()
    if granted_mb is None:
        return RigCheck("USB buffer", "ok", "this system sets no limit")
    if granted_mb >= sdk.ADVISED_USB_BUFFER_MB:
        return RigCheck("USB buffer", "ok", f"{granted_mb} MB")
    detail = f"Linux grants USB only {granted_mb} MB (usbfs), so frames may be lost."
    return RigCheck("USB buffer", "warning", f"{detail} {sdk.RAISE_USB_BUFFER}")


def check_port(profile: Profile | None) -> RigCheck:
    ports = list_ports()
    listing = f"Serial ports here: {describe_ports(ports)}."
    if not (profile and profile.stage.port) or profile.stage.driver == SIMULATED:
        return RigCheck("port", "skipped", f"none is in use. {listing}")
    port = profile.stage.port
    on_windows = sys.platform == "win32"
    if on_windows and ports is None:
        return RigCheck("port", "skipped", f"{port} is checked when it is opened. {listing}")
    if not (port.upper() in (ports or ()) if on_windows else Path(port).exists()):
        detail = f"There is no port {port}. {missing_port_advice(profile.stage.driver)}"
        return RigCheck("port", "failed", f"{detail} Or correct stage.port. {listing}")
    if not (on_windows or os.access(port, os.R_OK | os.W_OK)):
        return RigCheck(
            "port", "failed", f"You have no permission to use {port}. {GRANT_PORT_ACCESS}"
        )
    return RigCheck("port", "ok", f"you may use {port}")


def check_disk() -> RigCheck:
    home = odis_home().absolute()
    nearest = next(folder for folder in (home, *home.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        detail = f"Calibrations cannot be stored in {home}. Set ODIS_HOME to another folder."
        return RigCheck("disk", "failed", detail)
    if not os.access(Path.cwd(), os.W_OK):
        return RigCheck("disk", "warning", "This folder is read-only. Capture in another one.")
    free_gb = shutil.disk_usage(Path.cwd()).free / 1e9
    if free_gb >= _LOW_DISK_GB:
        return RigCheck("disk", "ok", f"{free_gb:.0f} GB free")
    detail = f"Only {free_gb:.1f} GB is free here, and a full-size cube takes {_FULL_CUBE_GB} GB."
    return RigCheck("disk", "warning", f"{detail} Free some space, or capture on another disk.")

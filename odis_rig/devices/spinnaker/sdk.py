"""Loading PySpin, finding cameras, and putting the SDK's errors into words."""

import importlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from odis_rig.core.camera import DeviceInfo
from odis_rig.core.errors import DeviceError
from odis_rig.devices.openmp import preload_torch_openmp

USB_BUFFER_FILE = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")
ADVISED_USB_BUFFER_MB = 1000
RAISE_USB_BUFFER = (
    f"Run `echo {ADVISED_USB_BUFFER_MB} | sudo tee {USB_BUFFER_FILE.as_posix()}`. To keep it, add "
    f"usbcore.usbfs_memory_mb={ADVISED_USB_BUFFER_MB} to the kernel's command line."
)
CHECK_THE_CAMERA = (
    "Check that it is in a USB 3 port, and that no other program, such as SpinView, has it open."
)
_INSTALL = (
    "Install Teledyne FLIR's Spinnaker SDK, then `pip install` the spinnaker_python wheel that "
    f"comes with it, of the same version and for Python {sys.version_info[0]}.{sys.version_info[1]}"
    " (where there is none, use Python 3.10). The package `pyspin` on PyPI is unrelated."
)


def load_pyspin() -> Any:
    preload_torch_openmp()
    try:
        pyspin = importlib.import_module("PySpin")
    except Exception as error:  # a binary mismatch surfaces as almost any type
        raise DeviceError(_why_unloadable(error)) from None
    if not hasattr(pyspin, "System"):
        raise DeviceError(
            f"The module named PySpin is not FLIR's. Run `pip uninstall pyspin`. {_INSTALL}"
        )
    return pyspin


def _why_unloadable(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "PySpin":
        return f"PySpin, which FLIR cameras need, is not installed. {_INSTALL}"
    if any(word in str(error).lower() for word in ("numpy", "_array_api")):
        return (
            f"This PySpin was built for another NumPy than {np.__version__} ({error}). "
            "Install a newer Spinnaker SDK and its wheel. To keep this one, go to your clone of "
            'odis and run `python -m pip install . "numpy<2"`. With the dot, pip also chooses '
            "versions of OpenCV and the other packages that work with NumPy 1."
        )
    return f"PySpin is installed, but cannot load the SDK's libraries ({error}). {_INSTALL}"


def usb_buffer_mb() -> int | None:
    """Return Linux's memory limit for USB transfers, or None if there is no limit."""
    try:
        return int(USB_BUFFER_FILE.read_text()) or None
    except OSError:
        return None


@contextmanager
def sdk_errors(pyspin: Any, action: str, remedy: str = CHECK_THE_CAMERA) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # The SDK cannot close while a traceback still refers to the camera.
        traceback.clear_frames(error.__traceback__)
        if isinstance(error, pyspin.SpinnakerException):
            raise DeviceError(f"The FLIR camera failed to {action}: {error}. {remedy}") from None
        raise


@contextmanager
def camera_list(pyspin: Any) -> Iterator[Any]:
    with sdk_errors(pyspin, "appear"):
        system = pyspin.System.GetInstance()
    try:
        with sdk_errors(pyspin, "appear"):
            cameras = system.GetCameras()
        try:
            yield cameras
        finally:
            cameras.Clear()
    finally:
        with sdk_errors(pyspin, "close"):
            system.ReleaseInstance()


def describe_cameras(pyspin: Any, cameras: Any) -> list[DeviceInfo]:
    """List the cameras from the host's records, without disturbing one that is in use."""

    def text(index: int, name: str) -> str:
        camera = cameras.GetByIndex(index)
        return str(pyspin.CStringPtr(camera.GetTLDeviceNodeMap().GetNode(name)).GetValue())

    with sdk_errors(pyspin, "identify itself"):
        return [
            DeviceInfo(
                driver="spinnaker",
                model=text(index, "DeviceModelName"),
                serial=text(index, "DeviceSerialNumber"),
                simulated=getattr(pyspin, "SIMULATED", False),
            )
            for index in range(cameras.GetSize())
        ]


def find_cameras() -> list[DeviceInfo]:
    pyspin = load_pyspin()
    with camera_list(pyspin) as cameras:
        return describe_cameras(pyspin, cameras)


def choose_camera(found: list[DeviceInfo], serial: str | None) -> DeviceInfo:
    matches = [info for info in found if serial in (None, info.serial)]
    if len(matches) == 1:
        return matches[0]
    if not found:
        raise DeviceError(f"No FLIR camera is connected. {CHECK_THE_CAMERA}")
    cause = f"No FLIR camera has the serial {serial}" if serial else "There are several cameras"
    listing = ", ".join(f"{info.serial} ({info.model})" for info in found)
    raise DeviceError(f"{cause}. Set camera.serial in the profile to one of: {listing}.")

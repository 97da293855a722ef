"""The default camera of a Micro-Manager configuration."""

from contextlib import ExitStack
from typing import Any

import numpy as np

from odis_rig.core.camera import CameraSettings, Exposure, Frame, Region
from odis_rig.core.errors import DeviceError, FrameError, ProfileError
from odis_rig.core.profile import CameraProfile
from odis_rig.devices.clock import Clock
from odis_rig.devices.micromanager.core import core_errors, set_up_device, shared_core
from odis_rig.devices.protocols import refuse_out_of_range

_ASSUMED_RANGE_S = (10e-6, 600.0)
"""For adapters that state none."""
_RECORDED = ("Gain", "Offset", "PixelType")


class MicroManagerCamera:
    def __init__(self, profile: CameraProfile, clock: Clock) -> None:
        if profile.gain_db:
            raise ProfileError(
                "Micro-Manager has no gain in dB. Remove camera.gain_db, and set the adapter's "
                "own property under [camera.options]."
            )
        self._clock = clock
        with ExitStack() as opening, core_errors("open the camera"):
            core = self._core = opening.enter_context(shared_core(profile.config_file))
            self._label = core.getCameraDevice()
            self.info = set_up_device(core, self._label, "camera", profile.options)
            if profile.serial not in (None, self.info.serial):
                raise DeviceError(
                    f"Micro-Manager's camera has the serial {self.info.serial or '(none)'}, "
                    f"not {profile.serial}. Correct camera.serial, or the configuration."
                )
            if core.getNumberOfComponents() != 1 or core.getBytesPerPixel() > 2:
                raise DeviceError(
                    "Micro-Manager's camera is not set to monochrome frames of up to 16 bits. "
                    "Set its PixelType under [camera.options]."
                )
            self.settings = self._set_up(profile)
            self._opened = opening.pop_all()

    def exposure_range_s(self) -> tuple[float, float]:
        if self._core is None:
            raise DeviceError("Micro-Manager's camera is closed. Open the rig again.")
        core, exposure = self._core, (self._label, "Exposure")
        with core_errors("give the camera's exposure range"):
            if not (core.hasProperty(*exposure) and core.hasPropertyLimits(*exposure)):
                return _ASSUMED_RANGE_S
            shortest_s = core.getPropertyLowerLimit(*exposure) / 1000 or _ASSUMED_RANGE_S[0]
            return shortest_s, core.getPropertyUpperLimit(*exposure) / 1000

    def expose(self, exposure_s: float) -> Frame:
        refuse_out_of_range(exposure_s, self.exposure_range_s())
        with core_errors("set the exposure"):
            self._core.setExposure(exposure_s * 1000)
            applied_s = self._core.getExposure() / 1000
        started = self._clock.now()
        with core_errors("take a frame", FrameError):
            self._core.snapImage()
            pixels = np.array(self._core.getImage(), dtype=np.uint16)
        if applied_s <= 0 or pixels.shape != self.settings.frame_shape:
            raise DeviceError(
                f"Micro-Manager's camera gave {pixels.shape} pixels in {applied_s:g} s, in place "
                f"of {self.settings.frame_shape} in {exposure_s:g} s. Check its configuration."
            )
        if pixels.max() > self.settings.max_dn:
            raise DeviceError(
                f"Micro-Manager's camera gives values above {self.settings.max_dn}, the top of "
                "its stated bit depth. Set a 16-bit mode under [camera.options]."
            )
        return Frame(pixels, Exposure(exposure_s=applied_s, started=started))

    def close(self) -> None:
        self._core = None
        self._opened.close()

    def _set_up(self, profile: CameraProfile) -> CameraSettings:
        core, label, binning = self._core, self._label, profile.binning
        _set_binning(core, label, binning)
        core.clearROI()
        if asked := profile.region:
            columns, rows = (side * binning for side in core.getROI()[2:])
            if asked.top + asked.rows > rows or asked.left + asked.columns > columns:
                raise ProfileError(
                    f"The profile's region leaves the sensor of {rows} × {columns} pixels."
                )
            sides = (asked.left, asked.top, asked.columns, asked.rows)
            core.setROI(*(side // binning for side in sides))
        left, top, columns, rows = (side * binning for side in core.getROI())
        region = Region(top=top, left=left, rows=rows, columns=columns)
        if asked not in (None, region):
            raise ProfileError(
                f"Micro-Manager's camera cannot take the profile's region. It offers {region}."
            )
        recorded = sorted({*profile.options, *(n for n in _RECORDED if core.hasProperty(label, n))})
        return CameraSettings(
            region=region,
            binning=binning,
            max_dn=2 ** core.getImageBitDepth() - 1,
            skipped=("gain_db", "black_level_percent"),
            others=tuple(f"{name}={core.getProperty(label, name)}" for name in recorded),
        )


def _set_binning(core: Any, label: str, binning: int) -> None:
    """Adapters spell it "2" or "2x2"."""
    if core.hasProperty(label, "Binning"):
        square = f"{binning}x{binning}"
        spelling = square if square in core.getAllowedPropertyValues(label, "Binning") else binning
        core.setProperty(label, "Binning", str(spelling))
    elif binning > 1:
        raise ProfileError("Micro-Manager's camera cannot bin. Set binning = 1 in the profile.")

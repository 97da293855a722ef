"""The default camera of a Micro-Manager configuration.

Gain, offset and pixel type are the adapter's own properties, which the profile sets under
``[camera.options]``. The driver cannot switch gamma off.

Adapters ignore some writes silently, so each property, the binning and each exposure are read back.
A frame that repeats the one before counts as lost. A trial frame gives the clipping level of padded
16-bit data.
"""

from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from odis_rig.core.camera import CameraSettings, Exposure, Frame, Region
from odis_rig.core.errors import DeviceError, FrameError, InputError, ProfileError
from odis_rig.core.profile import CameraProfile
from odis_rig.core.values import Pixels
from odis_rig.devices.clock import Clock
from odis_rig.devices.micromanager.core import (
    check_property,
    core_errors,
    set_property,
    set_up_device,
    shared_core,
)
from odis_rig.devices.protocols import exposure_rounding_s, padded_max_dn, refuse_out_of_range

_TRIED_EXPOSURES_S = (
    *(factor * 10.0**power for power in range(-5, 2) for factor in (1, 2, 3, 5)),
    600.0,
)
"""These exposures are tried to find the range of an adapter that does not state one."""
_TRIAL_S = 0.002
_RECORDED = (
    *("Gain", "Offset", "PixelType"),
    *("ADC Bit Depth", "Binning Mode", "Black Level", "Pixel Format"),  # of the FLIR adapter
)


class MicroManagerCamera:
    _last: Pixels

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
            for name, value in profile.options.items():  # a later setting may have undone it
                check_property(core, self._label, name, value)
            self._opened = opening.pop_all()

    def exposure_range_s(self) -> tuple[float, float]:
        if self._core is None:
            raise DeviceError("Micro-Manager's camera is closed. Open the rig again.")
        return self._range_s

    def expose(self, exposure_s: float) -> Frame:
        refuse_out_of_range(exposure_s, self.exposure_range_s())
        if not _rounds_to(applied_s := self._set_exposure_s(exposure_s), exposure_s):
            raise InputError(
                f"Micro-Manager's camera keeps its exposure at {applied_s:g} s, in place of "
                f"{exposure_s:g} s. Switch its automatic exposure and its fixed frame rate off "
                "under [camera.options], or choose another exposure."
            )
        started = self._clock.now()
        pixels = self._snap()
        if pixels.shape != self.settings.frame_shape:
            raise DeviceError(
                f"Micro-Manager's camera gave {pixels.shape} pixels, in place of "
                f"{self.settings.frame_shape}. Check its configuration."
            )
        if pixels.max() > self._top_dn:
            raise DeviceError(
                f"Micro-Manager's camera gives values above {self._top_dn}, the top of "
                "its stated bit depth. Set a 16-bit mode under [camera.options]."
            )
        # After an incomplete frame, the FLIR adapter hands out the one before. Noise never repeats.
        last, self._last = self._last, pixels.copy()
        if not self.info.simulated and np.array_equal(pixels, last) and np.ptp(pixels) > 0:
            raise FrameError("Micro-Manager's camera repeated its last frame. Check its cable.")
        return Frame(pixels, Exposure(exposure_s=applied_s, started=started))

    def close(self) -> None:
        self._core = None
        self._opened.close()

    def _set_exposure_s(self, exposure_s: float) -> float:
        """Return the exposure read back, since an adapter may swallow a failed write."""
        with core_errors("set the exposure"):
            self._core.setExposure(exposure_s * 1000)
            return float(self._core.getExposure() / 1000)

    def _snap(self) -> Pixels:
        with core_errors("take a frame", FrameError):
            self._core.snapImage()
            return np.array(self._core.getImage(), dtype=np.uint16)

    def _find_range_s(self) -> tuple[float, float]:
        core, exposure = self._core, (self._label, "Exposure")
        if core.hasProperty(*exposure) and core.hasPropertyLimits(*exposure):
            shortest_s = core.getPropertyLowerLimit(*exposure) / 1000 or _TRIED_EXPOSURES_S[0]
            return shortest_s, core.getPropertyUpperLimit(*exposure) / 1000
        taken_s = []
        for exposure_s in _TRIED_EXPOSURES_S:
            with suppress(DeviceError):
                if _rounds_to(self._set_exposure_s(exposure_s), exposure_s):
                    taken_s.append(exposure_s)
        if len(taken_s) < 2:
            raise DeviceError(
                "Micro-Manager's camera ignores the exposure that it is given. Switch its "
                "automatic exposure off under [camera.options]."
            )
        return taken_s[0], taken_s[-1]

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
        self._range_s = self._find_range_s()
        self._top_dn: int = 2 ** core.getImageBitDepth() - 1
        self._set_exposure_s(float(np.clip(_TRIAL_S, *self._range_s)))
        self._last = self._snap()
        recorded = sorted({*profile.options, *(n for n in _RECORDED if core.hasProperty(label, n))})
        return CameraSettings(
            region=region,
            binning=binning,
            max_dn=padded_max_dn(self._last) if self._top_dn == 2**16 - 1 else self._top_dn,
            skipped=("gain_db", "black_level_percent"),
            others=tuple(f"{name}={core.getProperty(label, name)}" for name in recorded),
        )


def _rounds_to(applied_s: float, exposure_s: float) -> bool:
    return abs(applied_s - exposure_s) <= min(exposure_rounding_s(exposure_s), exposure_s / 2)


def _set_binning(core: Any, label: str, binning: int) -> None:
    """Adapters spell it "2" or "2x2". A Grasshopper3 offers video modes, of which 0 is unbinned."""
    if core.hasProperty(label, "Binning"):
        allowed = core.getAllowedPropertyValues(label, "Binning")
        spellings = (f"{binning}x{binning}", *(["Mode0"] if binning == 1 else []))
        spelling = next((one for one in spellings if one in allowed), str(binning))
        set_property(core, label, "Binning", spelling)
    elif binning > 1:
        raise ProfileError("Micro-Manager's camera cannot bin. Set binning = 1 in the profile.")

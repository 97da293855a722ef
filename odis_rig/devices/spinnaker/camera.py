"""A FLIR monochrome camera that takes one frame for each software trigger.

The driver is written for the Grasshopper3 GS3-U3-41S4M-C. It also knows the node names of newer
models, such as the Blackfly S. The module ``configure`` lists the settings.

- Frames that wait in the stream, or arrive sooner than their exposure allows, are dropped. So no
  frame is older than the move before it.
- After a change of exposure, a frame is taken again unless its own data confirm the new time.
- Each frame records the applied exposure, the frame counter and the camera's temperature.
- The clipping level comes from the bits in use in a trial frame: 65532 for a 14-bit converter.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from odis_rig.core.camera import Exposure, Frame
from odis_rig.core.errors import DeviceError, FrameError
from odis_rig.core.profile import CameraProfile
from odis_rig.core.values import Pixels
from odis_rig.devices.clock import Clock
from odis_rig.devices.protocols import exposure_rounding_s, padded_max_dn, refuse_out_of_range
from odis_rig.devices.spinnaker import sdk
from odis_rig.devices.spinnaker.configure import BUFFER_COUNT, configure, enable_chunk
from odis_rig.devices.spinnaker.nodes import Nodes

_TIMED_OUT = -1011
_DELIVERY_S = 2.0
_FETCH_SLICE_MS = 200
"""Ctrl-C is noticed only between calls to the SDK."""
_TRIGGER_READY_S = 0.5
_REARM_S = 0.02
"""The pause after a frame, for a camera that cannot report being ready, such as a Blackfly S."""
_CLOCK_TICK_S = 0.02
_TRIAL_EXPOSURE_US = 2000.0
_CHECK_THE_LINK = "Use a short USB 3 cable, straight into the computer."


class SpinnakerCamera:
    def __init__(self, profile: CameraProfile, clock: Clock) -> None:
        self._pyspin = sdk.load_pyspin()
        self._clock = clock
        self._camera: Any = None  # never bound to a local, which a traceback could keep alive
        self._frame_is_pending = False
        self._confirmed_us = 0.0
        self._rearmed_s = clock.monotonic_s()
        self._opened = ExitStack()
        try:
            with sdk.sdk_errors(self._pyspin, "open"):
                self._open(profile)
        except BaseException:
            self.close()
            raise

    def exposure_range_s(self) -> tuple[float, float]:
        if self._camera is None:
            raise DeviceError("The FLIR camera is closed. Open the rig again.")
        shortest_us, longest_us = self._nodes.limits("ExposureTime", float)
        return shortest_us / 1e6, longest_us / 1e6

    def expose(self, exposure_s: float) -> Frame:
        refuse_out_of_range(exposure_s, self.exposure_range_s())
        with sdk.sdk_errors(self._pyspin, "take a frame"):
            applied_us = self._set_exposure_us(exposure_s * 1e6)
            unsettled = self._frame_is_pending or applied_us != self._confirmed_us
            frame = self._triggered_frame(applied_us)
            if unsettled and not self._confirms(frame, applied_us):  # it may apply one frame late
                frame = self._triggered_frame(applied_us)
            self._confirmed_us = applied_us
            if not _rounds_to(frame, applied_us):
                raise FrameError(
                    f"The FLIR camera exposed for {frame.exposure.exposure_s:g} s in place of "
                    f"{exposure_s:g} s. Unplug it for a moment, and try again."
                )
            return frame

    def close(self) -> None:
        with suppress(DeviceError, self._pyspin.SpinnakerException):  # it may be unplugged
            self._opened.close()

    def _open(self, profile: CameraProfile) -> None:
        cameras = self._opened.enter_context(sdk.camera_list(self._pyspin))
        found = sdk.choose_camera(sdk.describe_cameras(self._pyspin, cameras), profile.serial)
        self._opened.callback(self._release)
        self._camera = cameras.GetBySerial(found.serial)
        self._camera.Init()
        nodes = self._nodes = Nodes(self._pyspin, self._camera.GetNodeMap())
        self.info = found.model_copy(update={"firmware": nodes.text("DeviceFirmwareVersion")})
        self._reports_exposure = enable_chunk(nodes, "ExposureTime")
        selected = nodes.set_if_possible("AcquisitionStatusSelector", "FrameTriggerWait")
        self._reports_ready = selected and nodes.has("AcquisitionStatus")
        stream = Nodes(self._pyspin, self._camera.GetTLStreamNodeMap())
        self.settings = configure(nodes, stream, profile)
        self._confirmed_us = self._set_exposure_us(_TRIAL_EXPOSURE_US)
        self._begin_acquisition()
        self._learn_from_a_trial_frame()

    def _release(self) -> None:
        """Release the camera. Each step is tried, even if the one before failed."""
        if self._camera is None:
            return
        steps: tuple[Callable[[], object], ...] = (
            lambda: self._camera.IsStreaming() and self._camera.EndAcquisition(),
            lambda: Nodes(self._pyspin, self._camera.GetNodeMap()).set("TriggerMode", "Off"),
            lambda: self._camera.DeInit(),
        )
        for step in steps:
            with suppress(DeviceError), sdk.sdk_errors(self._pyspin, "close"):
                step()
        self._camera = None

    def _begin_acquisition(self) -> None:
        remedy = sdk.CHECK_THE_CAMERA
        granted_mb = sdk.usb_buffer_mb()
        if granted_mb is not None and granted_mb < sdk.ADVISED_USB_BUFFER_MB:
            remedy = f"Linux grants USB only {granted_mb} MB (usbfs). {sdk.RAISE_USB_BUFFER}"
        with sdk.sdk_errors(self._pyspin, "start", remedy):
            self._camera.BeginAcquisition()

    def _learn_from_a_trial_frame(self) -> None:
        try:
            frame = self._triggered_frame(self._confirmed_us)
        except FrameError:
            frame = self._triggered_frame(self._confirmed_us)
        learnt: dict[str, object] = {"max_dn": padded_max_dn(frame.pixels)}
        if not _rounds_to(frame, self._confirmed_us):
            self._reports_exposure = False
            learnt["skipped"] = (*self.settings.skipped, "ChunkExposureTime")
        self.settings = self.settings.model_copy(update=learnt)

    def _set_exposure_us(self, wanted_us: float) -> float:
        wanted_us = float(np.clip(wanted_us, *self._nodes.limits("ExposureTime", float)))
        return float(self._nodes.set("ExposureTime", wanted_us, within=_rounding_us(wanted_us)))

    def _confirms(self, frame: Frame, applied_us: float) -> bool:
        reported_us = frame.exposure.exposure_s * 1e6
        return self._reports_exposure and math.isclose(reported_us, applied_us, rel_tol=1e-3)

    def _triggered_frame(self, exposure_us: float) -> Frame:
        self._clear_the_stream()
        started, start_s = self._clock.now(), self._clock.monotonic_s()
        self._frame_is_pending = True
        self._nodes.execute("TriggerSoftware")
        shortest_s, longest_s = sorted((exposure_us / 1e6, self._confirmed_us / 1e6))
        while (waited_s := self._clock.monotonic_s() - start_s) < longest_s + _DELIVERY_S:
            with self._next_image(_FETCH_SLICE_MS) as image:
                too_soon = self._clock.monotonic_s() - start_s < 0.9 * shortest_s - _CLOCK_TICK_S
                if image is None or too_soon:  # then it was exposed before the trigger
                    continue
                pixels = self._pixels(image)
                if self._reports_exposure:
                    exposure_us = max(image.GetChunkData().GetExposureTime(), 1e-3)
                counter = image.GetFrameID()
            self._frame_is_pending = False
            self._rearmed_s = self._clock.monotonic_s() + _REARM_S
            has_sensor = self._nodes.has("DeviceTemperature")
            exposure = Exposure(
                exposure_s=exposure_us / 1e6,
                started=started,
                frame_counter=counter,
                temperature_c=self._nodes.get("DeviceTemperature", float) if has_sensor else None,
            )
            return Frame(pixels, exposure)
        raise FrameError(f"The FLIR camera sent no frame in {waited_s:.3g} s. {_CHECK_THE_LINK}")

    def _clear_the_stream(self) -> None:
        if self._frame_is_pending:  # it may still arrive, and be taken for the next frame
            if self._camera.IsStreaming():
                self._camera.EndAcquisition()
            self._begin_acquisition()
        if not self._reports_ready:  # an early trigger would be dropped
            self._clock.sleep(self._rearmed_s - self._clock.monotonic_s())
        deadline_s = self._clock.monotonic_s() + _TRIGGER_READY_S
        while self._reports_ready and self._clock.monotonic_s() < deadline_s:
            if self._nodes.get("AcquisitionStatus", bool):
                break
            self._clock.sleep(0.002)
        for _ in range(BUFFER_COUNT + 1):
            with self._next_image(1) as stale:
                if stale is None:
                    return
        raise DeviceError("The FLIR camera sends frames unasked. Unplug it for a moment.")

    @contextmanager
    def _next_image(self, timeout_ms: int) -> Iterator[Any]:
        try:
            image = self._camera.GetNextImage(timeout_ms)
        except self._pyspin.SpinnakerException as error:
            if error.errorcode != _TIMED_OUT:
                raise
            image = None
        try:
            yield image
        finally:
            if image is not None:
                image.Release()

    def _pixels(self, image: Any) -> Pixels:
        if image.IsIncomplete():
            raise FrameError(
                f"The FLIR camera sent an incomplete frame (status {image.GetImageStatus()}). "
                f"{_CHECK_THE_LINK}"
            )
        pixels = np.array(image.GetNDArray())  # a copy, as the SDK recycles its buffer
        if pixels.dtype != np.uint16 or pixels.shape != self.settings.frame_shape:
            raise DeviceError(
                f"The FLIR camera sent {pixels.dtype} frames of {pixels.shape}, not uint16 of "
                f"{self.settings.frame_shape}. {sdk.CHECK_THE_CAMERA}"
            )
        return pixels


def _rounding_us(exposure_us: float) -> float:
    return exposure_rounding_s(exposure_us / 1e6) * 1e6


def _rounds_to(frame: Frame, exposure_us: float) -> bool:
    return abs(frame.exposure.exposure_s * 1e6 - exposure_us) <= _rounding_us(exposure_us)

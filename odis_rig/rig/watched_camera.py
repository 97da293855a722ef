"""A camera wrapper, through which another thread can follow a job's frames and stop it."""

from collections.abc import Callable
from dataclasses import dataclass

from odis_rig.core.camera import CameraSettings, DeviceInfo, Frame
from odis_rig.devices.protocols import Camera


@dataclass(frozen=True)
class WatchedCamera:
    camera: Camera
    before_exposure: Callable[[], None]
    """This function may raise an exception to end the job."""
    after_exposure: Callable[[Frame], None]

    @property
    def info(self) -> DeviceInfo:
        return self.camera.info

    @property
    def settings(self) -> CameraSettings:
        return self.camera.settings

    def exposure_range_s(self) -> tuple[float, float]:
        return self.camera.exposure_range_s()

    def expose(self, exposure_s: float) -> Frame:
        self.before_exposure()
        frame = self.camera.expose(exposure_s)
        self.after_exposure(frame)
        return frame

    def close(self) -> None:
        self.camera.close()

"""What a camera and a stage must do. Every call blocks, and every wait has a deadline."""

from typing import Protocol

import numpy as np

from odis_rig.core.camera import CameraSettings, DeviceInfo, Frame
from odis_rig.core.errors import InputError, TravelError
from odis_rig.core.units import format_duration
from odis_rig.core.values import Pixels


class Camera(Protocol):
    """An open monochrome camera, set as its profile asks, that gives linear frames."""

    @property
    def info(self) -> DeviceInfo: ...

    @property
    def settings(self) -> CameraSettings: ...

    def exposure_range_s(self) -> tuple[float, float]: ...

    def expose(self, exposure_s: float) -> Frame:
        """Return a uint16 frame whose exposure began after this call did.

        Raises InputError for an exposure out of range, and FrameError for a lost frame.
        """

    def close(self) -> None:
        """Free the camera. Safe to call twice."""


def refuse_out_of_range(exposure_s: float, range_s: tuple[float, float]) -> None:
    shortest_s, longest_s = range_s
    if not shortest_s <= exposure_s <= longest_s:  # also refuses NaN
        raise InputError(
            f"Cannot expose for {exposure_s:g} s: the camera's range is "
            f"{format_duration(shortest_s)} to {format_duration(longest_s)}. "
            "Choose an exposure inside it."
        )


def exposure_rounding_s(exposure_s: float) -> float:
    """How far a camera may round an exposure."""
    return max(50e-6, 0.01 * exposure_s)


def padded_max_dn(pixels: Pixels) -> int:
    """The clipping level of 16-bit frames whose converter's bits sit at the top.

    Noise shows the lowest bit in use. No converter has under 8.
    """
    bits = int(np.bitwise_or.reduce(pixels, axis=None)) | 2**8
    return 2**16 - (bits & -bits)


class Stage(Protocol):
    """An open linear stage. Opening one never moves or homes it."""

    @property
    def info(self) -> DeviceInfo: ...

    @property
    def limits_mm(self) -> tuple[float, float]: ...

    def position_mm(self) -> float:
        """Ask the controller where the stage is."""

    def is_referenced(self) -> bool: ...

    def home(self) -> None:
        """Find the reference. This may leave the soft limits."""

    def move_duration_s(self, distance_mm: float) -> float:
        """How long a move of this length is expected to take."""

    def move_to(self, target_mm: float) -> float:
        """Block until idle, free of faults and within tolerance; return the position read back.

        Raises TravelError before moving, or another DeviceError after stopping the stage.
        """

    def stop(self) -> None:
        """Halt any move. Safe to call from another thread."""

    def close(self) -> None:
        """Stop the stage and free its port. Safe to call twice."""


def refuse_outside_limits(target_mm: float, limits_mm: tuple[float, float]) -> None:
    low_mm, high_mm = limits_mm
    if not low_mm <= target_mm <= high_mm:  # also refuses NaN
        raise TravelError(
            f"Cannot move to {target_mm:g} mm: the soft limits are {low_mm:g} to "
            f"{high_mm:g} mm. The stage has not moved. Choose a position inside them."
        )

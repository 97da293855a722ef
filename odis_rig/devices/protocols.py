"""The interfaces of a camera and a stage. Every call blocks, and every wait has a deadline."""

from typing import Protocol

import numpy as np

from odis_rig.core.camera import CameraSettings, DeviceInfo, Frame
from odis_rig.core.errors import InputError, TravelError
from odis_rig.core.units import format_duration
from odis_rig.core.values import Pixels


class Camera(Protocol):
    """An open monochrome camera that gives linear frames.

    An open rig has one as ``rig.instrument.camera``.

    Notes
    -----
    To add a driver, write a class with these members, and offer it as an entry point in the group
    ``odis_rig.cameras``. The entry point's name becomes the profile's ``driver``. The class is
    called with the profile's ``[camera]`` table and a clock, and must set the camera up as that
    table asks. It reports failures as ``DeviceError``, and a lost frame as ``FrameError``, both
    from ``odis_rig.core.errors``. ``odis doctor`` can test a driver.
    """

    @property
    def info(self) -> DeviceInfo:
        """The driver's name, and the camera's model, serial number and firmware."""

    @property
    def settings(self) -> CameraSettings:
        """The region, binning, gain, black level and largest value, as the camera reports them."""

    def exposure_range_s(self) -> tuple[float, float]:
        """Return the range of exposures that the camera accepts.

        Returns
        -------
        tuple of float
            The shortest and the longest exposure, in seconds.
        """

    def expose(self, exposure_s: float) -> Frame:
        """Take one frame. Its exposure starts after this call does, so it is never an old frame.

        Parameters
        ----------
        exposure_s
            The exposure in seconds. The camera may round it by 1% or 50 µs, whichever is more.

        Returns
        -------
        Frame
            Its ``pixels`` are a uint16 array of shape (rows, columns), in DN. Its ``exposure``
            holds the applied exposure and its start time.

        Raises
        ------
        OdisError
            If the exposure is out of range (``InputError``), the frame is lost (``FrameError``), or
            the camera fails (``DeviceError``).
        """

    def close(self) -> None:
        """Free the camera. It is safe to call this twice."""


def refuse_out_of_range(exposure_s: float, range_s: tuple[float, float]) -> None:
    shortest_s, longest_s = range_s
    if not shortest_s <= exposure_s <= longest_s:  # also refuses NaN
        raise InputError(
            f"Cannot expose for {exposure_s:g} s: the camera's range is "
            f"{format_duration(shortest_s)} to {format_duration(longest_s)}. "
            "Choose an exposure inside it."
        )


def exposure_rounding_s(exposure_s: float) -> float:
    """Return how far a camera may round an exposure."""
    return max(50e-6, 0.01 * exposure_s)


def padded_max_dn(pixels: Pixels) -> int:
    """Return the clipping level of 16-bit frames whose data are in the top bits.

    The noise shows the lowest bit in use. Every converter has at least 8 bits.
    """
    bits = int(np.bitwise_or.reduce(pixels, axis=None)) | 2**8
    return 2**16 - (bits & -bits)


class Stage(Protocol):
    """An open linear stage that carries the prism.

    An open rig has one as ``rig.instrument.stage``. Opening a stage never moves or homes it. To add
    a driver, implement `Controller`, which is simpler. It is wrapped in a `Stage` for you.

    Notes
    -----
    These rules hold for every hardware driver:

    - A move outside the soft limits, or of a stage that is not homed, is refused before it is sent.
    - A move is complete when the controller is idle, reports no fault, and is within the profile's
      ``tolerance_mm`` of the target.
    - A move may take twice its expected time plus 3 s. A serial reply may take 2 s.
    - After a fault, a missed deadline or Ctrl-C, the stop command is sent. An error message says
      whether the controller confirmed the stop.

    A stepper motor without an encoder cannot detect a stall. It reports the position that it
    counted.
    """

    @property
    def info(self) -> DeviceInfo:
        """The driver's name, and the controller's model, serial number and firmware."""

    @property
    def limits_mm(self) -> tuple[float, float]:
        """The soft limits as (lowest, highest), in mm."""

    def position_mm(self) -> float:
        """Ask the controller where the stage is.

        Returns
        -------
        float
            The position in mm.

        Raises
        ------
        OdisError
            If the controller does not answer.
        """

    def is_referenced(self) -> bool:
        """Ask the controller whether the stage is homed.

        Returns
        -------
        bool
            True if the stage has found its zero, so that it may move.

        Raises
        ------
        OdisError
            If the controller does not answer.
        """

    def home(self) -> None:
        """Home the stage, and wait until it has finished. Homing ignores the soft limits.

        Raises
        ------
        OdisError
            If homing fails, is stopped, or takes longer than the profile's ``homing_timeout_s``.
        """

    def move_duration_s(self, distance_mm: float) -> float:
        """Estimate how long a move takes.

        Parameters
        ----------
        distance_mm
            The length of the move, in mm.

        Returns
        -------
        float
            The expected time in seconds.
        """

    def move_to(self, target_mm: float) -> float:
        """Move to a position, and wait until the move is complete.

        Parameters
        ----------
        target_mm
            The stage position in mm.

        Returns
        -------
        float
            The position that the controller reports afterwards, in mm.

        Raises
        ------
        OdisError
            If the move is refused before it starts (``TravelError``), or if it fails or is stopped
            (another ``DeviceError``).
        """

    def stop(self) -> None:
        """Stop any move. It is safe to call this from another thread.

        Raises
        ------
        OdisError
            If the controller does not answer, or the stage does not stop.
        """

    def close(self) -> None:
        """Stop the stage and free its port. It is safe to call this twice."""


def refuse_outside_limits(target_mm: float, limits_mm: tuple[float, float]) -> None:
    low_mm, high_mm = limits_mm
    if not low_mm <= target_mm <= high_mm:  # also refuses NaN
        raise TravelError(
            f"Cannot move to {target_mm:g} mm: the soft limits are {low_mm:g} to "
            f"{high_mm:g} mm. The stage has not moved. Choose a position inside them."
        )

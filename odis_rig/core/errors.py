"""Failures that a user can act on. Each message names the cause and the way out.

A message names an option as a Python caller gives it, in backticks: `step_px=`, `overwrite=True`,
`method="sdip"`. The command line shows those as its flags. The page has no options, so it
shows an error's `cause` with a button for each of its `remedies`.
"""

from collections.abc import Iterable
from enum import Enum


class Remedy(str, Enum):
    """A way out that a program can offer as a button."""

    METER = "meter"
    CAPTURE_AGAIN = "capture-again"
    HOME = "home"
    RECONNECT = "reconnect"
    CALIBRATE = "calibrate"
    CALIBRATE_DARK = "calibrate-dark"
    CALIBRATE_CONJUGATE = "calibrate-conjugate"
    CALIBRATE_DISPERSION = "calibrate-dispersion"
    CALIBRATE_RESPONSE = "calibrate-response"
    ADD_CARDS = "add-cards"
    MARK_WHITE = "mark-white"
    STATE_BAND = "state-band"
    SAME_LIGHT = "same-light"
    SENSOR_SIGNAL = "sensor-signal"
    SHOW_INFERRED = "show-inferred"
    CHOOSE_COLUMN = "choose-column"
    CHOOSE_QUANTITY = "choose-quantity"
    SAVE_CUBE = "save-cube"
    SAVE_SERIES = "save-series"


class OdisError(Exception):
    """The command line shows these as one message, with no traceback.

    The message is `cause` and then `advice`, which holds the ways out that only a command or a
    script can take. `remedies` are the ways out as data.
    """

    def __init__(self, cause: str = "", *, advice: str = "", remedies: Iterable[Remedy] = ()):
        super().__init__(f"{cause} {advice}" if advice else cause)
        self.cause, self.advice, self.remedies = cause, advice, tuple(remedies)


class InputError(OdisError):
    """A file, option or value cannot be used."""


class BadOptionError(InputError, ValueError):
    """As a ValueError, it is a validation error inside a record that is being read."""


class MissingOptionError(InputError):
    """A file leaves open something that an option has to say."""


class OutputError(OdisError):
    """A result cannot be written where it was asked for."""


class ProfileError(InputError):
    """A rig profile is missing or wrong."""


class CalibrationError(OdisError):
    """A calibration cannot be measured, or does not fit the capture."""


class UnsoundPairError(OdisError):
    """The frames would give a wrong cube."""


class DeviceError(OdisError):
    """A camera or a stage failed."""


class DeviceTimeoutError(DeviceError):
    """A device did not finish before its deadline."""


class FrameError(DeviceError):
    """One frame was lost or incomplete. The camera is ready for another try."""


class TravelError(DeviceError):
    """A move was refused before anything was sent to the stage."""


class MotionError(DeviceError):
    """A stage that still answers did not arrive. Something may be in its way: never retry."""

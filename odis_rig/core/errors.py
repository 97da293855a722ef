"""Errors that a user can fix. Each message gives the cause, and then what to do.

A message names an option as a Python caller gives it, in backticks: `step_px=`, `overwrite=True`,
`method="sdip"`. The command line shows those as its flags. The live page has no options, so it
shows an error's `cause` with a button for each of its `remedies`.
"""

from collections.abc import Iterable
from enum import Enum


class Remedy(str, Enum):
    """An action that can fix a fault, which a program can offer as a button."""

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
    """The base class of all errors that you can fix, such as a wrong option or a device fault.

    The message is `cause` followed by `advice`. The command line shows the same message, with flags
    in place of the Python options. The three parameters are also attributes.

    Parameters
    ----------
    cause : str, optional
        What went wrong. It can also say what to do.
    advice : str, optional
        What to do in a command or a script. The live page does not show this part.
    remedies : iterable of Remedy, optional
        The actions that can fix the fault, as values that a program can read, such as
        ``"calibrate-dark"``.

    Examples
    --------
    >>> try:
    ...     odis.Plan(scene="leaf", exposure_s=0.5, count=0)
    ... except odis.OdisError as error:
    ...     print(error)
    `count=` should be greater than or equal to 1.
    """

    def __init__(self, cause: str = "", *, advice: str = "", remedies: Iterable[Remedy] = ()):
        super().__init__(f"{cause} {advice}" if advice else cause)
        self.cause, self.advice, self.remedies = cause, advice, tuple(remedies)


class InputError(OdisError):
    """A file, option or value cannot be used."""


class BadOptionError(InputError, ValueError):
    """An option has a wrong value. It is a ValueError, so that pydantic validators can raise it."""


class MissingOptionError(InputError):
    """A file lacks information that an option must give."""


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
    """The stage responds but did not arrive. Something may block it, so never retry the move."""

"""Failures that a user can act on. Each message names the cause and the way out.

A message names an option as a Python caller gives it, in backticks: `step_px=`, `overwrite=True`,
`method="sdip"`. The command line shows those as its flags.
"""


class OdisError(Exception):
    """The command line shows these as one message, with no traceback."""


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

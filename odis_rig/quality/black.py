"""The `black` check: whether the black level agrees with the frames.

A level that is too high makes the darkest parts negative. A level that is too low leaves a
pedestal, which is signal without shot noise. The check measures the dispersed frame's noise at up
to 12 signal levels, and finds the range of pedestals that fit those variances.

- Refused: the darkest parts are clearly negative, or every pedestal that fits is over 2% of the
  peak signal.
- Sound: the darkest parts or the noise rule out a pedestal over 10% of the peak signal.

A calibrated gain reveals a pedestal even in a plain scene. Without one, the scene needs areas of
different brightness. A level that is too high shows only if the scene has dark parts.
"""

import math

import numpy as np

from odis_rig.core.measurement import Variance
from odis_rig.core.values import Floats
from odis_rig.core.verdict import Finding
from odis_rig.quality.photon_transfer import SIDE_PX, PhotonTransfer, Squares

_CHECK = "black"
_DARKEST_SHARE = 0.005
_NEGATIVE_OF_PEAK = 0.01
_NEGATIVE_NOISES = 1.2
_PEDESTAL_OF_PEAK = 0.02
_SOUND_OF_PEAK = 0.1
_ERRORS = 3.5
_CALIBRATION_TOLERANCE = 1.15
"""The factor by which a calibrated gain or read noise variance may be off."""
_ADVICE = (
    "Give a frame taken with the lens capped as `dark=`, or its mean value as `black_level=`. On a "
    "rig, run `odis calibrate dark`."
)


def check_black(pan: Floats, dispersed: Floats, variance: Variance | None = None) -> Finding:
    """Check the black level. `variance` is the dispersed frame's calibrated noise, if known."""
    if min(pan.shape) < 2 * SIDE_PX:
        return Finding(
            check=_CHECK,
            outcome="cannot tell",
            message="The frames are too small to check the black level.",
        )
    squares = Squares.of(pan)
    darkest, peak = np.quantile(squares.levels, [_DARKEST_SHARE, 0.999])
    noise = math.sqrt(
        squares.variances[-1, squares.levels <= np.quantile(squares.levels, 0.05)].mean()
    )
    if -darkest > _NEGATIVE_OF_PEAK * abs(peak) + _NEGATIVE_NOISES * noise:
        message = (
            f"The black level is at least {-darkest:.4g} DN too high, because the darkest parts "
            f"of the PAN frame lie that far below it. {_ADVICE}"
        )
        return Finding(check=_CHECK, outcome="refused", message=message)
    harmless = _PEDESTAL_OF_PEAK * abs(peak)
    if darkest <= harmless:
        return Finding(check=_CHECK, outcome="sound")
    least, most = _pedestal_range(PhotonTransfer.of(pan, dispersed), variance)
    if least > harmless:
        message = (
            f"The black level is at least {least:.4g} DN too low, because that much of the signal "
            f"has no shot noise and so cannot be light. {_ADVICE}"
        )
        return Finding(check=_CHECK, outcome="refused", message=message)
    if min(most, darkest) <= _SOUND_OF_PEAK * abs(peak):
        return Finding(check=_CHECK, outcome="sound")
    message = "The noise does not show whether the darkest parts hold light or only an offset."
    return Finding(check=_CHECK, outcome="cannot tell", message=message)


def _pedestal_range(transfer: PhotonTransfer, variance: Variance | None) -> tuple[float, float]:
    """Return the smallest and the largest pedestal that the noise allows.

    The variance is the gain times the light, plus read noise. Uncalibrated read noise is counted as
    light, which can hide a pedestal but cannot create one.
    """
    unknown = 0.0, math.inf
    if not (transfer.levels.size and transfer.levels[0] > 0 and transfer.errors.min() > 0):
        return unknown
    pedestals = transfer.levels[0] * (1 - np.linspace(1, 0.03, 100) ** 2)
    light = transfer.levels - pedestals[:, None]
    if variance:
        light += variance.floor / variance.slope / _CALIBRATION_TOLERANCE
        gains = variance.slope * _CALIBRATION_TOLERANCE ** np.linspace(-1, 1, 31)[:, None]
    else:
        gains = np.outer(np.geomspace(1 / 3, 3, 221), (transfer.least / light).max(axis=1))
    expected = gains[..., None] * light
    outside = expected - expected.clip(transfer.least, transfer.most)
    misfits = ((outside / transfer.errors) ** 2).sum(axis=2).min(axis=0)
    if misfits.min() > len(transfer.levels) + _ERRORS**2:  # This is not raw camera noise.
        return unknown
    possible = pedestals[misfits < misfits.min() + _ERRORS**2]
    return float(possible[0]), float(possible[-1])

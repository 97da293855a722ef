"""Choosing the number of planes for the light that the camera sees."""

from dataclasses import dataclass

import numpy as np

from odis_rig.acquire.exposure import highlight_dn
from odis_rig.acquire.placement import calibration_for, planes_of
from odis_rig.acquire.station import Station
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.plan import PAIR_PLANES, Plan
from odis_rig.core.units import format_duration
from odis_rig.devices.instrument import Instrument

DIM_PLANES, BRIGHT_PLANES = 3, 5
_BRIGHT_READ_NOISES = 30
"""Below this ratio of signal to read noise, more planes in the same time give a worse cube."""
_LIT_SHARE = 0.1
_FAINTEST_READ_NOISES = 3
_DARK_EXPOSURES = 20
"""The shortest exposure serves as a dark frame if the real one is this many times longer."""
_LEAST_NOISE_DN = 12**-0.5
"""The quantisation noise of whole numbers."""


@dataclass(frozen=True)
class PlaneChoice:
    """The number of planes that `choose_planes` chose.

    Attributes
    ----------
    count
        The number of frames, including the PAN frame. It is 5 in bright light and 3 in dim light,
        or fewer if the rig cannot take them.
    reason
        Sentences that state the choice and explain it.
    exposure_s
        The exposure of each frame, in seconds, for which the choice was made.
    """

    count: int
    reason: str
    exposure_s: float


def choice_for_light(station: Station, plan: Plan, exposure_s: float) -> PlaneChoice:
    level = _signal_over_read_noise(station, exposure_s)
    times = f"{level:.0f}" if level else f"under {_FAINTEST_READ_NOISES}"
    light = f"At {format_duration(exposure_s)}, the scene's signal is {times} times the read noise"
    if level >= _BRIGHT_READ_NOISES:
        wanted, why = BRIGHT_PLANES, f"{light}, so further planes add little noise."
    else:
        wanted, why = DIM_PLANES, f"{light}, so a longer exposure helps more than further planes."
    count, obstacle = most_planes(plan, station.instrument, wanted)
    if obstacle:
        why = f"The light would suit {wanted}, but the rig cannot take them. {obstacle}"
    return PlaneChoice(count, f"Chose {count} planes. {why}", exposure_s)


def most_planes(plan: Plan, instrument: Instrument, wanted: int = BRIGHT_PLANES) -> tuple[int, str]:
    """Return how many of the `wanted` planes the rig can take, and why it cannot take more."""
    obstacle = ""
    for count in range(wanted, PAIR_PLANES, -1):
        try:
            planes_of(plan.with_planes(count), instrument)
        except (InputError, CalibrationError) as refusal:
            obstacle = obstacle or str(refusal)
        else:
            return count, obstacle
    return PAIR_PLANES, obstacle


def _signal_over_read_noise(station: Station, exposure_s: float) -> float:
    """Return the median lit pixel's signal over the read noise, or 0 if nothing is lit."""
    from scipy.ndimage import median_filter  # slow to import

    instrument, conjugate = station.instrument, station.planes.stops[0]
    shortest_s = instrument.camera.exposure_range_s()[0]
    shots = station.visit(conjugate, [shortest_s, shortest_s, exposure_s], 1)
    first, second, lit = (shot.pixels.astype(np.float32) for shot in shots)
    noise_dn = max(float(np.std(first - second)) / 2**0.5, _LEAST_NOISE_DN)
    black_dn = float(np.median(first))
    if exposure_s < _DARK_EXPOSURES * shortest_s:
        in_force = calibration_for(station.planes, instrument, exposure_s)
        black_dn = min(black_dn, in_force.calibration.values.black_level_dn)
    signal_dn = median_filter(lit, 3) - black_dn  # so that noise and hot pixels are not "lit"
    least_dn = max(_LIT_SHARE * highlight_dn(signal_dn), _FAINTEST_READ_NOISES * noise_dn)
    lit_dn = signal_dn[signal_dn > least_dn]
    return float(np.median(lit_dn)) / noise_dn if lit_dn.size else 0.0

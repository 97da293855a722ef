"""Checks of what every camera and stage must do. They also run on real devices.

Each check returns what it observed, or raises DeviceError. The stage moves only between the two
planes of a pair.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from odis_rig.core.errors import DeviceError, InputError, OdisError, TravelError
from odis_rig.core.profile import Profile
from odis_rig.devices.clock import Clock
from odis_rig.devices.protocols import Camera, Stage, exposure_rounding_s

_TOO_QUICK_TO_STOP_S = 1.0
_CLOCK_TICK_S = 0.02
_LONGEST_S = 1.0
_AIMED_FILL = 0.7
_LEAST_FILL = 0.03
_STEPS = 4


class InconclusiveError(DeviceError):
    """The check cannot be made with this device or this scene."""


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise DeviceError(otherwise)


def _refuses(kind: type[OdisError], call: Callable[[float], object], value: float) -> bool:
    try:
        call(value)
    except kind:
        return True
    return False


def _exposure_s(camera: Camera, wanted_s: float) -> float:
    return float(np.clip(wanted_s, *camera.exposure_range_s()))


def _planes_mm(profile: Profile) -> tuple[float, float]:
    planes = profile.planes
    return planes.conjugate_mm, planes.conjugate_mm + planes.travel_mm


def frames_match_the_settings(camera: Camera, profile: Profile, clock: Clock) -> str:
    settings, pixels = camera.settings, camera.expose(_exposure_s(camera, 0.01)).pixels
    seen = f"{pixels.dtype} frames of {pixels.shape}, up to {pixels.max()} of {settings.max_dn} DN"
    _require(
        pixels.dtype == np.uint16 and pixels.shape == settings.frame_shape,
        f"The camera gave {seen}.",
    )
    _require(pixels.max() <= settings.max_dn, f"The camera gave {seen}.")
    _require(
        profile.camera.region in (None, settings.region),
        f"The camera used another region than the profile's: {settings.region}.",
    )
    return seen


def exposures_are_applied_at_once(camera: Camera, profile: Profile, clock: Clock) -> str:
    applied = []
    for wanted_s in (0.001, 0.5, 0.02):
        asked_s = _exposure_s(camera, wanted_s)
        given_s = camera.expose(asked_s).exposure.exposure_s
        applied.append(f"{given_s:g} s for {asked_s:g} s")
        close = abs(given_s - asked_s) <= exposure_rounding_s(asked_s)
        _require(close, f"The camera applied a wrong exposure: {applied[-1]}.")
    return ", ".join(applied)


def frames_are_exposed_after_the_call(camera: Camera, profile: Profile, clock: Clock) -> str:
    exposure_s = _exposure_s(camera, 0.2)
    earlier = camera.expose(exposure_s).exposure
    clock.sleep(2 * exposure_s)  # a free-running camera now has a frame waiting
    called, called_s = clock.now(), clock.monotonic_s()
    later = camera.expose(exposure_s).exposure
    took_s = clock.monotonic_s() - called_s
    seen = f"an exposure of {exposure_s:g} s took {took_s:.3f} s"
    _require(
        later.started >= called and took_s >= exposure_s - _CLOCK_TICK_S,
        f"The frame came too soon: {seen}.",
    )
    if earlier.frame_counter is not None:
        counted = later.frame_counter == earlier.frame_counter + 1
        _require(counted, f"Frame {later.frame_counter} followed {earlier.frame_counter}.")
    return seen


def frames_outlive_the_next_one(camera: Camera, profile: Profile, clock: Clock) -> str:
    pixels = camera.expose(_exposure_s(camera, 0.001)).pixels
    kept = pixels.copy()
    camera.expose(_exposure_s(camera, 0.02))
    _require(np.array_equal(pixels, kept), "A frame changed when the next one was taken.")
    return "a frame keeps its pixels"


def impossible_exposures_are_refused(camera: Camera, profile: Profile, clock: Clock) -> str:
    shortest_s, longest_s = camera.exposure_range_s()
    for exposure_s in (0.0, shortest_s / 2, math.nan, longest_s * 1.01):
        _require(
            _refuses(InputError, camera.expose, exposure_s),
            f"The camera accepted {exposure_s:g} s, which is outside its range.",
        )
    return f"its range is {shortest_s:g} to {longest_s:g} s"


def departure_from_linearity(camera: Camera) -> float:
    """Return the largest deviation from a line, relative to the signal. Needs steady light."""
    shortest_s, longest_s = camera.exposure_range_s()
    longest_s, max_dn = min(longest_s, _LONGEST_S), camera.settings.max_dn
    floor = camera.expose(shortest_s)
    floor_dn = float(np.median(floor.pixels))

    def fill(exposure_s: float) -> float:
        bright_dn = float(np.percentile(camera.expose(exposure_s).pixels, 95))
        return (bright_dn - floor_dn) / max_dn

    exposure_s = min(2 * _STEPS * shortest_s, longest_s)
    if floor_dn > max_dn / 2 or (filled := fill(exposure_s)) > _AIMED_FILL:
        raise InconclusiveError("The scene is too bright to tell. Dim the light.")
    while filled < _AIMED_FILL / 4 and exposure_s < longest_s:
        exposure_s = min(4 * exposure_s, longest_s)
        filled = fill(exposure_s)
    if filled < _LEAST_FILL:
        raise InconclusiveError("The scene is too dark to tell. Uncap the lens, and light it.")
    exposure_s = min(exposure_s * _AIMED_FILL / filled, longest_s)
    frames = [floor, *(camera.expose(exposure_s * (step + 1) / _STEPS) for step in range(_STEPS))]
    unclipped = frames[-1].pixels <= np.percentile(frames[-1].pixels, 95)
    times_s = [frame.exposure.exposure_s for frame in frames]
    means_dn = np.array([frame.pixels[unclipped].mean() for frame in frames])
    line_dn = np.polyval(np.polyfit(times_s, means_dn, 1), times_s)
    return float(np.abs(means_dn - line_dn).max() / max(np.ptp(means_dn), 1.0))


def moves_outside_the_limits_are_refused(stage: Stage, profile: Profile, clock: Clock) -> str:
    low_mm, high_mm = stage.limits_mm
    before_mm = stage.position_mm()
    for target_mm in (low_mm - 0.001, high_mm + 0.001, math.nan, math.inf):
        _require(
            _refuses(TravelError, stage.move_to, target_mm),
            f"The stage accepted {target_mm:g} mm, which is outside the soft limits.",
        )
    moved_mm = abs(stage.position_mm() - before_mm)
    _require(
        moved_mm <= profile.stage.tolerance_mm,
        f"The stage moved by {moved_mm:g} mm during a refused move.",
    )
    return f"the limits are {low_mm:g} to {high_mm:g} mm"


def moves_end_on_target(stage: Stage, profile: Profile, clock: Clock) -> str:
    conjugate_mm, defocused_mm = _planes_mm(profile)
    errors_mm = []
    for target_mm in (conjugate_mm, conjugate_mm, defocused_mm, conjugate_mm):
        started_s = clock.monotonic_s()
        errors_mm.append(abs(stage.move_to(target_mm) - target_mm))
        took_s = clock.monotonic_s() - started_s
        clock.sleep(0.2)  # a stage that reported its arrival too early is still moving
        errors_mm.append(abs(stage.position_mm() - target_mm))
    seen = f"within {max(errors_mm) * 1000:.2f} µm, and {took_s:.2f} s from plane to plane"
    _require(
        max(errors_mm) <= profile.stage.tolerance_mm,
        f"The stage missed its target by more than tolerance_mm: it ended {seen}.",
    )
    if "position" in stage.info.unverified:
        raise InconclusiveError("This stage does not report its position.")
    return seen


def stop_cancels_a_move(stage: Stage, profile: Profile, clock: Clock) -> str:
    start_mm, target_mm = _planes_mm(profile)
    tolerance_mm = profile.stage.tolerance_mm
    stage.move_to(target_mm)
    started_s = clock.monotonic_s()
    stage.move_to(start_mm)
    too_quick = clock.monotonic_s() - started_s < _TOO_QUICK_TO_STOP_S
    if too_quick or "position" in stage.info.unverified:
        raise InconclusiveError("This stage's moves cannot be watched while they last.")
    with ThreadPoolExecutor(1) as thread:
        move = thread.submit(stage.move_to, target_mm)
        try:
            while not move.done() and abs(stage.position_mm() - start_mm) <= 2 * tolerance_mm:
                wait([move], timeout=0.002)
        finally:
            stage.stop()
    short_mm = abs(stage.position_mm() - target_mm)
    _require(short_mm > tolerance_mm, "The stage finished its move although it was told to stop.")
    _require(isinstance(move.exception(), DeviceError), "The move did not report its cancellation.")
    stage.move_to(start_mm)
    return f"it stopped {short_mm:.2f} mm short, and moves again"


CAMERA_CONTRACT = (
    frames_match_the_settings,
    exposures_are_applied_at_once,
    frames_are_exposed_after_the_call,
    frames_outlive_the_next_one,
    impossible_exposures_are_refused,
)
STAGE_CONTRACT = (moves_outside_the_limits_are_refused, moves_end_on_target, stop_cancels_a_move)

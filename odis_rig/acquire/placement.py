"""Places a capture's planes on an open rig, and refuses planes that the rig cannot take."""

import math
from dataclasses import replace

from odis_rig.acquire.planes import Planes, Positioner
from odis_rig.core.calibration import CalibrationPlanes, Part
from odis_rig.core.errors import CalibrationError, InputError, Remedy
from odis_rig.core.plan import PAIR_PLANES, Plan
from odis_rig.devices.instrument import Instrument
from odis_rig.store.calibrations import (
    InForce,
    backlash_in_force,
    calibration_in_force,
    conjugate_mm,
)

_STEPS_PER_MM = 10_000


def pair_planes(instrument: Instrument, travel_mm: float | None = None) -> Planes:
    """Return a pair's planes, from the calibrated conjugate plane and the travel."""
    profile, backlash = instrument.profile, backlash_in_force(instrument)
    if travel_mm is None:
        travel_mm = profile.planes.travel_mm
    elif abs(travel_mm) <= 2 * profile.stage.tolerance_mm:
        raise InputError(
            f"A travel of {travel_mm:g} mm is too short for the stage to tell the planes apart. "
            f"Choose another `travel_mm=`: the profile's is {profile.planes.travel_mm:g} mm."
        )
    turn = (-math.copysign(1, travel_mm) - backlash.conjugate_heading) / 2
    plane_mm = conjugate_mm(instrument) + turn * (backlash.mm or 0.0)
    # An uncalibrated simulated rig has nominal values, so its backlash counts as zero.
    backlash_mm = 0.0 if backlash.mm is None and instrument.simulated else backlash.mm
    return Planes(plane_mm, travel_mm, backlash_mm=backlash_mm)


def planes_of(plan: Plan, instrument: Instrument) -> Planes:
    """Return a plan's planes. Raise before anything moves if the rig cannot take them."""
    instrument.profile.optics.wavelengths.check_light_range(plan.band_nm)
    planes = pair_planes(instrument, plan.travel_mm)
    if (count := plan.plane_count(instrument.profile.planes.count)) > PAIR_PLANES:
        planes = _swept(planes, count, instrument)
        _refuse_uncalibrated_side(planes, instrument)
    Positioner(instrument, planes)
    return planes


def calibration_for(
    planes: Planes, instrument: Instrument, exposure_s: float, temperature_c: float | None = None
) -> InForce:
    """Return the calibration for these planes. It holds for both directions of a sweep."""
    return calibration_in_force(
        instrument,
        exposure_s=exposure_s,
        travel_mm=planes.travel_mm,
        further_travels_mm=planes.further_travels_mm,
        headings=[stop.heading for stop in planes.stops],
        temperature_c=temperature_c,
    )


def planes_needed(planes: CalibrationPlanes, plan: Plan) -> CalibrationPlanes:
    """Drop the dark currents to keep the file small, unless brackets need them."""
    return planes if plan.brackets > 1 else replace(planes, dark_dn_per_s=None)


def where_planes_lie(planes: Planes, plan: Plan, instrument: Instrument) -> str:
    travels = ", ".join(f"{round(travel_mm, 3):+g}" for travel_mm in planes.travels_mm)
    text = f"PAN at {planes.conjugate_mm:g} mm, and dispersed at {travels} mm from there."
    if not planes.is_sweep:
        return text
    wanted_mm = abs(plan.travel_mm or instrument.profile.planes.travel_mm)
    ends_mm = min(planes.travels_mm), max(planes.travels_mm)
    return text + "".join(
        f" The soft limit at {limit_mm:g} mm stops one side short of {wanted_mm:g} mm."
        for limit_mm, end_mm in zip(instrument.stage.limits_mm, ends_mm, strict=True)
        if abs(end_mm) < wanted_mm - 1 / _STEPS_PER_MM
    )


def backlash_note(planes: Planes, instrument: Instrument) -> str | None:
    """Return a note for a series of sweeps, if the backlash is not calibrated."""
    if backlash_in_force(instrument).mm is not None:
        return None
    if planes.oscillates:
        return "The backlash is not measured, so it is taken as zero. Run `odis calibrate`."
    return (
        "The backlash is not known, so every sweep runs the same way, and no frames are taken on "
        "the way back. Run `odis calibrate` to measure it."
    )


def _swept(pair: Planes, count: int, instrument: Instrument) -> Planes:
    """Place a sweep's planes in equal steps on each side, with the smallest gap maximised."""
    profile, side = instrument.profile, math.copysign(1, pair.travel_mm)
    low_mm, high_mm = instrument.stage.limits_mm
    rooms_mm = (high_mm - pair.conjugate_mm, pair.conjugate_mm - low_mm)[:: int(side)]
    near_mm, far_mm = (
        _whole_steps(min(abs(pair.travel_mm), max(room_mm, 0))) / _STEPS_PER_MM
        for room_mm in rooms_mm
    )
    # A shorter move would need a run-up, so the stroke would turn back on itself.
    least_mm = max(
        profile.planes.approach_mm + (pair.backlash_mm or 0.0), 2 * profile.stage.tolerance_mm
    )
    fitting = [_whole_steps(reach_mm / least_mm) // _STEPS_PER_MM for reach_mm in (near_mm, far_mm)]
    if not all(fitting) or count > 1 + sum(fitting):
        room = (
            f"the travel and the soft limits ({low_mm:g} to {high_mm:g} mm) leave "
            f"{side * near_mm:+g} and {-side * far_mm:+g} mm about the conjugate plane at "
            f"{pair.conjugate_mm:g} mm, and planes must be {least_mm:.3g} mm apart for the stage "
            "to take up its backlash and tell them apart"
        )
        way_out = (
            f"Choose `planes={1 + sum(fitting)}` or fewer"
            if all(fitting)
            else "A sweep needs both sides. Choose `planes=2`"
        )
        travel_binds = abs(pair.travel_mm) < (max if all(fitting) else min)(rooms_mm)
        more = "a longer `travel_mm=`" if travel_binds else "wider limits, if the path is clear"
        raise InputError(f"No room for {count} planes: {room}.", advice=f"{way_out}, or {more}.")
    frames = count - 1
    near = max(range(frames - 1, 0, -1), key=lambda n: min(near_mm / n, far_mm / (frames - n)))
    far = frames - near
    first_mm, *further_mm = (
        *(round(side * near_mm * step / near, 6) for step in range(near, 0, -1)),
        *(round(-side * far_mm * step / far, 6) for step in range(1, far + 1)),
    )
    return replace(pair, travel_mm=first_mm, further_travels_mm=tuple(further_mm))


def _whole_steps(value: float) -> int:
    """Round down to whole steps, so that an end plane never passes its soft limit."""
    return math.floor(round(value * _STEPS_PER_MM, 6))


def _refuse_uncalibrated_side(planes: Planes, instrument: Instrument) -> None:
    """Refuse a sweep if only one side is calibrated. An uncalibrated rig may take one."""
    exposure_s = instrument.camera.exposure_range_s()[0]
    values = calibration_for(planes, instrument, exposure_s).calibration.values
    if Part.DISPERSION in values.unknown and not all(one.nominal for one in values.dispersions):
        raise CalibrationError(
            f"A sweep lies on both sides of the conjugate plane, and "
            f"{values.sources[Part.DISPERSION]} was measured on one side only, so the sweep would "
            "give no cube.",
            advice="Run `odis calibrate dispersion`, which measures both, or choose `planes=2`.",
            remedies=[Remedy.CALIBRATE_DISPERSION],
        )

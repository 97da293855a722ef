"""Choosing the conjugate plane and the calibration that apply to an open rig."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from odis_rig.core.calibration import NOMINAL, Calibration, CalibrationValues, Part
from odis_rig.core.calibration_record import Conditions, ConjugateResult
from odis_rig.core.dispersion import Dispersion
from odis_rig.core.geometry import travels_of
from odis_rig.core.glasses import curve_shape
from odis_rig.core.optics import PAPER_OPTICS, Optics
from odis_rig.devices.instrument import Instrument
from odis_rig.files.bundled import bundled_folder
from odis_rig.files.tables.dispersion import read_dispersion
from odis_rig.store.calibration_files import history_of
from odis_rig.store.calibration_merge import Merge
from odis_rig.store.calibration_rules import RULES, misfit

CONJUGATE_REACH_MM = 2.0
"""A measured plane farther than this from the profile's belongs to another build of the rig."""
NOMINAL_TRAVEL_MM = 7.0
_NEEDED = Part.DISPERSION, Part.BLACK_LEVEL


@dataclass(frozen=True)
class InForce:
    calibration: Calibration
    notes: tuple[str, ...]
    """These say what is nominal or unknown, and which stored calibrations do not fit."""


class Backlash(NamedTuple):
    """The stage reads `mm` higher at one place when it arrives moving up than moving down."""

    mm: float | None
    """It is None until the backlash has been measured."""
    conjugate_heading: float
    """`conjugate_mm` is the stage's reading after a last move with this sign."""


def nominal_dispersion(optics: Optics = PAPER_OPTICS) -> Dispersion:
    """Return the computed curve, in unbinned pixels at NOMINAL_TRAVEL_MM.

    Other optics are assumed to spread their bands over as many pixels as the paper's do.
    """
    curve, bands = (
        read_dispersion(bundled_folder("calibration") / "nominal_dispersion.csv"),
        optics.wavelengths,
    )
    if not optics.is_papers:
        at_nm = bands.stretched(curve.wavelengths_nm)
        shifts_px = curve.spread_px * curve_shape(optics.likely_glasses, bands, at_nm)
        curve = Dispersion(wavelengths_nm=tuple(at_nm), shifts_px=tuple(shifts_px))
    return curve.model_copy(update={"nominal": True, "bands": bands})


def conjugate_mm(instrument: Instrument) -> float:
    """Return the measured conjugate plane, or else the profile's."""
    return conditions_of(instrument).conjugate_mm


def backlash_in_force(instrument: Instrument) -> Backlash:
    """Take the backlash from the dispersion calibration, or else from the conjugate plane's."""
    now = conditions_of(instrument)
    heading = -math.copysign(1, now.travel_mm)
    for one in history_of(now).stored:
        result, then = one.record.result, one.record.conditions
        if result.kind == "dispersion" and not misfit(RULES["dispersion"], then, now):
            measured = result.backlash_mm is not None or result.lost_travel_mm
            backlash_mm = max(result.backlash_at(then.travel_mm), 0)
            return Backlash(backlash_mm if measured else None, heading)
    plane = _plane_in_force(now)
    return Backlash(plane.backlash_mm if plane else None, heading)


def calibration_in_force(
    instrument: Instrument,
    *,
    exposure_s: float,
    travel_mm: float,
    further_travels_mm: Sequence[float] = (),
    headings: Sequence[float] | None = None,
    temperature_c: float | None = None,
) -> InForce:
    """Combine the stored calibrations that fit. Missing parts are listed in `unknown`.

    A travel is the stage's reading at a dispersed frame, less that at the PAN frame. `headings` are
    the signs of the last moves onto PAN and onto each frame, where the planes are not visited in
    a cycle. Give the camera's temperature where a frame has reported it, as darks depend on it.
    """
    now = conditions_of(instrument).model_copy(
        update={"exposure_s": exposure_s, "travel_mm": travel_mm, "temperature_c": temperature_c}
    )
    history = history_of(now)
    base = _nominal_calibration(now, instrument.profile.optics, further_travels_mm)
    notes, planes = list(history.faults), history.conjugate_planes_mm()
    if used := [name for name, at_mm in planes.items() if at_mm == now.conjugate_mm]:
        base = base.with_part(Part.CONJUGATE, used[0])
    elif newest := next(iter(planes), None):
        notes.append(
            f"{newest} is not applied: it found the conjugate plane at {planes[newest]:.3f} mm "
            "with another stage, side or expected position, and the profile's "
            f"{now.conjugate_mm:g} mm is used. Run `odis calibrate conjugate`."
        )
    travels = travels_of([travel_mm, *further_travels_mm], headings)
    merged = Merge(base, history.stored, now, travels=travels)
    return InForce(
        merged.calibration, (*notes, *merged.notes, *_missing_notes(merged.calibration.values))
    )


def conditions_of(instrument: Instrument) -> Conditions:
    """Describe the rig's current devices and settings, with the conjugate plane that applies."""
    planes = instrument.profile.planes
    now = Conditions(
        camera=instrument.camera.info,
        stage=instrument.stage.info,
        settings=instrument.camera.settings,
        conjugate_mm=planes.conjugate_mm,
        travel_mm=planes.travel_mm,
        bands=instrument.profile.optics.wavelengths,
    )
    plane = _plane_in_force(now)
    return now.model_copy(update={"conjugate_mm": plane.position_mm}) if plane else now


def _plane_in_force(now: Conditions) -> ConjugateResult | None:
    for one in history_of(now).stored:
        result = one.record.result
        if (
            result.kind == "conjugate"
            and abs(result.position_mm - now.conjugate_mm) <= CONJUGATE_REACH_MM
            and not misfit(RULES["conjugate"], one.record.conditions, now)
        ):
            return result
    return None


def _nominal_calibration(
    now: Conditions, optics: Optics, further_travels_mm: Sequence[float]
) -> Calibration:
    """Build a nominal calibration, enough for a simulated cube or to meter a real rig."""
    settings, simulated = now.settings, now.camera.simulated
    per_mm = nominal_dispersion(optics).scaled(1 / NOMINAL_TRAVEL_MM / settings.binning)
    values = CalibrationValues(
        dispersion=per_mm.scaled(now.travel_mm),
        further_dispersions=tuple(map(per_mm.scaled, further_travels_mm)),
        black_level_dn=2 ** settings.max_dn.bit_length() * settings.black_level_percent / 100,
        clip_level_dn=settings.max_dn,
        exposure_s=now.exposure_s,
        sources=dict.fromkeys(_NEEDED, NOMINAL) if simulated else {},
        unknown=() if simulated else _NEEDED,
    )
    return Calibration(values)


def _missing_notes(values: CalibrationValues) -> list[str]:
    return [
        f"The {part} is nominal. `odis calibrate {part.routine}` measures it."
        for part, source in values.sources.items()
        if source == NOMINAL
    ] + [
        f"The {part} is not known. Captures are saved, but give no cube until you run "
        f'`odis calibrate {part.routine}` and reconstruct them with `calibration="latest"`.'
        for part in values.unknown
    ]

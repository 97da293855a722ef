"""Applies a later calibration to an older capture."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from odis_rig.core.bands import Bands
from odis_rig.core.calibration import Calibration
from odis_rig.core.calibration_record import Conditions
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.geometry import Travel, travels_of
from odis_rig.core.pair import Acquisition, Pair
from odis_rig.store.calibration_files import (
    History,
    Stored,
    camera_folder,
    find,
    history_of,
    read_stored,
)
from odis_rig.store.calibration_merge import Merge
from odis_rig.store.calibration_rules import RULES, misfit, same_plane

# The shifts between two frames depend only on their distance, not on the PAN frame's position.
_RULES = {kind: tuple(rule for rule in RULES[kind] if rule is not same_plane) for kind in RULES}
_NOTED_SPREAD_PX = 0.5


class Recalibrated(NamedTuple):
    pair: Pair
    notes: tuple[str, ...]


def with_later_calibration(pair: Pair, choice: str) -> Recalibrated:
    """`choice` is "latest", or the names or files of stored calibrations, separated by commas.

    The capture keeps the parts of its own calibration that these do not replace.
    """
    if pair.acquisition is None:
        raise InputError(
            "`calibration=` needs a capture that odis recorded, which names its camera and "
            "settings. For other frames, give `dispersion=` and `dark=`."
        )
    own = pair.calibration
    now = _conditions(pair.acquisition, own.values.exposure_s, own.values.bands)
    history = history_of(now)
    if choice.strip().casefold() == "latest":
        chosen = history.stored
    else:
        names = [choice] if Path(choice).is_file() else choice.split(",")
        chosen = [_named(name.strip(), history, now) for name in names]
    behind = [one for one in history.stored if one.name in own.values.sources.values()]
    base = replace(own, values=own.values.model_copy(update={"exposure_s": now.exposure_s}))
    merged = Merge(base, chosen, now, behind, _RULES, _travels(pair.acquisition))
    if not merged.applied:
        raise CalibrationError(
            f"No stored calibration of camera {now.camera.serial} applies to this capture. "
            + (" ".join(merged.notes) or "See `odis calibrate show`, or calibrate the rig.")
        )
    off_plane = _off_plane(history, now, pair.acquisition.pan.heading, merged.calibration)
    notes = (*history.faults, *merged.notes, *off_plane)
    return Recalibrated(replace(pair, calibration=merged.calibration), notes)


def _conditions(taken: Acquisition, stated_s: float | None, bands: Bands) -> Conditions:
    """`stated_s` is the exposure time to which the capture's own calibration applies."""
    return Conditions(
        camera=taken.camera,
        stage=taken.stage,
        settings=taken.settings,
        conjugate_mm=taken.pan.position_mm,
        travel_mm=taken.dispersed.position_mm - taken.pan.position_mm,
        exposure_s=stated_s or taken.pan.exposures[0].exposure_s,
        temperature_c=taken.pan.exposures[0].temperature_c,
        bands=bands,
    )


def _travels(taken: Acquisition) -> list[Travel]:
    headings = [one.heading for one in (taken.pan, *taken.frames) if one.heading]
    readings_mm = [one.position_mm - taken.pan.position_mm for one in taken.frames]
    return travels_of(readings_mm, headings if len(headings) > len(readings_mm) else None)


def _named(name: str, history: History, now: Conditions) -> Stored:
    one = read_stored(Path(name)) if Path(name).is_file() else find(name, [history])
    then = one.record.conditions
    reason = misfit(_RULES[one.kind], then, now)
    if camera_folder(then) != history.folder:
        reason = f"with another camera ({then.camera.model} {then.camera.serial})"
    if reason:
        raise CalibrationError(
            f"{one.name} does not fit this capture: it was measured {reason}. Choose another from "
            "`odis calibrate show`."
        )
    return one


def _off_plane(
    history: History, now: Conditions, pan_heading: int | None, calibration: Calibration
) -> list[str]:
    plane_mm = now.conjugate_mm
    for one in history.stored:
        if (result := one.record.result).kind == "conjugate":
            plane_mm = result.position_mm
            if pan_heading and pan_heading * one.record.conditions.travel_mm > 0:
                plane_mm += pan_heading * (result.backlash_mm or 0)  # it was measured moving back
            break
    off_mm = abs(plane_mm - now.conjugate_mm)
    spread_px = abs(calibration.values.dispersion.spread_px * off_mm / now.travel_mm)
    note = (
        f"The PAN frame was taken {off_mm:.2f} mm from the calibrated conjugate plane, so "
        f"the images of the cube's bands lie up to {spread_px:.1f} px apart."
    )
    return [note] * (spread_px > _NOTED_SPREAD_PX)

"""Applying a later calibration to an older pair."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from odis_rig.core.bands import BAND_COUNT
from odis_rig.core.calibration import Calibration
from odis_rig.core.calibration_record import Conditions, ConjugateResult
from odis_rig.core.errors import CalibrationError, InputError
from odis_rig.core.pair import Acquisition, Pair
from odis_rig.store.calibration_files import Stored, camera_folder, read_folder, read_stored
from odis_rig.store.calibration_history import History, find
from odis_rig.store.calibration_join import join_calibrations
from odis_rig.store.calibration_rules import RULES, misfit, same_plane

_RULES = {kind: tuple(rule for rule in RULES[kind] if rule is not same_plane) for kind in RULES}
"""Shifts between two frames depend on their distance alone, wherever the PAN frame was taken."""
_VALUES = {
    "dispersion": ("dispersion",),
    "dark": ("black_level_dn",),
    "black level": ("black_level_dn",),
    "noise": ("noise", "clip_level_dn"),
    "flat": ("throughput_ratio",),
    "response": ("response",),
}
_PLANES = {"dark": ("dark_dn",), "black level": ("dark_dn",), "flat": ("pixel_gain", "shading")}
_NOTED_SPREAD_PX = 0.5


class Recalibrated(NamedTuple):
    pair: Pair
    notes: tuple[str, ...]


def with_later_calibration(pair: Pair, choice: str) -> Recalibrated:
    """`choice` is "latest", or stored calibrations by name or file with commas between them.

    What they do not cover stays as the pair has it.
    """
    if pair.acquisition is None:
        raise InputError(
            "--calibration needs a pair that odis recorded, which names its camera and settings. "
            "For other frames, give --dispersion and --dark."
        )
    now = _conditions(pair.acquisition, pair.calibration.values.exposure_s)
    folder = camera_folder(now.camera, now.stage)
    history = History(folder, *read_folder(folder))
    if choice.strip().casefold() == "latest":
        chosen = candidates = history.stored
    else:
        names = [choice] if Path(choice).is_file() else choice.split(",")
        chosen = [_named(name.strip(), history, now) for name in names]
        own = pair.calibration.values.sources.values()
        candidates = chosen + [one for one in history.stored if one.name in own]
    candidates = [one for one in candidates if one.record.result.kind != "conjugate"]
    later = join_calibrations(candidates, now, _RULES)
    names = [one.name for one in chosen]
    sources = {
        what: name for what, name in later.calibration.values.sources.items() if name in names
    }
    misfits = [note for note in later.notes if note.split()[0] in names]
    if not sources:
        raise CalibrationError(
            f"No stored calibration of camera {now.camera.serial} applies to this pair. "
            + (" ".join(misfits) or "See `odis calibrate show`, or calibrate the rig.")
        )
    merged = _merged(pair.calibration, later.calibration, sources)
    notes = (*history.faults, *misfits, *_off_plane(history, now, merged))
    return Recalibrated(replace(pair, calibration=merged), notes)


def _conditions(taken: Acquisition, stated_s: float | None) -> Conditions:
    """`stated_s` is the exposure that the values which the pair keeps are stated for."""
    return Conditions(
        camera=taken.camera,
        stage=taken.stage,
        settings=taken.settings,
        conjugate_mm=taken.pan.position_mm,
        travel_mm=taken.dispersed.position_mm - taken.pan.position_mm,
        exposure_s=stated_s or taken.pan.exposures[0].exposure_s,
        temperature_c=taken.pan.exposures[0].temperature_c,
    )


def _named(name: str, history: History, now: Conditions) -> Stored:
    one = read_stored(Path(name)) if Path(name).is_file() else find(name, [history])
    then = one.record.conditions
    reason = misfit(_RULES[one.record.result.kind], then, now)
    if camera_folder(then.camera, then.stage) != history.folder:
        reason = f"with another camera ({then.camera.model} {then.camera.serial})"
    if reason:
        raise CalibrationError(
            f"{one.name} does not fit this pair: it was measured {reason}. Choose another from "
            "`odis calibrate show`."
        )
    return one


def _merged(own: Calibration, later: Calibration, sources: dict[str, str]) -> Calibration:
    kept = dict(own.values.sources)
    if "dark" in kept:  # A dark that fitted the capture says more than a later black level.
        sources = {what: name for what, name in sources.items() if what != "black level"}
    if "dark" in sources:
        kept.pop("black level", None)
    if "flat" in sources and (response := later.values.sources.get("response")):
        sources = sources | {"response": response}  # its factors hold the shading at its tile
    values: dict[str, Any] = {
        name: getattr(later.values, name) for what in sources for name in _VALUES.get(what, ())
    }
    planes = {
        name: getattr(later.planes, name) for what in sources for name in _PLANES.get(what, ())
    }
    if (bad := later.planes.bad_pixels) is not None:
        planes["bad_pixels"] = bad if own.planes.bad_pixels is None else bad | own.planes.bad_pixels
    known = {"black level" if what == "dark" else what for what in sources}
    values["unknown"] = tuple(what for what in own.values.unknown if what not in known)
    values["sources"] = kept | sources
    values["exposure_s"] = later.values.exposure_s
    return Calibration(own.values.model_copy(update=values), replace(own.planes, **planes))


def _off_plane(history: History, now: Conditions, calibration: Calibration) -> list[str]:
    results = (one.record.result for one in history.stored)
    plane = next((result for result in results if isinstance(result, ConjugateResult)), None)
    off_mm = abs(plane.position_mm - now.conjugate_mm) if plane else 0.0
    step_px = calibration.values.dispersion.mean_step_px
    spread_px = abs(step_px * (BAND_COUNT - 1) * off_mm / now.travel_mm)
    note = (
        f"The PAN frame was taken {off_mm:.2f} mm from the conjugate plane as it is now known, so "
        f"the cube's bands lie up to {spread_px:.1f} px apart."
    )
    return [note] * (spread_px > _NOTED_SPREAD_PX)

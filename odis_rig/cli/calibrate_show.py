"""`odis calibrate show`, and the printed form of a calibration."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from odis_rig.calibrate.marks import Mark, remedies_of
from odis_rig.cli.help import common
from odis_rig.cli.options import Json
from odis_rig.cli.output import note, show_result, warn
from odis_rig.core.errors import InputError
from odis_rig.core.units import format_duration

if TYPE_CHECKING:
    from odis_rig.calibrate.keeping import Calibrated
    from odis_rig.store.calibration_files import History, Stored


Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NAME [OTHER]]",
        help="Give one name to see that calibration, or two to compare them. By default, all are "
        "listed.",
    ),
]
Restore = Annotated[
    str | None,
    common("--restore", "NAME", "Copy this calibration, so that it is the newest again."),
]
Camera = Annotated[
    str | None,
    common(
        "--camera", "SERIAL", "Use only the calibrations of the camera with this serial number."
    ),
]
Simulate = Annotated[
    bool,
    common(
        "--simulate", None, "Use only the calibrations of simulated rigs.", envvar="ODIS_SIMULATE"
    ),
]


def show(
    names: Names = None,
    restore: Restore = None,
    camera: Camera = None,
    simulate: Simulate = False,
    as_json: Json = False,
) -> None:
    """List, compare or restore the stored calibrations.

    A capture uses the newest calibration of each kind that fits its settings. Stored calibrations
    are never replaced or deleted. This command opens no device.
    """
    from odis_rig.calibrate.keeping import Calibrated
    from odis_rig.store import calibration_files

    histories = calibration_files.histories(camera, simulated_only=simulate)
    if camera and not histories:
        raise InputError(f"No calibration is stored for camera {camera}. Leave out --camera.")
    for fault in (fault for history in histories for fault in history.faults):
        warn(fault)
    if len(names or []) > (0 if restore else 2):
        raise InputError("Give one name to see it, two to compare them, or only --restore NAME.")
    chosen = [calibration_files.find(name, histories) for name in names or []]
    if restore:
        chosen = [calibration_files.restore(calibration_files.find(restore, histories))]
        note(f"{restore} is the newest again, as {chosen[0].name}.")
    if len(chosen) == 2:
        _compare(*chosen, as_json=as_json)
    elif chosen:
        calibrated = Calibrated.of(chosen[0])
        text = f"{describe(calibrated)}\nMeasured {_date(chosen[0])}, {_conditions(chosen[0])}."
        values = values_of(calibrated) | _summary(chosen[0])
        show_result("\n".join([text, *calibrated.notes]), values, as_json=as_json)
    else:
        _list(histories, as_json=as_json)


def _list(histories: list["History"], *, as_json: bool) -> None:
    blocks, entries = [], []
    for history in histories:
        rows: list[tuple[str, ...]] = []
        for one in history.stored:
            first, status = one.record.figures[:1], history.status(one)
            headline = "".join(f"{figure.label} {figure.text}" for figure in first)
            rows.append((one.name, _date(one), status, headline))
            entries.append({"status": status, **_summary(one)})
        blocks.append(f"{history.folder}\n{aligned(rows)}")
    text = "\n".join(blocks) or "No calibration is stored. Run `odis calibrate`."
    show_result(text, {"calibrations": entries}, as_json=as_json)


def _compare(first: "Stored", second: "Stored", *, as_json: bool) -> None:
    if first.kind != second.kind:
        raise InputError(f"{first.name} and {second.name} measure different things.")
    others = {figure.key: figure for figure in second.record.figures}
    rows: list[tuple[str, ...]] = [("", first.name, second.name, "Change")]
    changes = {}
    for old in first.record.figures:
        if new := others.get(old.key):
            if not isinstance(old.value, str) and not isinstance(new.value, str):
                changes[old.key] = new.value - old.value
            change = f"{changes[old.key]:+.3g}" if old.key in changes else ""
            rows.append((old.label, old.text, new.text, change))
    lines = [f"{one.name}: {_date(one)}, {_conditions(one)}." for one in (first, second)]
    values = {"first": _summary(first), "second": _summary(second), "changes": changes}
    show_result("\n".join([aligned(rows), *lines]), values, as_json=as_json)


def _summary(one: "Stored") -> dict[str, object]:
    return {
        "name": one.name,
        "kind": one.kind,
        "file": one.path,
        **one.record.model_dump(mode="json", include={"created", "conditions", "restored_from"}),
    }


def _date(one: "Stored") -> str:
    return f"{one.record.created.astimezone():%Y-%m-%d %H:%M}"


def _conditions(one: "Stored") -> str:
    then = one.record.conditions
    settings, region = then.settings, then.settings.region
    parts = [
        f"camera {then.camera.serial}",
        f"{settings.gain_db:g} dB",
        f"black level {settings.black_level_percent:g}%",
        f"{region.columns} × {region.rows} px from column {region.left}, row {region.top}",
        f"binning {settings.binning}",
        f"{then.travel_mm:g} mm from {then.conjugate_mm:.4f} mm",
    ]
    if one.kind == "dark" and then.exposure_s:
        parts.append(format_duration(then.exposure_s))
    if then.temperature_c is not None:
        parts.append(f"{then.temperature_c:.1f} °C")
    return ", ".join(parts)


def show_calibrated(calibrated: "Calibrated", *, as_json: bool) -> None:
    show_result(describe(calibrated), values_of(calibrated), as_json=as_json)
    for sentence in calibrated.notes:
        note(sentence)


def describe(calibrated: "Calibrated") -> str:
    kind = calibrated.result.kind.capitalize()
    place = f"stored as {calibrated.name}" if calibrated.name else "from recorded frames"
    marks = calibrated.marks
    rows = [(one.label, one.text, mark_text(marks.get(one.key))) for one in calibrated.figures]
    return "\n".join(
        [
            f"{kind}, {place}{' (simulated)' * calibrated.simulated}: "
            + ("good" if calibrated.good else "some values are bad"),
            aligned(rows),
            f"  Plot: {calibrated.plot}",
            *(f"  Remedy: {remedy}" for remedy in remedies_of(marks.values())),
        ]
    )


def mark_text(mark: Mark | None) -> str:
    return "" if mark is None else "good" if mark.good else f"BAD (limit: {mark.limit})"


def values_of(calibrated: "Calibrated") -> dict[str, object]:
    figures = calibrated.figures
    return {
        "kind": calibrated.result.kind,
        "name": calibrated.name,
        "simulated": calibrated.simulated,
        **{one.key: one.value for one in figures},
        "uncertainties": {one.key: one.uncertainty for one in figures if one.uncertainty},
        "good": calibrated.good,
        "marks": {key: asdict(mark) for key, mark in calibrated.marks.items()},
        "result": calibrated.result.model_dump(mode="json"),
        "notes": calibrated.notes,
        "plot": calibrated.plot,
    }


def aligned(rows: Sequence[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

"""Keeping a routine's findings: record, planes, plot and export, all of them or none."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

from odis_rig import __version__
from odis_rig.calibrate.findings import Findings, plot_png
from odis_rig.calibrate.marks import Mark, marks_of
from odis_rig.core.calibration_record import (
    FORMAT_VERSION,
    CalibrationRecord,
    Conditions,
    Estimate,
    Result,
)
from odis_rig.core.values import Record
from odis_rig.files.atomic import all_or_nothing
from odis_rig.files.pair_file import compact_planes
from odis_rig.store.calibration_files import (
    FROM_THE_PLANE,
    Stored,
    add_files,
    calibrations_folder,
    camera_folder,
    history_of,
    next_path,
)

Export = Callable[[Findings], Sequence[str]]
"""Writes a file for the user, and returns any notes on it."""


@dataclass(frozen=True)
class Calibrated:
    result: Result
    figures: tuple[Estimate, ...]
    notes: tuple[str, ...]
    plot: Path
    name: str | None = None
    """In the store. None for recorded frames, which belong to no known camera."""
    simulated: bool = False

    @property
    def marks(self) -> dict[str, Mark]:
        """By the figure's key, for each value that can be good or bad."""
        return marks_of(self.result.kind, self.figures)

    @property
    def good(self) -> bool:
        return all(mark.good for mark in self.marks.values())

    @classmethod
    def of(cls, stored: Stored, *notes: str) -> "Calibrated":
        record = stored.record
        notes = (*record.notes, *notes)
        simulated = record.conditions.simulated
        return cls(record.result, record.figures, notes, stored.plot_path, stored.name, simulated)


class _FromFiles(Record):
    version: Literal[3] = FORMAT_VERSION
    created: datetime
    files: tuple[str, ...]
    result: Result
    figures: tuple[Estimate, ...]


@all_or_nothing
def keep(
    findings: Findings, conditions: Conditions, created: datetime, export: Export | None = None
) -> Calibrated:
    """Put a rig's findings in force."""
    record = CalibrationRecord(
        created=created,
        odis_version=__version__,
        conditions=conditions,
        result=findings.result,
        figures=findings.figures,
        notes=findings.notes,
    )
    stored = Stored(next_path(camera_folder(conditions), record.result.kind), record)
    planes = findings.planes and compact_planes(findings.planes)
    plot = plot_png(stored.name + " (simulated)" * conditions.simulated, findings.panels)
    notes = _voided(conditions) if stored.kind == "conjugate" else []
    add_files(stored.path, record, planes, plot)
    return Calibrated.of(stored, *notes, *(export(findings) if export else ()))


@all_or_nothing
def keep_from_files(
    findings: Findings, paths: Sequence[Path], export: Export | None = None
) -> Calibrated:
    """Recorded frames belong to no known camera, so their findings never come into force."""
    result, figures = findings.result, findings.figures
    record = _FromFiles(
        created=datetime.now(timezone.utc),
        files=tuple(os.fsencode(path).decode(errors="replace") for path in paths),
        result=result,
        figures=figures,
    )
    path = next_path(calibrations_folder() / "recorded", result.kind)
    plot = plot_png(f"{result.kind}, from recorded frames", findings.panels)
    add_files(path, record, plot=plot)
    notes = (*findings.notes, *(export(findings) if export else ()))
    return Calibrated(result, figures, notes, path.with_suffix(".png"))


def _voided(conditions: Conditions) -> list[str]:
    kinds = sorted({one.kind for one in history_of(conditions).stored} & set(FROM_THE_PLANE))
    commands = " and ".join(f"`odis calibrate {kind}`" for kind in kinds)
    note = f"A new conjugate plane voids what was measured from the old one. Run {commands}."
    return [note] if kinds else []

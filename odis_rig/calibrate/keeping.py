"""Stores a routine's record, pixel maps, plot and export. Either all are written, or none."""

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
    """The outcome of one calibration routine, as the methods of `Calibrator` return it.

    Attributes
    ----------
    result : object
        The stored calibration. Its ``kind`` names the routine, and its other fields depend on
        that. For example, ``result.dispersion`` is the curve of the routine ``"dispersion"``.
    figures : tuple of Estimate
        The values that ``odis calibrate`` prints. Each has a ``key``, a ``label``, a ``value``,
        a ``unit``, and an ``uncertainty`` that is one standard deviation or None.
    notes : tuple of str
        Remarks on the result, such as where the curve is extrapolated.
    plot : pathlib.Path
        A PNG file that shows the fit.
    name : str or None
        The calibration's name in the store, such as ``"dispersion_004"``. It is None for
        frames from other software, whose results are never applied to captures.
    simulated : bool
        Whether the camera or the stage was simulated.
    """

    result: Result
    figures: tuple[Estimate, ...]
    notes: tuple[str, ...]
    plot: Path
    name: str | None = None
    simulated: bool = False

    @property
    def marks(self) -> dict[str, Mark]:
        """The `Mark` of each value that has a limit, by the value's key."""
        return marks_of(self.result.kind, self.figures)

    @property
    def good(self) -> bool:
        """Whether every value is within its limit. A result that is not good is still used."""
        return all(mark.good for mark in self.marks.values())

    @classmethod
    def of(cls, stored: Stored, *notes: str) -> "Calibrated":
        """Describe a calibration from the store.

        Parameters
        ----------
        stored : Stored
            The stored calibration.
        *notes : str
            Notes to add to its own.

        Returns
        -------
        Calibrated
            Its result, values and notes.
        """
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
    """Store a rig's findings, so that they apply to later captures."""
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
    notes = _invalidation_notes(conditions) if stored.kind == "conjugate" else []
    add_files(stored.path, record, planes, plot)
    return Calibrated.of(stored, *notes, *(export(findings) if export else ()))


@all_or_nothing
def keep_from_files(
    findings: Findings, paths: Sequence[Path], export: Export | None = None
) -> Calibrated:
    """Store the findings of recorded frames. Their camera is unknown, so they never apply."""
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


def _invalidation_notes(conditions: Conditions) -> list[str]:
    kinds = sorted({one.kind for one in history_of(conditions).stored} & set(FROM_THE_PLANE))
    commands = " and ".join(f"`odis calibrate {kind}`" for kind in kinds)
    note = (
        f"Calibrations that were made with the old conjugate plane no longer apply. Run {commands}."
    )
    return [note] if kinds else []

"""The rig's datasheets in the folder of captures. The page shows the newest."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from odis_rig.characterise.datasheet import Characteristic, Datasheet
from odis_rig.characterise.saving import save_datasheet
from odis_rig.core.camera import DeviceInfo
from odis_rig.core.errors import InputError
from odis_rig.files.atomic import numbered_path
from odis_rig.files.inputs import open_input
from odis_rig.live.messages import Level
from odis_rig.live.transfers import Download

_STEM = "datasheet"


class Datasheets:
    def __init__(self, folder: Path, camera: DeviceInfo) -> None:
        self._folder = folder
        self._newest: tuple[Path, Datasheet] | None = None
        for path in sorted(folder.glob(f"{_STEM}_*.json"), reverse=True):
            if (sheet := _read(path)) and sheet.conditions.camera == camera:
                self._newest = path, sheet
                break

    def save(self, sheet: Datasheet) -> None:
        self._newest = save_datasheet(sheet, numbered_path(self._folder, _STEM, ".html"))[1], sheet

    def state(self, calibrations: Iterable[str]) -> dict[str, object] | None:
        """Return None unless the newest datasheet was measured with these calibrations."""
        if not self._newest or set(calibrations) != set(self._newest[1].calibrations):
            return None
        path, sheet = self._newest
        return {"name": path.stem, "created": sheet.created.isoformat(), "good": sheet.passed}

    def values(self) -> dict[str, object]:
        sheet = self._require()[1]
        has_warnings = sheet.warnings or sheet.unchecked
        level: Level = "bad" if sheet.failures else "warning" if has_warnings else "good"
        return {
            "summary": sheet.summary,
            "level": level,
            "simulated": sheet.simulated,
            "faults": [*sheet.failures, *sheet.warnings],
            "rows": [*map(_row, sheet.characteristics.values())],
            "notes": sheet.notes,
        }

    def download(self, suffix: Literal["html", "json"]) -> Download:
        path = self._require()[0].with_suffix(f".{suffix}")
        with open_input(path) as stream:
            return Download(path.name, stream.read())

    def _require(self) -> tuple[Path, Datasheet]:
        if not self._newest:
            raise InputError("There is no datasheet yet. Press Start to measure one.")
        return self._newest


def _read(path: Path) -> Datasheet | None:
    with suppress(OSError, ValueError, AttributeError):  # Some other file has such a name.
        stored = json.loads(path.read_bytes())
        return Datasheet.model_validate({k: v for k, v in stored.items() if k != "passed"})
    return None


def _row(row: Characteristic) -> dict[str, object]:
    """A characteristic that depends on the wavelength is shown at its worst wavelength."""
    text = "not measured"
    if worst := row.worst:
        where = f" at {worst.wavelength_nm:g} nm" if worst.wavelength_nm else ""
        text = f"{worst.text} {row.unit}".strip() + where
    limit = "" if row.limit is None else f"{row.limit:g} {row.unit}"
    return {"label": row.label, "text": text, "limit": limit, "good": row.good}

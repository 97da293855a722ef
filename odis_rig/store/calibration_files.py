"""Stored calibrations, in one folder per camera. Files are added, but never changed."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from odis_rig.core.calibration import CalibrationPlanes
from odis_rig.core.calibration_record import (
    FORMAT_VERSION,
    KINDS,
    CalibrationRecord,
    Conditions,
    Kind,
)
from odis_rig.core.errors import InputError
from odis_rig.core.values import Record
from odis_rig.files.atomic import all_or_nothing, atomic_output, file_stem
from odis_rig.files.inputs import damaged, open_input
from odis_rig.files.ome import Format, OmeSeries, read_ome, write_ome
from odis_rig.store.home import make_home_folder, odis_home

FROM_THE_PLANE: tuple[Kind, ...] = ("dispersion", "flat")
"""These kinds of calibration become invalid when the conjugate plane is measured again."""
_NAME = re.compile(rf"({'|'.join(KINDS)})_([0-9]{{1,9}})")
_PLANES_FORMAT = Format(
    kind="calibration", version=2, record=Record, advice="Measure this calibration again."
)


@dataclass(frozen=True)
class Stored:
    path: Path
    record: CalibrationRecord

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def kind(self) -> Kind:
        return self.record.result.kind

    @property
    def plot_path(self) -> Path:
        return self.path.with_name(f"{self.record.restored_from or self.name}.png")

    def planes(self) -> CalibrationPlanes:
        """Read the per-pixel planes. Only darks and flats have them."""
        path = self.path.with_name(f"{self.record.restored_from or self.name}.ome.tif")
        planes = {name: stack[0] for name, stack in read_ome(_PLANES_FORMAT, path)[1].items()}
        return CalibrationPlanes(**{**planes, "bad_pixels": planes["bad_pixels"] > 0})


@dataclass(frozen=True)
class History:
    """One camera's calibrations, newest first, and a sentence for each unreadable one."""

    folder: Path
    stored: list[Stored]
    faults: list[str]

    def conjugate_planes_mm(self) -> dict[str, float]:
        results = {one.name: one.record.result for one in self.stored}
        return {name: one.position_mm for name, one in results.items() if one.kind == "conjugate"}

    def status(self, one: Stored) -> str:
        """Return "newest", "older" or "void". An older one applies if no newer one fits."""
        if self._is_void(one):
            return "void"
        valid = (other for other in self.stored if other.kind == one.kind)
        return "newest" if next(o for o in valid if not self._is_void(o)) == one else "older"

    def _is_void(self, one: Stored) -> bool:
        """Whether it was measured from a conjugate plane that is no longer the newest."""
        then_mm = one.record.conditions.conjugate_mm
        newest_mm = next(iter(self.conjugate_planes_mm().values()), then_mm)
        return one.kind in FROM_THE_PLANE and then_mm != newest_mm


def calibrations_folder() -> Path:
    return odis_home() / "calibrations"


def camera_folder(conditions: Conditions) -> Path:
    """Return the camera's folder. A rig with a simulated device gets a separate one."""
    realm, camera = "simulated" if conditions.simulated else "real", conditions.camera
    return calibrations_folder() / realm / file_stem(f"{camera.serial} {camera.model}")


def history_of(conditions: Conditions) -> History:
    return _read_folder(camera_folder(conditions))


def histories(camera: str | None = None, *, simulated_only: bool = False) -> list[History]:
    """List the history of each camera whose serial number or model contains `camera`."""
    realms = ("simulated",) if simulated_only else ("real", "simulated")
    folders = [one for realm in realms for one in sorted((calibrations_folder() / realm).glob("*"))]
    wanted = "_".join((camera or "").casefold().split())
    found = (_read_folder(one) for one in folders if wanted in one.name.casefold())
    return [history for history in found if history.stored or history.faults]


def find(name: str, among: list[History]) -> Stored:
    wanted = name.strip().casefold().removesuffix(".json")
    found = [one for history in among for one in history.stored if one.name == wanted]
    if not found:
        raise InputError(f"No stored calibration is named {name!r}. See `odis calibrate show`.")
    if len(found) > 1:
        serials = ", ".join(one.record.conditions.camera.serial for one in found)
        raise InputError(f"Several cameras have a {wanted}. Choose with `camera=`: {serials}.")
    return found[0]


def read_stored(path: Path) -> Stored:
    with open_input(path) as stream:
        try:
            document = json.load(stream)
            if document["version"] > FORMAT_VERSION:
                raise InputError(f"{path} has a newer format. To use it, upgrade odis.")
            return Stored(path, CalibrationRecord.model_validate(document))
        except ValidationError as error:
            raise damaged(path, error.errors()[0]["msg"]) from error
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise damaged(path, "it is not a calibration") from error


def restore(one: Stored) -> Stored:
    """Store a copy of a calibration as the newest one. The copy keeps the original date."""
    origin = one.record.restored_from or one.name
    record = one.record.model_copy(update={"restored_from": origin, "version": FORMAT_VERSION})
    path = next_path(camera_folder(record.conditions), one.kind)
    add_files(path, record)
    return Stored(path, record)


def next_path(folder: Path, kind: Kind) -> Path:
    """Return the next record's path. All kinds share one counter, which gives their order."""
    matches = (_NAME.match(path.name) for path in folder.glob("*"))
    highest = max((int(match[2]) for match in matches if match), default=0)
    return folder / f"{kind}_{highest + 1:03d}.json"


@all_or_nothing
def add_files(
    path: Path, record: Record, planes: CalibrationPlanes | None = None, plot: bytes | None = None
) -> None:
    """Write a calibration. Its record appears last, so a power cut leaves no partial one in use."""
    make_home_folder(path.parent)
    _write_bytes(record.model_dump_json(indent=1).encode(), path)
    if planes:
        _write_planes(planes, path.with_suffix(".ome.tif"))
    if plot:
        _write_bytes(plot, path.with_suffix(".png"))


def _read_folder(folder: Path) -> History:
    history = History(folder, [], [])
    matches = ((_NAME.fullmatch(path.stem), path) for path in folder.glob("*.json"))
    for _, path in sorted(((int(name[2]), path) for name, path in matches if name), reverse=True):
        try:
            history.stored.append(read_stored(path))
        except InputError as error:
            history.faults.append(f"A stored calibration was left out: {error}")
    return history


def _write_planes(planes: CalibrationPlanes, path: Path) -> None:
    series = {
        name: OmeSeries(
            [one.astype(np.uint8 if one.dtype == bool else np.float32)], compressed=True
        )
        for name, one in vars(planes).items()
        if one is not None
    }
    with atomic_output(path, overwrite=False) as stream:
        write_ome(_PLANES_FORMAT, Record(), series, stream)


def _write_bytes(content: bytes, path: Path) -> None:
    with atomic_output(path, overwrite=False) as stream:
        stream.write(content)

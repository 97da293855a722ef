"""The hidden list that tells the files of an exported series from the user's own files.

`targets` are the names that the cubes are exported to. They share one folder and one suffix.
"""

from collections.abc import Sequence
from pathlib import Path

from odis_rig.core.errors import InputError, OutputError
from odis_rig.files.atomic import (
    discard,
    has_unfinished_files,
    refuse_existing,
    spare_sources,
    write_text,
)
from odis_rig.files.cubes.band_folders import holds_bands

_PREFIX = ".odis-export-"


def write_export_list(targets: Sequence[Path], files: Sequence[Path]) -> None:
    """Record the exported files. Call it after writing them, so that the list is the newest."""
    names = (file.relative_to(targets[0].parent).as_posix() for file in files)
    write_text("\n".join(names), _list_path(targets), overwrite=True)


def discard_removed_cubes(targets: Sequence[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """Discard the cubes of the folder's earlier export that are no longer in the series."""
    list_path, folder = _list_path(targets), targets[0].parent
    if not list_path.is_file():
        if overwrite and any(target.exists() for target in targets):
            _refuse_unlisted_cubes(targets)
        return
    stems = {target.stem for target in targets}
    for name in _listed(list_path):
        path = folder / name
        is_inside = path.is_file() and path.resolve().is_relative_to(folder.resolve())
        if not is_inside or _cube_stem(name.parts[0]) in stems:
            continue
        subfolders = [folder / parent for parent in name.parents][:-1]
        for subfolder in subfolders:
            spare_sources(subfolder, inputs)
        refuse_existing(path, overwrite, inputs=inputs)
        if path.stat().st_mtime_ns > list_path.stat().st_mtime_ns:
            raise _not_in_series(path, "it has changed since it was exported")
        for outdated in (path, *subfolders):
            discard(outdated)


def refuse_unfinished_export(folder: Path) -> None:
    """Raise if an export was killed while it renamed its files, and left only some cubes."""
    listed = (folder / name for path in folder.glob(f"{_PREFIX}*") for name in _listed(path))
    if any(map(has_unfinished_files, {path.parent for path in listed if not path.exists()})):
        raise InputError(
            f"The export into {folder} was stopped before it ended, and some cubes are missing. "
            "Export the series again with `overwrite=True`."
        )


def _listed(list_path: Path) -> list[Path]:
    return [Path(line) for line in list_path.read_text("utf-8", "replace").splitlines()]


def _refuse_unlisted_cubes(targets: Sequence[Path]) -> None:
    """Raise for extra cubes if there is no list. Version 0.2 wrote none, and copies may lose it."""
    suffix, stems = targets[0].suffix, {"", *(target.stem for target in targets)}
    for path in sorted(targets[0].parent.glob(f"*{suffix}")):
        if _cube_stem(path.name) not in stems and (suffix or (path.is_dir() and holds_bands(path))):
            raise _not_in_series(path, "the folder has no list of an earlier export's files")


def _list_path(targets: Sequence[Path]) -> Path:
    return targets[0].with_name(f"{_PREFIX}{targets[0].suffix[1:].lower() or 'bands'}.txt")


def _cube_stem(name: str) -> str:
    return name.partition(".")[0]


def _not_in_series(path: Path, reason: str) -> OutputError:
    return OutputError(
        f"{path} is not part of this series. It may be your own file, because {reason}. "
        "Move or delete it, or choose another name for the export."
    )

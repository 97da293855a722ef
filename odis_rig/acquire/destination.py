"""Where a capture's pairs go, and what an earlier run left there."""

import re
from dataclasses import dataclass
from pathlib import Path

from odis_rig.core.errors import InputError, OutputError
from odis_rig.core.plan import Plan
from odis_rig.files.atomic import file_stem, numbered_path, refuse_existing
from odis_rig.files.names import TIFF_SUFFIX, derived_paths

_SUFFIX = ".tiff"


@dataclass(frozen=True)
class Destination:
    folder: Path
    stem: str
    single: Path | None = None
    """The file of a capture that is no series."""

    def pair_path(self, number: int) -> Path:
        return self.single or self.folder / f"{self.stem}_{number:05d}{_SUFFIX}"

    @property
    def log_path(self) -> Path | None:
        return None if self.single else self.folder / f"{self.stem}.log"

    def saved_pairs(self) -> list[Path]:
        """The pairs of this series that the folder holds, in their order."""
        if self.single:
            return []
        name = re.compile(rf"{re.escape(self.stem)}_([0-9]{{5,}}){re.escape(_SUFFIX)}", re.I)
        matches = ((name.fullmatch(path.name), path) for path in self.folder.glob("*"))
        return [path for _, path in sorted((int(found[1]), at) for found, at in matches if found)]

    def remove_series(self) -> None:
        """Cubes go too, or they would pass for those of the new pairs."""
        for pair_path in reversed(self.saved_pairs()):  # so that an interruption leaves no gap
            for path in (*derived_paths(pair_path), pair_path):
                try:
                    path.unlink(missing_ok=True)
                except OSError as error:
                    raise OutputError(
                        f"Cannot replace {path}: {error.strerror}. "
                        "Close it, or choose another folder."
                    ) from None


def choose_destination(
    plan: Plan, output: Path | None, *, overwrite: bool, resume: bool
) -> Destination:
    """Raise now what writing would raise later. Nothing is created."""
    stem = file_stem(plan.scene)
    if resume and overwrite:
        raise InputError("--resume keeps the saved pairs and --overwrite replaces them. Give one.")
    if not plan.is_series:
        if resume:
            raise InputError("--resume carries on a series. Repeat its --count or --duration.")
        return _single(stem, output or Path(), overwrite)
    folder = output or _default_folder(stem, resume)
    if not folder.is_dir() and (folder.exists() or TIFF_SUFFIX.search(folder.name)):
        raise OutputError(f"A series goes into a folder, and {folder} names a file. Give a folder.")
    destination = Destination(folder, stem)
    if not (resume or overwrite) and (saved := destination.saved_pairs()):
        raise OutputError(
            f"{folder} already holds a series of this scene, up to {saved[-1].name}. Pass --resume "
            "to carry it on or --overwrite to replace it, or choose another folder."
        )
    if folder.is_dir():
        refuse_existing(destination.pair_path(1), overwrite=True, raw=True)
    return destination


def _single(stem: str, output: Path, overwrite: bool) -> Destination:
    if output.is_dir() or not (output.suffix or output.exists()):
        output = numbered_path(output, stem, _SUFFIX)
        if not output.parent.exists():
            return Destination(output.parent, stem, output)
    elif not TIFF_SUFFIX.search(output.name):
        raise OutputError(
            f"{output} is neither a folder nor a TIFF's name. Give a name such as pair.tiff."
        )
    refuse_existing(output, overwrite, raw=True)
    return Destination(output.parent, stem, output)


def _default_folder(stem: str, resume: bool) -> Path:
    fresh = numbered_path(Path(), f"{stem}_series", "")
    number = int(fresh.name.rpartition("_")[2])
    return fresh.with_name(f"{stem}_series_{number - 1:03d}") if resume and number > 1 else fresh

"""Where a capture's pairs go, and what an earlier run left there."""

import re
from dataclasses import dataclass
from pathlib import Path

from odis_rig.core.errors import InputError, OutputError
from odis_rig.core.pair import SeriesPlace
from odis_rig.core.plan import Plan
from odis_rig.devices.instrument import Instrument
from odis_rig.files.atomic import file_stem, numbered_path, refuse_existing
from odis_rig.files.names import TIFF_SUFFIX, derived_paths
from odis_rig.files.pair_file import read_pair

_SUFFIX = ".tiff"
_MAY_CHANGE = {"count", "duration_s", "notes", "operator", "lux"}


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
        raise InputError(
            "`resume=True` keeps the saved pairs and `overwrite=True` replaces them. Give one."
        )
    if plan.interval_s and not (plan.count or plan.duration_s):
        raise InputError(
            "`interval_s=` spaces the pairs of a series. Add `count=` or `duration_s=`."
        )
    if not plan.is_series:
        if resume:
            raise InputError(
                "`resume=True` carries on a series. Repeat its `count=` or `duration_s=`."
            )
        return _single(stem, output or Path(), overwrite)
    folder = output or _default_folder(stem, resume)
    if not folder.is_dir() and (folder.exists() or TIFF_SUFFIX.search(folder.name)):
        raise OutputError(f"A series goes into a folder, and {folder} names a file. Give a folder.")
    destination = Destination(folder, stem)
    if not (resume or overwrite) and (saved := destination.saved_pairs()):
        raise OutputError(
            f"{folder} already holds a series of this scene, up to {saved[-1].name}. Pass "
            "`resume=True` to carry it on or `overwrite=True` to replace it, or choose "
            "another folder."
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


@dataclass(frozen=True)
class Resumption:
    place: SeriesPlace
    exposure_s: float | None = None
    """What the series has used so far."""


def resume_after(last_path: Path, plan: Plan, instrument: Instrument) -> Resumption:
    """The last pair holds all that is needed, so there is no state to lose."""
    taken = read_pair(last_path).acquisition
    if not (taken and taken.plan and taken.series):
        raise InputError(f"{last_path} is not part of a series. Choose another `output=`.")
    was, now = (one.model_dump(exclude=_MAY_CHANGE) for one in (taken.plan, plan))
    changes = [
        f"{name} was {was[name]!r} and is now {value!r}"
        for name, value in now.items()
        if was[name] != value
    ]
    rig = instrument.profile.name, instrument.camera.info.serial, instrument.simulated
    if rig != (taken.profile, taken.camera.serial, taken.simulated):
        changes.append(f"it came from another rig ({taken.profile}, camera {taken.camera.serial})")
    elif instrument.camera.settings != taken.settings:
        changes.append("the camera had other settings")
    if changes:
        raise InputError(
            f"Cannot resume the series of {last_path}: {'; '.join(changes)}. "
            "Repeat the command that began it, or choose another `output=`."
        )
    stroke_s = (taken.dispersed.instant - taken.pan.instant).total_seconds()
    place = SeriesPlace(
        number=taken.series.number + 1,
        elapsed_s=round(taken.series.elapsed_s + max(plan.interval_s or 0.0, 2 * stroke_s), 6),
    )
    return Resumption(place, taken.pan.exposures[0].exposure_s)

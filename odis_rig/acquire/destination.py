"""Chooses the files of a capture or a series, and finds where to resume a series."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from odis_rig.core.errors import InputError, OutputError
from odis_rig.core.pair import Pair, SeriesPlace
from odis_rig.core.plan import Plan
from odis_rig.devices.instrument import Instrument
from odis_rig.files.atomic import (
    all_or_nothing,
    discard,
    file_stem,
    make_folder,
    numbered_path,
    refuse_existing,
)
from odis_rig.files.cube_file import remove_derived
from odis_rig.files.names import OUR_SUFFIXES, TIFF_SUFFIX
from odis_rig.files.pair_file import read_pair, write_pair

_SUFFIX = ".tiff"
_MAY_CHANGE = {"count", "duration_s", "notes", "operator", "lux"}


@dataclass(frozen=True)
class Destination:
    folder: Path
    stem: str
    single: Path | None = None
    """The file of a single capture. None for a series."""
    replaced: dict[Path, int | None] = field(default_factory=dict)
    """Files that may be replaced, with their modification times. One that changes is kept."""

    def pair_path(self, number: int) -> Path:
        return self.single or self.folder / f"{self.stem}_{number:05d}{_SUFFIX}"

    @property
    def output(self) -> Path:
        return self.single or self.folder

    @property
    def log_path(self) -> Path | None:
        return None if self.single else self.folder / f"{self.stem}.log"

    def saved_pairs(self) -> list[Path]:
        """Return the saved captures of this series, in order."""
        if self.single:
            return []
        name = re.compile(rf"{re.escape(self.stem)}_([0-9]{{5,}}){re.escape(_SUFFIX)}", re.I)
        matches = ((name.fullmatch(path.name), path) for path in self.folder.glob("*"))
        return [path for _, path in sorted((int(found[1]), at) for found, at in matches if found)]

    def holds(self, path: Path) -> bool:
        """Whether this run may save a capture under `path`."""
        digits = re.search(r"_([0-9]{5,9})\.tiff$", path.name, re.I)
        own = self.pair_path(int(digits[1]) if digits else 1)
        return str(own.resolve()).casefold() == str(path.resolve()).casefold()

    def save(self, pair: Pair, number: int) -> "Destination":
        """Write a capture, and return its destination, which is new if the name was taken."""
        path = self.pair_path(number)
        try:
            self._write_over_replaced(pair, path)
        except (OSError, OutputError):
            if not (self.replaced or os.path.lexists(path)):
                raise
            return self._elsewhere().save(pair, number)
        return replace(self, replaced={})

    @all_or_nothing
    def _write_over_replaced(self, pair: Pair, path: Path) -> None:
        replaces = False
        # Delete the last file first, so that a killed process leaves no gap in the series.
        for old in reversed(self.replaced):
            if _version(old) == self.replaced[old]:
                remove_derived(old)  # old cubes would seem to belong to the new capture
                if old != path:
                    discard(old)
                replaces |= old == path and old.exists()
        write_pair(pair, path, overwrite=replaces)

    def _elsewhere(self) -> "Destination":
        if self.single:
            return Destination(self.folder, self.stem, _fresh_pair_path(self.folder, self.stem))
        is_default = re.fullmatch(rf"{re.escape(self.stem)}_series_[0-9]+", self.folder.name)
        parent = self.folder.parent if is_default else self.folder
        make_folder(folder := numbered_path(parent, f"{self.stem}_series", ""))
        return Destination(folder, self.stem)


def choose_destination(
    plan: Plan, output: Path | None, *, overwrite: bool, resume: bool
) -> Destination:
    """Choose the output without creating it, and raise now if writing would fail later."""
    stem = file_stem(plan.scene)
    if resume and overwrite:
        raise InputError(
            "`resume=True` keeps the saved captures and `overwrite=True` replaces them. Give one."
        )
    if plan.interval_s and not (plan.count or plan.duration_s):
        raise InputError(
            "`interval_s=` is the time between the captures of a series. "
            "Add `count=` or `duration_s=`."
        )
    if not plan.is_series:
        if resume:
            raise InputError(
                "`resume=True` continues a series. Repeat its `count=` or `duration_s=`."
            )
        return _single(stem, output or Path(), overwrite)
    folder = output or _default_folder(stem, resume)
    if not folder.is_dir() and (folder.exists() or TIFF_SUFFIX.search(folder.name)):
        raise OutputError(f"A series goes into a folder, and {folder} names a file. Give a folder.")
    destination = Destination(folder, stem)
    saved = destination.saved_pairs()
    if saved and not (resume or overwrite):
        raise OutputError(
            f"{folder} already holds a series of this scene, up to {saved[-1].name}. Pass "
            "`resume=True` to continue it or `overwrite=True` to replace it, or choose "
            "another folder."
        )
    if folder.is_dir():
        refuse_existing(destination.pair_path(1), overwrite=True, raw=True)
    return replace(destination, replaced={path: _version(path) for path in saved if overwrite})


def _single(stem: str, output: Path, overwrite: bool) -> Destination:
    if output.is_dir() or not (output.suffix or output.exists()):
        path = _fresh_pair_path(output, stem)
        if output.exists():
            refuse_existing(path, overwrite=True, raw=True)
        return Destination(output, stem, path)
    if not TIFF_SUFFIX.search(output.name):
        raise OutputError(
            f"{output} is neither a folder nor a TIFF's name. Give a name such as pair.tiff."
        )
    refuse_existing(output, overwrite, raw=True)
    return Destination(output.parent, stem, output, {output: _version(output)} if overwrite else {})


def _fresh_pair_path(folder: Path, stem: str) -> Path:
    """Return the next free name. Skip the numbers of cubes whose captures were deleted."""
    paths = (numbered_path(folder, stem, suffix) for suffix in (_SUFFIX, *OUR_SUFFIXES))
    number = max(int(path.name.rpartition("_")[2].partition(".")[0]) for path in paths)
    return folder / f"{stem}_{number:03d}{_SUFFIX}"


def _version(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _default_folder(stem: str, resume: bool) -> Path:
    fresh = numbered_path(Path(), f"{stem}_series", "")
    number = int(fresh.name.rpartition("_")[2])
    return fresh.with_name(f"{stem}_series_{number - 1:03d}") if resume and number > 1 else fresh


@dataclass(frozen=True)
class Resumption:
    place: SeriesPlace
    exposure_s: float | None = None
    planes: int | None = None
    """The number of planes that the series has used so far, like `exposure_s`."""


def _shown(value: object) -> str:
    return "not given" if value is None else repr(value)


def resume_after(last_path: Path, plan: Plan, instrument: Instrument) -> Resumption:
    """Find where a series continues. Its last capture holds all that is needed for this."""
    taken = read_pair(last_path).acquisition
    if not (taken and taken.plan and taken.series):
        raise InputError(f"{last_path} is not part of a series. Choose another `output=`.")
    was, now = (one.model_dump(exclude=_MAY_CHANGE) for one in (taken.plan, plan))
    was["planes"] = count = 1 + len(taken.frames)
    now["planes"] = (
        count if plan.planes == "auto" else plan.plane_count(instrument.profile.planes.count)
    )
    changes = [
        f"`{name}=` was {_shown(was[name])} and is now {_shown(value)}"
        for name, value in now.items()
        if was[name] != value
    ]
    rig = instrument.profile.name, instrument.camera.info.serial, instrument.simulated
    if rig != (taken.profile, taken.camera.serial, taken.simulated):
        changes.append(f"it came from another rig ({taken.profile}, camera {taken.camera.serial})")
    elif not instrument.camera.settings.gives_frames_like(taken.settings):
        changes.append("the camera had other settings")
    if changes:
        raise InputError(
            f"Cannot resume the series of {last_path}: {'; '.join(changes)}. "
            "Repeat the command that began it, or choose another `output=`."
        )
    instants = [one.instant for one in (taken.pan, *taken.frames)]
    cycle_s = (max(instants) - min(instants)).total_seconds() * count / (count - 1)
    place = SeriesPlace(
        number=taken.series.number + 1,
        elapsed_s=round(taken.series.elapsed_s + max(plan.interval_s or 0.0, cycle_s), 6),
        began=taken.series_began,
    )
    return Resumption(place, taken.pan.exposures[0].exposure_s, count)

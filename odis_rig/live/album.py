"""The captures that the page lists, each with its verdict and its saved cubes."""

import hashlib
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from pathlib import Path
from threading import Lock
from typing import cast

from odis_rig.acquire.events import CubeSaved, Event, Notice
from odis_rig.acquire.station import StoppedError
from odis_rig.core.cube import CubeMetadata
from odis_rig.core.errors import InputError
from odis_rig.core.method import Method, Solver
from odis_rig.core.pair import Acquisition
from odis_rig.core.values import Record
from odis_rig.core.verdict import Verdict
from odis_rig.files.atomic import make_folder
from odis_rig.files.cube_file import CUBE_FORMAT
from odis_rig.files.names import CUBE_SUFFIX, TIFF_SUFFIX, picture_path
from odis_rig.files.ome import Format, RecordT, read_record
from odis_rig.files.pair_file import PAIR_FORMAT
from odis_rig.live.messages import Message
from odis_rig.live.progress import Progress
from odis_rig.live.selection import Marks
from odis_rig.reconstruct.batch import pair_files
from odis_rig.reconstruct.sources import cube_path_for
from odis_rig.reconstruct.stated import Stated
from odis_rig.rig.cube_worker import CubeWorker

CAPTURES_AT_ONCE = 20
REMADE = "remade"
"""The folder for a capture's further cubes. Beside the first, they would count as a series."""
_REMADE_NAME = re.compile(rf"(.*)\.([0-9]+){re.escape(CUBE_SUFFIX)}")
Versions = dict[int, tuple[Path, CubeMetadata]]
"""A capture's completely written cubes, by version. The first is version 1."""


@dataclass(eq=False)
class Capture:
    """A listed capture. Its acquisition identifies it, because a file name can be reused."""

    path: Path
    """The listed file: the capture if there is a rig, and otherwise the cube."""
    frames: Path | None
    first_cube: Path
    acquisition: Acquisition | None
    verdict: Verdict
    is_new: bool = False
    series: str | None = None
    """A key that all captures of one series share."""
    marks: Marks = field(default_factory=Marks)
    making: Path | None = None
    made_share: float = 0.0
    saved: Path | None = None
    """The cube that the last reconstruction wrote."""
    cube_fault: Message | None = None
    """Why the last reconstruction gave no cube."""
    attempts: int = 0
    """The number of reconstructions that have ended, with or without a cube."""

    @property
    def has_frames(self) -> bool:
        stored = _record(PAIR_FORMAT, self.frames) if self.frames else None
        return stored is not None and stored.acquisition == self.acquisition

    @property
    def is_gone(self) -> bool:
        """Whether the capture's file was deleted, moved or replaced."""
        return self.path == self.frames and not self.has_frames

    @property
    def place_in_series(self) -> int:
        """The capture's number in its series. With no rig it is 0, as cubes are listed in order."""
        place = self.acquisition and self.acquisition.series
        return place.number if place and self.path == self.frames else 0

    @property
    def stem(self) -> str:
        return TIFF_SUFFIX.sub("", self.first_cube.name).removesuffix(".cube")

    def remade_path(self, number: int) -> Path:
        return _home(self.first_cube) / REMADE / f"{self.stem}.{number}{CUBE_SUFFIX}"

    @property
    def cubes(self) -> Versions:
        return versions_of([self])[0]

    def whole_cubes(self, numbers: Iterable[int]) -> Versions:
        """Return version 1 and these versions, if they are complete and belong to this capture."""
        paths = {1: self.first_cube} | {
            one: self.remade_path(one) for one in sorted(numbers) if one > 1
        }
        return {
            version: (path, made)
            for version, path in paths.items()
            if path != self.making
            and (made := _record(CUBE_FORMAT, path))
            and made.acquisition == self.acquisition
        }


def versions_of(captures: Sequence[Capture]) -> list[Versions]:
    """Find the cubes of each capture, and list each folder only once."""
    numbers: dict[tuple[Path, str], list[int]] = defaultdict(list)
    folders = [one.remade_path(2).parent for one in captures]
    for folder in set(folders):
        with suppress(OSError):
            for entry in folder.iterdir():
                if found := _REMADE_NAME.fullmatch(entry.name):
                    numbers[folder, found[1]].append(int(found[2]))
    return [
        one.whole_cubes(numbers[folder, one.stem])
        for one, folder in zip(captures, folders, strict=True)
    ]


def recipe_of(made: CubeMetadata) -> str:
    """Return a key that is equal for cubes that were made with the same marks."""
    band_nm = made.calibration and made.calibration.band_nm
    is_same_light = made.light is not None and made.light.evidence == "stated"
    stated = made.known, made.white, band_nm, made.unit, is_same_light, made.materials_sha256
    return hashlib.sha256(repr(stated).encode()).hexdigest()[:12]


def _series_name(path: Path) -> str:
    return re.sub(r"\d+(?=\D*$)", "#", path.name)


def _home(cube_path: Path) -> Path:
    """Return the folder that holds the cube's capture."""
    return cube_path.parent.parent if cube_path.parent.name == REMADE else cube_path.parent


def _record(file_format: Format[RecordT], path: Path) -> RecordT | None:
    """Read a file's metadata through a cache, because the page polls several times a second."""
    with suppress(OSError):
        file = path.stat()
        record = _cached_record(file_format, path, file.st_ino, file.st_size, file.st_mtime_ns)
        return cast(RecordT | None, record)
    return None


@lru_cache(maxsize=16384)
def _cached_record(file_format: Format[Record], path: Path, *_changes_with: int) -> Record | None:
    with suppress(InputError):
        return read_record(file_format, path)
    return None


class Album(ExitStack):
    """The listed captures. Leaving the context cancels any running reconstruction."""

    def __init__(self, method: Method | str) -> None:
        super().__init__()
        self.captures: list[Capture] = []
        self.older: list[Path] = []
        """The captures that are not listed yet, with the newest last."""
        self.progress = Progress()
        """The progress of the viewer's long request. Leaving the context ends that request."""
        self._changing = Lock()
        self._waiting: deque[Capture] = deque()
        worker = CubeWorker(Solver(method).name, False, self._on_worker_event, self._advance)
        self._worker = worker.__enter__()
        self.callback(self._abandon)

    def add_folder(self, folder: Path) -> None:
        make_folder(folder)
        with suppress(InputError):  # a folder with no captures yet
            self.older = sorted(pair_files([folder]), key=lambda path: path.lstat().st_mtime)
        self.add_older()

    def add_older(self) -> None:
        with self._changing:
            wanted = len(self.captures) + CAPTURES_AT_ONCE
            while self.older and len(self.captures) < wanted:
                self.add(self.older.pop())

    def add(self, path: Path, *, is_new: bool = False) -> None:
        """List a capture. A TIFF that is not a capture is ignored."""
        if (pair := _record(PAIR_FORMAT, path)) and pair.acquisition:
            taken, verdict = pair.acquisition, pair.verdict or Verdict()
            series = _series_name(path) if taken.series else None
            self.captures.append(
                Capture(path, path, cube_path_for(path), taken, verdict, is_new, series)
            )

    def series_of(self, capture: Capture) -> list[Capture]:
        """Return the capture's whole series in order, and list any members not yet listed."""
        if not capture.series:
            return [capture]
        with self._changing:
            for path in [one for one in self.older if _series_name(one) == capture.series]:
                self.older.remove(path)
                self.add(path)
        members = [one for one in self.captures if one.series == capture.series and not one.is_gone]
        return sorted(members, key=lambda one: one.place_in_series)

    def add_cubes(self, paths: Sequence[Path]) -> None:
        """List cubes. Each one's capture is looked for beside it, under its recorded name."""
        for path in paths:
            made = _record(CUBE_FORMAT, path) or read_record(CUBE_FORMAT, path)
            frames = None
            if made.acquisition and made.sources:
                frames = _home(path) / Path(made.sources[0]).name
            verdict = made.verdict or Verdict()
            series = "given" if len(paths) > 1 else None
            self.captures.append(
                Capture(path, frames, path, made.acquisition, verdict, series=series)
            )

    def capture(self, number: int) -> Capture:
        if not 0 <= number < len(self.captures):
            raise InputError(f"There is no capture {number}. Reload the page.")
        if (capture := self.captures[number]).is_gone:
            raise InputError(
                f"{capture.path.name} was deleted or replaced. Choose another capture."
            )
        return capture

    def reconstruct(self, capture: Capture, stated: Stated) -> None:
        """Queue a full cube for the worker process, under a free name, and return at once."""
        if not (capture.frames and capture.has_frames):
            raise InputError(
                f"The capture that {capture.path.name} was made from is not beside it. Put it "
                "there, under its own name."
            )
        with self._changing:
            if capture.making:
                return
            path = capture.first_cube
            if capture.cubes:
                paths = map(capture.remade_path, count(2))
                path = next(one for one in paths if not _is_taken(one))
                make_folder(path.parent)
            capture.making, capture.saved, capture.cube_fault = path, None, None
            capture.made_share = 0.0
            self._waiting.append(capture)
            self._worker.put(capture.frames, path, stated)

    def _advance(self, share: float) -> None:
        self._waiting[0].made_share += share

    def _on_worker_event(self, event: Event) -> None:
        """The worker answers each capture once, in the order that they were given."""
        error = event.error if isinstance(event, Notice) else None
        if not (error or isinstance(event, CubeSaved)):
            return  # This is a warning about the light, which the cube's verdict also holds.
        capture = self._waiting.popleft()
        if error:
            capture.cube_fault = Message.of_error(error)
        else:
            capture.saved = capture.making
        capture.making = None
        capture.attempts += 1

    def _abandon(self) -> None:
        self.progress.close()
        self._worker.__exit__(StoppedError)


def _is_taken(cube_path: Path) -> bool:
    return os.path.lexists(cube_path) or os.path.lexists(picture_path(cube_path))

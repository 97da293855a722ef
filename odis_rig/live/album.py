"""The pairs in a folder, each with its verdict, a quick cube in memory and a full one on disk."""

from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import cast

from odis_rig.acquire.events import CubeSaved, Event
from odis_rig.acquire.station import StoppedError
from odis_rig.core.cube import Cube
from odis_rig.core.errors import InputError
from odis_rig.core.method import Method, Solver
from odis_rig.core.pair import Acquisition
from odis_rig.core.values import Record
from odis_rig.core.verdict import Verdict
from odis_rig.files.atomic import make_folder
from odis_rig.files.cube_file import CUBE_FORMAT, read_cube
from odis_rig.files.ome import Format, RecordT, read_record
from odis_rig.files.pair_file import PAIR_FORMAT, read_pair
from odis_rig.reconstruct.batch import pair_files
from odis_rig.reconstruct.from_files import cube_path_for
from odis_rig.rig.cube_worker import CubeWorker

# Loading torch stalls every thread, so it must not wait for the first capture and its moves.
from odis_rig.reconstruct.pipeline import reconstruct_pair  # isort: skip

EARLIER_PAIRS = 20
_QUICK_CUBES_KEPT = 4


@dataclass(eq=False)
class Capture:
    """Known by its acquisition: a file's name can be taken again."""

    path: Path
    acquisition: Acquisition
    verdict: Verdict
    reconstructing: bool = False
    cube_fault: str | None = None
    """Why the last full reconstruction gave no cube."""

    @property
    def is_gone(self) -> bool:
        """Its file was deleted, moved or replaced."""
        stored = _record(PAIR_FORMAT, self.path)
        return stored is None or stored.acquisition != self.acquisition

    @property
    def cube_created(self) -> datetime | None:
        """None unless a whole cube of this capture lies beside it."""
        made = None if self.reconstructing else _record(CUBE_FORMAT, cube_path_for(self.path))
        return made.created if made and made.acquisition == self.acquisition else None


def _record(file_format: Format[RecordT], path: Path) -> RecordT | None:
    """Read again only after a change, as a page asks about every capture several times a second."""
    with suppress(OSError):
        file = path.stat()
        record = _cached_record(file_format, path, file.st_ino, file.st_size, file.st_mtime_ns)
        return cast(RecordT | None, record)
    return None


@lru_cache(maxsize=4096)
def _cached_record(file_format: Format[Record], path: Path, *_changes_with: int) -> Record | None:
    with suppress(InputError):
        return read_record(file_format, path)
    return None


class Album(ExitStack):
    """Starts with the folder's newest pairs. Leaving abandons any reconstruction under way."""

    def __init__(self, folder: Path, method: Method | str) -> None:
        super().__init__()
        make_folder(folder)
        self.folder = folder
        self.captures: list[Capture] = []
        self._method = Method(method)
        self._one_cube = Lock()
        self._closed = False
        self._waiting: deque[Capture] = deque()
        self._quick_cube = lru_cache(_QUICK_CUBES_KEPT)(self._solve_quickly)
        self._full_cube = lru_cache(1)(lambda path, _created: read_cube(path))
        self._worker = CubeWorker(self._method.value, False, self._hear_from_worker).__enter__()
        self.callback(self._abandon)
        with suppress(InputError):  # a folder with no pairs yet
            by_age = sorted(pair_files([folder]), key=lambda path: path.lstat().st_mtime)
            for path in by_age[-EARLIER_PAIRS:]:
                with suppress(InputError):  # a TIFF of another kind
                    self.add(path)

    def add(self, path: Path) -> None:
        pair = read_record(PAIR_FORMAT, path)
        if pair.acquisition:
            self.captures.append(Capture(path, pair.acquisition, pair.verdict or Verdict()))

    def capture(self, number: int) -> Capture:
        if not 0 <= number < len(self.captures):
            raise InputError(f"There is no capture {number}. Reload the page.")
        if (capture := self.captures[number]).is_gone:
            raise InputError(
                f"{capture.path.name} was deleted or replaced. Choose another capture."
            )
        return capture

    def cube(self, number: int, *, quick: bool) -> Cube:
        """A quick cube is for a first look, and is never saved."""
        capture = self.capture(number)
        with self._one_cube:
            if quick:
                return self._quick_cube(capture)
            if not (created := capture.cube_created):
                raise InputError(f"{capture.path.name} has no full cube. Reconstruct it first.")
            return self._full_cube(cube_path_for(capture.path), created)

    def reconstruct(self, number: int) -> None:
        """Have another process write the full cube beside the pair. Returns at once."""
        capture = self.capture(number)
        if not (capture.reconstructing or capture.cube_created):
            capture.reconstructing, capture.cube_fault = True, None
            self._waiting.append(capture)
            self._worker.put(capture.path)

    def _hear_from_worker(self, event: Event) -> None:
        """The worker answers each pair once, in the order that they were given."""
        capture = self._waiting.popleft()
        capture.cube_fault = None if isinstance(event, CubeSaved) else event.message
        capture.reconstructing = False

    def _solve_quickly(self, capture: Capture) -> Cube:
        def unless_closed(*_: object) -> None:
            if self._closed:
                raise StoppedError("Stopped.")

        unless_closed()
        return reconstruct_pair(
            read_pair(capture.path), Solver(preview=True), advance=unless_closed
        )

    def _abandon(self) -> None:
        self._closed = True
        self._worker.__exit__(StoppedError)

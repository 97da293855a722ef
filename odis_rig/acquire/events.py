"""What a run reports as it goes, and its log. Events may come from any of its threads."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from threading import RLock

from odis_rig.core.errors import OdisError
from odis_rig.core.units import format_duration
from odis_rig.core.verdict import Verdict

_KEPT_LINES = 1000


@dataclass(frozen=True)
class Notice:
    message: str
    warning: bool = False
    error: OdisError | None = field(default=None, compare=False)
    """The failure that it reports, with its remedies."""


@dataclass(frozen=True)
class Started:
    first_number: int
    expected_count: int
    """An estimate, where a duration ends the series."""
    exposure_s: float
    noun: str = "pair"

    @property
    def message(self) -> str:
        exposure = format_duration(self.exposure_s)
        return f"Starting at {self.noun} {self.first_number}, with an exposure of {exposure}."


@dataclass(frozen=True)
class PairSaved:
    """The file is whole and on disk."""

    number: int
    path: Path
    verdict: Verdict

    @property
    def message(self) -> str:
        faults = self.verdict.messages("refused") + self.verdict.messages("warning")
        return " ".join([f"Saved {self.path}: {self.verdict.summary}.", *faults])


@dataclass(frozen=True)
class CubeSaved:
    pair_path: Path
    path: Path

    @property
    def message(self) -> str:
        return f"Reconstructed {self.path}."


Event = Notice | Started | PairSaved | CubeSaved
Report = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The `Report` of a caller that wants none."""


class Log:
    """A `Report` that passes each event on, one at a time, and writes it to `path`."""

    def __init__(self, path: Path | None, report: Report) -> None:
        self.path = path
        self._report = report
        self._lock = RLock()
        self._unwritten: deque[str] = deque(maxlen=_KEPT_LINES)

    def __call__(self, event: Event) -> None:
        with self._lock:
            self.write(event.message)
            with suppress(OSError):  # a terminal that has gone must not cost the queued pairs
                self._report(event)

    def write(self, message: str) -> None:
        if self.path is None:
            return
        stamp = datetime.now().astimezone().isoformat(timespec="seconds")
        self._unwritten.append(f"{stamp} {' '.join(message.splitlines())}\n")
        # Lines wait for a folder that is not yet made, or for room on a full disk.
        with (
            self._lock,
            suppress(OSError),
            self.path.open("a", encoding="utf-8", errors="backslashreplace") as stream,
        ):
            stream.writelines(self._unwritten)
            stream.flush()
            self._unwritten.clear()

"""The events that a run reports, and its log. Events may come from any of its threads."""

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
    """A message from a running capture, such as the chosen exposure or a lost frame.

    The ``report`` function of `capture_pair` and `record` receives it.

    Attributes
    ----------
    message
        The text for the user.
    warning
        Whether something went wrong.
    error
        The `OdisError` of a cube that could not be made. Otherwise None.
    """

    message: str
    warning: bool = False
    error: OdisError | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Started:
    """The event that `record` reports once, before its first capture.

    Attributes
    ----------
    first_number
        The number of the first capture. It is 1 unless a series is resumed.
    expected_count
        The number of captures that this run will take. It is an estimate if a duration ends the
        series.
    exposure_s
        Each frame's exposure in seconds. With brackets, it is the longest one.
    noun
        The kind of capture: ``"pair"`` or ``"sweep"``.
    """

    first_number: int
    expected_count: int
    exposure_s: float
    noun: str = "pair"

    @property
    def message(self) -> str:
        """The event as a sentence for the user."""
        exposure = format_duration(self.exposure_s)
        return f"Starting at {self.noun} {self.first_number}, with an exposure of {exposure}."


@dataclass(frozen=True)
class PairSaved:
    """The event that `record` reports when a pair or a sweep is completely on disk.

    Attributes
    ----------
    number
        The capture's number in its series, from 1.
    path
        The saved file.
    verdict
        The result of the checks on the capture.
    """

    number: int
    path: Path
    verdict: Verdict

    @property
    def message(self) -> str:
        """The event as text for the user, with any warnings and reasons for refusal."""
        faults = self.verdict.messages("refused") + self.verdict.messages("warning")
        outcome = self.verdict.outcome if faults else self.verdict.description
        return " ".join([f"Saved {self.path}: {outcome}.", *faults])


@dataclass(frozen=True)
class CubeSaved:
    """The event that `record` reports when it has saved a capture's cube.

    Attributes
    ----------
    pair_path
        The file of the capture.
    path
        The file of the cube.
    """

    pair_path: Path
    path: Path

    @property
    def message(self) -> str:
        """The event as a sentence for the user."""
        return f"Reconstructed {self.path}."


Event = Notice | Started | PairSaved | CubeSaved
Report = Callable[[Event], None]


def ignore(event: Event) -> None:
    """Ignore an event. This is the default `Report`."""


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
            with suppress(OSError):  # a closed terminal must not stop the saving of captures
                self._report(event)

    def write(self, message: str) -> None:
        if self.path is None:
            return
        stamp = datetime.now().astimezone().isoformat(timespec="seconds")
        self._unwritten.append(f"{stamp} {' '.join(message.splitlines())}\n")
        # Lines are kept until the folder exists and the disk has room for them.
        with (
            self._lock,
            suppress(OSError),
            self.path.open("a", encoding="utf-8", errors="backslashreplace") as stream,
        ):
            stream.writelines(self._unwritten)
            stream.flush()
            self._unwritten.clear()

"""The progress of the viewer's long request, which other requests can read."""

from collections.abc import Iterator
from contextlib import contextmanager

from odis_rig.acquire.station import StoppedError
from odis_rig.core.progress import Advance


class Progress:
    def __init__(self) -> None:
        self.now: tuple[str, float] | None = None
        """What is being done, and the share of it that is done."""
        self._closed = False

    @contextmanager
    def of(self, label: str) -> Iterator[Advance]:
        done = 0.0

        def advance(share: float) -> None:
            nonlocal done
            if self._closed:
                raise StoppedError("Stopped.")
            done += share
            self.now = label, float(done)

        try:
            advance(0)
            yield advance
        finally:
            self.now = None

    def close(self) -> None:
        """End the request at its next step, since the server waits for it before it closes."""
        self._closed = True

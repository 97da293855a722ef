"""A thread that does queued work in order, so that the work does not delay the stage."""

import math
import time
from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

T = TypeVar("T")


class Background(Generic[T]):
    """Leaving the `with` block finishes the queued work, and raises its first failure.

    All work after a failure is skipped, so the finished work has no gaps.
    """

    def __init__(self, work: Callable[[T], None], *, backlog: float = math.inf) -> None:
        self.failure: BaseException | None = None
        self._work = work
        self._backlog = backlog
        # Unlike Queue, SimpleQueue stays consistent when Ctrl-C interrupts a call.
        self._items: SimpleQueue[T | None] = SimpleQueue()
        self._thread = Thread(target=self._serve, daemon=True)

    def __enter__(self) -> "Background[T]":
        self._thread.start()
        return self

    def put(self, item: T) -> None:
        """Queue an item. Wait only if the backlog is full, which limits the memory use."""
        self._items.put(item)
        while self._items.qsize() > self._backlog:
            time.sleep(0.002)

    def __exit__(self, *_: object) -> None:
        self._items.put(None)
        while self._thread.is_alive():  # on Windows, Ctrl-C cannot interrupt an endless join
            self._thread.join(0.2)
        if self.failure:
            raise self.failure

    def _serve(self) -> None:
        for item in iter(self._items.get, None):
            try:
                if not self.failure:
                    self._work(item)
            except BaseException as error:  # SystemExit would end this thread unnoticed
                self.failure = error

"""Work that NumPy, SciPy or OpenCV would do on one core, shared between the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_THREADS = 4
"""Each holds frames of its own, and memory limits such work sooner than cores do."""


def side_by_side(
    work: Callable[[_Item], _Result], items: Iterable[_Item], most_threads: int = _MOST_THREADS
) -> list[_Result]:
    """The results, in order. Not for torch, which has threads of its own."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(min(cores or 1, most_threads))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def sharing(threads: int) -> Iterator[Callable[..., None]]:
    """Gives `shared(work, count, *more)`, which runs `work(first, stop, *more)` on parts of
    `range(count)`. This thread takes one part, and the others stay ready between calls."""
    threads = max(threads, 1)
    with ThreadPoolExecutor(threads) as pool:

        def shared(work: Callable[..., None], count: int, *more: object) -> None:
            ends = sorted({count * part // threads for part in range(threads + 1)})
            others = [pool.submit(work, *part, *more) for part in pairwise(ends[1:])]
            work(*ends[:2], *more)
            for other in others:
                other.result()

        yield shared

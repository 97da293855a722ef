"""Runs single-threaded NumPy, SciPy or OpenCV work on several cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# Each thread holds its own frames, so memory is the limit before the number of cores is.
_MOST_THREADS = 4


def side_by_side(
    work: Callable[[_Item], _Result], items: Iterable[_Item], most_threads: int = _MOST_THREADS
) -> list[_Result]:
    """Map `work` over `items` in threads. Do not use this for torch, which has its own threads."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(min(cores or 1, most_threads))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def sharing(threads: int) -> Iterator[Callable[..., None]]:
    """Yield `shared(work, count, *more)`, which runs `work(first, stop, *more)` in parallel.

    It splits `range(count)` between this thread and a pool that stays alive between calls.
    """
    threads = max(threads, 1)
    with ThreadPoolExecutor(threads) as pool:

        def shared(work: Callable[..., None], count: int, *more: object) -> None:
            ends = sorted({count * part // threads for part in range(threads + 1)})
            others = [pool.submit(work, *part, *more) for part in pairwise(ends[1:])]
            work(*ends[:2], *more)
            for other in others:
                other.result()

        yield shared

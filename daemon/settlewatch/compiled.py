"""One way to compile the hot loops. Importing this module imports Numba, which is slow."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_CORES = os.cpu_count() or 1


def compiled(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that pages stay responsive."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def on_all_cores(work: Callable[[int, int], object], count: int, smallest_share: int) -> None:
    """Call `work(begin, end)` on slices of `range(count)`, one thread a core.

    Plain threads, because Numba's own pool may not be entered by two threads at once.
    """
    threads = max(1, min(_CORES, count // smallest_share))
    if threads == 1:
        work(0, count)
        return
    edges = [count * share // threads for share in range(threads + 1)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, edges[:-1], edges[1:]))

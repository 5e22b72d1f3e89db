"""One way to compile the hot loops. Importing this module imports Numba, which is slow."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_thread = threading.local()
_CORES = os.cpu_count() or 1


def compiled(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that pages stay responsive."""
    # Numba renews its cache when a function's own file changes, but not when code that it inlines
    # from another file does. The name is part of the cache's key.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    jit = partial(numba.njit, function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        return cast(Function, jit(cache=True))
    except RuntimeError:
        _warn_uncached()
        return cast(Function, jit())


@cache
def _digest(folder: Path) -> str:
    """Of all that compiled code in this folder can draw on."""
    files = (*folder.glob("*.py"), *_PACKAGE.glob("series/*.py"), *_PACKAGE.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:8]


@cache
def _warn_uncached() -> None:
    logging.getLogger(__name__).warning(
        "Neither the installation nor the home folder is writable, so each start compiles anew."
        " Set NUMBA_CACHE_DIR to a folder of this user's.",
        extra={"event": "cache_unwritable"},
    )


def worker_threads(count: int, name: str) -> ThreadPoolExecutor:
    """Where these and their caller fill the cores, `on_all_cores` starts no more among them."""
    return ThreadPoolExecutor(
        count, name, lambda: setattr(_thread, "shares_cores", count >= _CORES - 1)
    )


def on_all_cores(work: Callable[[int, int], object], count: int, smallest_share: int) -> None:
    """Call `work(begin, end)` on slices of `range(count)`, one thread a core.

    Plain threads, because Numba's own pool may not be entered by two threads at once.
    """
    threads = max(1, min(_CORES, count // smallest_share))
    if threads == 1 or getattr(_thread, "shares_cores", False):
        work(0, count)
        return
    edges = [count * share // threads for share in range(threads + 1)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, edges[:-1], edges[1:]))

"""A change of unit or sign inside a window inflates its exposure, confirmed or not.

That is one question for an analyst, so it must not draw all of the day's checks to one market.
"""

from dataclasses import replace

import numpy as np

from settlewatch.planning.book import Book, Loader, Stack
from settlewatch.planning.screening.breaks import factor_between
from settlewatch.series.panel import Indexes

_INFLATED = 3
"""Times the usual exposure. Below this, a series' window is not looked at."""


def calmed(book: Book, load: Loader) -> Book:
    """With the values of such series lowered, so that their exposure is as usual."""
    high = np.flatnonzero(book.move > _INFLATED * book.usual)
    distorted = [series for stack in (load(high) if len(high) else ()) for series in _broken(stack)]
    value = book.value.copy()
    value[distorted] *= book.usual[distorted] / book.move[distorted]
    return replace(book, value=value, distorted=frozenset(distorted))


def _broken(stack: Stack) -> list[int]:
    """The series whose largest step is by a power of ten, or flips the sign."""
    settle, rows = stack.windows["settle"], np.arange(len(stack.series))
    is_step = np.arange(1, settle.shape[1]) < stack.windows["count"][:, None]
    at: Indexes = (np.abs(np.diff(settle)) * is_step).argmax(axis=1)
    steps = zip(settle[rows, at].tolist(), settle[rows, at + 1].tolist(), strict=True)
    return [
        series
        for series, (old, new) in zip(stack.series.tolist(), steps, strict=True)
        if old and factor_between(new, old) != 1
    ]

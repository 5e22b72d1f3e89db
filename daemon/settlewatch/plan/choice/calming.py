"""A change of unit or sign inside a window inflates its exposure, confirmed or not.

That is one question for an analyst, so it must not draw all of the day's checks to one market.
"""

from dataclasses import replace

import numpy as np

from settlewatch.evidence.breaks import factor_between
from settlewatch.plan.choice.book import Book, Loader, Stack, load_unlisted

_INFLATED = 3
_MOST_NEW = 20  # of the series with no usual exposure yet, only the largest can swamp a list
_WILD_STEPS = 2  # a wrong price is a step out and a step back


def calmed(book: Book, load: Loader) -> Book:
    """With the values of such series lowered, to about what they would risk without the change."""
    new = np.flatnonzero(np.isnan(book.usual))
    largest_new = new[np.argsort(-book.money(book.move)[new])[:_MOST_NEW]]
    doubtful = np.union1d(np.flatnonzero(book.move > _INFLATED * book.usual), largest_new)
    scales: dict[int, float] = {}
    for stack in load_unlisted(book, load, doubtful):
        scales |= _scales(stack)
    value = book.value.copy()
    value[list(scales)] *= list(scales.values())
    return replace(book, value=value, distorted=frozenset(scales))


def _scales(stack: Stack) -> dict[int, float]:
    """For each series with such a change, the size of its other steps over that of them all."""
    settle, count = stack.windows["settle"], stack.windows["count"]
    squares = np.diff(settle) ** 2 * (np.arange(1, settle.shape[1]) < count[:, None])
    scales = np.sqrt(np.sort(squares)[:, :-_WILD_STEPS].sum(axis=1) / squares.sum(axis=1))
    rows = np.flatnonzero(scales < 1 / _INFLATED)
    largest = squares[rows].argmax(axis=1)
    steps = zip(settle[rows, largest].tolist(), settle[rows, largest + 1].tolist(), strict=True)
    return {
        int(stack.series[row]): float(scales[row])
        for row, (old, new) in zip(rows, steps, strict=True)
        if old and factor_between(new, old) != 1
    }

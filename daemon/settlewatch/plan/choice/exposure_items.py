"""Choose the checks that remove the most exposure, today and over the coming dates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from settlewatch.plan.choice.book import Book, Loader, Price, Stack, load_unlisted
from settlewatch.plan.choice.outlook import look_ahead
from settlewatch.series.panel import Indexes

_RIVALS_A_PLACE = 2
_LEAST_RIVALS = 50


class _Offer(NamedTuple):
    worth: float
    queue: "_Queues"
    row: int
    depth: int
    price: Price


def choose_exposure_items(
    book: Book, load: Loader, count: int, listed: Sequence[Price]
) -> list[Price]:
    """At most `count` prices, best first, each the best once those before it are verified.

    Series do not affect each other's exposure, so each has its own queue of checks. Only the
    queues whose last offer made the cut are extended, and all of those in one batch.
    """
    if count <= 0:
        return []
    stacks = load_unlisted(book, load, _shortlist(book, count + len(listed)), listed)
    queues = [_Queues(book, stack) for stack in stacks]
    offers = [offer for each in queues for offer in each.extend(np.arange(len(each.depth)))]
    while True:
        offers.sort(key=lambda offer: -offer.worth)
        chosen: set[Price] = set()
        exhausted: dict[_Queues, list[int]] = {}
        for offer in offers:
            if len(chosen) == count:
                break
            chosen.add(offer.price)
            if offer.depth == offer.queue.depth[offer.row]:
                exhausted.setdefault(offer.queue, []).append(offer.row)
        if not exhausted:
            return list(dict.fromkeys(offer.price for offer in offers))[:count]
        for queue, rows in exhausted.items():
            offers += queue.extend(np.array(rows))


def _shortlist(book: Book, places: int) -> Indexes:
    """The series that lead by today's best check or by their exposure in the days ahead."""
    today = book.money(book.residual - book.after_best)
    ahead = book.money(book.move + book.usual_moves())
    series = np.flatnonzero((book.residual > 0) & (ahead > 0))
    keep = max(_LEAST_RIVALS, _RIVALS_A_PLACE * places)
    if len(series) <= keep:
        return series
    leaders = [np.argpartition(-worth[series], keep)[:keep] for worth in (today, ahead)]
    return series[np.union1d(*leaders)]


class _Queues:
    """For each window of a stack, its checks in the order of their worth."""

    def __init__(self, book: Book, stack: Stack) -> None:
        self.book, self.stack, self.outlook = book, stack, look_ahead(book, stack)
        self.has_outlook = ~np.isin(stack.series, list(book.distorted))
        self.verified = stack.verified.copy()
        self.depth = np.zeros(len(stack.series), np.int64)
        self.worth = np.full(len(stack.series), np.inf)

    def extend(self, rows: Indexes) -> list[_Offer]:
        verified = self.verified[rows]
        value = self.book.value[self.stack.series[rows], None]
        residual, today = self.stack.gains(rows, verified)
        ahead = self.outlook.gains(rows, verified, residual) * self.has_outlook[rows, None]
        worth = value * (today + ahead)
        worth[verified] = 0
        columns = worth.argmax(axis=1)
        self.verified[rows, columns] = True
        self.depth[rows] += 1
        # A check is on offer only after the one before it, so it cannot rank above that one.
        self.worth[rows] = np.minimum(self.worth[rows], worth.max(axis=1))
        return [
            _Offer(worth, self, row, depth, self.stack.price(self.book, row, column))
            for worth, row, depth, column in zip(
                *(each.tolist() for each in (self.worth[rows], rows, self.depth[rows], columns)),
                strict=True,
            )
            if worth > 0
        ]

"""What a check is worth over the coming dates, while its price ages through the window.

A window's squared exposure is treated as a sum of shares, one for each price. A check removes its
price's share on every date that the price stays in the window. Since exposure is the root of what
is left, a check is worth more where others are already made, and more again if more will follow.
"""

from dataclasses import dataclass

import numpy as np

from settlewatch.planning.book import Book, Stack
from settlewatch.series.panel import Flags, Floats, Indexes

_MOST_DATES = 20
_FOLLOW_UP = 0.8
"""The assumed share of a checked market's new prices that will be checked in their turn."""


@dataclass(frozen=True)
class Outlook:
    exposure: Floats
    """`[n, dates]`: each series' expected money with nothing verified, from tomorrow on."""
    shares: Floats
    """`[n, columns, dates]`: each of today's prices' share of its square."""
    arrivals: Floats
    """`[n, dates]`: the share of prices yet to come that will go unchecked."""

    def gains(self, rows: Indexes, verified: Flags) -> Floats:
        """`[rows, columns]`: the money that each check removes, summed over the coming dates."""
        shares = self.shares[rows] * ~verified[:, :, None]
        left = (shares.sum(axis=1) + self.arrivals[rows])[:, None]
        falls = np.sqrt(left) - np.sqrt(left - shares)
        return np.asarray(np.einsum("nkt,nt->nk", falls, self.exposure[rows]))


def look_ahead(book: Book, stack: Stack) -> Outlook:
    position = stack.windows["position"].astype(np.int64)
    exists = np.arange(position.shape[1]) < stack.windows["count"][:, None]
    width = int(position[exists].max()) + 1
    ages = np.where(exists, width - 1 - position, width)
    ahead = np.arange(1, min(width, _MOST_DATES + 1))
    # What is peculiar to today's window fades as its prices are replaced.
    memory = (1 - ahead / width) ** 3

    own = stack.reach() ** 2
    own /= np.maximum(own.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    joints = _joints(stack, exists)
    typical = np.bincount(ages[~joints], own[~joints], minlength=width + len(ahead) + 1) / len(own)

    # The latest price owes its weight to being the latest, so none of that carries over.
    peculiar = np.where(ages > 0, own - typical[ages], 0)
    future_ages = ages[:, :, None] + ahead
    shares = np.maximum(typical[future_ages] + peculiar[:, :, None] * memory, 0)
    shares[joints] = own[joints][:, None]
    shares *= future_ages < width
    arrivals = np.cumsum(typical)[ahead - 1]
    whole = np.maximum(shares.sum(axis=1) + arrivals, np.finfo(float).tiny)

    today, usual = (
        book.money(moves[stack.series], stack.series)[:, None]
        for moves in (book.move, book.usual_moves())
    )
    exposure = usual + (today - usual) * memory
    return Outlook(exposure, shares / whole[:, None], (1 - _FOLLOW_UP) * arrivals / whole)


def _joints(stack: Stack, exists: Flags) -> Flags:
    """The prices at a splice. Each shifts all earlier points, so its weight does not fade."""
    contract = stack.windows["contract"]
    changes = (contract[:, 1:] != contract[:, :-1]) & exists[:, 1:]
    joints = np.zeros_like(exists)
    joints[:, 1:] = changes
    joints[:, :-1] |= changes
    return joints

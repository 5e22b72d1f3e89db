"""What a check is worth over the coming dates, while its price ages through the window.

A window's squared exposure is treated as a sum of shares, one for each price. A check removes its
price's share on every date that the price stays in the window. Since exposure is the root of what
is left, a check is worth more where others are already made, and more again if more will follow.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from settlewatch.planning.book import Book, Stack
from settlewatch.series.panel import Flags, Floats, Indexes

_MOST_DATES = 20
_FOLLOW_UP = 0.95
"""The assumed share of a checked market's new prices that will be checked in their turn."""
# What is peculiar to today's window fades as a power of its overlap with a later one. These powers
# roughly match the autocorrelations, in real windows, of exposure and of a price's share in it.
_LEVEL_FADING, _SHARE_FADING = 3, 6
_TINY = np.finfo(np.float64).tiny


@dataclass(frozen=True)
class Outlook:
    squares: Floats
    """`[n, columns]`: each price's share of today's squared move, in price units squared."""
    exposure: Floats
    """`[n, dates]`: each series' expected money with nothing verified, from tomorrow on."""
    shares: Floats
    """`[n, columns, dates]`: each of today's prices' share of its square."""
    arrivals: Floats
    """`[n, dates]`: the share of prices yet to come that will go unchecked."""

    def gains(self, rows: Indexes, verified: Flags, residual: Floats) -> Floats:
        """`[rows, columns]`: the money that each check removes, summed over the coming dates.

        Shares do not quite add up, so the result is scaled by how far they miss today's `residual`.
        """
        by_shares = np.sqrt((self.squares[rows] * ~verified).sum(axis=1))
        scale = residual / np.where(by_shares > 0, by_shares, np.inf)
        shares = self.shares[rows] * ~verified[:, :, None]
        left = (shares.sum(axis=1) + self.arrivals[rows])[:, None]
        falls = np.sqrt(left) - np.sqrt(left - shares)
        return np.asarray(np.einsum("nkt,nt->nk", falls, self.exposure[rows] * scale[:, None]))


@dataclass(frozen=True)
class _Today:
    width: int
    ages: Indexes
    """In dates before the latest. Padding is as old as the window is wide."""
    shares: Floats
    joints: Flags
    """The prices at a splice. Each shifts all earlier points, so its share does not fade."""


def look_ahead(book: Book, stacks: Sequence[Stack]) -> list[Outlook]:
    """An outlook for each stack. Windows of one length pool what they say of a typical price."""
    todays = [_today(stack) for stack in stacks]
    typical = {
        width: _share_by_age([today for today in todays if today.width == width], width)
        for width in {today.width for today in todays}
    }
    return [
        _outlook(book, stack.series, today, typical[today.width], ordinary)
        for stack, today, ordinary in zip(
            stacks, todays, _ordinary_moves(book, stacks, todays), strict=True
        )
    ]


def _ordinary_moves(book: Book, stacks: Sequence[Stack], todays: Sequence[_Today]) -> list[Floats]:
    """Each series' move at today's attack size, were its fit as sensitive as is typical."""
    kinds = [
        (today.width, stack.windows["sensitivity"].shape[1], stack.threat)
        for stack, today in zip(stacks, todays, strict=True)
    ]
    sizes, ratios = [stack.windows["attack_size"] for stack in stacks], defaultdict(list)
    for kind, stack, size in zip(kinds, stacks, sizes, strict=True):
        ratios[kind].append(book.move[stack.series] / size)
    medians = {kind: np.median(np.concatenate(parts)) for kind, parts in ratios.items()}
    return [medians[kind] * size for kind, size in zip(kinds, sizes, strict=True)]


def _today(stack: Stack) -> _Today:
    position, contract = stack.windows["position"].astype(np.int64), stack.windows["contract"]
    exists = np.arange(position.shape[1]) < stack.windows["count"][:, None]
    width = int(position[exists].max()) + 1
    squares = stack.reach() ** 2
    shares = squares / np.maximum(squares.sum(axis=1, keepdims=True), _TINY)
    changes = (contract[:, 1:] != contract[:, :-1]) & exists[:, 1:]
    joints = np.zeros_like(exists)
    joints[:, 1:] = changes
    joints[:, :-1] |= changes
    return _Today(width, np.where(exists, width - 1 - position, width), shares, joints)


def _share_by_age(todays: Sequence[_Today], width: int) -> Floats:
    total = np.zeros(2 * width)
    for today in todays:
        total += np.bincount(today.ages.ravel(), (today.shares * ~today.joints).ravel(), 2 * width)
    return total / sum(len(today.ages) for today in todays)


def _outlook(
    book: Book, series: Indexes, today: _Today, typical: Floats, ordinary: Floats
) -> Outlook:
    ahead = np.arange(1, min(today.width, _MOST_DATES + 1))
    overlap = 1 - ahead / today.width
    # The latest price owes its weight to being the latest, so none of that carries over.
    peculiar = np.where(today.ages > 0, today.shares - typical[today.ages], 0)
    ages = today.ages[:, :, None] + ahead
    shares = np.maximum(typical[ages] + peculiar[:, :, None] * overlap**_SHARE_FADING, 0)
    shares[today.joints] = today.shares[today.joints][:, None]
    shares *= ages < today.width
    arrivals = np.cumsum(typical)[ahead - 1]
    whole = np.maximum(shares.sum(axis=1) + arrivals, _TINY)

    now, usual = (
        book.money(moves[series], series)[:, None] for moves in (book.move, book.usual_moves())
    )
    # An odd fit passes in days, but the size of the moves lasts as long as they are in the window.
    level = usual + (book.money(ordinary, series)[:, None] - usual) * overlap
    exposure = level + (now - level) * overlap**_LEVEL_FADING
    squares = today.shares * book.move[series, None] ** 2
    return Outlook(squares, exposure, shares / whole[:, None], (1 - _FOLLOW_UP) * arrivals / whole)

"""What the planner is given: a few numbers for every series, and the windows of a few."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from settlewatch.risk import Model, Threat, residual
from settlewatch.series.panel import Flags, Floats, Indexes
from settlewatch.series.residuals import AssessedWindows
from settlewatch.series.runs import spans


class Price(NamedTuple):
    """One stored settle. Markets may be numbered in any way."""

    market: int
    contract: int
    day: int


@dataclass(frozen=True)
class Book:
    """One entry for each series in the plan. Moves are `Threat.move` of a loss, in price units."""

    market: Indexes
    value: Floats
    """Money per point. With NaN or zero, a series gets spot checks and no exposure items."""
    move: Floats
    """With nothing verified."""
    residual: Floats
    after_best: Floats
    """What the best further check leaves; NaN where no price is left to check."""
    usual: Floats
    """The spike baseline as a move: its recent median. Where it is NaN, `move` stands in."""
    mean_move: Floats
    """The mean absolute daily change, over about a year."""
    distorted: frozenset[int] = field(default=frozenset(), kw_only=True)
    """The places whose windows say nothing about the coming days. See `calming`."""

    def money(self, moves: Floats, series: Indexes | slice = slice(None)) -> Floats:
        return np.nan_to_num(self.value[series] * moves)

    def usual_moves(self) -> Floats:
        return np.where(np.isnan(self.usual), self.move, self.usual)


@dataclass(frozen=True)
class Stack:
    """The newest windows of some series that share a model and a threat."""

    series: Indexes
    """Places in the book."""
    windows: AssessedWindows
    model: Model
    threat: Threat
    compiled: bool = False
    """Faster, for a caller that has loaded Numba already."""
    foreseen: dict[int, Floats] = field(default_factory=dict)
    """What `look_ahead` has simulated, by place. No check alters it, so copies share it."""

    @property
    def verified(self) -> Flags:
        return self.windows["verified"]

    @property
    def horizon_shares(self) -> Floats:
        """Each forecast day's weight in a squared move."""
        weights = self.threat.row_scales(self.model.horizon) ** 2
        return np.asarray(weights / weights.sum())

    def gains(self, rows: Indexes, verified: Flags) -> tuple[Floats, Floats]:
        """The residual move of these rows, and what each check takes off it (NaN if verified)."""
        sensitivity, size = self.windows["sensitivity"][rows], self.windows["attack_size"][rows]
        left = residual(sensitivity, verified, size, self.threat, compiled=self.compiled)
        move = self.threat.move(left.loss, sensitivity.shape[1])
        return move, move[:, None] - self.threat.move(left.loss_after, sensitivity.shape[1])

    def is_joint(self, rows: Indexes, columns: Indexes) -> Flags:
        """Which prices link two contracts, so that an error shifts every earlier point too."""
        arrives, leaves, position = (
            self.windows[name][rows, columns] for name in ("arrives", "leaves", "position")
        )
        return np.asarray((arrives != leaves) & (position > 0))

    def reach(self) -> Floats:
        """How far an error of the attack's size in each price alone would shift the forecast."""
        sensitivity = self.windows["sensitivity"]
        squares = np.einsum("nhk,nhk,h->nk", sensitivity, sensitivity, self.horizon_shares)
        return np.asarray(np.sqrt(squares) * self.windows["attack_size"][:, None])

    def price(self, book: Book, row: int, column: int) -> Price:
        contract, day = (int(self.windows[name][row, column]) for name in ("contract", "day"))
        return Price(int(book.market[self.series[row]]), contract, day)

    def locate(self, book: Book, prices: Sequence[Price]) -> tuple[Indexes, Indexes, Indexes]:
        """Each use of one of these prices: its place among them, its row and its column."""
        market, contract, day = np.array(prices, np.int64).reshape(-1, 3).T
        order = np.argsort(book.market[self.series], kind="stable")
        markets = book.market[self.series[order]]
        begins, ends = markets.searchsorted(market), markets.searchsorted(market, "right")
        place, row = np.repeat(np.arange(len(market)), ends - begins), order[spans(begins, ends)]
        same = self.windows["day"][row] == day[place, None]
        same &= self.windows["contract"][row] == contract[place, None]
        pair, column = np.nonzero(same)
        return place[pair], row[pair], column

    def having_checked(self, book: Book, prices: Sequence[Price]) -> "Stack":
        _, row, column = self.locate(book, prices)
        if not len(row):
            return self
        windows = self.windows.copy()
        windows["verified"][row, column] = True
        return replace(self, windows=windows)


Loader = Callable[[Indexes], Sequence[Stack]]
"""Gives the windows of these places in the book, which rise strictly and are never empty."""


def load_unlisted(
    book: Book, load: Loader, series: Indexes, listed: Sequence[Price] = ()
) -> list[Stack]:
    """The windows as they will be once the listed prices are verified."""
    return [stack.having_checked(book, listed) for stack in load(series)] if len(series) else []

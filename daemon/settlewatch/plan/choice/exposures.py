"""What the planner knows of the watched series: a few numbers for each, and windows on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from settlewatch.columns import Flags, Floats, Indexes
from settlewatch.evidence.doubts import Doubts, Fault
from settlewatch.portfolio.money import money
from settlewatch.risk import Model, Threat
from settlewatch.series.residuals import AssessedWindows
from settlewatch.series.runs import spans

WRONG_SIZE = (Fault.FACTOR, Fault.SIGN, Fault.BREAK)
"""The faults that swamp every figure of their market."""


class Price(NamedTuple):
    """The identity of one settle. Markets may be numbered in any way."""

    market: int
    contract: int
    day: int


class Uses(NamedTuple):
    """Where some prices occur in a stack: each use's place among them, its row and its column."""

    price: Indexes
    row: Indexes
    column: Indexes


@dataclass(frozen=True)
class WindowStack:
    """The newest windows of some series that share a model and a threat."""

    series: Indexes
    """Each row's place in the `Exposures`."""
    market: Indexes
    windows: AssessedWindows
    """With the evidence already counted."""
    model: Model
    threat: Threat

    @property
    def verified(self) -> Flags:
        return self.windows.verified

    def rows(self, kept: Indexes | Flags) -> "WindowStack":
        """A copy of some of the rows."""
        own = self.series[kept], self.market[kept], self.windows[kept]
        return WindowStack(*own, self.model, self.threat)

    def gains(self, rows: Indexes, verified: Flags) -> tuple[Floats, Floats]:
        """The residual move of these rows, and what each check takes off it (NaN if verified)."""
        left = self.windows[rows].residual(self.threat, verified)
        move = self.threat.move(left.loss, self.model.horizon)
        return move, move[:, None] - self.threat.move(left.loss_after, self.model.horizon)

    def links_contracts(self, rows: Indexes, columns: Indexes) -> Flags:
        """Which prices are at a roll, so that an error in them shifts every earlier point too."""
        windows, at = self.windows, (rows, columns)
        return np.asarray((windows.arrives[at] != windows.leaves[at]) & (windows.position[at] > 0))

    def hidden_errors(self) -> Floats:
        """For each price, the largest error that the threat allows and the evidence would miss."""
        return np.asarray(np.fmin(self.windows.room, self.windows.attack_size[:, None]))

    def shifts(self) -> Floats:
        """How far each of the `hidden_errors` alone would move the forecast."""
        sensitivity = self.windows.sensitivity
        weights = self.threat.row_scales(sensitivity.shape[1]) ** 2
        squares = np.einsum("nhk,nhk,h->nk", sensitivity, sensitivity, weights / weights.sum())
        return np.asarray(np.sqrt(squares) * self.windows.attack_size[:, None])

    def price(self, row: int, column: int) -> Price:
        contract, day = self.windows.contract[row, column], self.windows.day[row, column]
        return Price(int(self.market[row]), int(contract), int(day))

    def locate(self, prices: Sequence[Price] | Indexes) -> Uses:
        """Find prices, which may also be given as rows of market, contract and day."""
        market, contract, day = np.array(prices, np.int64).reshape(-1, 3).T
        order = np.argsort(self.market, kind="stable")
        markets = self.market[order]
        begins, ends = markets.searchsorted(market), markets.searchsorted(market, "right")
        place, row = np.repeat(np.arange(len(market)), ends - begins), order[spans(begins, ends)]
        same = self.windows.day[row] == day[place, None]
        same &= self.windows.contract[row] == contract[place, None]
        pair, column = np.nonzero(same)
        return Uses(place[pair], row[pair], column)

    def having_checked(self, prices: Sequence[Price]) -> "WindowStack":
        uses = self.locate(prices)
        if not len(uses.row):
            return self
        windows = self.windows.copy()
        windows.verified[uses.row, uses.column] = True
        return replace(self, windows=windows)


@dataclass(frozen=True)
class Exposures:
    """Each array has an entry for each live series. Moves are in price units."""

    market: Indexes
    contract: Indexes
    """The contract that the series follows on its newest date, in which its position is marked."""
    is_held: Flags
    value: Floats
    """Money per point; NaN where it is unknown."""
    residual: Floats
    """The worst move of the forecast, given the evidence and the checks; 0 with no window."""
    after_best: Floats
    """What the best further check leaves of it; NaN where no price is left to check."""
    mean_move: Floats
    """The mean absolute daily change, over about a year."""
    load: Callable[[Indexes], Sequence[WindowStack]]
    """Gives the windows that exist at some places, which must rise strictly and not be empty."""

    def money(self, moves: Floats, series: Indexes | slice = slice(None)) -> Floats:
        """The moves in money, where an unknown amount counts for nothing."""
        return np.nan_to_num(money(self.value[series], moves))

    @cached_property
    def daily_money(self) -> float:
        """What a mean daily move is worth in the average series held: the scale of what matters.

        Where there are many, the largest tenth are capped, so that no one series sets the scale.
        """
        amounts = self.money(self.mean_move)
        if not len(amounts := amounts[amounts > 0]):
            return 1.0
        return float(np.minimum(amounts, np.quantile(amounts, 0.9, method="higher")).mean())

    @cached_property
    def held_markets(self) -> int:
        return len(np.unique(self.market[self.is_held]))

    def ignoring_breaks(self, doubts: Doubts) -> "Exposures":
        """The same, with no mean move where a price of the wrong size has swollen it."""
        is_swollen = np.isin(self.market, doubts.market[np.isin(doubts.kind, WRONG_SIZE)])
        return replace(self, mean_move=np.where(is_swollen, np.nan, self.mean_move))

    def without(self, markets: Sequence[int]) -> "Exposures":
        """The same, with these markets offering no exposure item and no spot check."""
        if not markets:
            return self
        is_kept = ~np.isin(self.market, markets)
        after_best = np.where(is_kept, self.after_best, np.nan)
        return replace(self, is_held=self.is_held & is_kept, after_best=after_best)

    def windows(self, series: Indexes, listed: Sequence[Price] = ()) -> list[WindowStack]:
        """The windows of some series, as they will be once the listed prices are verified."""
        return [stack.having_checked(listed) for stack in self.load(series)] if len(series) else []

    def residual_after(self, listed: Sequence[Price]) -> Floats:
        """Each series' residual move once the listed prices are verified."""
        residual = self.residual.copy()
        series = np.flatnonzero(np.isin(self.market, [price.market for price in listed]))
        for stack in self.windows(series, listed):
            residual[stack.series] = stack.gains(np.arange(len(stack.series)), stack.verified)[0]
        return residual

    def unverified(self, prices: Sequence[Price]) -> set[Price]:
        """Those of the prices that are in a held series' window and still need a check."""
        is_wanted = self.is_held & np.isin(self.market, [price.market for price in prices])
        found = set()
        for stack in self.windows(np.flatnonzero(is_wanted)):
            uses = stack.locate(prices)
            is_open = ~stack.verified[uses.row, uses.column]
            found |= {prices[at] for at in uses.price[is_open].tolist()}
        return found

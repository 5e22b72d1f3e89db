"""One morning as one policy sees it, given the checks that this policy has made."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from settlewatch.analysis.backtest.past import Morning
from settlewatch.plan.choice.book import Book, Price, Stack
from settlewatch.series.panel import Flags, Indexes


class View:
    def __init__(self, morning: Morning, verified: Flags) -> None:
        """`verified` has a flag for each panel row, and `check` sets them."""
        self.morning, self._verified = morning, verified
        self.stacks = [replace(stack, windows=stack.windows.copy()) for stack in morning.stacks]
        self._best = np.zeros(len(morning.series), np.int64)
        residual, after_best = np.zeros((2, len(morning.series)))
        self.book = Book(
            morning.market, morning.value, morning.move, residual, after_best, morning.usual,
            morning.mean_move,
        )  # fmt: skip
        for stack, rows in zip(self.stacks, morning.rows, strict=True):
            stack.verified[:] |= verified[rows]
            self._assess(stack, np.arange(len(rows)))

    def load(self, series: Indexes) -> list[Stack]:
        wanted = np.zeros(len(self._best), np.bool_)
        wanted[series] = True
        parts = [(stack, np.flatnonzero(wanted[stack.series])) for stack in self.stacks]
        return [
            replace(stack, series=stack.series[rows], windows=stack.windows[rows])
            for stack, rows in parts
            if len(rows)
        ]

    def check(self, prices: Sequence[Price]) -> None:
        for stack, rows in zip(self.stacks, self.morning.rows, strict=True):
            _, row, column = stack.locate(self.book, prices)
            if len(row):
                stack.verified[row, column] = self._verified[rows[row, column]] = True
                self._assess(stack, np.unique(row))

    def best_prices(self, series: Indexes) -> list[Price]:
        """Each one's best check. They must each have an unverified price."""
        return self._prices(series, [self._best[stack.series] for stack in self.stacks])

    def latest_prices(self, series: Indexes) -> list[Price]:
        columns = [
            (rows == self.morning.latest_row[stack.series, None]).argmax(axis=1)
            for stack, rows in zip(self.stacks, self.morning.rows, strict=True)
        ]
        return self._prices(series, columns)

    def is_latest_verified(self) -> Flags:
        return self._verified[self.morning.latest_row]

    def _prices(self, series: Indexes, columns: list[Indexes]) -> list[Price]:
        found = {
            int(stack.series[row]): stack.price(self.book, row, column[row])
            for stack, column in zip(self.stacks, columns, strict=True)
            for row in np.flatnonzero(np.isin(stack.series, series)).tolist()
        }
        return [found[each] for each in series.tolist()]

    def _assess(self, stack: Stack, rows: Indexes) -> None:
        series = stack.series[rows]
        move, gains = stack.gains(rows, stack.verified[rows])
        self._best[series] = np.nan_to_num(gains, nan=-1).argmax(axis=1)
        self.book.residual[series] = move
        self.book.after_best[series] = move - np.fmax.reduce(gains, axis=1)

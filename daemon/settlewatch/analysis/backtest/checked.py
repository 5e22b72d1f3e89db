"""One morning as one policy sees it, given the checks that this policy has made."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from settlewatch.analysis.backtest.past import Morning
from settlewatch.columns import Flags, Indexes
from settlewatch.plan.choice.exposures import Exposures, Price, WindowStack
from settlewatch.series.panel import Panel


class CheckedMorning:
    """A morning's exposures, which follow the checks that are made through it."""

    def __init__(self, morning: Morning, panel: Panel, verified: Flags) -> None:
        """`verified` has a flag for each panel row, and `check` sets them."""
        self.day, self.live, self.verified, self._panel = morning.day, morning.live, verified, panel
        live, self._stacks = morning.live, list[WindowStack]()
        self._best_price = np.zeros((len(live), 3), np.int64)
        self.exposures = Exposures(
            live.market, live.contract, live.is_held, live.value, np.zeros(len(live)),
            np.full(len(live), np.nan), live.mean_move, self._load,
        )  # fmt: skip
        for part in morning.windows:
            stack = replace(part.stack, windows=part.stack.windows.copy())
            stack.verified[:] |= verified[part.rows]
            self._stacks.append(stack)
            self._assess(stack, np.arange(len(part.rows)))

    def check(self, prices: Sequence[Price]) -> None:
        panel = self._panel
        for market, contract, day in prices:
            begin, end = panel.offsets[market : market + 2]
            on_day = slice(*(begin + panel.day[begin:end].searchsorted((day, day + 1))))
            self.verified[on_day] |= panel.contract[on_day] == contract
        for stack in self._stacks:
            uses = stack.locate(prices)
            if len(uses.row):
                stack.verified[uses.row, uses.column] = True
                self._assess(stack, np.unique(uses.row))

    def best_prices(self, series: Indexes) -> list[Price]:
        """The best check of each of these series, which must each have an unverified price."""
        return [Price(*each) for each in self._best_price[series].tolist()]

    def latest_prices(self, series: Indexes) -> list[Price]:
        live = self.live
        keys = np.column_stack((live.market[series], live.contract[series], live.day[series]))
        return [Price(*each) for each in keys.tolist()]

    def _load(self, series: Indexes) -> list[WindowStack]:
        wanted = np.zeros(len(self.live), np.bool_)
        wanted[series] = True
        parts = ((stack, np.flatnonzero(wanted[stack.series])) for stack in self._stacks)
        return [stack.rows(rows) for stack, rows in parts if len(rows)]

    def _assess(self, stack: WindowStack, rows: Indexes) -> None:
        series, windows = stack.series[rows], stack.windows
        move, gains = stack.gains(rows, stack.verified[rows])
        best = rows, np.nan_to_num(gains, nan=-1).argmax(axis=1)
        self._best_price[series] = np.c_[
            stack.market[rows], windows.contract[best], windows.day[best]
        ]
        self.exposures.residual[series] = move
        self.exposures.after_best[series] = move - np.fmax.reduce(gains, axis=1)

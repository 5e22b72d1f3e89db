"""One reading under examination, as the tests that compare it with the past see it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from settlewatch.columns import Flags, Indexes
from settlewatch.prices.faults.comparison import Comparison, JudgedCurves
from settlewatch.prices.faults.past import MarketPast
from settlewatch.prices.keys import look_up, price_keys
from settlewatch.prices.values import Values
from settlewatch.series.runs import first_of_each

# A fault that takes in this share of a day's markets is taken to spoil the others too.
MOST = 0.8


@dataclass(frozen=True)
class ComparedReading:
    """A reading's rows, their comparison with stored prices, and ways to read further back."""

    rows: Values
    comparison: Comparison
    names: Mapping[int, str]
    read_past: Callable[[JudgedCurves], dict[int, MarketPast]]
    read_wrong_units: Callable[[JudgedCurves], dict[int, float]]
    """By market, the factor of a wrong unit that was kept out since its last accepted day."""
    swapped_curves: dict[int, Values]
    """By market, its newest curve that was kept out as swapped since that day."""

    def rows_of(self, curves: JudgedCurves) -> Flags:
        return np.isin(self.rows.curve, price_keys(curves.market, curves.day, 0))

    def rows_at_level_of(self, curves: JudgedCurves) -> Flags:
        """The rows of these curves, and of later days that stay nearer their level than the old."""
        begins = first_of_each(self.rows.market, self.rows.day)
        heads, sizes = self.rows[begins], np.diff(begins, append=len(self.rows))
        level = np.add.reduceat(self.rows.settle, begins) / sizes
        day, wrong, old = (
            look_up(curves.market, column, heads.market, np.nan)
            for column in (curves.day, curves.level, curves.level_before)
        )
        stays = (heads.day > day) & (np.abs(level - wrong) < np.abs(level - old))
        return np.repeat((heads.day == day) | stays, sizes)

    def and_whole_days(self, rows: Flags, faulty: Indexes) -> Flags:
        """`rows`, with every other row of their days if most judged curves are `faulty`."""
        if len(faulty) < MOST * len(self.comparison.curves):
            return rows
        return np.isin(self.rows.day, np.unique(self.rows.day[rows]))

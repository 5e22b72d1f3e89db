"""A few weeks of a market's prices, read only for the curves that look wrong at first sight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Codes, Floats
from settlewatch.prices.faults.comparison import JudgedCurves
from settlewatch.prices.values import Values, read_values

_DAYS = 63
_FEWEST_MOVES = 3
# As shares of the price: the move assumed of a market with no history, and the least of any.
_ASSUMED_MOVE, _LEAST_MOVE = 0.015, 0.0002


@dataclass(frozen=True)
class MarketPast:
    """One market's prices up to the day before a judged curve."""

    contracts: Codes
    settles: Floats
    """A row for each day and a column for each contract, with NaN where there is no price."""

    @cached_property
    def changes(self) -> Floats:
        return np.diff(self.settles, axis=0)

    @cached_property
    def levels(self) -> Floats:
        return np.asarray(np.nanmean(self.settles, axis=1))

    @cached_property
    def daily_move(self) -> float:
        """The mean size of a day's change, with the largest tenth cut down to the rest."""
        sizes, price = np.abs(self.changes[~np.isnan(self.changes)]), abs(float(self.levels[-1]))
        if len(self.changes) < _FEWEST_MOVES or not len(sizes):
            return _ASSUMED_MOVE * price or 1.0
        cap = np.sort(sizes)[int(0.9 * (len(sizes) - 1))]
        return max(float(np.minimum(sizes, cap).mean()), _LEAST_MOVE * price) or 1.0


def read_past(
    connection: Connection, source_id: int, curves: JudgedCurves
) -> dict[int, MarketPast]:
    """By market. The source's own value of a price is preferred to another's."""
    ends = dict(zip(curves.market.tolist(), curves.day_before.tolist(), strict=True))
    if not ends:
        return {}
    since = {market: day - _DAYS for market, day in ends.items()}
    values = read_values(connection, since, max(ends.values()))
    values = values[np.lexsort((values.source == source_id, values.key))]
    past = {}
    for market, last_day in ends.items():
        begin, end = values.market.searchsorted([market, market + 1])
        own = values[begin:end]
        past[market] = _laid_out(own[own.day <= last_day])
    return past


def _laid_out(values: Values) -> MarketPast:
    days, row = np.unique(values.day, return_inverse=True)
    contracts, column = np.unique(values.contract, return_inverse=True)
    settles = np.full((len(days), len(contracts)), np.nan)
    settles[row, column] = values.settle
    return MarketPast(contracts, settles)

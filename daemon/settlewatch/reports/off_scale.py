"""Find prices of another size altogether, with no help from a cycle.

A cycle judges only the newest window, and only once it has run. This is the last guard for what
leaves the store: a file that has just been loaded, or an old date of a history.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from settlewatch.columns import Columns, Flags, Floats, Indexes
from settlewatch.prices.in_force import Prices
from settlewatch.prices.keys import contract_keys, price_keys
from settlewatch.series.runs import first_of_each

DAYS_BEFORE, DAYS_AFTER = 14, 7
"""The calendar days that a price is compared with. More lie before it, so that where the unit
changes for good it is the new prices that stand out."""

_FACTOR = 7.0  # tenfold, with room for a large move on the same day
_ALIKE = 1.5
_SAME_SIZE = 10**0.5
_CONTRACTS_AROUND = 3
_FEWEST_NEIGHBOURS = 2


@dataclass(frozen=True)
class Settles(Columns):
    """Prices in force, sorted by market, day and contract."""

    market: Indexes
    day: Indexes
    contract: Indexes
    settle: Floats
    checked: Flags

    @classmethod
    def of(cls, prices: Prices) -> Self:
        day, contract = prices.day.astype(np.int64), prices.contract.astype(np.int64)
        return cls(prices.market, day, contract, prices.settle, prices.checked)

    @property
    def key(self) -> Indexes:
        return price_keys(self.market, self.day, self.contract)


def off_scale(prices: Settles) -> Flags:
    """Mark each price that is many times, or a small part of, or the negative of its neighbours.

    Those are its contract's nearby dates or, for a new contract, the nearby contracts of its date.
    Most of them must be alike, and no analyst may have vouched for a price of its size among them.
    """
    found = np.zeros(len(prices.settle), np.bool_)
    if not len(found):
        return found
    contracts = contract_keys(prices.market, prices.contract)
    order = np.argsort(contracts, kind="stable")
    by_date = _Line(
        contracts[order], prices.day[order], prices.settle[order], prices.checked[order]
    )
    found[order] = by_date.standing_out(np.ones_like(found), DAYS_BEFORE, DAYS_AFTER)

    is_new = np.empty_like(found)
    is_new[order] = by_date.neighbour_counts(DAYS_BEFORE, DAYS_AFTER) < _FEWEST_NEIGHBOURS
    dates = (prices.market << 32) + prices.day
    by_contract = _Line(dates, np.arange(len(found)), prices.settle, prices.checked)
    return found | by_contract.standing_out(is_new, _CONTRACTS_AROUND, _CONTRACTS_AROUND)


class _Line(NamedTuple):
    """Prices sorted by group and by their place in it. Neighbours are near places of one group."""

    group: Indexes
    place: Indexes
    settle: Floats
    checked: Flags

    def neighbour_counts(self, before: int, after: int) -> Indexes:
        numbers = np.cumsum(np.diff(self.group, prepend=0) != 0)
        keys = (numbers << 32) + self.place
        ends = keys.searchsorted(keys + after, "right")
        return np.asarray(ends - keys.searchsorted(keys - before) - 1)

    def standing_out(self, is_wanted: Flags, before: int, after: int) -> Flags:
        rows = np.flatnonzero(is_wanted & self._is_in_wide_group() & (self.settle != 0))
        around = rows[:, None] + np.r_[-before:0, 1 : after + 1]
        at = around.clip(0, len(self.group) - 1)
        distance = self.place[at] - self.place[rows, None]
        is_near = (at == around) & (self.group[at] == self.group[rows, None])
        is_near &= (-before <= distance) & (distance <= after)
        values, count = np.where(is_near, self.settle[at], np.nan), is_near.sum(axis=1)
        median = np.sort(values, axis=1)[np.arange(len(rows)), count // 2]
        with np.errstate(all="ignore"):
            ratio = self.settle[rows] / median
            is_steady = 2 * is_alike(values / median[:, None]).sum(axis=1) > count
            like_it = is_alike(values / self.settle[rows, None])
        is_vouched_for = (like_it & self.checked[at]).any(axis=1)
        found = np.zeros(len(self.group), np.bool_)
        found[rows] = is_far(ratio) & is_steady & (count >= _FEWEST_NEIGHBOURS) & ~is_vouched_for
        return found

    def _is_in_wide_group(self) -> Flags:
        """Hardly any group has prices so far apart, which spares looking at the rest."""
        begins = first_of_each(self.group)
        low, high = (end.reduceat(self.settle, begins) for end in (np.minimum, np.maximum))
        return np.repeat(is_wide(low, high), np.diff(begins, append=len(self.group)))


def is_wide(low: Floats, high: Floats) -> Flags:
    """Tell whether two prices from `low` to `high` could be far apart."""
    return ~np.where(low > 0, high < _FACTOR * low, low > _FACTOR * high)


def is_far(ratio: Floats) -> Flags:
    return (abs(ratio) >= _FACTOR) | (abs(ratio) <= 1 / _FACTOR) | is_alike(-ratio)


def is_same_size(settles: Floats, other: Floats | float) -> Flags:
    ends = other / _SAME_SIZE, other * _SAME_SIZE
    return np.asarray((settles >= np.minimum(*ends)) & (settles <= np.maximum(*ends)))


def is_alike(ratio: Floats) -> Flags:
    return (ratio >= 1 / _ALIKE) & (ratio <= _ALIKE)

"""Sets each arriving curve beside what was known before it came.

A curve is all of one market's prices on one day. One curve is judged for each market in a
reading: the first that revises a price by half or more, else the first new one, else the last
that changes anything. A file's own earlier days are never the yardstick, since a fault of the
whole file would be in them too.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from settlewatch.columns import Codes, Columns, Flags, Floats, Indexes
from settlewatch.prices.arrival import LONGEST_BREAK
from settlewatch.prices.keys import price_keys
from settlewatch.prices.values import Values
from settlewatch.series.rounding import agree
from settlewatch.series.runs import ends_run, first_of_each, same_as_previous, spans

_OTHERS, _OWN, _FIRST_READING = range(3)
_NO_DAY = -(2**19)


@dataclass(frozen=True)
class JudgedCurves(Columns):
    """The curves that are judged, sorted by reading and market."""

    reading: Indexes
    market: Indexes
    day: Codes
    day_before: Codes
    size: Indexes
    level: Floats
    level_before: Floats
    """Mean prices, of the same contracts where the two days share any."""


@dataclass(frozen=True)
class CurveRows(Columns):
    """The prices of the judged curves, end to end. What is not known is NaN."""

    curve: Indexes
    contract: Codes
    settle: Floats
    before: Floats
    """On the market's previous day: the source's own value if it has one, else another's."""
    after: Floats
    """The same for the market's next day."""
    other: Floats
    """Another source's value of this very price."""


@dataclass(frozen=True)
class Comparison:
    curves: JudgedCurves
    rows: CurveRows

    def total(self, values: Any) -> Floats:
        """The sum over each curve's rows."""
        return np.bincount(self.rows.curve, values, len(self.curves)).astype(np.float64)

    def rows_of(self, curve: int) -> CurveRows:
        begin, end = self.rows.curve.searchsorted([curve, curve + 1])
        return self.rows[begin:end]

    def beside(self, values: Floats, step: int) -> Floats:
        """For each row, the value of its curve's next (1) or previous (-1) contract, or NaN."""
        curve = self.rows.curve
        moved = np.where(np.roll(curve, -step) == curve, np.roll(values, -step), np.nan)
        moved[-1 if step > 0 else 0] = np.nan
        return moved

    def bends(self, changes: Floats) -> Floats:
        """The size of each row's second difference along its curve. Real changes bend little."""
        return np.abs(self.beside(changes, 1) - 2 * changes + self.beside(changes, -1))

    @cached_property
    def is_seconded(self) -> Flags:
        """Whether another source gives the same curve, which speaks for its being real."""
        known = ~np.isnan(self.rows.other)
        agrees = known.copy()
        agrees[known] = agree(self.rows.settle[known], self.rows.other[known])
        return np.asarray((self.total(known) > 0) & (self.total(agrees) == self.total(known)))


class _Timeline:
    """Stored and arriving values in turns: other sources, then the source, then each reading."""

    def __init__(self, stored: Values, arriving: Values) -> None:
        every = Values.joined((stored, arriving))
        own = stored.source == arriving.source[0]
        turn = np.concatenate((np.where(own, _OWN, _OTHERS), arriving.origin + _FIRST_READING))
        order = np.lexsort((turn, every.key))
        self.keys, self.turn, self.settle = every.key[order], turn[order], every.settle[order]
        self._turns = int(turn.max()) + 1
        self._rank = np.cumsum(~same_as_previous(self.keys))
        self._places = self._rank * self._turns + self.turn

        market, day = every.market[order], every.day[order]
        begins = first_of_each(market, day)
        self._market, self._day = market[begins], day[begins]
        self._curves = price_keys(self._market, self._day, 0)
        self._first_turn = np.minimum.reduceat(self.turn, begins)
        is_first = self.turn == np.repeat(self._first_turn, np.diff(begins, append=len(order)))
        sums, counts = (
            np.add.reduceat(each, begins) for each in (self.settle * is_first, is_first * 1)
        )
        self._level = sums / counts

    def value(self, keys: Indexes, turn: Any, since: int = _OTHERS) -> Floats:
        """Each price's last value from a turn before `turn`, and from `since` on."""
        first = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        at = self._places.searchsorted(self._rank[first] * self._turns + turn) - 1
        is_there = (at >= first) & (self.keys[first] == keys) & (self.turn[at] >= since)
        return np.where(is_there, self.settle[at], np.nan)

    def neighbour(self, market: Any, day: Any, turn: Any, step: int) -> tuple[Codes, Floats]:
        """The market's previous or next day and its mean price, if an earlier turn gave any."""
        wanted = self._curves.searchsorted(price_keys(market, day, 0)) + step
        at = np.clip(wanted, 0, len(self._curves) - 1)
        is_there = (at == wanted) & (self._market[at] == market) & (self._first_turn[at] < turn)
        return np.where(is_there, self._day[at], _NO_DAY), self._level[at]


def compare(stored: Values, arriving: Values) -> Comparison | None:
    """None means that nothing came before to compare with."""
    is_shared = same_as_previous(arriving.market) & ~same_as_previous(arriving.origin)
    if not len(arriving) or not (len(stored) or is_shared.any()):
        return None
    if not is_shared.any():
        stored, arriving = _near_the_news(stored, arriving)
    if not len(arriving):
        return None
    timeline = _Timeline(stored, arriving)
    rows = (
        arriving[np.argsort(arriving.origin, kind="stable")] if arriving.origin.any() else arriving
    )
    begins = first_of_each(rows.origin, rows.market, rows.day)
    heads, sizes = rows[begins], np.diff(begins, append=len(rows))
    turn = heads.origin + _FIRST_READING
    day_before, level_before = timeline.neighbour(heads.market, heads.day, turn, -1)
    judged = _judged(timeline, rows, begins, day_before != _NO_DAY)
    if not len(judged):
        return None

    heads, sizes, turn, day_before = heads[judged], sizes[judged], turn[judged], day_before[judged]
    rows = rows[spans(begins[judged], begins[judged] + sizes)]
    curve = np.repeat(np.arange(len(judged)), sizes)
    day_after, _ = timeline.neighbour(heads.market, heads.day, turn, 1)
    before, after = (
        timeline.value(price_keys(rows.market, day[curve], rows.contract), turn[curve])
        for day in (day_before, day_after)
    )
    other = timeline.value(rows.key, _OWN)
    level, level_before = _levels(curve, rows.settle, before, level_before[judged])
    return Comparison(
        JudgedCurves(heads.origin, heads.market, heads.day, day_before, sizes, level, level_before),
        CurveRows(curve, rows.contract, rows.settle, before, after, other),
    )


def _near_the_news(stored: Values, arriving: Values) -> tuple[Values, Values]:
    """Leave out the days that a file only repeats, which may be years of them."""
    own = stored.where(stored.source == arriving.source[0])
    if not len(own) or own.day.max() < arriving.day.min():
        return stored, arriving
    last = own.key.searchsorted(arriving.key, side="right") - 1
    days = arriving.day[(own.key[last] != arriving.key) | (own.settle[last] != arriving.settle)]
    if not len(days):
        return stored, arriving[:0]
    is_old = stored.day < days.min() - LONGEST_BREAK
    # A market that has been silent or held for longer keeps its last days as the yardstick.
    is_old &= np.isin(
        stored.market, stored.market[~is_old & (stored.day < days.min())], kind="table"
    )
    return stored.where(~is_old), arriving.where(arriving.day >= days.min())


def _judged(timeline: _Timeline, rows: Values, begins: Indexes, has_yardstick: Flags) -> Indexes:
    said = timeline.value(rows.key, rows.origin + _FIRST_READING, since=_OWN)
    is_far = np.abs(rows.settle - said) > np.minimum(np.abs(said), np.abs(rows.settle)) / 2
    far = np.logical_or.reduceat(is_far, begins)
    new = np.logical_and.reduceat(np.isnan(said), begins)
    changed = np.flatnonzero(np.logical_or.reduceat(rows.settle != said, begins))
    heads, urgency = rows[begins[changed]], np.select([far, new], [2, 1], 0)[changed]
    order = np.lexsort(
        (np.where(urgency > 0, -heads.day, heads.day), urgency, heads.market, heads.origin)
    )
    chosen = changed[order[ends_run(heads.origin[order], heads.market[order])]]
    return np.asarray(chosen[has_yardstick[chosen]])


def _levels(
    curve: Indexes, settle: Floats, before: Floats, mean_before: Floats
) -> tuple[Floats, Floats]:
    is_shared = ~np.isnan(before)
    shared = np.bincount(curve, is_shared)
    counts = is_shared | (shared == 0)[curve]
    level = np.bincount(curve, settle * counts) / np.bincount(curve, counts)
    earlier = np.bincount(curve, np.nan_to_num(before)) / np.maximum(shared, 1)
    return level, np.where(shared > 0, earlier, mean_before)

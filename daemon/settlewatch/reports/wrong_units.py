"""Find spells in which a market's prices were in another unit, or had the other sign.

Inside a long spell a price looks like its neighbours, so only the jumps at its ends give it away.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from settlewatch.columns import Flags, Floats, Indexes
from settlewatch.reports.off_scale import Settles, is_alike, is_far, is_same_size
from settlewatch.series.runs import first_of_each

LONGEST_DAYS = 366
"""A unit that lasts for longer is the market's own."""
DAYS_AROUND = 2 * LONGEST_DAYS
"""A price's spell, and the prices that it is judged by, lie within this many days of it."""

_STEADY_DATES = 4


class WrongUnits(NamedTuple):
    """Two marks for each price."""

    is_inside: Flags
    """It is of its spell's size, and no analyst has vouched for that size by its date."""
    is_return: Flags
    """Its date is the first after a spell."""


def wrong_units(prices: Settles) -> WrongUnits:
    """Find the spells that begin with a jump, and end with a jump back or with the prices.

    One that has not ended must be shorter than the history before it.
    """
    found = WrongUnits(*np.zeros((2, len(prices)), np.bool_))
    dates = first_of_each(prices.market, prices.day)
    edges = np.append(dates, len(prices))
    for first, end in _spells(prices[dates]):
        rows = slice(edges[first], edges[end])
        spell = prices[rows]
        levels = np.repeat(prices.settle[dates[first:end]], np.diff(edges[first : end + 1]))
        is_wrong = is_same_size(spell.settle, levels)
        vouched = spell.day[is_wrong & spell.checked]
        found.is_inside[rows] = is_wrong & (spell.day < vouched.min(initial=spell.day[-1] + 1))
        if end < len(dates) and prices.market[dates[end]] == spell.market[0]:
            found.is_return[edges[end] : edges[end + 1]] = True
    return found


def _spells(fronts: Settles) -> Iterator[tuple[int, int]]:
    """Yield the first row and the end of each, given one price for each market and date."""
    market, day, level = fronts.market, fronts.day, fronts.settle
    jumps, returned = _jumps(market, level).tolist(), 0
    for first, following in pairwise([*jumps, len(level)]):
        begins, ends = market.searchsorted(market[first] + np.arange(2))
        end = min(following, ends)
        if first == returned or day[end - 1] - day[first] >= LONGEST_DAYS:
            continue
        year = level[begins:first][day[begins:first] >= day[first] - LONGEST_DAYS]
        if year.min(initial=np.inf) < 0 < year.max(initial=-np.inf):  # a spread can flip on a roll
            continue
        if end < ends:
            is_spell = bool(is_same_size(level[end], level[first - 1]))
        else:
            is_spell = end - first < first - begins
        if is_spell:
            returned = end
            yield first, end


def _jumps(market: Indexes, level: Floats) -> Indexes:
    """Return the first row of each new size. A series that hovers around zero is never steady."""
    width = 2 * _STEADY_DATES
    if len(level) < width:
        return np.empty(0, np.int64)
    with np.errstate(all="ignore"):
        before, after = np.hsplit(sliding_window_view(level, width), 2)
        at = np.flatnonzero(is_far(after[:, 0] / before[:, -1]))
        is_steady = is_alike(before[at] / before[at, -1:]) & is_alike(after[at] / after[at, :1])
    is_jump = is_steady.all(axis=1) & (market[at] == market[at + width - 1])
    return np.asarray(at[is_jump] + _STEADY_DATES)

"""The compiled pass over each market's own prices: its moves, its usual move and its spreads."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from settlewatch.compiled import compiled
from settlewatch.contracts import NO_CONTRACT
from settlewatch.evidence.summaries import DATES, DAYS, Singles
from settlewatch.series.habits import is_habitual_jump
from settlewatch.series.panel import Codes, Flags, Floats, Indexes
from settlewatch.series.track import weekday_number

LEADING = 3
"""A market's move is the mean move of this many of its nearest contracts."""

HALFWAY = math.sqrt(10)
"""Prices that differ by more than this factor are of different sizes."""

_DECAY = 0.5 ** (1 / 20)
_CAP = 4.0  # in usual moves: what one move may add to the next usual move
_LEAST_MOVES = 5
_LARGE, _HUGE = 7, 35  # in usual moves: the least break, and the least near zero
_UNSETTLED = 2.0  # after more recent breaks than this, the series is taken to hover around zero


class OwnMoves(NamedTuple):
    """A row for each market, with a column for each of its last `DATES` dates where it is 2-D."""

    starts: Indexes
    """The first panel row of each date, and the end of the last. Absent dates are empty."""
    move: Singles
    days_back: NDArray[np.int16]
    path: Singles
    usual: Floats
    """For the last dates only."""
    year_move: Floats
    tick: Floats


class Scratch(NamedTuple):
    """The working arrays of one market, by row from its first, or by date."""

    before: Indexes
    """The same contract's row on the previous date, or -1."""
    step: Floats
    """The change since then; NaN where it is unknown or crosses a break."""
    is_off: Flags
    """The price is in another unit than the market's other contracts."""
    day: Codes
    change: Floats
    usual: Floats


def scratch_for(rows: int) -> Scratch:
    """Enough for a market with this many rows."""
    by_row = np.empty(rows, np.int64), np.empty(rows), np.empty(rows, np.bool_)
    return Scratch(*by_row, np.empty(DATES, np.int32), np.empty(DATES), np.empty(DATES))


@compiled
def find_starts(day: Codes, begins: Indexes, ends: Indexes, starts: Indexes) -> None:
    """Fill `OwnMoves.starts` from each market's rows."""
    for market in range(len(begins)):
        row, begin = ends[market], begins[market]
        for date in range(DATES, -1, -1):
            starts[market, date] = row
            today = day[row - 1] if row > begin else 0
            while row > begin and day[row - 1] == today:
                row -= 1


@compiled
def read_moves(
    day: Codes, contract: Codes, settle: Floats, market: int, own: OwnMoves, work: Scratch,
    breaks: Codes,
) -> None:  # fmt: skip
    """Fill in one market. `breaks` gets, for a break in level, how far back its reference is.

    The usual move is a mean of earlier moves with a half-life of 20 dates, each capped, and at
    least a fifth of the year's. A lasting change of unit rescales it.
    """
    starts, first = own.starts[market], own.starts[market, 0]
    total = weight = year_total = path = unsettled = 0.0
    usual, tick, count, moved = np.nan, np.inf, 0, 0
    kept = DATES - own.usual.shape[1]
    for date in range(DATES):
        begin, end = starts[date], starts[date + 1]
        work.change[date], work.usual[date], work.day[date] = np.nan, usual, 0
        if begin == end:
            continue
        cursor = earliest = starts[date - 1] if date else begin
        change, ratio, used, linked, broken = 0.0, 1.0, 0, 0, 0
        for row in range(begin, end):
            while cursor < begin and contract[cursor] < contract[row]:
                cursor += 1
            is_linked = cursor < begin and contract[cursor] == contract[row]
            reference = cursor if is_linked else earliest
            price, old = settle[row], settle[reference]
            step = price - old if is_linked else np.nan
            is_off = is_linked and work.is_off[cursor - first]
            linked += is_linked
            if not (price == old or 1 / HALFWAY < price / old < HALFWAY):
                # Near zero an ordinary move can change a price by any factor.
                plain = total / weight
                least = _LARGE if abs(old) > _LARGE * plain else _HUGE
                is_far = not abs(price - old) <= least * plain
                if is_far and unsettled > _UNSETTLED and _is_no_factor(price, old):
                    total, usual = total + abs(price - old), usual + abs(price - old) / weight
                elif is_far:
                    breaks[row] = row - reference
                    step, is_off = np.nan, is_linked and not is_off
                    ratio = abs(price / old) if least == _LARGE else 1.0
                    broken += is_linked
            work.before[row - first] = cursor - first if is_linked else -1
            work.is_off[row - first] = is_off
            work.step[row - first] = step = np.nan if is_off else step
            if used < LEADING and not np.isnan(step):
                change, used = change + step, used + 1
                if 1e-9 * abs(price) < abs(step) < tick:
                    tick = abs(step)
        unsettled *= _DECAY
        if broken and broken == linked:
            unsettled += 1
            for row in range(begin, end):
                work.is_off[row - first] = False
            if 1e-9 < ratio < 1e9:
                total, year_total, usual = total * ratio, year_total * ratio, usual * ratio
                tick *= ratio

        work.day[date] = day[begin]
        back = day[starts[DATES] - 1] - day[begin]
        own.days_back[market, date] = min(back, 30_000)
        sessions = max(1, weekday_number(day[begin]) - weekday_number(day[earliest]))
        if date >= kept:
            own.usual[market, date - kept] = work.usual[date]
        if not used:
            continue
        work.change[date] = change = change / used
        size = abs(change) / math.sqrt(sessions) if sessions > 1 else abs(change)
        is_chained = contract[end - 1] == NO_CONTRACT
        if is_chained and size > 3 * usual and is_habitual_jump(work.day, work.change, 0, date):
            continue
        if usual > 0:
            own.move[market, date] = change / usual
            path += min(max(change / usual, -1e3), 1e3)
            if back < DAYS:
                own.path[market, DAYS - 1 - back] = path
        if date < DATES - 1:
            year_total += min(size, 8 * _CAP * usual) if usual > 0 else size
            total = _DECAY * total + (min(size, _CAP * usual) if usual > 0 else size)
            weight, count, moved = _DECAY * weight + 1, count + 1, moved + (size > 0)
            if moved >= _LEAST_MOVES:
                # A mean of few moves is often too small, as in Student's t.
                usual = max(total / weight, year_total / count / 5) * (1 + 2 / moved)
            own.year_move[market], own.tick[market] = year_total / count, tick


@compiled
def _is_no_factor(price: float, old: float) -> bool:
    """Neither is zero, and they do not differ by about a power of ten."""
    if price * old <= 0:
        return price * old < 0
    power = math.log10(price / old)
    return abs(power - math.floor(power + 0.5)) > 0.1

"""The compiled pass that fits each market to its witnesses, and learns from its residuals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from settlewatch.compiled import compiled
from settlewatch.evidence.regression import predict
from settlewatch.evidence.summaries import CLIP, DATES, DAYS, TWIN, WITNESSES, Singles
from settlewatch.series.panel import Codes, Flags, Floats, Indexes

_RECENCY = 0.5 ** (np.arange(DATES)[::-1] / 200)
_MAIN_WITNESSES, _WITHOUT_ONE = 3, 0.05  # the weight of a date on which one of them has no move
_LEARNING_DATES, _LEAST_LEARNING_DATES = 82, 20
_SLOW_DECAY, _FAST_DECAY = 0.5 ** (1 / 20), 0.5 ** (1 / 3)
# The scale of a residual is a product of powers, fitted by likelihood to real settles.
_POWER_OF_SLOW, _POWER_OF_FAST = 0.7, 0.25
_CARRIED, _MOST_CARRIED = 0.6, 2.5  # a date's share of the last one's residual; in spreads
_REVERSION_DECAY, _REVERSION_PRIOR = 0.5 ** (1 / 60), 50.0
_CALM_DATES = 60  # a short history is taken to follow this many dates with no leap


class Histories(NamedTuple):
    """The columns of `Summaries` that the fit reads."""

    last_day: Codes
    move: Singles
    days_back: NDArray[np.int16]
    path: Singles


class Fits(NamedTuple):
    """A row for each market. The fields after `products` are those of `related.MarketMoves`."""

    products: Floats
    """Weighted sums over all dates but the newest, with the market itself in the last row."""
    dates: Floats
    seen: Singles
    twin_move: Floats
    unrest: Floats
    reversion: Floats
    leaps: Floats


@compiled
def fit_each(
    histories: Histories, markets: Indexes, witness: Indexes, is_lagged: Flags, begin: int,
    end: int, fits: Fits,
) -> None:  # fmt: skip
    """Fill the rows `begin:end` of `fits`. `markets` and `witness` are rows of `histories`."""
    width = fits.unrest.shape[1]
    length = min(DATES, max(_LEARNING_DATES, width + _LEAST_LEARNING_DATES))
    table, slots = np.empty((WITNESSES + 1, DATES), np.float32), np.empty(WITNESSES + 1, np.int64)
    seen, move = np.empty((1, length, WITNESSES), np.float32), np.empty((1, length))
    found, only, every = np.empty((1, length, 4)), np.zeros(1, np.int64), np.full(1, length)
    for at in range(begin, end):
        own, count = histories.move[markets[at]], 0
        seen.fill(np.nan)
        for slot in range(WITNESSES):
            if witness[at, slot] < 0:
                continue
            moves = table[count]
            _align(histories, markets[at], witness[at, slot], int(is_lagged[at, slot]), moves)
            slope = _twin_slope(moves, own) if slot == 0 else np.nan
            if np.isnan(slope):
                slots[count], count = slot, count + 1
                for date in range(length):
                    seen[0, date, slot] = moves[DATES - length + date]
            else:
                for date in range(width):
                    fits.twin_move[at, date] = slope * moves[DATES - width + date]
        slots[count], only[0] = WITNESSES, at
        for date in range(DATES):
            table[count, date] = own[date]
        for date in range(length):
            move[0, date] = own[DATES - length + date]
        for date in range(width):
            for slot in range(WITNESSES):
                fits.seen[at, date, slot] = seen[0, length - width + date, slot]
        fits.dates[at] = _weigh_dates(table, count)
        for row in range(count + 1):
            for other in range(row + 1):
                fits.products[at, slots[row], slots[other]] = _dot(table, row, other)
        predict(fits.products, only, fits.dates[at : at + 1], every, move, seen, found)
        _learn(found[0], fits.unrest[at], fits.reversion[at])
        _count_leaps(own, fits.leaps[at])


@compiled
def _align(histories: Histories, market: int, other: int, lag: int, moves: Singles) -> None:
    """A witness's moves over the same days as the market's, so that holidays do no harm."""
    shift = DAYS - 1 + histories.last_day[market] - histories.last_day[other]
    moves[0] = previous = np.float32(np.nan)
    for date in range(lag, DATES):
        column = shift - histories.days_back[market, date - lag]
        level = histories.path[other, column] if 0 <= column < DAYS else np.float32(np.nan)
        value, previous = level - previous, level
        moves[date] = math.copysign(CLIP, value) if lag and abs(value) > CLIP else value


@compiled
def _twin_slope(moves: Singles, own: Singles) -> float:
    """The market's move for each of the witness's, if the two are one series; else NaN."""
    both = other = total = 0.0
    for date in range(DATES - 1):
        if not np.isnan(own[date]):
            y = min(max(own[date], -CLIP), CLIP)
            x = 0.0 if np.isnan(moves[date]) else min(max(moves[date], -CLIP), CLIP)
            both, other, total = both + x * y, other + x * x, total + y * y
    return both / other if both**2 > TWIN**4 * other * total else np.nan


@compiled
def _weigh_dates(table: Singles, count: int) -> float:
    """Clip and weigh the moves of `count` witnesses and the market. Returns the number of dates.

    Old dates count for less. One that lacks a main witness hardly counts, since its residual is
    no guide to the other dates.
    """
    share, most = np.ones(DATES, np.float32), np.float32(CLIP)
    share[DATES - 1] = 0
    for row in range(count + 1):
        absent = np.float32(0 if row == count else _WITHOUT_ONE if row < _MAIN_WITNESSES else 1)
        for date in range(DATES):
            value = table[row, date]
            share[date] = min(share[date], absent if np.isnan(value) else np.float32(1))
            table[row, date] = np.float32(0) if np.isnan(value) else min(max(value, -most), most)
    dates = total = 0.0
    for date in range(DATES):
        dates, total = dates + share[date], total + share[date] * _RECENCY[date]
    for date in range(DATES):
        share[date] = math.sqrt(share[date] * _RECENCY[date] * (dates / max(total, 1e-9)))
    for row in range(count + 1):
        for date in range(DATES):
            table[row, date] *= share[date]
    return dates


@compiled
def _dot(table: Singles, row: int, other: int) -> float:
    first, second = table[row], table[other]
    a = b = c = d = np.float32(0)
    for at in range(0, DATES, 4):  # four sums, so that each need not wait for the last
        a, b = a + first[at] * second[at], b + first[at + 1] * second[at + 1]
        c, d = c + first[at + 2] * second[at + 2], d + first[at + 3] * second[at + 3]
    return float(a + b + c + d)


@compiled
def _learn(found: Floats, unrest: Floats, reversion: Floats) -> None:
    """For the last dates, what the earlier residuals in `found` say of the next one's.

    A price that was taken at another hour than its witnesses' has a residual that partly comes
    back. How much is learned by regression on the last residuals, and is never less than none.
    """
    kept = len(found) - len(unrest)
    slow = slow_weight = fast = fast_weight = carried = both = squares = 0.0
    for date in range(len(found)):
        slope = min(0.0, both / (squares + _REVERSION_PRIOR))
        if date >= kept:
            unrest[date - kept] = math.exp(
                _POWER_OF_SLOW * math.log((slow + 2) / (slow_weight + 2))
                + _POWER_OF_FAST * math.log((fast + 0.3) / (fast_weight + 0.3))
            )
            reversion[date - kept] = slope * carried
        residual, spread = found[date, 0], found[date, 1]
        is_known = not np.isnan(residual)
        size = min(abs(residual - slope * carried) / spread / 0.75, 5.0) if is_known else 0.0
        slow, slow_weight = _SLOW_DECAY * (slow + size), _SLOW_DECAY * (slow_weight + is_known)
        fast, fast_weight = _FAST_DECAY * (fast + size), _FAST_DECAY * (fast_weight + is_known)
        if is_known:
            residual = min(max(residual, -_MOST_CARRIED * spread), _MOST_CARRIED * spread)
            both = _REVERSION_DECAY * both + residual * carried / spread**2
            squares = _REVERSION_DECAY * squares + (carried / spread) ** 2
            carried = _CARRIED * carried + residual


@compiled
def _count_leaps(move: Singles, leaps: Floats) -> None:
    """For the last dates, by how much the earlier moves passed `CLIP`, on average."""
    kept, total, count = DATES - len(leaps), 0.0, _CALM_DATES
    for date in range(DATES):
        if date >= kept:
            leaps[date - kept] = total / count
        count += not np.isnan(move[date])
        if abs(move[date]) > CLIP:
            total += min(abs(move[date]) - CLIP, CLIP)

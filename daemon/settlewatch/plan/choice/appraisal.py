"""Put a price on each doubt: what its error would do to the position's mark and to the forecast."""

from dataclasses import dataclass, replace

import numpy as np

from settlewatch.columns import Columns, Flags, Floats, Indexes
from settlewatch.evidence.doubts import Doubts
from settlewatch.plan.choice.exposures import Exposures, WindowStack
from settlewatch.portfolio.money import money
from settlewatch.risk import forecast
from settlewatch.series.residuals import window_points

# An earlier date's price is in no mark of today, and there are twenty such dates to the newest one.
_PAST_WEIGHT = 0.02


@dataclass(frozen=True)
class Appraisal(Columns):
    """The money in each doubt."""

    mark_error: Floats
    """The size of settle less expected, times the value per point held in that contract."""
    weighed_error: Floats
    """The same for ranking, where a position of unknown worth counts as an average one."""
    expected_money: Floats
    """The chance of an error, times the larger of its effects on the mark and on the forecast."""
    is_held: Flags
    """A position is marked at this price, or a held series' forecast is known to depend on it."""


def appraise(doubts: Doubts, exposures: Exposures, replayed: int) -> Appraisal:
    """Weigh all doubts. The forecast is refitted for the `replayed` that may matter most."""
    value, is_marked = _held_in(doubts, exposures)
    average = exposures.daily_money / np.where(doubts.usual_move > 0, doubts.usual_move, np.nan)
    weight = np.where(is_marked, np.nan_to_num(np.where(np.isnan(value), average, value)), 0)
    error = np.nan_to_num(np.where(np.isnan(doubts.error), doubts.usual_move, doubts.error))
    is_newest = doubts.age == 0
    chance = np.nan_to_num(doubts.chance_wrong) * np.where(is_newest, 1, _PAST_WEIGHT)

    # Until it is refitted, a forecast is taken to follow its newest price and no other.
    in_mark = money(weight, error)
    in_forecast = in_mark * is_newest
    # A contract that has been rolled out of is in no mark, but may still be in a window.
    in_old_window = money(_held_in_market(doubts, exposures), error) * ~is_newest
    promise = chance * np.maximum(in_mark, in_old_window)
    leaders = np.argsort(-promise, kind="stable")[:replayed]
    leaders = leaders[promise[leaders] > 0]
    moved = _forecast_money(doubts[leaders], error[leaders], exposures)
    in_forecast[leaders] = np.where(np.isnan(moved), in_forecast[leaders], moved)

    difference = doubts.settle - doubts.expected
    return Appraisal(
        mark_error=money(value, difference),
        weighed_error=money(weight, np.where(np.isnan(difference), error, difference)),
        expected_money=chance * np.maximum(in_mark, in_forecast),
        is_held=is_marked | (in_forecast > 0),
    )


def _held_in(doubts: Doubts, exposures: Exposures) -> tuple[Floats, Flags]:
    """The value per point in each doubt's contract, and whether anything is held in it."""
    held = np.flatnonzero(exposures.is_held)
    keys = (exposures.market[held] << 32) + exposures.contract[held]
    value, is_held = _sums(keys, exposures.value[held], (doubts.market << 32) + doubts.contract)
    # In a market with no position given, the money is unknown and not zero.
    is_valued = np.isin(doubts.market, exposures.market[~np.isnan(exposures.value)])
    return np.where(is_held | is_valued, value, np.nan), is_held


def _held_in_market(doubts: Doubts, exposures: Exposures) -> Floats:
    return _sums(exposures.market, np.nan_to_num(exposures.value), doubts.market)[0]


def _sums(keys: Indexes, values: Floats, wanted: Indexes) -> tuple[Floats, Flags]:
    """The sum of the values under each wanted key, and whether there are any."""
    distinct, owner = np.unique(np.append(keys, wanted), return_inverse=True)
    given, asked = owner[: len(keys)], owner[len(keys) :]
    sums = np.bincount(given, values, len(distinct)).astype(np.float64)
    return sums[asked], np.bincount(given, minlength=len(distinct))[asked] > 0


def _forecast_money(doubts: Doubts, error: Floats, exposures: Exposures) -> Floats:
    """What each error does to the forecasts that use its price; NaN if none could be refitted."""
    total, is_refitted = np.zeros(len(doubts)), np.zeros(len(doubts), np.bool_)
    series = np.flatnonzero(np.isin(exposures.market, doubts.market) & (exposures.value > 0))
    right = doubts.settle - np.where(doubts.settle < doubts.expected, -error, error)
    prices = np.column_stack((doubts.market, doubts.contract, doubts.day)).astype(np.int64)
    for stack in exposures.windows(series):
        if stack.model.is_slow:
            continue
        doubt, row, column = stack.locate(prices)
        moves = _forecast_moves(stack.rows(row), column, doubts.settle[doubt], right[doubt])
        np.add.at(total, doubt, money(exposures.value[stack.series[row]], moves))
        is_refitted[doubt] = True
    return np.where(is_refitted, total, np.nan)


def _forecast_moves(stack: WindowStack, column: Indexes, old: Floats, new: Floats) -> Floats:
    """The root mean square shift of each window's forecast as one price goes from old to new."""
    is_known = np.isfinite(old) & np.isfinite(new)
    if not is_known.any():
        return np.full(len(column), np.nan)
    forecasts = []
    for values in (old, new):
        settle = stack.windows.settle.copy()
        settle[is_known, column[is_known]] = values[is_known]
        points = window_points(replace(stack.windows, settle=settle), stack.model.window)
        forecasts.append(forecast(points, stack.model))
    return np.where(is_known, np.sqrt(np.mean((forecasts[1] - forecasts[0]) ** 2, axis=1)), np.nan)

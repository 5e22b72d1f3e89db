"""How much wrong money a morning's list leaves, found by planting errors in the newest prices."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from settlewatch.analysis.backtest.past import LiveSeries, Morning
from settlewatch.columns import Columns, Flags, Floats, Indexes
from settlewatch.portfolio.money import money

SMALLEST, LARGEST = 0.5, 16.0
"""The range of planted errors, in mean daily moves."""

_MOST_ERRORS, _LEAST_ERRORS = 24, 2
_DOUBTS_A_MORNING = 50_000  # each error has all series weighed again
_HALVINGS, _SEARCHED_RANGE = 8, 128


@dataclass(frozen=True)
class PlantedErrors(Columns):
    """Errors in a morning's newest prices. Those that share a trial are made together."""

    trial: Indexes
    series: Indexes
    """Places in the morning."""
    size: Floats
    """Signed, in price units."""

    @classmethod
    def alone(cls, series: Indexes, size: Floats) -> "PlantedErrors":
        return cls(np.arange(len(series)), series, size)


IsListed = Callable[[PlantedErrors], Flags]
"""Says for each error whether a policy would have listed its price that morning."""


def daily_money(morning: Morning) -> Floats:
    """What a mean daily move is worth in each series that has a new price, and 0 in the others."""
    live = morning.live
    return np.where(live.day == morning.day, np.nan_to_num(money(live.value, live.mean_move)), 0.0)


def draw_errors(morning: Morning, rng: np.random.Generator) -> tuple[PlantedErrors, Floats]:
    """Some errors, and the money that each stands for if every series is as likely to be wrong.

    Series are drawn in proportion to their money, and sizes one from each slice of their range,
    since both make the estimate steadier.
    """
    live, worth = morning.live, daily_money(morning)
    if not worth.any():
        return PlantedErrors.unknown(0), np.zeros(0)
    count = int(np.clip(_DOUBTS_A_MORNING // len(live), _LEAST_ERRORS, _MOST_ERRORS))
    series = rng.choice(len(live), count, p=worth / worth.sum())
    moves = SMALLEST * (LARGEST / SMALLEST) ** ((np.arange(count) + rng.random(count)) / count)
    size = moves * live.mean_move[series] * rng.choice((-1, 1), count)
    return PlantedErrors.alone(series, size), moves * worth[worth > 0].mean() / count


def largest_unlisted(
    live: LiveSeries, series: Indexes, surprise: Floats, is_listed: IsListed
) -> float:
    """The most money that one error in these series can hold and stay off the list.

    The error that hides best first undoes the price's own `surprise`, and the further it goes
    beyond that, the more it shows. So it is found by bisection, to within 2%, among errors of up
    to `LARGEST` mean moves.
    """
    if not len(series):
        return 0.0
    value, surprise = live.value[series], np.nan_to_num(surprise[series])
    most = LARGEST * money(value, live.mean_move[series])
    least, sign = np.minimum(money(value, surprise), most), np.where(surprise > 0, -1, 1)
    is_open, found, high = np.ones(len(series), np.bool_), 0.0, float(most.max())
    low, level = high / _SEARCHED_RANGE, high
    for _ in range(_HALVINGS + 1):
        tried = np.flatnonzero(is_open & (most >= level))
        amount = np.maximum(level, least[tried])
        errors = PlantedErrors.alone(series[tried], sign[tried] * amount / value[tried])
        escapes = ~is_listed(errors)
        if escapes.any():
            is_open[tried[~escapes]] = False
            found = low = float(amount[escapes].max())
        else:
            high = level
        if found >= high:
            break
        level = float(np.sqrt(low * high))
    return found

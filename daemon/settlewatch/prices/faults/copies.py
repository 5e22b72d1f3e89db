"""A day that only repeats the day before, or that has the next day's prices."""

from collections.abc import Iterator

import numpy as np

from settlewatch.columns import Codes, Flags, Floats, Indexes
from settlewatch.days import to_date
from settlewatch.prices.faults.compared_reading import ComparedReading
from settlewatch.prices.faults.comparison import Comparison
from settlewatch.prices.faults.faulty_rows import FaultyRows
from settlewatch.prices.faults.past import MarketPast
from settlewatch.series.rounding import agree
from settlewatch.wording import counted

_NEARLY_ALL = 0.95
_FEWEST_PRICES = 4
# A price counts as one that moves if it changed on this share of recent days.
_MOVING = 0.7
_MOST_READ = 100


def at_first_sight(comparison: Comparison) -> Flags:
    rows = comparison.rows
    return _repeats(comparison, rows.before) | _repeats(comparison, rows.after)


def find(compared: ComparedReading) -> Iterator[FaultyRows]:
    rows, curves = compared.comparison.rows, compared.comparison.curves
    for neighbour in (rows.before, rows.after):
        chosen = np.flatnonzero(_repeats(compared.comparison, neighbour))
        if not len(chosen) or not _usually_move(compared, chosen):
            continue
        days = np.unique(curves.day[chosen])
        wrong = np.isin(compared.rows.day, days)
        prices = f"The {counted(int(wrong.sum()), 'price')} of {to_date(days[0])} are"
        if neighbour is rows.before:
            earlier = to_date(curves.day_before[chosen].max())
            yield FaultyRows("copy", f"{prices} a copy of those of {earlier}.", wrong)
        else:
            yield FaultyRows(
                "dates", f"{prices} those of the next day: the date is a day early.", wrong
            )


def _repeats(comparison: Comparison, neighbour: Floats) -> Flags:
    """The curves of each reading and day on which nearly every price equals its neighbour."""
    curves, settle = comparison.curves, comparison.rows.settle
    is_known = ~np.isnan(neighbour)
    # The full test of rounding is slow, and few prices come this close.
    is_same = np.abs(settle - neighbour) <= np.abs(settle) * 1e-3
    _, day = np.unique(curves.reading << 32 | curves.day + 2**20, return_inverse=True)
    known = np.bincount(day, comparison.total(is_known))
    if not (np.bincount(day, comparison.total(is_same)) >= _NEARLY_ALL * known)[known > 0].any():
        return np.zeros(len(curves), np.bool_)
    is_same[is_same] = agree(settle[is_same], neighbour[is_same])
    same = np.bincount(day, comparison.total(is_same))
    return np.asarray(((same >= _NEARLY_ALL * known) & (same >= _FEWEST_PRICES))[day])


def _usually_move(compared: ComparedReading, chosen: Indexes) -> bool:
    """Whether enough of the prices seldom stand still, and no other source has them still too."""
    chosen = chosen[~compared.comparison.is_seconded[chosen]]
    chosen = chosen[:: 1 + len(chosen) // _MOST_READ]
    curves = compared.comparison.curves[chosen]
    past = compared.read_past(curves)
    moving = sum(
        _count_moving(past[market], compared.comparison.rows_of(at).contract)
        for at, market in zip(chosen.tolist(), curves.market.tolist(), strict=True)
    )
    return moving >= _FEWEST_PRICES


def _count_moving(past: MarketPast, contracts: Codes) -> int:
    changes = past.changes[:, np.isin(past.contracts, contracts)]
    known, moved = (~np.isnan(changes)).sum(axis=0), (np.abs(changes) > 0).sum(axis=0)
    return int(np.count_nonzero((known > 0) & (moved >= _MOVING * known)))

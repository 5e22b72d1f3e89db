"""Each date's move beside that of a neighbouring contract, and what is usual for both.

Every estimate looks back over a fixed number of dates, so a verdict does not depend on how much
older history is at hand.
"""

import math

import numpy as np
from numpy.typing import NDArray

from settlewatch.evidence.breaks import factor_between, is_break, is_same_size
from settlewatch.evidence.findings import Prices, Stretch, scan_part
from settlewatch.series.track import row_of

LOOKBACK = 60
_LEAST_MOVES = 5
_LONGEST_QUIET = 10
_MOVE_CAP = 4.0
_GAP_CAP = 2.0

# Oldest date first. Half-lives of a month for moves; spreads have both bursts and a habit.
_AGE = np.arange(LOOKBACK, 0, -1)
_MOVE_WEIGHTS = 0.5 ** (_AGE / 20)
_BURST_WEIGHTS = 0.5 ** (_AGE / 3)
_HABIT_WEIGHTS = 0.5 ** (_AGE / 30)
_BURST_PRIOR, _HABIT_PRIOR = 0.5, 2.0  # the weight of the value that each mean starts from
_BURST_DATES = 12

# Moves are per session, and in one unit across a lasting factor. An unknown move is zero in the
# sums and has no weight, which keeps the inner loops free of branches.
MOVE = np.dtype(
    [
        ("own", "<f8"),
        ("moved", "<f8"),  # 1 where `own` is known and not zero
        ("lead", "<f8"),  # `own` where there is a neighbour, signed by the direction of the two
        ("follow", "<f8"),  # the neighbour's move, signed likewise
        ("paired", "<f8"),  # 1 where both are known
        ("scale", "<f8"),  # turns these back into price; NaN where `own` is unknown
        ("unit", "<f8"),  # the same for a single session
        ("mate", "<i8"),  # the neighbour's row
        ("usual", "<f8"),
        ("slope", "<f8"),
    ]
)

Moves = NDArray[np.void]
"""Item `LOOKBACK + i` belongs to the entry `stretch.begin + i`."""


@scan_part
def read_moves(prices: Prices, stretch: Stretch, moves: Moves) -> None:
    """Fill `moves` from the lookback to the date after the stretch."""
    contract, settle = prices.contract, prices.settle
    unit, quiet = 1.0, 0
    # The first few dates only set `quiet`, and are overwritten.
    for entry in range(stretch.begin - LOOKBACK - _LONGEST_QUIET, stretch.end + 1):
        move = moves[max(0, entry - stretch.begin + LOOKBACK)]
        move["own"] = move["moved"] = move["lead"] = move["follow"] = move["paired"] = 0.0
        move["scale"], move["unit"], move["mate"] = np.nan, unit, -1
        if not stretch.first < entry < stretch.stop:
            continue
        row, before = prices.row[entry], prices.row[entry - 1]
        begin, end = prices.first_row[entry - 1], prices.end_row[entry - 1]
        if contract[before] != contract[row]:
            before = row_of(contract, contract[row], begin, end)
        old = settle[before if before >= 0 else prices.row[entry - 1]]
        # After dates on which nothing moved, a change spans them all.
        span, quiet = prices.sessions[entry] + quiet, 0
        price = settle[row]
        if not is_same_size(price, old) and is_break(prices, stretch.first, entry, price, old):
            move["unit"] = unit = unit * _change_of_unit(price, old)
            continue
        if before < 0:
            continue

        own, other = price - old, 0.0
        for mate in (row + 1, row - 1):
            if not prices.first_row[entry] <= mate < prices.end_row[entry]:
                continue
            mate_before = row_of(contract, contract[mate], begin, end)
            if mate_before < 0:
                continue
            # A neighbour in another unit, on either date, says nothing about a small error.
            if (
                is_same_size(settle[mate], price) and is_same_size(settle[mate_before], old)
            ) or not (
                is_break(prices, stretch.first, entry, settle[mate], price)
                or is_break(prices, stretch.first, entry, settle[mate_before], old)
            ):
                move["mate"], other = mate, settle[mate] - settle[mate_before]
                break

        quiet = min(span, _LONGEST_QUIET) if own == 0 and other == 0 else 0
        move["scale"] = scale = unit if span == 1 else unit * math.sqrt(span)
        move["own"], move["moved"] = own / scale, own != 0
        if move["mate"] >= 0:
            signed = math.copysign(1 / scale, own + other)
            move["lead"], move["follow"], move["paired"] = own * signed, other * signed, 1.0


@scan_part
def _change_of_unit(price: float, old: float) -> float:
    factor, ratio = factor_between(price, old), price / old
    return ratio if factor == 1 and 1e-9 < ratio < 1e9 else abs(factor)


@scan_part
def fit_moves(moves: Moves, count: int) -> None:
    """Set `usual` and `slope` for `count` dates, each from the dates before it.

    `usual` is the weighted mean size of the moves that are not zero, each capped at a multiple of
    the result. `slope` is the ratio of the two contracts' moves, drawn towards one: unlike a
    regression it is not flattened by noise in the neighbour.
    """
    for at in range(count):
        usual, cap = np.inf, np.inf
        while True:
            total = weight = seen = lead = follow = largest = 0.0
            for lag in range(LOOKBACK):
                move = moves[np.uint64(at + lag)]
                size = abs(move["own"])
                total += _MOVE_WEIGHTS[lag] * min(size, cap)
                weight += _MOVE_WEIGHTS[lag] * move["moved"]
                seen += move["moved"]
                lead += min(max(move["lead"], -cap), cap)
                follow += min(max(move["follow"], -cap), cap)
                largest = max(largest, max(size, abs(move["follow"])))
            last, usual = usual, total / weight
            cap = _MOVE_CAP * usual
            if not (largest > cap and usual < 0.8 * last):
                break
        fitted = moves[LOOKBACK + at]
        # A mean of few moves is often too small, as in Student's t.
        fitted["usual"] = usual * (1 + 2 / seen) if seen >= _LEAST_MOVES else np.nan
        fitted["slope"] = (max(lead, 0.0) + 2 * usual) / (max(follow, 0.0) + 2 * usual)


@scan_part
def usual_gap(moves: Moves, at: int) -> float:
    """The usual size of `own - slope × neighbour's move` before the item `at`.

    Both means start from half a usual move, so a neighbour has to earn its trust.
    """
    usual, slope = moves[at]["usual"], moves[at]["slope"]
    burst_weight, habit_weight = _BURST_PRIOR, _HABIT_PRIOR
    burst, habit = burst_weight * usual / 2, habit_weight * usual / 2
    for lag in range(LOOKBACK):
        move = moves[np.uint64(at - LOOKBACK + lag)]
        gap = min(abs(move["lead"] - slope * move["follow"]), _GAP_CAP * usual)
        burst += _BURST_WEIGHTS[lag] * gap
        burst_weight += _BURST_WEIGHTS[lag] * move["paired"]
        habit += _HABIT_WEIGHTS[lag] * gap
        habit_weight += _HABIT_WEIGHTS[lag] * move["paired"]
    return float(burst / burst_weight + habit / habit_weight) / 2


@scan_part
def unrest(moves: Moves, at: int) -> float:
    """By what factor the last few dates widen the usual move: large moves come in spells."""
    usual, weight = moves[at]["usual"], _BURST_PRIOR
    burst = weight * usual
    for lag in range(LOOKBACK - _BURST_DATES, LOOKBACK):
        move = moves[at - LOOKBACK + lag]
        burst += _BURST_WEIGHTS[lag] * min(abs(move["own"]), 2 * _MOVE_CAP * usual)
        weight += _BURST_WEIGHTS[lag] * move["moved"]
    return max(1.0, float(1 + burst / weight / usual) / 2)


@scan_part
def usual_move(moves: Moves, stretch: Stretch, entry: int) -> float:
    """In the price units of that date. NaN with too little history."""
    move = moves[max(entry, stretch.begin) - stretch.begin + LOOKBACK]
    return float(move["usual"] * move["unit"])

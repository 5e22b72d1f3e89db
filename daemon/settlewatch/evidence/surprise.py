"""Subtle errors: how far a price lies from what its history and its neighbour predict."""

import math

import numpy as np

from settlewatch.evidence.breaks import is_same_size
from settlewatch.evidence.findings import (
    Notes,
    Prices,
    Stretch,
    is_vouched_for,
    move_of,
    note,
    same_contract,
    scan_part,
)
from settlewatch.evidence.moves import LOOKBACK, Moves, unrest, usual_gap
from settlewatch.evidence.records import Kind
from settlewatch.evidence.repeats import note_repeat
from settlewatch.series.panel import Floats

_LEAST_GAP = 0.11  # in usual moves: a spread that never moves must not make one tick a surprise
_GAP_WEIGHT = 0.75  # a noisy spread has thinner tails, for its size, than a quiet one
_SLOPE_DOUBT = 0.04
_OFFSET_DOUBT = 0.3
_SHARED_MOVE = 0.5  # a move that the neighbour could have contradicted is probably real
_OTHER_LEG = 0.7  # a wrong neighbour does not move the forecast yet
_SPIKE = math.sqrt(2)  # a price that comes straight back is measured from two dates, not one
_LEVELS = 7
_LEVEL_SEARCH = 25


@scan_part
def find_surprises(
    prices: Prices, stretch: Stretch, moves: Moves, floor: float, notes: Notes
) -> None:
    """At most one price a date, and nothing for the step by which a wrong price is left."""
    levels = np.empty(_LEVELS)
    for entry in range(stretch.begin, stretch.end):
        at = entry - stretch.begin + LOOKBACK
        move, usual = moves[at], moves[at]["usual"]
        # Bounds on each score spare most dates the full work.
        reach = _SPIKE / floor
        is_jump = abs(move["own"]) * reach * (_SHARED_MOVE if move["paired"] else 1.0) >= usual
        gap = abs(move["lead"] - move["slope"] * move["follow"])
        spread = np.inf
        if gap / floor >= _LEAST_GAP * usual:
            doubt = _SLOPE_DOUBT * min(abs(move["lead"]), abs(move["follow"]))
            noise = _GAP_WEIGHT * usual_gap(moves, at)
            spread = math.sqrt(noise**2 + (_LEAST_GAP * usual) ** 2 + doubt**2)
        if not (is_jump or gap / floor >= spread):
            continue
        leap, jump = _leap(prices, stretch, moves, entry, floor, levels)
        least = max(jump, floor)
        if not (
            gap / floor >= spread
            and _judge_spread(prices, stretch, moves, entry, spread, leap, least, levels, notes)
        ):
            _judge_jump(prices, stretch, moves, entry, leap, jump, floor, notes)


@scan_part
def _leap(
    prices: Prices, stretch: Stretch, moves: Moves, entry: int, floor: float, levels: Floats
) -> tuple[float, float]:
    """How far the price lies from its own history, in price and as a score."""
    at = entry - stretch.begin + LOOKBACK
    move = moves[at]
    own, usual = move["own"] * move["scale"], move["usual"] * move["scale"]
    if abs(own) * _SPIKE < floor * usual:
        return own, 0.0
    leap = _unexplained(own, _offset(prices, stretch.first, entry, -1, 0.0, levels))
    if leap != own:
        usual *= math.sqrt((_LEVELS + 1) / 2)  # the median level is this many dates old
    return leap, abs(leap) / usual / unrest(moves, at) * (_SHARED_MOVE if move["paired"] else 1.0)


@scan_part
def _judge_spread(
    prices: Prices,
    stretch: Stretch,
    moves: Moves,
    entry: int,
    spread: float,
    leap: float,
    least: float,
    levels: Floats,
    notes: Notes,
) -> bool:
    """Note the leg that looks wrong, if the two disagree by a score of `least` or more."""
    move, row = moves[entry - stretch.begin + LOOKBACK], prices.row[entry]
    mate, slope, scale = move["mate"], move["slope"], move["scale"]
    own, predicted = move["own"] * scale, slope * move_of(prices, mate, entry)
    offset = _offset(prices, stretch.first, entry, mate, slope, levels)
    if np.isnan(offset):
        if leap != own:
            return False  # the way back from an error made before this neighbour was quoted
        offset = 0.0
    gap = _unexplained(own - predicted, offset)
    # Where the spread stood away from its level yesterday, part of today's step may undo that.
    score = abs(gap) / math.hypot(spread * scale, _OFFSET_DOUBT * offset)
    if _blames_mate(prices, entry, mate, own, predicted, move["usual"] * scale):
        row, mate, gap, score = mate, row, -gap / slope, score * _OTHER_LEG
    if score >= least:
        _note_leg(notes, prices, stretch, entry, row, mate, gap, score)
    return bool(score >= least)


@scan_part
def _judge_jump(
    prices: Prices,
    stretch: Stretch,
    moves: Moves,
    entry: int,
    leap: float,
    jump: float,
    floor: float,
    notes: Notes,
) -> None:
    """Note a large move, and note it again a date later if it comes straight back."""
    at, row = entry - stretch.begin + LOOKBACK, prices.row[entry]
    own, mate = moves[at]["own"] * moves[at]["scale"], moves[at]["mate"]
    back = moves[at + 1]["own"] * moves[at + 1]["scale"]
    spike = jump * _SPIKE * min(1.0, -back / leap) if back * leap < 0 else 0.0
    if max(jump, spike) < floor or is_vouched_for(prices, row, entry, own):
        return
    expected = prices.settle[row] - leap
    for score, seen in ((jump, entry), (spike, entry + 1)):
        if score >= max(jump, floor):
            finding = note(notes, prices, entry, row, Kind.JUMP.value, expected, score)
            finding["figure"], finding["seen"] = own, prices.day[prices.row[seen]]
            if mate >= 0:
                finding["neighbour"] = prices.contract[mate]
                finding["neighbour_move"] = move_of(prices, mate, entry)


@scan_part
def _unexplained(step: float, offset: float) -> float:
    """A step that undoes most of an earlier one is measured from the older level."""
    return step + offset if abs(step + offset) < abs(step) / 2 else step


@scan_part
def _offset(
    prices: Prices, first: int, entry: int, mate: int, slope: float, levels: Floats
) -> float:
    """How far the price, or its spread to `mate`, stood from its recent median the date before.

    Only the first date of a repeated price counts. NaN where there is no second date to compare.
    """
    row, count, latest = prices.row[entry], 0, np.nan
    last_price = last_other = np.nan
    for at in range(entry - 1, max(first, entry - _LEVEL_SEARCH) - 1, -1):
        earlier = same_contract(prices, row, at)
        earlier_mate = same_contract(prices, mate, at) if mate >= 0 else earlier
        if earlier < 0 or earlier_mate < 0:
            continue
        price, other = prices.settle[earlier], prices.settle[earlier_mate]
        if price == last_price or other == last_other:
            count -= 1
        elif count == _LEVELS:
            break
        last_price, last_other = price, other
        levels[count] = price - slope * other
        latest = levels[count] if at == entry - 1 else latest
        count += 1
    if count == 0 or (count == 1 and levels[0] == latest):
        return np.nan
    # Of an even number, the newest is left out: it is the one in doubt.
    return float(latest - _median(levels, 1 - count % 2, count))


@scan_part
def _median(values: Floats, begin: int, end: int) -> float:
    """Of an odd number of values."""
    for value in values[begin:end]:
        below = above = 0
        for at in range(begin, end):
            below += values[at] < value
            above += values[at] > value
        if 2 * max(below, above) < end - begin:
            return float(value)
    return np.nan


@scan_part
def _blames_mate(
    prices: Prices, entry: int, mate: int, own: float, other: float, usual: float
) -> bool:
    """Of two contracts that disagree, is the neighbour the one that looks wrong?"""
    row = prices.row[entry]
    for third in (max(row, mate) + 1, min(row, mate) - 1):
        if prices.first_row[entry] <= third < prices.end_row[entry]:
            witness = move_of(prices, third, entry)
            if is_same_size(prices.settle[third], prices.settle[third] - witness):
                return abs(other - witness) > abs(own - witness)
    if (own == 0 or other == 0) and abs(own - other) < 6 * usual:
        return other == 0
    # The larger move is the less likely one. The later contract is blamed at odds of two to one.
    lean = math.log(2) * usual
    return abs(other) - abs(own) > (lean if mate > row else -lean)


@scan_part
def _note_leg(
    notes: Notes,
    prices: Prices,
    stretch: Stretch,
    entry: int,
    row: int,
    neighbour: int,
    error: float,
    score: float,
) -> None:
    move = move_of(prices, row, entry)
    if move == 0:
        note_repeat(notes, prices, stretch, entry, row, neighbour, score)
    elif not is_vouched_for(prices, row, entry, move):
        expected = prices.settle[row] - error
        finding = note(notes, prices, entry, row, Kind.SPREAD.value, expected, score)
        finding["figure"], finding["neighbour"] = move, prices.contract[neighbour]
        finding["neighbour_move"] = move_of(prices, neighbour, entry)

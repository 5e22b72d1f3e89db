"""Breaks in level: a factor of ten, a flipped sign, or a price of another size altogether."""

import math

from settlewatch.evidence.findings import (
    Notes,
    Prices,
    Stretch,
    is_vouched_for,
    note,
    same_contract,
    scan_part,
)
from settlewatch.evidence.records import CERTAIN, Kind

_HALFWAY = math.sqrt(10)  # between a factor of one and a factor of ten
_TOLERANCE = 1.5  # a real move may come on top of a wrong factor
_LARGE, _HUGE = 8, 40  # in median moves
_RECENT = 21


@scan_part
def is_same_size(price: float, other: float) -> bool:
    return price == other or 1 / _HALFWAY < price / other < _HALFWAY


@scan_part
def factor_between(price: float, other: float) -> float:
    """The power of ten, or the -1, that turns `other` into about `price`; else 1."""
    if is_same_size(price, other):
        return 1.0
    ratio = price / other
    if not 1e-300 < abs(ratio) < 1e300:
        return 1.0
    factor = 10.0 ** math.floor(math.log10(ratio) + 0.5) if ratio > 0 else -1.0
    return factor if 1 / _TOLERANCE < ratio / factor < _TOLERANCE else 1.0


@scan_part
def is_break(prices: Prices, first: int, entry: int, price: float, before: float) -> bool:
    """Is the step to another size of price, and far larger than the median recent move?

    Near zero an ordinary move can change a price by any factor, so there it must be larger still.
    """
    if is_same_size(price, before):
        return False
    step = abs(price - before)
    moves = large = huge = far_from_zero = 0
    for at in range(max(first + 1, entry - _RECENT), entry):
        later, earlier = prices.settle[prices.row[at]], prices.settle[prices.row[at - 1]]
        if later != earlier and is_same_size(later, earlier):
            move = abs(later - earlier)
            moves += 1
            large += step > _LARGE * move
            huge += step > _HUGE * move
            far_from_zero += abs(later) > _LARGE * move
    return 2 * max(huge, min(large, far_from_zero)) >= moves


@scan_part
def find_breaks(prices: Prices, stretch: Stretch, notes: Notes) -> None:
    """At most one a date: a change of unit in every contract is one fault."""
    contract, settle = prices.contract, prices.settle
    for entry in range(stretch.begin, stretch.end):
        if entry == stretch.first:
            _judge_first_date(prices, entry, notes)
            continue
        followed, worst, worst_before = prices.row[entry], -1, -1
        begin = prices.first_row[entry] if stretch.whole_curve else followed
        end = prices.end_row[entry] if stretch.whole_curve else followed + 1
        cursor, last = prices.first_row[entry - 1], prices.end_row[entry - 1] - 1
        for row in range(begin, end):
            while cursor < last and contract[cursor] < contract[row]:
                cursor += 1
            before = cursor if contract[cursor] == contract[row] else prices.row[entry - 1]
            if is_same_size(settle[row], settle[before]) or (worst >= 0 and row != followed):
                continue
            if _is_new_break(prices, stretch.first, entry, row, before):
                worst, worst_before = row, before
        if worst >= 0:
            _note_break(notes, prices, entry, worst, worst_before)


@scan_part
def _is_new_break(prices: Prices, first: int, entry: int, row: int, before: int) -> bool:
    price, old = prices.settle[row], prices.settle[before]
    if not is_break(prices, first, entry, price, old):
        return False
    if is_vouched_for(prices, row, entry, price - old):
        return False
    # A contract that is new is judged by the front one, on its own date too.
    followed = prices.row[entry]
    is_new = row != followed and prices.contract[before] != prices.contract[row]
    if is_new and is_same_size(price, prices.settle[followed]):
        return False
    if prices.verified[before] and factor_between(price, old) != 1:
        return True
    # Where most recent prices are of today's size, this is the end of a fault, not the start.
    margin = 0
    for at in range(max(first, entry - _RECENT), entry):
        earlier = same_contract(prices, row, at)
        level = prices.settle[earlier if earlier >= 0 else prices.row[at]]
        margin += int(is_same_size(level, price)) - int(is_same_size(level, old))
    if entry == first + 1:
        for other in range(prices.first_row[first], prices.end_row[first]):
            margin += int(is_same_size(prices.settle[other], price))
    return margin < 0


@scan_part
def _judge_first_date(prices: Prices, entry: int, notes: Notes) -> None:
    """With no history, a price can only be held against its neighbours."""
    row, begin, end = prices.row[entry], prices.first_row[entry], prices.end_row[entry]
    mate = row + 1 if row + 1 < end else row - 1
    if mate < begin or factor_between(prices.settle[row], prices.settle[mate]) in (1.0, -1.0):
        return
    third = row + 2 if row + 2 < end else min(row, mate) - 1
    if third >= begin and is_same_size(prices.settle[third], prices.settle[row]):
        row, mate = mate, row
    if not prices.verified[row]:
        _note_break(notes, prices, entry, row, mate)


@scan_part
def _note_break(notes: Notes, prices: Prices, entry: int, row: int, reference: int) -> None:
    price, expected = prices.settle[row], prices.settle[reference]
    factor = factor_between(price, expected)
    if factor == 1:
        finding = note(notes, prices, entry, row, Kind.JUMP.value, expected, CERTAIN)
        finding["figure"] = price - expected
    else:
        kind = Kind.FACTOR.value if factor > 0 else Kind.SIGN.value
        finding = note(notes, prices, entry, row, kind, price / factor, CERTAIN)
        finding["figure"] = factor

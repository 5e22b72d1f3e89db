"""Stale prices: runs of one value, judged by how often the market repeats itself."""

import numpy as np

from settlewatch.evidence.findings import (
    Notes,
    Prices,
    Stretch,
    is_vouched_for,
    note,
    same_contract,
    scan_part,
)
from settlewatch.evidence.moves import LOOKBACK, Moves
from settlewatch.evidence.records import CERTAIN, CONFIRMED_REPEAT, LONE_REPEAT, Kind

_HABIT_DATES = 100
_LONGEST_RUN = 120  # beyond this the market is dormant, not stale
_IMPROBABLE = 5e-5
_UNUSUAL = 0.2


@scan_part
def find_repeats(prices: Prices, stretch: Stretch, moves: Moves, notes: Notes) -> None:
    """An improbable run is certain. One repeat counts only if its feed shares it."""
    for entry in range(stretch.begin, stretch.end):
        move = moves[entry - stretch.begin + LOOKBACK]
        if move["own"] != 0 or np.isnan(move["scale"]):
            continue
        row = prices.row[entry]
        repeats = _run_length(prices, stretch.first, entry, row)
        chance = _chance_of_run(prices, stretch.first, entry - repeats, repeats)
        if chance < _IMPROBABLE:
            note_repeat(notes, prices, stretch, entry, row, move["mate"], CERTAIN)
        elif repeats == 1 and chance < _UNUSUAL:
            note_repeat(notes, prices, stretch, entry, row, move["mate"], LONE_REPEAT)


@scan_part
def note_repeat(
    notes: Notes,
    prices: Prices,
    stretch: Stretch,
    entry: int,
    row: int,
    neighbour: int,
    score: float,
) -> None:
    """A run is one fault, named by its first repeat, and anew each time that leaves the window."""
    repeats = _run_length(prices, stretch.first, entry, row)
    named_entry = entry - (repeats - 1) % stretch.window
    named = same_contract(prices, row, named_entry)
    if repeats > _LONGEST_RUN:
        return
    if is_vouched_for(prices, named, named_entry, 0.0):
        score = CONFIRMED_REPEAT
    finding = note(notes, prices, named_entry, named, Kind.STALE.value, np.nan, score)
    finding["figure"], finding["seen"] = repeats, prices.day[row]
    start = same_contract(prices, neighbour, entry - repeats) if neighbour >= 0 else -1
    if start >= 0 and prices.settle[neighbour] != prices.settle[start]:
        finding["neighbour"] = prices.contract[neighbour]
        finding["neighbour_move"] = prices.settle[neighbour] - prices.settle[start]
        then = same_contract(prices, neighbour, named_entry)
        if then >= 0 and prices.settle[then] != prices.settle[start]:
            finding["expected"] = prices.settle[row] + prices.settle[then] - prices.settle[start]


@scan_part
def _run_length(prices: Prices, first: int, entry: int, row: int) -> int:
    repeats = 0
    while repeats <= _LONGEST_RUN and entry - repeats > first:
        earlier = same_contract(prices, row, entry - repeats - 1)
        if earlier < 0 or prices.settle[earlier] != prices.settle[row]:
            break
        repeats += 1
    return repeats


@scan_part
def _chance_of_run(prices: Prices, first: int, start: int, repeats: int) -> float:
    """By a two-state Markov chain fitted to the dates up to `start`: quiet days come in spells."""
    begin = max(first, start - _HABIT_DATES)
    same = twice = 0
    was_same = False
    for entry in range(begin, start):
        is_same = prices.settle[prices.row[entry + 1]] == prices.settle[prices.row[entry]]
        same += is_same
        twice += is_same and was_same
        was_same = is_same
    once = (same + 1) / (start - begin + 10)
    again = max(once, (twice + 2 * once) / (same + 2))
    return float(once * again ** (repeats - 1))

"""Missing settles: dates on which a market has prices, but not for the contract it follows."""

import numpy as np

from settlewatch.days import FIRST_DAY
from settlewatch.evidence.findings import Notes, Prices, Stretch, note, scan_part
from settlewatch.evidence.moves import LOOKBACK
from settlewatch.evidence.records import CERTAIN, Kind
from settlewatch.series.track import row_of

_NO_GAP = FIRST_DAY
_HABITUAL = 3  # gaps in the lookback after which the contract is just thinly traded
_LONGEST_ABSENCE = 10


@scan_part
def find_gaps(prices: Prices, stretch: Stretch, notes: Notes) -> None:
    """One finding for each gap, on its first date."""
    for entry in range(stretch.begin, stretch.end):
        row = prices.row[entry]
        is_unbroken = (
            entry + 1 < stretch.stop
            and prices.first_row[entry + 1] == prices.end_row[entry]
            and prices.contract[prices.row[entry + 1]] == prices.contract[row]
        )
        seen = _NO_GAP if is_unbroken else _gap_after(prices, stretch, entry)
        if seen == _NO_GAP:
            continue
        earlier_gaps = 0
        for earlier in range(max(stretch.first, entry - LOOKBACK), entry):
            earlier_gaps += _NO_GAP < _gap_after(prices, stretch, earlier) <= seen
        if earlier_gaps < _HABITUAL:
            expected = prices.settle[row] + _next_move(prices, stretch, entry)
            finding = note(notes, prices, entry, row, Kind.MISSING.value, expected, CERTAIN)
            finding["day"], finding["seen"] = prices.day[prices.end_row[entry]], seen
            finding["settle"] = np.nan


@scan_part
def _gap_after(prices: Prices, stretch: Stretch, entry: int) -> int:
    """The day on which it became clear that the contract missed the market's next date.

    That is at once before a known expiry. Otherwise it looks like a roll until it is back.
    """
    row, begin = prices.row[entry], prices.end_row[entry]
    end = _end_of_date(prices, stretch, begin)
    if begin == end or row_of(prices.contract, prices.contract[row], begin, end) >= 0:
        return _NO_GAP
    is_skipped = entry + 1 == stretch.stop or prices.first_row[entry + 1] > begin
    if is_skipped and prices.expiry[row] >= prices.day[begin]:
        return int(prices.day[begin])
    for later in range(entry + 1, min(stretch.stop, entry + 1 + _LONGEST_ABSENCE)):
        if prices.contract[prices.row[later]] == prices.contract[row]:
            return int(prices.day[prices.row[later]])
    return _NO_GAP


@scan_part
def _end_of_date(prices: Prices, stretch: Stretch, begin: int) -> int:
    end = begin
    while end < stretch.market_end and prices.day[end] == prices.day[begin]:
        end += 1
    return end


@scan_part
def _next_move(prices: Prices, stretch: Stretch, entry: int) -> float:
    """The move to the market's next date of the nearest contract that has both, else zero."""
    begin = prices.end_row[entry]
    end = _end_of_date(prices, stretch, begin)
    move, distance = 0.0, len(prices.day)
    for row in range(prices.first_row[entry], begin):
        later = row_of(prices.contract, prices.contract[row], begin, end)
        if later >= 0 and abs(row - prices.row[entry]) <= distance:
            move, distance = prices.settle[later] - prices.settle[row], abs(row - prices.row[entry])
    return move

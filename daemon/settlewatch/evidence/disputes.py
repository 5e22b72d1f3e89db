"""Prices with a second value: large revisions, sources that disagree, contradicted corrections."""

import numpy as np
from numpy.typing import NDArray

from settlewatch.evidence.findings import Notes, Prices, Stretch, note, scan_part
from settlewatch.evidence.moves import LOOKBACK, Moves, usual_move
from settlewatch.evidence.records import CERTAIN, Kind
from settlewatch.series.panel import Dispute

Disputes = NDArray[np.void]

# In usual moves. A preliminary settle may drift; two copies of a final one should only be rounded.
_REVISION_NOISE = 0.15
_RIVAL_NOISE = 0.05
_BEYOND_DOUBT = 20.0
_ROUNDING = 1e-6


@scan_part
def find_disputes(
    prices: Prices, stretch: Stretch, moves: Moves, disputes: Disputes, floor: float, notes: Notes
) -> None:
    entry = stretch.begin
    begin = _first_from(disputes, prices.first_row[entry])
    for at in range(begin, _first_from(disputes, prices.end_row[stretch.end - 1])):
        row, cause, value = disputes[at]["row"], disputes[at]["kind"], disputes[at]["value"]
        while prices.end_row[entry] <= row:
            entry += 1
        if row < prices.first_row[entry] or not (stretch.whole_curve or row == prices.row[entry]):
            continue
        if cause == Dispute.CONFLICT.value:
            note(notes, prices, entry, row, Kind.CONFLICT.value, value, CERTAIN)
            continue
        difference = abs(prices.settle[row] - value)
        if prices.verified[row] or not difference > _ROUNDING * abs(value):
            continue
        is_revision = cause == Dispute.REPLACED.value
        usual = usual_move(moves, stretch, entry)
        noise = (_REVISION_NOISE if is_revision else _RIVAL_NOISE) * usual
        score = CERTAIN
        if difference < floor * noise:
            continue
        if not np.isnan(usual):
            score = difference / (noise + _habit(prices, stretch, disputes, at, entry, usual))
        if score >= floor:
            kind = Kind.REVISION.value if is_revision else Kind.RIVAL.value
            note(
                notes, prices, entry, row, kind, value, CERTAIN if score > _BEYOND_DOUBT else score
            )


@scan_part
def _first_from(disputes: Disputes, row: int) -> int:
    low, high = 0, len(disputes)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if disputes[middle]["row"] < row else (low, middle)
    return low


@scan_part
def _habit(
    prices: Prices, stretch: Stretch, disputes: Disputes, at: int, entry: int, usual: float
) -> float:
    """The mean difference of this sort over the market's recent prices, each capped at one move."""
    begin, end = prices.first_row[max(stretch.first, entry - LOOKBACK)], prices.first_row[entry]
    total = 0.0
    for earlier in disputes[_first_from(disputes, begin) : _first_from(disputes, end)]:
        if earlier["kind"] == disputes[at]["kind"]:
            total += min(usual, abs(prices.settle[earlier["row"]] - earlier["value"]))
    return total / max(1, int(end - begin))

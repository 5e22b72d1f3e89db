"""What the compiled rules read, and where they write their findings."""

from typing import NamedTuple, cast

import numpy as np
from numba.extending import register_jitable

from settlewatch.compiled import Function
from settlewatch.contracts import NO_CONTRACT
from settlewatch.evidence.records import CERTAIN, Findings
from settlewatch.series.panel import Codes, Flags, Floats, Indexes
from settlewatch.series.track import row_of


def scan_part(function: Function) -> Function:
    """Compile only as a part of the scan, which saves building a way in from Python for each."""
    return cast(Function, register_jitable(error_model="numpy")(function))


class Prices(NamedTuple):
    """The arrays of a panel and its track, in a form that Numba accepts."""

    day: Codes
    contract: Codes
    settle: Floats
    expiry: Codes
    verified: Flags
    row: Indexes
    first_row: Indexes
    end_row: Indexes
    sessions: Codes


class Stretch(NamedTuple):
    """The entries `begin:end` to judge, of a series that has the entries `first:stop`."""

    first: int
    begin: int
    end: int
    stop: int
    market_end: int
    """The row after the market's last."""
    window: int
    whole_curve: bool
    """A front series answers for every contract of its market, a named one for its own."""


class Notes(NamedTuple):
    """`total[0]` goes on counting once `findings` is full, so that the caller can make room."""

    findings: Findings
    total: Indexes


@scan_part
def note(
    notes: Notes, prices: Prices, entry: int, row: int, kind: int, expected: float, score: float
) -> np.void:
    """Add a finding that was seen on the price's own day, and return it for further detail."""
    finding: np.void = notes.findings[min(notes.total[0], len(notes.findings) - 1)]
    notes.total[0] += 1
    finding["entry"], finding["row"], finding["kind"] = entry, row, kind
    finding["day"] = finding["seen"] = prices.day[row]
    finding["contract"], finding["settle"] = prices.contract[row], prices.settle[row]
    finding["expected"], finding["score"] = expected, min(score, CERTAIN)
    finding["impact"] = finding["usual_move"] = np.nan
    finding["figure"] = finding["neighbour_move"] = np.nan
    finding["neighbour"] = NO_CONTRACT
    return finding


@scan_part
def same_contract(prices: Prices, row: int, entry: int) -> int:
    """The row of the same contract on another date of the series, or -1."""
    return row_of(
        prices.contract, prices.contract[row], prices.first_row[entry], prices.end_row[entry]
    )


@scan_part
def move_of(prices: Prices, row: int, entry: int) -> float:
    """The change since the series' previous date; NaN where the contract lacks that date."""
    before = same_contract(prices, row, entry - 1)
    return float(prices.settle[row] - prices.settle[before]) if before >= 0 else np.nan


@scan_part
def is_vouched_for(prices: Prices, row: int, entry: int, move: float) -> bool:
    """Has an analyst confirmed this price, or much the same move in another contract?"""
    for other in range(prices.first_row[entry], prices.end_row[entry]):
        if prices.verified[other]:
            known = move_of(prices, other, entry)
            if other == row or known == move or (move != 0 and known / move >= 0.5):
                return True
    return False

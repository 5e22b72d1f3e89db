"""What the evidence says about prices. Importing this module compiles nothing."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.columns import Columns
from settlewatch.contracts import NO_CONTRACT
from settlewatch.series.panel import Codes, Floats, Indexes

CERTAIN = 1e6
"""The score of a gross fault: above every band, and finite so that any store can hold it."""

LONE_REPEAT = 0.0
"""The score of a price repeated once: no suspect by itself, but evidence of a stale feed."""

CONFIRMED_REPEAT = -1.0
"""The score of a repeat that an analyst has confirmed, which answers for the rest of its feed."""

FLOOR = 1.2
"""No band starts below this score."""

NAMED = 3
"""A doubt names at most this many related markets."""

NONE = -1
"""In place of a market, a source or a row."""


class Fault(IntEnum):
    """What looks wrong. Of two equally certain faults in one price, the first is reported."""

    CONFLICT = 1  # a vendor contradicts an analyst's correction
    FACTOR = 2  # off by a power of ten
    SIGN = 3
    BREAK = 4  # a price of another size altogether, or zero
    REVISION = 5
    RIVAL = 6  # two sources disagree
    MISSING = 7
    STALE = 8
    SKIP = 9  # the series went to a far contract, which is no roll
    GAP = 10  # the first price after more weekdays with none than a holiday takes
    CONTRACT = 11  # out of line with the market's other contracts
    MARKET = 12  # the market's move is out of line with related markets, or with its own past


@dataclass(frozen=True)
class Doubts(Columns):
    """Prices that may be wrong, one row each. Sizes are in price units, and NaN if unknown."""

    market: Indexes
    day: Codes
    contract: Codes
    age: Codes
    """How many of the market's dates follow this one. Only at zero is it in today's marks."""
    kind: Codes
    """A `Fault`."""
    settle: Floats
    """NaN where the price is missing."""
    expected: Floats
    room: Floats
    chance_wrong: Floats
    error: Floats
    """The size that the error is expected to have, if the price is wrong."""
    score: Floats
    """What the screening band is applied to."""
    move: Floats
    """The change since the contract's previous date."""
    usual_move: Floats
    figure: Floats
    """FACTOR: the factor. STALE: the repeats. SKIP: the months. GAP: the weekdays missed.
    CONFLICT, REVISION and RIVAL: the other value. CONTRACT and MARKET: the next date's move."""
    source: Codes
    other_source: Codes
    """The source of the other value."""
    related: Indexes
    """The markets that say most about this price, `NAMED` to a row and padded with NONE."""
    neighbours: Codes
    """The contracts that it was compared with, two to a row and padded with NO_CONTRACT."""

    @classmethod
    def of(cls, count: int, **known: ArrayLike) -> Self:
        """A table in which every column that is not given is unknown."""
        table = cls(
            np.full(count, NONE),
            *np.zeros((4, count), np.int32),
            *np.full((9, count), np.nan),
            *np.full((2, count), NONE, np.int32),
            np.full((count, NAMED), NONE),
            np.full((count, 2), NO_CONTRACT, np.int32),
        )  # type: ignore[call-arg]
        for name, values in known.items():
            getattr(table, name)[:] = values
        return table


@dataclass(frozen=True)
class Evidence:
    """The verdict on every price in the newest window of a batch of markets."""

    rows: Indexes
    """Rows of the batch's panel, in rising order."""
    expected: Floats
    """What each price should have been; NaN with too little history."""
    room: Floats
    """The largest error that would not stand out if the whole curve moved with it."""
    doubts: Doubts

    def room_at(self, rows: Indexes) -> Floats:
        """The room of panel rows, in any shape. It is infinite where nothing is known."""
        places = self.rows.searchsorted(rows)
        is_known = np.append(self.rows, NONE)[places] == rows
        return np.where(is_known, np.append(self.room, np.inf)[places], np.inf)

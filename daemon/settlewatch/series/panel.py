"""The arrays that carry prices and series. Importing this module compiles nothing."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from settlewatch.columns import Codes as Codes
from settlewatch.columns import Flags as Flags
from settlewatch.columns import Floats as Floats
from settlewatch.columns import Indexes as Indexes
from settlewatch.days import FIRST_DAY
from settlewatch.series.runs import first_on_or_after, offsets_of

FRONT = -1
"""In place of a contract: the series follows whichever is in front."""

UNKNOWN_EXPIRY = FIRST_DAY
NO_SOURCE = 0

HISTORY = 260
"""No figure for a date looks back over more dates than this before its window."""


class Dispute(IntEnum):
    """Why a price has a second value."""

    REPLACED = 1  # its source sent this value before
    RIVAL = 2  # a source of lower priority says this
    CONFLICT = 3  # a vendor sent this after an analyst's correction


DISPUTE = np.dtype([("row", "<i8"), ("kind", "i1"), ("value", "<f8"), ("source", "<i2")])

ROW_COLUMNS = ("day", "contract", "settle", "expiry", "source", "checked", "verified", "seconded")


@dataclass(frozen=True)
class Panel:
    """The prices in force of many markets, sorted by market, day and contract.

    Market `m` has the rows `offsets[m]:offsets[m + 1]`. `disputes` is sparse and sorted by row.
    """

    offsets: Indexes
    day: Codes
    contract: Codes
    settle: Floats
    expiry: Codes
    source: NDArray[np.int16]
    """The id of the vendor, also where an analyst has corrected its value, or NO_SOURCE."""
    checked: Flags
    """An analyst has confirmed or corrected this very value."""
    verified: Flags
    """It is checked, or it is the reference source's final value."""
    seconded: Flags
    """Another source gives the same value, to within rounding."""
    disputes: NDArray[np.void] = field(default_factory=lambda: np.empty(0, DISPUTE))

    def first_rows(self, markets: Indexes, days: Indexes) -> Indexes:
        """Each market's first row on or after its own day, or else the end of its rows."""
        return first_on_or_after(self.offsets, self.day, markets, days)

    @classmethod
    def of(
        cls, market: NDArray[np.integer], day: Codes, contract: Codes, settle: Floats
    ) -> "Panel":
        """From rows in any order, with markets numbered from zero and nothing else known."""
        order = np.lexsort((contract, day, market))
        return cls(
            offsets_of(np.bincount(market)),
            day[order].astype(np.int32),
            contract[order].astype(np.int32),
            settle[order].astype(np.float64),
            np.full(len(order), UNKNOWN_EXPIRY, np.int32),
            source=np.full(len(order), NO_SOURCE, np.int16),
            checked=np.zeros(len(order), np.bool_),
            verified=np.zeros(len(order), np.bool_),
            seconded=np.zeros(len(order), np.bool_),
        )


@dataclass(frozen=True)
class Track:
    """The trade dates of many series, oldest first, as references to the rows of a panel.

    Series `s` belongs to the panel's market `market[s]`, follows the contract `follows[s]` (or
    FRONT) and has the entries `offsets[s]:offsets[s + 1]` of every other array.
    """

    offsets: Indexes
    market: Indexes
    follows: Codes
    day: Codes
    row: Indexes
    """The price that the series follows on this date."""
    first_row: Indexes
    end_row: Indexes
    """All the market's prices on this date are `first_row:end_row`."""
    change: Floats
    """Since the series' previous date, never across two contracts. NaN on its first date."""
    filled: Flags
    """No contract has both dates, so the change is filled in as zero."""
    sessions: Codes
    """The weekdays that the change spans, at least one."""

    @property
    def lengths(self) -> Indexes:
        return np.diff(self.offsets)

    def first_entries(self, series: Indexes, days: Indexes) -> Indexes:
        """Each series' first entry on or after its own day, or else the end of its entries."""
        return first_on_or_after(self.offsets, self.day, series, days)

    def series_of(self, entries: Indexes) -> Indexes:
        return np.searchsorted(self.offsets, entries, side="right") - 1

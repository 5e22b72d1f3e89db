"""The arrays that carry prices and series. Importing this module compiles nothing."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from settlewatch.days import FIRST_DAY
from settlewatch.series.runs import offsets_of

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]
Codes = NDArray[np.int32]
Flags = NDArray[np.bool_]

FRONT = -1
"""In place of a contract: the series follows whichever is in front."""

UNKNOWN_EXPIRY = FIRST_DAY

HISTORY = 260
"""No figure for a date looks back over more dates than this, with the default window."""


class Dispute(IntEnum):
    """Why a price has a second value."""

    REPLACED = 1  # its source sent this value before
    RIVAL = 2  # a source of lower priority says this
    CONFLICT = 3  # a vendor sent this after an analyst's correction


DISPUTE = np.dtype([("row", "<i8"), ("kind", "i1"), ("value", "<f8")])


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
    disputes: NDArray[np.void] = field(default_factory=lambda: np.empty(0, DISPUTE))

    @classmethod
    def of(
        cls, market: NDArray[np.integer], day: Codes, contract: Codes, settle: Floats
    ) -> "Panel":
        """From rows in any order, with markets numbered from zero and no known expiries."""
        order = np.lexsort((contract, day, market))
        return cls(
            offsets_of(np.bincount(market)),
            day[order].astype(np.int32),
            contract[order].astype(np.int32),
            settle[order].astype(np.float64),
            np.full(len(order), UNKNOWN_EXPIRY, np.int32),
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

    def series_of(self, entries: Indexes) -> Indexes:
        return np.searchsorted(self.offsets, entries, side="right") - 1

"""Delivered values of prices, as they are stored and as they arrive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Codes, Columns, Flags, Floats, Indexes
from settlewatch.contracts import NO_CONTRACT
from settlewatch.days import LAST_DAY
from settlewatch.prices.keys import keys_of, price_keys
from settlewatch.series.runs import ends_run, first_of_each
from settlewatch.store import prices
from settlewatch.store.bulk import Records, records_of

if TYPE_CHECKING:
    import polars as pl

GRADES = 4
"""From worst to best: a preliminary close, a final close, a preliminary and a final settle."""
FINAL_SETTLE = GRADES - 1


def grade_of(final: Any, is_settle: Any) -> Any:
    return is_settle * 2 + final


@dataclass(frozen=True)
class Values(Columns):
    """Values of prices, sorted by price and then by arrival."""

    key: Indexes
    market: Indexes
    day: Codes
    contract: Codes
    settle: Floats
    grade: Codes
    source: Codes
    origin: Indexes
    """The id of a stored value's `Origin`. While arriving, the place of its reading."""

    @property
    def final(self) -> Flags:
        return np.asarray(self.grade & 1 == 1)

    @property
    def curve(self) -> Indexes:
        """A key that all of a market's prices on one day share."""
        return price_keys(self.market, self.day, NO_CONTRACT)

    def first_days(self) -> dict[int, int]:
        return self._days_by_market(first_of_each(self.market))

    def last_days(self) -> dict[int, int]:
        return self._days_by_market(ends_run(self.market))

    def counts(self) -> dict[int, int]:
        """The number of values in each market."""
        begins = first_of_each(self.market)
        counts = np.diff(begins, append=len(self))
        return dict(zip(self.market[begins].tolist(), counts.tolist(), strict=True))

    def where(self, chosen: Flags) -> Self:
        """Like indexing, but with no copy where all are chosen."""
        return self if chosen.all() else self[chosen]

    def in_order(self) -> Self:
        return self[np.lexsort((self.origin, self.key))]

    def _days_by_market(self, rows: Any) -> dict[int, int]:
        return dict(zip(self.market[rows].tolist(), self.day[rows].tolist(), strict=True))


def read_values(
    connection: Connection,
    from_days: Mapping[int, int],
    until: int = LAST_DAY,
    as_of: datetime | None = None,
) -> Values:
    """The accepted values of each market from its own day on."""
    return values_of(connection, prices.read_prices(connection, from_days, until, as_of))


def values_of(connection: Connection, rows: Records) -> Values:
    """Rows of the prices table, in its key's order, with the source and grade of each."""
    if not len(rows):
        return Values.unknown(0)
    keys = keys_of(rows)
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys, kind="stable")
        keys, rows = keys[order], rows.take(order)
    origin = rows["delivery_id"].astype(np.int64)
    first = origin.min()
    known = prices.origin_columns(connection, first + np.flatnonzero(np.bincount(origin - first)))
    source, grade = np.zeros((2, origin.max() - first + 1), np.int32)
    source[known.id - first] = known.source_id
    grade[known.id - first] = grade_of(known.final, known.is_settle)
    return Values(
        key=keys,
        market=rows["market_id"].astype(np.int64),
        day=rows["day"].astype(np.int32),
        contract=rows["contract"].astype(np.int32),
        settle=rows["settle"].copy(),
        grade=grade[origin - first],
        source=source[origin - first],
        origin=origin,
    )


def add_values(connection: Connection, values: Values) -> None:
    rows = records_of(
        market_id=values.market,
        day=values.day,
        contract=values.contract,
        settle=values.settle,
        delivery_id=values.origin,
    )
    prices.add_prices(connection, rows)


def arriving_values(table: "pl.DataFrame", lengths: Sequence[int], source_id: int) -> Values:
    """The prices of several readings, laid end to end and with markets' ids for their names."""
    market, day, contract, settle, final, is_settle = (
        table[name].to_numpy()
        for name in ("market", "day", "contract", "settle", "final", "is_settle")
    )
    keys = price_keys(market, day, contract)
    order = np.argsort(keys, kind="stable")
    return Values(
        key=keys[order],
        market=market[order],
        day=day[order],
        contract=contract[order],
        settle=settle[order],
        grade=grade_of(final, is_settle.astype(np.int32))[order],
        source=np.full(len(order), source_id, np.int32),
        origin=np.repeat(np.arange(len(lengths)), lengths)[order],
    )


def fingerprints(values: Values) -> Any:
    """A 64-bit hash of each value. Their sum is a delivery's digest, whatever its layout or order.

    Stores hold such digests, so this arithmetic must never change.
    """
    mixed = values.key.astype(np.uint64)
    for column in (values.settle.view(np.uint64), (values.grade ^ 2).astype(np.uint8), np.uint8(0)):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
        mixed += column
    return mixed

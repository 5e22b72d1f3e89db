"""Stored prices as users see them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from itertools import pairwise
from typing import Any, TypedDict

import numpy as np
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import contract_label
from settlewatch.days import FIRST_DAY, LAST_DAY, to_date, to_day
from settlewatch.prices.in_force import ANALYST, prices_in_force, source_names
from settlewatch.prices.lookup import find_market
from settlewatch.settings.schema import Settings
from settlewatch.store import markets, prices
from settlewatch.store.markets import Market

_PRICES_AT_ONCE = 500_000


@dataclass(frozen=True)
class Quote:
    """One contract's price on one day. `settle` is None where there is none."""

    contract: int
    settle: float | None = None
    source_id: int | None = None
    is_verified: bool = False

    @property
    def is_corrected(self) -> bool:
        return self.source_id == ANALYST


def quotes_on(
    connection: Connection, settings: Settings, market_id: int, day: int, *, corrected: bool = True
) -> dict[int, Quote]:
    """A market's prices in force on one day, by contract, earliest delivery first."""
    found = prices_in_force(connection, settings, {market_id: day}, day, corrected=corrected).prices
    columns = found.contract, found.settle, found.source, found.verified
    return {row[0]: Quote(*row) for row in zip(*(each.tolist() for each in columns), strict=True)}


def previous_settle(
    connection: Connection, settings: Settings, market_id: int, contract: int, day: int
) -> float | None:
    before = prices.previous_day(connection, market_id, contract, day)
    if before is None:
        return None
    return quotes_on(connection, settings, market_id, before)[contract].settle


def price_rows(
    context: Context,
    name: str | None = None,
    first: date | None = None,
    last: date | None = None,
    *,
    newest_only: bool = False,
) -> Iterator[dict[str, Any]]:
    """Prices in force by market, date and contract; or just each market's newest date."""
    since, until = _span(first, last)
    label, day_of = cache(contract_label), cache(to_date)
    with context.store.read() as connection:
        sources = source_names(connection)
        for batch in _in_batches(_chosen_markets(connection, name)):
            names = {market.id: market.name for market in batch}
            from_days = {m.id: (m.last_day or since) if newest_only else since for m in batch}
            found = prices_in_force(connection, context.settings, from_days, until).prices
            columns = (
                found.market,
                found.contract,
                found.day,
                found.source,
                found.settle,
                found.verified,
            )
            for market, contract, day, source, settle, verified in zip(
                *(column.tolist() for column in columns), strict=True
            ):
                yield {
                    "market": names[market],
                    "contract": label(contract),
                    "date": day_of(day),
                    "settle": settle,
                    "source": sources[source],
                    "verified": verified,
                }


class RevisionRow(TypedDict):
    """One value that a source delivered."""

    market: str
    contract: str | None
    date: date
    settle: float
    source: str
    file: str
    arrived_at: datetime
    final: bool
    delivery: int
    delivery_state: str
    """As it is now: only an accepted delivery supplies prices."""


def revision_rows(
    context: Context,
    name: str | None = None,
    first: date | None = None,
    last: date | None = None,
    *,
    as_of: datetime | None = None,
    every: bool = False,
) -> Iterator[RevisionRow]:
    """Yield the accepted values with their origin, or with `every` also held and rejected ones.

    With `as_of`, only those that had arrived by then.
    """
    since, until = _span(first, last)
    with context.store.read() as connection:
        for market in _chosen_markets(connection, name):
            for row in prices.read_revisions(connection, market.id, since, until, every=every):
                if as_of is None or row.arrived_at <= as_of:
                    yield {
                        "market": market.name,
                        "contract": contract_label(row.contract),
                        "date": to_date(row.day),
                        "settle": row.settle,
                        "source": row.source,
                        "file": row.file,
                        "arrived_at": row.arrived_at,
                        "final": row.final,
                        "delivery": row.delivery,
                        "delivery_state": row.state,
                    }


def _span(first: date | None, last: date | None) -> tuple[int, int]:
    return to_day(first) if first else FIRST_DAY, to_day(last) if last else LAST_DAY


def _chosen_markets(connection: Connection, name: str | None) -> list[Market]:
    return markets.all_markets(connection) if name is None else [find_market(connection, name)]


def _in_batches(chosen: Sequence[Market]) -> Iterator[Sequence[Market]]:
    number = np.cumsum([market.price_count for market in chosen]) // _PRICES_AT_ONCE
    edges = [0, *(np.flatnonzero(np.diff(number)) + 1).tolist(), len(chosen)]
    return (chosen[begin:end] for begin, end in pairwise(edges))

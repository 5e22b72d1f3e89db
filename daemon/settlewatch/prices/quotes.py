"""One day's prices of a market, and every value that was delivered for a price."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import TypedDict

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import contract_label
from settlewatch.days import FIRST_DAY, LAST_DAY, to_date, to_day
from settlewatch.prices.in_force import ANALYST, prices_in_force
from settlewatch.prices.lookup import find_market
from settlewatch.settings.schema import Settings
from settlewatch.store import markets, prices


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
    """Read a market's prices in force on one day, by contract, earliest delivery first."""
    found = prices_in_force(connection, settings, {market_id: day}, day, corrected=corrected).prices
    columns = found.contract, found.settle, found.source, found.verified
    return {row[0]: Quote(*row) for row in zip(*(each.tolist() for each in columns), strict=True)}


def previous_settle(
    connection: Connection, settings: Settings, market_id: int, contract: int, day: int
) -> float | None:
    """Read the contract's last price in the month before `day`, if it has one."""
    before = prices.previous_day(connection, market_id, contract, day)
    if before is None:
        return None
    return quotes_on(connection, settings, market_id, before)[contract].settle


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
    since, until = to_day(first) if first else FIRST_DAY, to_day(last) if last else LAST_DAY
    with context.store.read() as connection:
        chosen = (
            markets.all_markets(connection) if name is None else [find_market(connection, name)]
        )
        for market in chosen:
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

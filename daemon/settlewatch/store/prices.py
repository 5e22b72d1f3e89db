"""Every price, expiry and product that a source has delivered. Rows are only ever added."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, Integer, cast, func, insert, select

from settlewatch.columns import Codes, Columns, Flags, Indexes
from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.store.bulk import (
    Records,
    among,
    as_records,
    insert_records,
    read_columns,
    read_records,
)
from settlewatch.store.deliveries import ACCEPTED, Origin, excluded_origins, unpack
from settlewatch.store.periods import PERIOD_DAYS, insert_by_period, read_spans, spans_of
from settlewatch.store.tables.prices import deliveries, delivery_changes, expiries, prices, products
from settlewatch.store.tables.state import sources


@dataclass(frozen=True)
class OriginColumns(Columns):
    """The source and the grade of some origins."""

    id: Indexes
    source_id: Indexes
    final: Flags
    is_settle: Flags


@dataclass(frozen=True)
class Expiries(Columns):
    """Last trading days, each with the delivery that gave it."""

    market_id: Indexes
    contract: Codes
    delivery_id: Indexes
    day: Codes


class Revision(NamedTuple):
    """One delivered value of a price."""

    day: int
    contract: int
    settle: float
    source: str
    file: str
    arrived_at: datetime
    final: bool
    delivery: int
    state: str


class StoredProduct(NamedTuple):
    market_id: int
    delivery_id: int
    symbol: str
    product_id: str
    name: str
    exchange: str


def last_delivery(connection: Connection) -> int:
    """A number that rises whenever a delivery arrives or changes its state."""
    ids = (deliveries.c.id, delivery_changes.c.id)
    return sum(connection.execute(select(func.max(column))).scalar() or 0 for column in ids)


def first_arrival(connection: Connection) -> datetime | None:
    query = select(deliveries.c.arrived_at).order_by(deliveries.c.id).limit(1)
    return connection.execute(query).scalar()


def origin_columns(connection: Connection, origin_ids: Iterable[int]) -> OriginColumns:
    kinds = (cast(deliveries.c[name], Integer).label(name) for name in ("final", "is_settle"))
    query = select(deliveries.c.id, deliveries.c.source_id, *kinds)
    query = query.where(among(connection, deliveries.c.id, origin_ids))
    return read_columns(connection, query, OriginColumns)


def add_prices(connection: Connection, rows: Records) -> None:
    insert_by_period(connection, prices, rows)


def read_prices(
    connection: Connection,
    from_days: Mapping[int, int],
    until: int = LAST_DAY,
    as_of: datetime | None = None,
) -> Records:
    """The accepted values of each market from its own day on, now or at an earlier time."""
    rows = read_spans(connection, prices, from_days, until)
    excluded = excluded_origins(connection, as_of) if len(rows) else []
    return rows[~np.isin(rows["delivery_id"].astype(np.int64), excluded)] if excluded else rows


def read_by_origin(connection: Connection, origins: Sequence[Origin]) -> Records:
    """The stored values of one delivery, whatever its state."""
    first, last, markets = origins[0].first_day or 0, origins[0].last_day, origins[0].markets
    query = select(*list(prices.c)[1:]).where(
        among(connection, prices.c.delivery_id, [origin.id for origin in origins]),
        among(
            connection, prices.c.period, range(first // PERIOD_DAYS, (last or 0) // PERIOD_DAYS + 1)
        ),
        prices.c.day.between(first, last or 0),
    )
    if markets is not None:
        query = query.where(among(connection, prices.c.market_id, unpack(markets)))
    return read_records(connection, query)


def read_source(connection: Connection, source_id: int) -> Records:
    """Every value that a source has delivered, whatever its state. This reads the whole table."""
    own = select(deliveries.c.id).where(deliveries.c.source_id == source_id)
    query = select(*list(prices.c)[1:]).where(prices.c.delivery_id.in_(own))
    return read_records(connection, query.order_by(*prices.primary_key))


def last_days(connection: Connection, market_ids: Iterable[int], until: int) -> dict[int, int]:
    """Each market's newest day with an accepted price, which is known to be `until` or earlier."""
    missing, found = set(market_ids), dict[int, int]()
    is_accepted = ~among(connection, prices.c.delivery_id, excluded_origins(connection))
    query = select(prices.c.market_id, func.max(prices.c.day)).group_by(prices.c.market_id)
    for since in (until - 4, until - 100, FIRST_DAY):
        for span in spans_of(connection, prices, dict.fromkeys(missing, since), until):
            found.update(connection.execute(query.where(span, is_accepted)).all())
        missing -= found.keys()
    return found


def read_revisions(
    connection: Connection, market_id: int, first_day: int, last_day: int, *, every: bool = False
) -> list[Revision]:
    """A market's accepted values in order of arrival, or with `every` those of any state."""
    query = (
        select(
            prices.c.day, prices.c.contract, prices.c.settle, sources.c.name, deliveries.c.file,
            deliveries.c.arrived_at, deliveries.c.final, deliveries.c.number, deliveries.c.state,
        )
        .join_from(prices, deliveries, prices.c.delivery_id == deliveries.c.id)
        .join(sources)
        .order_by(*prices.primary_key)
    )  # fmt: skip
    spans = spans_of(connection, prices, {market_id: first_day}, last_day)
    found = (Revision(*row) for span in spans for row in connection.execute(query.where(span)))
    return [revision for revision in found if every or revision.state == ACCEPTED]


def previous_day(connection: Connection, market_id: int, contract: int, day: int) -> int | None:
    """The contract's last day with a price in the month before `day`."""
    rows = read_prices(connection, {market_id: day - 31}, day - 1)
    days = rows["day"][rows["contract"] == contract]
    return int(days.max()) if len(days) else None


def first_days(connection: Connection, contracts: Sequence[tuple[int, int]]) -> dict[int, int]:
    """For each market, the first day with a price for any of these (market, contract) pairs."""
    key = prices.c.market_id, prices.c.contract
    query = select(*key, func.min(prices.c.day)).group_by(*key)
    query = query.where(among(connection, prices.c.contract, {code for _, code in contracts}))
    wanted, found = set(contracts), dict[int, int]()
    for span in spans_of(connection, prices, {market: FIRST_DAY for market, _ in contracts}):
        for market, contract, day in connection.execute(query.where(span)):
            if (market, contract) in wanted:
                found[market] = min(day, found.get(market, day))
    return found


def every_expiry(connection: Connection, market_ids: Iterable[int]) -> Expiries:
    """All that any delivery has given, sorted by market, contract and delivery."""
    query = select(expiries).where(among(connection, expiries.c.market_id, market_ids))
    return read_columns(connection, query.order_by(*expiries.primary_key), Expiries)


def expiries_in_force(
    connection: Connection, market_ids: Iterable[int], as_of: datetime | None = None
) -> Expiries:
    """Each contract's expiry by the newest accepted delivery that gave one."""
    rows = every_expiry(connection, market_ids)
    if not len(rows):
        return rows
    rows = rows[~np.isin(rows.delivery_id, excluded_origins(connection, as_of))]
    is_newest = np.ones(len(rows), np.bool_)
    is_newest[:-1] = (np.diff(rows.market_id) != 0) | (np.diff(rows.contract) != 0)
    return rows[is_newest]


def add_expiries(connection: Connection, rows: Expiries) -> None:
    insert_records(connection, expiries, as_records(rows))


def read_products(
    connection: Connection, source_id: int, market_ids: Iterable[int]
) -> dict[int, StoredProduct]:
    """By market, what the source's newest accepted delivery called it."""
    query = (
        select(products)
        .join(deliveries, products.c.delivery_id == deliveries.c.id)
        .where(among(connection, products.c.market_id, market_ids))
        .where(deliveries.c.source_id == source_id, deliveries.c.state == ACCEPTED)
        .order_by(products.c.delivery_id)
    )
    return {row.market_id: StoredProduct(*row) for row in connection.execute(query)}


def add_products(connection: Connection, rows: Sequence[StoredProduct]) -> None:
    if rows:
        connection.execute(insert(products), [row._asdict() for row in rows])

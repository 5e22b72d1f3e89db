"""Every value that a source has delivered. Rows are only ever added."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Integer, cast, delete, func, insert, select, tuple_

from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.store.bulk import Records, among, insert_records, read_records
from settlewatch.store.markets import AnyRow
from settlewatch.store.periods import insert_by_period, read_spans, spans_of
from settlewatch.store.tables.prices import deliveries, expiries, prices
from settlewatch.store.tables.state import sources


def add_deliveries(
    connection: Connection, source_id: int, files: Sequence[tuple[str, str, bool]], now: datetime
) -> int:
    """Record each (file, digest, final) under consecutive ids, and return the first."""
    first = last_delivery(connection) + 1
    common = {"source_id": source_id, "arrived_at": now}
    rows = [
        common | {"id": number, "file": file, "digest": digest, "final": final}
        for number, (file, digest, final) in enumerate(files, first)
    ]
    if rows:
        connection.execute(insert(deliveries), rows)
    return first


def last_delivery(connection: Connection) -> int:
    return connection.execute(select(func.max(deliveries.c.id))).scalar() or 0


def first_arrival(connection: Connection) -> datetime | None:
    query = select(deliveries.c.arrived_at).order_by(deliveries.c.id).limit(1)
    return connection.execute(query).scalar()


def last_digests(connection: Connection, source_id: int, files: Iterable[str]) -> dict[str, str]:
    """What each of these files held when it last came from this source."""
    newest = (
        select(func.max(deliveries.c.id))
        .where(deliveries.c.source_id == source_id, among(connection, deliveries.c.file, files))
        .group_by(deliveries.c.file)
    )
    query = select(deliveries.c.file, deliveries.c.digest).where(deliveries.c.id.in_(newest))
    return {row.file: row.digest for row in connection.execute(query)}


def deliveries_by_id(connection: Connection, ids: Iterable[int]) -> Records:
    final = cast(deliveries.c.final, Integer).label("final")
    query = select(deliveries.c.id, deliveries.c.source_id, final)
    return read_records(connection, query.where(among(connection, deliveries.c.id, ids)))


def add_prices(connection: Connection, rows: Records) -> None:
    insert_by_period(connection, prices, rows)


def read_prices(
    connection: Connection, from_days: Mapping[int, int], until: int = LAST_DAY
) -> Records:
    """All delivered values of each market from its own day on, in no set order."""
    return read_spans(connection, prices, from_days, until)


def read_revisions(
    connection: Connection, market_id: int, first_day: int, last_day: int
) -> Sequence[AnyRow]:
    """Each value with its source, file and arrival time, in order of arrival."""
    query = (
        select(
            prices.c.day, prices.c.contract, prices.c.settle, sources.c.name.label("source"),
            deliveries.c.file, deliveries.c.arrived_at, deliveries.c.final,
        )
        .join_from(prices, deliveries, prices.c.delivery_id == deliveries.c.id)
        .join(sources)
        .order_by(*prices.primary_key)
    )  # fmt: skip
    spans = spans_of(connection, prices, {market_id: first_day}, last_day)
    return [row for span in spans for row in connection.execute(query.where(span))]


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


def read_expiries(connection: Connection, market_ids: Iterable[int]) -> Records:
    query = select(expiries).where(among(connection, expiries.c.market_id, market_ids))
    return read_records(connection, query)


def save_expiries(connection: Connection, rows: Records, replaced: Sequence[Any]) -> None:
    """`replaced` are the (market, contract) pairs among `rows` that had an expiry before."""
    for pair in replaced:
        key = tuple_(expiries.c.market_id, expiries.c.contract)
        connection.execute(delete(expiries).where(key == tuple_(*pair)))
    insert_records(connection, expiries, rows)

"""Analysts' checks, and the append-only trail of what they did."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Integer, cast, func, insert, select, update

from settlewatch.store.bulk import Records, among, read_records
from settlewatch.store.markets import AnyRow
from settlewatch.store.tables.checks import audit, checks
from settlewatch.store.tables.figures import markets

STANDING = ("active", "proposed")

_NAMED_CHECKS = select(checks, markets.c.name.label("market")).join(markets).order_by(checks.c.id)


def active_checks(connection: Connection, market_ids: Iterable[int]) -> Records:
    """Oldest first."""
    query = select(
        checks.c.market_id, checks.c.day, checks.c.contract, checks.c.settle,
        checks.c.vendor_settle, cast(checks.c.corrects, Integer).label("corrects"),
    ).where(among(connection, checks.c.market_id, market_ids), _is_active())  # fmt: skip
    return read_records(connection, query.order_by(checks.c.id))


def checks_of_price(
    connection: Connection, market_id: int, contract: int, day: int
) -> Sequence[AnyRow]:
    """In any state, oldest first."""
    price = checks.c.market_id == market_id, checks.c.contract == contract, checks.c.day == day
    return connection.execute(_NAMED_CHECKS.where(*price)).all()


def proposed_checks(connection: Connection) -> Sequence[AnyRow]:
    return connection.execute(_NAMED_CHECKS.where(checks.c.state == "proposed")).all()


def checks_of_items(connection: Connection, item_ids: Iterable[int]) -> dict[int, AnyRow]:
    """The newest check that was made for each item."""
    query = select(checks).where(among(connection, checks.c.item_id, item_ids))
    return {row.item_id: row for row in connection.execute(query.order_by(checks.c.id))}


def find_check(connection: Connection, check_id: int) -> AnyRow | None:
    return connection.execute(_NAMED_CHECKS.where(checks.c.id == check_id)).one_or_none()


def add_check(connection: Connection, **values: Any) -> int:
    return int(connection.execute(insert(checks).values(**values).returning(checks.c.id)).one()[0])


def set_check_state(connection: Connection, check_id: int, state: str) -> None:
    connection.execute(update(checks).where(checks.c.id == check_id).values(state=state))


def add_audit_entry(
    connection: Connection, at: datetime, actor: str, action: str, **details: Any
) -> None:
    connection.execute(insert(audit).values(at=at, actor=actor, action=action, **details))


def audit_entries(
    connection: Connection,
    *,
    market_id: int | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    before_id: int | None = None,
    limit: int | None = None,
) -> Sequence[AnyRow]:
    """Newest first, with the market's name and the present state of the entry's check."""
    query = (
        select(audit, markets.c.name.label("market"), checks.c.state.label("check_state"))
        .select_from(audit.outerjoin(markets).outerjoin(checks, audit.c.check_id == checks.c.id))
        .order_by(audit.c.id.desc())
        .limit(limit)
    )
    if market_id is not None:
        query = query.where(audit.c.market_id == market_id)
    if since is not None:
        query = query.where(audit.c.at >= since)
    if until is not None:
        query = query.where(audit.c.at < until)
    if before_id is not None:
        query = query.where(audit.c.id < before_id)
    return connection.execute(query).all()


def _is_active() -> Any:
    # Wrapped, so that SQLite seeks by market and does not walk the index of all active checks.
    return func.lower(checks.c.state) == "active"

"""The record of recent cycles."""

from typing import Any

from sqlalchemy import Connection, delete, insert, select

from settlewatch.store.markets import AnyRow
from settlewatch.store.tables.state import cycles

KEPT_CYCLES = 10_000


def add_cycle(connection: Connection, **values: Any) -> None:
    added = connection.execute(insert(cycles).values(**values).returning(cycles.c.id)).one()
    connection.execute(delete(cycles).where(cycles.c.id <= added.id - KEPT_CYCLES))


def last_cycle(connection: Connection, *, succeeded: bool = False) -> AnyRow | None:
    query = select(cycles).order_by(cycles.c.id.desc()).limit(1)
    return connection.execute(query.where(cycles.c.error.is_(None)) if succeeded else query).first()

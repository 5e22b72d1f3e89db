"""The record of recent cycles."""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select

from settlewatch.store.tables.state import cycles

KEPT_CYCLES = 10_000


class CycleRecord(NamedTuple):
    started_at: datetime
    seconds: float
    prices: int
    windows: int
    stages: str
    """A JSON object with the seconds that each stage took."""
    error: str | None


def add_cycle(connection: Connection, **values: Any) -> None:
    connection.execute(insert(cycles).values(**values))
    newest = connection.execute(select(func.max(cycles.c.id))).scalar_one()
    connection.execute(delete(cycles).where(cycles.c.id <= newest - KEPT_CYCLES))


def last_cycle(connection: Connection, *, succeeded: bool = False) -> CycleRecord | None:
    query = select(*(cycles.c[name] for name in CycleRecord._fields))
    if succeeded:
        query = query.where(cycles.c.error.is_(None))
    row = connection.execute(query.order_by(cycles.c.id.desc()).limit(1)).first()
    return None if row is None else CycleRecord(*row)

"""Every price that has been flagged as suspect, with when it was raised and when it cleared."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, insert, select, true, update

from settlewatch.store.bulk import among
from settlewatch.store.tables.figures import markets
from settlewatch.store.tables.plans import suspects


class Flag(NamedTuple):
    """A price in doubt. Its `settle` is the value that was flagged, or None if it is missing."""

    market_id: int
    contract: int
    day: int
    settle: float | None
    fault: str
    is_gross: bool


class FlaggedPrice(NamedTuple):
    """A stored flag, with its market's name and the time for which it held."""

    market_id: int
    contract: int
    day: int
    settle: float | None
    fault: str
    is_gross: bool
    market: str
    raised_at: datetime
    cleared_at: datetime | None


_FLAG = [suspects.c[name] for name in Flag._fields]
_IS_OPEN = suspects.c.cleared_at.is_(None)


def flagged_now(
    connection: Connection, market_ids: Iterable[int] | None = None, *, gross_only: bool = False
) -> list[FlaggedPrice]:
    """The prices that the last cycle left flagged, whether or not the list has room for them."""
    return _flagged(connection, market_ids, _IS_OPEN, suspects.c.is_gross if gross_only else true())


def record_flags(connection: Connection, flags: Collection[Flag], now: datetime) -> None:
    """Raise those of `flags` that are new, and clear every open flag that is not among them."""
    rows = connection.execute(select(suspects.c.id, *_FLAG).where(_IS_OPEN))
    stored, wanted = {Flag(*row[1:]): row.id for row in rows}, dict.fromkeys(flags)
    if cleared := [row_id for flag, row_id in stored.items() if flag not in wanted]:
        ended = update(suspects).where(among(connection, suspects.c.id, cleared))
        last_day = select(markets.c.last_day).where(markets.c.id == suspects.c.market_id)
        connection.execute(ended.values(cleared_at=now, cleared_day=last_day.scalar_subquery()))
    if raised := [flag._asdict() | {"raised_at": now} for flag in wanted if flag not in stored]:
        connection.execute(insert(suspects), raised)


def _flagged(
    connection: Connection, market_ids: Iterable[int] | None, *conditions: ColumnElement[bool]
) -> list[FlaggedPrice]:
    query = select(*_FLAG, markets.c.name, suspects.c.raised_at, suspects.c.cleared_at)
    query = query.join_from(suspects, markets).where(*conditions).order_by(suspects.c.id)
    if market_ids is not None:
        query = query.where(among(connection, suspects.c.market_id, market_ids))
    return [FlaggedPrice._make(row) for row in connection.execute(query)]

"""How each working day stood, and the spells for which markets' prices were late."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, or_, select, update

from settlewatch.store.bulk import among
from settlewatch.store.tables.figures import markets
from settlewatch.store.tables.holdings import day_totals, late_spells, position_versions


class DayTotals(NamedTuple):
    """A working day's totals when its list was signed, or else at its last cycle."""

    day: int
    at: datetime
    position_version: int
    trade_day: int
    """The date of the settles that the day's work was about."""
    left_out: int
    exposure: float | None
    residual_exposure: float | None
    fronts: list[list[int]]
    """A market's id and its front contract, wherever `roll_days` can make that a later one."""


class LateSpell(NamedTuple):
    """A time for which a market's next settle was overdue."""

    market: str
    last_day: int
    noticed_at: datetime
    ended_at: datetime | None


_IS_STILL_LATE = late_spells.c.ended_at.is_(None)


def totals_of_days(connection: Connection, first: int, last: int) -> dict[int, DayTotals]:
    rows = connection.execute(select(day_totals).where(day_totals.c.day.between(first, last)))
    return {row.day: DayTotals(*row) for row in rows}


def unit_of(connection: Connection, totals: DayTotals) -> str:
    own = position_versions.c.id == totals.position_version
    return str(connection.execute(select(position_versions.c.unit).where(own)).scalar_one())


def save_totals(connection: Connection, totals: DayTotals) -> None:
    connection.execute(delete(day_totals).where(day_totals.c.day == totals.day))
    connection.execute(insert(day_totals).values(totals._asdict()))


def open_spells(connection: Connection) -> dict[int, int]:
    """Read the ids of the spells that have not ended, by their market's id."""
    query = select(late_spells.c.market_id, late_spells.c.id).where(_IS_STILL_LATE)
    return dict(connection.execute(query).all())


def begin_spells(connection: Connection, last_days: dict[int, int], now: datetime) -> None:
    """Note that markets are late, given the newest trade date of each by its id."""
    rows = [{"market_id": m, "last_day": day, "noticed_at": now} for m, day in last_days.items()]
    if rows:
        connection.execute(insert(late_spells), rows)


def end_spells(connection: Connection, ids: Collection[int], now: datetime) -> None:
    ended = update(late_spells).where(among(connection, late_spells.c.id, ids))
    connection.execute(ended.values(ended_at=now))


def spells_during(connection: Connection, since: datetime, until: datetime) -> list[LateSpell]:
    """Read the spells that overlap a period, in no set order."""
    query = select(markets.c.name, *(late_spells.c[name] for name in LateSpell._fields[1:]))
    query = query.join_from(late_spells, markets).where(
        or_(_IS_STILL_LATE, late_spells.c.ended_at >= since), late_spells.c.noticed_at < until
    )
    return list(map(LateSpell._make, connection.execute(query)))

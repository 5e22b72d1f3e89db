"""Alert episodes. One that turns out never to have happened is retracted, not deleted."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, insert, or_, select, update

from settlewatch.store.bulk import among, pairs
from settlewatch.store.markets import AnyRow
from settlewatch.store.tables.figures import episodes, markets, series

SPIKE = "spike"


def episodes_reaching(
    connection: Connection, kind: str, from_days: Mapping[int, int]
) -> Sequence[AnyRow]:
    """Each series' episodes, retracted or not, that had not closed before its own day."""
    wanted = pairs(connection, from_days)
    query = select(episodes).where(
        episodes.c.series_id == wanted.c.id,
        episodes.c.kind == kind,
        or_(episodes.c.closed.is_(None), episodes.c.closed >= wanted.c.value),
    )
    return connection.execute(query).all()


def alerting_episodes(connection: Connection, now: datetime) -> Sequence[AnyRow]:
    """Those that are open, and those that closed unseen and still alert."""
    alerting = or_(episodes.c.closed.is_(None), episodes.c.alert_until > now)
    return _named(connection, alerting, episodes.c.retracted_at.is_(None))


def episode_history(connection: Connection, series_ids: Iterable[int] | None) -> Sequence[AnyRow]:
    if series_ids is None:
        return _named(connection)
    return _named(connection, among(connection, episodes.c.series_id, series_ids))


def add_episodes(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        connection.execute(insert(episodes), rows)


def change_episodes(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each row has the `episode` id and the same columns to set."""
    if rows:
        connection.execute(update(episodes).where(episodes.c.id == bindparam("episode")), rows)


def _named(connection: Connection, *conditions: ColumnElement[bool]) -> Sequence[AnyRow]:
    query = (
        select(episodes, markets.c.name.label("market"), series.c.follows)
        .select_from(episodes.outerjoin(series).outerjoin(markets))
        .where(*conditions)
    )
    return connection.execute(query).all()

"""Alert episodes. One that turns out never to have happened is retracted, not deleted."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, insert, or_, select, update

from settlewatch.store.bulk import among, pairs
from settlewatch.store.tables.figures import episodes, markets, series

SPIKE = "spike"


class Episode(NamedTuple):
    id: int
    kind: str
    series_id: int | None
    """None for the limit on the total."""
    opened: int
    closed: int | None
    retracted_at: datetime | None
    alert_until: datetime | None
    """Set if it came and went unseen."""
    market: str | None
    follows: int | None

    def alerts_at(self, now: datetime) -> bool:
        return self.closed is None or (self.alert_until is not None and self.alert_until > now)


def episodes_reaching(
    connection: Connection, kind: str, from_days: Mapping[int, int]
) -> Sequence[Episode]:
    """Each series' episodes, retracted or not, that had not closed before its own day."""
    wanted = pairs(connection, from_days)
    return _named(
        connection,
        episodes.c.series_id == wanted.c.id,
        episodes.c.kind == kind,
        or_(episodes.c.closed.is_(None), episodes.c.closed >= wanted.c.value),
    )


def alerting_episodes(connection: Connection, now: datetime) -> Sequence[Episode]:
    """Those that are open, and those that closed unseen and still alert."""
    alerting = or_(episodes.c.closed.is_(None), episodes.c.alert_until > now)
    return _named(connection, alerting, episodes.c.retracted_at.is_(None))


def episode_history(connection: Connection, series_ids: Iterable[int] | None) -> Sequence[Episode]:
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


def _named(connection: Connection, *conditions: ColumnElement[bool]) -> Sequence[Episode]:
    query = (
        select(episodes, markets.c.name.label("market"), series.c.follows)
        .select_from(episodes.outerjoin(series).outerjoin(markets))
        .where(*conditions)
    )
    return list(map(Episode._make, connection.execute(query)))

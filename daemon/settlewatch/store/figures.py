"""Assessments, and what is derived from them for each series' newest date."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Table, delete, func, select, tuple_, update

from settlewatch.store import bulk
from settlewatch.store.bulk import Records, among, pairs, read_records
from settlewatch.store.markets import AnyRow
from settlewatch.store.tables import (
    assessments,
    candidates,
    latest,
    markets,
    series,
    tails,
    windows,
)


def replace_assessments(
    connection: Connection, from_days: Mapping[int, int], rows: Records
) -> None:
    """Drop each series' assessments from its own day on, and add `rows`."""
    stale = pairs(connection, from_days)
    keys = select(assessments.c.series_id, assessments.c.day).where(
        assessments.c.series_id == stale.c.id, assessments.c.day >= stale.c.value
    )
    key = tuple_(assessments.c.series_id, assessments.c.day)
    connection.execute(delete(assessments).where(key.in_(keys.correlate(None))))
    bulk.insert_records(connection, assessments, rows)


def read_spike_inputs(connection: Connection, from_days: Mapping[int, int]) -> Records:
    """For every series of each market, from the market's own day on."""
    wanted = pairs(connection, from_days)
    query = select(
        series.c.market_id, series.c.follows, assessments.c.day, assessments.c.window_loss,
        assessments.c.rms_change, assessments.c.spike_open,
    ).where(
        series.c.market_id == wanted.c.id,
        assessments.c.series_id == series.c.id,
        assessments.c.day >= wanted.c.value,
    )  # fmt: skip
    return read_records(connection, query)


def read_history(connection: Connection, series_ids: Iterable[int], until: int) -> Records:
    own = among(connection, assessments.c.series_id, series_ids)
    query = select(assessments).where(own, assessments.c.day <= until)
    return read_records(connection, query.order_by(assessments.c.series_id, assessments.c.day))


def read_as_of(connection: Connection, series_ids: Iterable[int], day: int) -> Records:
    """Each series' last assessment up to a day."""
    earlier = assessments.alias()
    last_day = (
        select(func.max(earlier.c.day))
        .where(earlier.c.series_id == series.c.id, earlier.c.day <= day)
        .scalar_subquery()
    )
    query = select(assessments).where(
        among(connection, series.c.id, series_ids),
        assessments.c.series_id == series.c.id,
        assessments.c.day == last_day,
    )
    return read_records(connection, query.order_by(assessments.c.series_id))


def read_latest(connection: Connection, market_ids: Iterable[int] | None = None) -> Records:
    query = (
        select(latest, series.c.market_id, series.c.follows, markets.c.last_day)
        .join_from(latest, series, latest.c.series_id == series.c.id)
        .join(markets)
        .order_by(latest.c.series_id)
    )
    if market_ids is not None:
        query = query.where(among(connection, series.c.market_id, market_ids))
    return read_records(connection, query)


def newest_day(connection: Connection) -> int | None:
    """The newest trade date that has been assessed."""
    day: int | None = connection.execute(select(func.max(latest.c.day))).scalar()
    return day


def market_names(connection: Connection, ids: Iterable[int] | None = None) -> dict[int, str]:
    query = select(markets.c.id, markets.c.name)
    if ids is not None:
        query = query.where(among(connection, markets.c.id, ids))
    return dict(connection.execute(query).all())  # type: ignore[arg-type]


def market_errors(connection: Connection) -> dict[int, str]:
    query = select(markets.c.id, markets.c.error).where(markets.c.error.is_not(None))
    return dict(connection.execute(query).all())  # type: ignore[arg-type]


def replace_latest(
    connection: Connection,
    stale: Sequence[int],
    rows: Records,
    window_rows: Sequence[tuple[int, bytes]],
    candidate_rows: Sequence[tuple[int, bytes]],
) -> None:
    """Drop all that describes the newest date of the `stale` series, and add the new rows."""
    bulk.delete_rows(connection, latest, stale)
    bulk.insert_records(connection, latest, rows)
    bulk.replace_rows(connection, windows, stale, window_rows)
    bulk.replace_rows(connection, candidates, stale, candidate_rows)


def update_residual(
    connection: Connection, series_id: int, window: bytes, figures: Mapping[str, Any]
) -> None:
    connection.execute(update(latest).where(latest.c.series_id == series_id).values(**figures))
    connection.execute(update(windows).where(windows.c.series_id == series_id).values(data=window))


def read_windows(connection: Connection, series_ids: Iterable[int]) -> dict[int, bytes]:
    return dict(_rows(connection, windows, series_ids))  # type: ignore[arg-type]


def read_candidates(connection: Connection) -> dict[int, bytes]:
    return dict(connection.execute(select(candidates)).all())  # type: ignore[arg-type]


def read_tails(connection: Connection, market_ids: Iterable[int]) -> Sequence[AnyRow]:
    return _rows(connection, tails, market_ids)


def replace_tails(
    connection: Connection, stale: Iterable[int], rows: Sequence[tuple[Any, ...]]
) -> None:
    bulk.replace_rows(connection, tails, stale, rows)


def _rows(connection: Connection, table: Table, ids: Iterable[int]) -> Sequence[AnyRow]:
    return connection.execute(select(table).where(among(connection, table.c[0], ids))).all()

"""Assessments, and what is derived from them for each series' newest date."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table, delete, func, select, update

from settlewatch.days import FIRST_DAY
from settlewatch.store import bulk
from settlewatch.store.bulk import Records, among, read_records
from settlewatch.store.markets import AnyRow
from settlewatch.store.periods import insert_by_period, read_spans, spans_of
from settlewatch.store.tables.figures import (
    assessments,
    candidates,
    latest,
    markets,
    series,
    tails,
    tips,
    windows,
)


def drop_assessments(connection: Connection, from_days: Mapping[int, int]) -> None:
    """Each series' from its own day on."""
    for span in spans_of(connection, assessments, from_days):
        connection.execute(delete(assessments).where(span))


def add_assessments(connection: Connection, series_ids: Any, rows: Records) -> None:
    insert_by_period(connection, assessments, rows, series_id=series_ids)


def read_spike_inputs(connection: Connection, series_ids: Iterable[int]) -> Records:
    """Oldest first."""
    names = ("series_id", "day", "window_loss", "rms_change", "spike_open")
    from_days = dict.fromkeys(map(int, series_ids), FIRST_DAY)
    return read_spans(connection, assessments, from_days, names=names)


def read_history(connection: Connection, series_ids: Iterable[int], until: int) -> Records:
    return read_spans(
        connection, assessments, dict.fromkeys(map(int, series_ids), FIRST_DAY), until
    )


def read_as_of(connection: Connection, series_ids: Iterable[int], day: int) -> Records:
    """Each series' last assessment up to a day, in order of their ids."""
    ids, last_days = set(map(int, series_ids)), dict[int, int]()
    query = select(assessments.c.series_id, func.max(assessments.c.day))
    # Nearly all are found in the last week, without a look at their whole history.
    for since in (day - 7, FIRST_DAY):
        for span in spans_of(
            connection, assessments, dict.fromkeys(ids - last_days.keys(), since), day
        ):
            last_days.update(connection.execute(query.where(span).group_by("series_id")).all())
    return np.sort(read_spans(connection, assessments, last_days, day), order="series_id")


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


def newest_day(connection: Connection, except_in: Sequence[str] = ()) -> int | None:
    """The newest trade date that has been assessed, less the markets with these keys."""
    query = select(func.max(latest.c.day))
    if except_in:
        left_out = (
            select(series.c.id).join(markets).where(among(connection, markets.c.key, except_in))
        )
        query = query.where(latest.c.series_id.not_in(left_out))
    day: int | None = connection.execute(query).scalar()
    return day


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
    return dict(_rows(connection, windows, series_ids))


def read_candidates(connection: Connection) -> dict[int, bytes]:
    return dict(connection.execute(select(candidates)).all())


def read_tails(connection: Connection, market_ids: Iterable[int]) -> Sequence[AnyRow]:
    return _rows(connection, tails, market_ids)


def read_tips(connection: Connection, market_ids: Iterable[int]) -> Sequence[AnyRow]:
    return _rows(connection, tips, market_ids)


def tail_ends(connection: Connection, market_ids: Iterable[int]) -> dict[int, int]:
    query = select(tails.c.market_id, tails.c.through)
    return dict(connection.execute(query.where(among(connection, tails.c[0], market_ids))).all())


def replace_tips(
    connection: Connection, stale: Iterable[int], rows: Sequence[tuple[Any, ...]]
) -> None:
    bulk.replace_rows(connection, tips, stale, rows)


def replace_tails(
    connection: Connection, stale: Iterable[int], rows: Sequence[tuple[Any, ...]]
) -> None:
    bulk.replace_rows(connection, tails, stale, rows)


def _rows(connection: Connection, table: Table, ids: Iterable[int]) -> Sequence[AnyRow]:
    return connection.execute(select(table).where(among(connection, table.c[0], ids))).all()

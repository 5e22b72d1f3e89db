"""Assessments, and what is derived from them for each series' newest date."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from sqlalchemy import Connection, delete, func, select

from settlewatch.columns import Indexes
from settlewatch.days import FIRST_DAY
from settlewatch.figures import Figures, LatestFigures, StoredFigures, WatchedFigures
from settlewatch.store import bulk
from settlewatch.store.bulk import (
    Records,
    among,
    as_columns,
    as_records,
    read_columns,
)
from settlewatch.store.periods import insert_by_period, read_spans, spans_of
from settlewatch.store.tables.figures import (
    assessments,
    latest,
    markets,
    series,
)


def drop_assessments(connection: Connection, from_days: Mapping[int, int]) -> None:
    """Each series' from its own day on."""
    for span in spans_of(connection, assessments, from_days):
        connection.execute(delete(assessments).where(span))


def add_assessments(connection: Connection, series_ids: Indexes, rows: Figures) -> None:
    insert_by_period(connection, assessments, as_records(rows), series_id=series_ids)


def read_spike_inputs(connection: Connection, from_days: Mapping[int, int]) -> Records:
    """Each series' from its own day on, oldest first."""
    names = ("series_id", "day", "window_loss", "rms_change", "spike_open")
    return read_spans(connection, assessments, from_days, names=names)


def read_history(connection: Connection, series_ids: Iterable[int], until: int) -> StoredFigures:
    from_days = dict.fromkeys(map(int, series_ids), FIRST_DAY)
    return as_columns(read_spans(connection, assessments, from_days, until), StoredFigures)


def read_as_of(connection: Connection, series_ids: Iterable[int], day: int) -> StoredFigures:
    """Each series' last assessment up to a day, in order of their ids."""
    ids, last_days = set(map(int, series_ids)), dict[int, int]()
    query = select(assessments.c.series_id, func.max(assessments.c.day))
    # Nearly all are found in the last week, without a look at their whole history.
    for since in (day - 7, FIRST_DAY):
        for span in spans_of(
            connection, assessments, dict.fromkeys(ids - last_days.keys(), since), day
        ):
            last_days.update(connection.execute(query.where(span).group_by("series_id")).all())
    found = as_columns(read_spans(connection, assessments, last_days, day), StoredFigures)
    return found[np.argsort(found.series_id)]


def read_latest(connection: Connection, market_ids: Iterable[int] | None = None) -> WatchedFigures:
    query = (
        select(
            latest,
            series.c.market_id,
            series.c.follows,
            markets.c.assessed_last_day.label("last_day"),
        )
        .join_from(latest, series, latest.c.series_id == series.c.id)
        .join(markets)
        .order_by(latest.c.series_id)
    )
    if market_ids is not None:
        query = query.where(among(connection, series.c.market_id, market_ids))
    return read_columns(connection, query, WatchedFigures)


def newest_day(connection: Connection) -> int | None:
    """The newest trade date that has been assessed."""
    query = select(func.max(latest.c.day))
    day: int | None = connection.execute(query).scalar()
    return day


def replace_latest(connection: Connection, stale: Sequence[int], rows: LatestFigures) -> None:
    """Drop the rows of the `stale` series, and add the new ones."""
    bulk.delete_rows(connection, latest, stale)
    bulk.insert_records(connection, latest, as_records(rows))

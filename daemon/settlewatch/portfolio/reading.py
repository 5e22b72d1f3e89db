"""Read the board from the store, reusing as much of the last one as still holds."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.portfolio.holdings import Holdings, current_holdings
from settlewatch.portfolio.lateness import Timetable
from settlewatch.portfolio.names import SeriesNames
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.store import episodes
from settlewatch.store import figures as stored_figures
from settlewatch.store.bulk import Records
from settlewatch.store.database import current_version
from settlewatch.store.markets import changed_since, market_errors, market_names


def current_watchlist(context: Context) -> Watchlist:
    with context.store.read() as connection:
        return read_watchlist(context, connection)


def read_watchlist(context: Context, connection: Connection) -> Watchlist:
    """Reuses the last board while neither the store nor the clock has changed anything in it."""
    now, version = context.clock(), current_version(connection)
    holdings, needed_days = current_holdings(context, connection), _needed_days(context, now)
    last: Watchlist | None = context.remembered.get("watchlist")
    if last is not None and last.version == version:
        alerting = [row for row in last.alerting if row.closed is None or row.alert_until > now]
        same = (last.needed_days, len(last.alerting)) == (needed_days, len(alerting))
        if same and last.holdings is holdings:
            return last
        watchlist = replace(last, holdings=holdings, needed_days=needed_days, alerting=alerting)
    else:
        # A reader with an older snapshot than the last board's cannot build on it.
        is_newer = last is not None and last.version < version
        patched = _patched(connection, last) if last is not None and is_newer else None
        rows = patched or _read_rows(context, connection)
        watchlist = _load(context, connection, version, holdings, needed_days, rows)
    # What a write transaction sees may yet be rolled back.
    if not connection.get_execution_options().get("writes"):
        context.remembered["watchlist"] = watchlist
    return watchlist


def market_watchlist(context: Context, connection: Connection, market_id: int) -> Watchlist:
    """Only one market's series, which is quick on a large store."""
    holdings, needed_days = (
        current_holdings(context, connection),
        _needed_days(context, context.clock()),
    )
    rows = _read_rows(context, connection, [market_id])
    return _load(context, connection, current_version(connection), holdings, needed_days, rows)


def _read_rows(
    context: Context, connection: Connection, market_ids: Sequence[int] | None = None
) -> tuple[Records, SeriesNames]:
    figures = stored_figures.read_latest(connection, market_ids)
    names = market_names(connection, market_ids)
    markets = [names[market] for market in figures["market_id"].astype(np.int64).tolist()]
    return figures, SeriesNames(context.settings, markets, figures["follows"])


def _patched(connection: Connection, last: Watchlist) -> tuple[Records, SeriesNames] | None:
    """The last board's rows, with only the changed markets reread. None if series came or went."""
    changed = changed_since(connection, last.version)
    fresh = stored_figures.read_latest(connection, changed)
    places = np.flatnonzero(np.isin(last.figures["market_id"], changed))
    if not np.array_equal(last.ids[places], fresh["series_id"]):
        return None
    # As plain numbers: NumPy copies records field by field.
    figures = last.figures.view(np.float64).copy().view(last.figures.dtype)
    figures[places] = fresh
    return figures, last.series_names


def _load(
    context: Context,
    connection: Connection,
    version: int,
    holdings: Holdings,
    needed_days: dict[Timetable, int],
    rows: tuple[Records, SeriesNames],
) -> Watchlist:
    return Watchlist(
        context.settings,
        holdings,
        version,
        *rows,
        stored_figures.newest_day(connection, context.settings.retired_markets) or 0,
        needed_days,
        market_errors(connection),
        episodes.alerting_episodes(connection, context.clock()),
    )


def _needed_days(context: Context, now: datetime) -> dict[Timetable, int]:
    if "timetables" not in context.remembered:
        every = (context.settings.other_markets, *context.settings.markets.values())
        context.remembered["timetables"] = {Timetable.of(own, context.settings) for own in every}
    return {timetable: timetable.needed_day(now) for timetable in context.remembered["timetables"]}

"""Read the watchlist from the store's last published figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import numpy as np
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.figures import WatchedFigures
from settlewatch.portfolio.holdings import current_holdings
from settlewatch.portfolio.lateness import Timetable, common_newest_day
from settlewatch.portfolio.names import SeriesNames
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.store import episodes, figures, markets
from settlewatch.store.database import current_version

_MARKETS_A_READ = 500


@dataclass(frozen=True)
class _Published:
    figures: WatchedFigures
    names: SeriesNames
    newest_day: int
    errors: dict[int, str]


def current_watchlist(context: Context) -> Watchlist:
    with context.store.read() as connection:
        return read_watchlist(context, connection)


def read_watchlist(context: Context, connection: Connection) -> Watchlist:
    """The last one is used again while the store, the positions and the clock leave it as it is."""
    now, version = context.clock(), current_version(connection)
    holdings, needed_days = current_holdings(context, connection), _needed_days(context, now)
    last: Watchlist | None = context.remembered.get("watchlist")
    if (
        last is not None
        and (last.version, last.needed_days) == (version, needed_days)
        and last.holdings is holdings
        and all(row.alerts_at(now) for row in last.alerting)
    ):
        return last
    # No transaction that writes figures reads them, so these cannot be rolled back.
    published = context.keep(
        _Published, lambda: _read(context, connection), markets.figures_version(connection)
    )
    watchlist = _watchlist(context, connection, published)
    if not connection.get_execution_options().get("writes"):
        context.remembered["watchlist"] = watchlist
    return watchlist


def market_watchlist(context: Context, connection: Connection, market_id: int) -> Watchlist:
    """Only one market's series, which is quick on a large store."""
    return _watchlist(context, connection, _read(context, connection, [market_id]))


def newest_day(context: Context, connection: Connection) -> int:
    """The trade date that the markets as a whole have reached."""

    def read() -> int:
        retired = context.settings.retired_markets
        return common_newest_day(markets.last_assessed_days(connection, retired))

    return context.keep(newest_day, read, markets.figures_version(connection))


def _read(
    context: Context, connection: Connection, market_ids: Sequence[int] | None = None
) -> _Published:
    rows = (
        figures.read_latest(connection, market_ids)
        if market_ids
        else _all_figures(context, connection)
    )

    def names() -> SeriesNames:
        known = markets.market_names(connection, np.unique(rows.market_id))
        own = [known[market] for market in rows.market_id.tolist()]
        return SeriesNames(context.settings, own, rows.follows)

    if market_ids:
        return _Published(
            rows, names(), newest_day(context, connection), markets.market_errors(connection)
        )
    series_names = context.keep(SeriesNames, names, rows.series_id.tobytes())
    return _Published(
        rows, series_names, newest_day(context, connection), markets.market_errors(connection)
    )


def _all_figures(context: Context, connection: Connection) -> WatchedFigures:
    """Read in ranges of markets, each of which is kept until one of its markets is assessed."""
    parts = []
    for first, version in markets.figures_versions(connection, _MARKETS_A_READ).items():
        read = partial(figures.read_latest, connection, range(first, first + _MARKETS_A_READ))
        parts.append(context.keep((WatchedFigures, first), read, version))
    rows = WatchedFigures.joined(parts)
    return rows if (np.diff(rows.series_id) > 0).all() else rows[np.argsort(rows.series_id)]


def _watchlist(context: Context, connection: Connection, published: _Published) -> Watchlist:
    now = context.clock()
    return Watchlist(
        context.settings,
        current_holdings(context, connection),
        current_version(connection),
        published.figures,
        published.names,
        published.newest_day,
        _needed_days(context, now),
        published.errors,
        episodes.alerting_episodes(connection, now),
    )


def _needed_days(context: Context, now: datetime) -> dict[Timetable, int]:
    settings = context.settings

    def timetables() -> set[Timetable]:
        every = (settings.other_markets, *settings.markets.values())
        return {Timetable.of(own, settings) for own in every}

    return {each: each.needed_day(now) for each in context.keep(Timetable, timetables)}

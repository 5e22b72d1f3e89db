"""Which sources owe a settle, whether or not another source has stood in for them."""

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Flags, Indexes
from settlewatch.days import to_day
from settlewatch.portfolio.lateness import Timetable
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.settings.markets import MarketSettings
from settlewatch.store import prices, sources
from settlewatch.store.supply import Supply

FORGOTTEN_AFTER_DAYS = 31

# A source that the settings do not list is a feed once it has delivered on so many days. Until
# then it may be a history, loaded once.
_FEED_ARRIVAL_DAYS = 3


def expected_series(connection: Connection, watchlist: Watchlist) -> Flags:
    """Mark the watched series, less those that had ended long before the store's first load."""
    is_stopped = watchlist.has_status("stopped")
    if is_stopped.any() and (began := prices.first_arrival(connection)):
        ended_before = to_day(began.date()) - FORGOTTEN_AFTER_DAYS
        if watchlist.newest_day >= ended_before:
            is_history = is_stopped & (watchlist.figures.day < ended_before)
            return np.asarray(watchlist.is_watched & ~is_history)
    return watchlist.is_watched


def count_late_markets(
    connection: Connection, watchlist: Watchlist, is_expected: Flags, supply: Supply
) -> dict[str, int]:
    """Count, by source, the series that lack its due settle. `supply` covers the last month."""
    figures = watchlist.figures
    is_late = is_expected & watchlist.has_status("stale", "stopped")
    listed = {source.name.casefold() for source in watchlist.settings.sources}
    needed = _needed_days(watchlist)
    late = {}
    for source in sources.all_sources(connection):
        is_owed = is_late & (figures.source_id == source.id)
        own = supply[supply.source_id == source.id]
        if source.name.casefold() not in listed:
            own = own[own.arrival_days >= _FEED_ARRIVAL_DAYS]
        if len(own):
            at = np.searchsorted(own.market_id, figures.market_id).clip(max=len(own) - 1)
            is_supplied = is_expected & (own.market_id[at] == figures.market_id)
            is_owed |= is_supplied & (own.last_day[at] < needed)
        late[source.name] = int(is_owed.sum())
    return late


def _needed_days(watchlist: Watchlist) -> Indexes:
    settings = watchlist.settings

    def needed(market: MarketSettings) -> int:
        return watchlist.needed_days[Timetable.of(market, settings)]

    days = np.full(len(watchlist), needed(settings.other_markets))
    for at, key in watchlist.series_names.named_rows:
        days[at] = needed(settings.named_markets[key])
    return days

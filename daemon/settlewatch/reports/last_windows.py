"""Read just enough of each market's prices for the last window of each of its series."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import UNKNOWN, Flags, Indexes
from settlewatch.context import Context
from settlewatch.days import FIRST_DAY
from settlewatch.figures import WatchedFigures
from settlewatch.portfolio.history import PriceHistory, with_series
from settlewatch.portfolio.holdings import current_holdings
from settlewatch.portfolio.lateness import STOPPED_AFTER_SESSIONS, have_expired, sessions_between
from settlewatch.prices.keys import contract_keys, look_up
from settlewatch.prices.panels import read_panel
from settlewatch.series.panel import FRONT, UNKNOWN_EXPIRY
from settlewatch.store.markets import Market, StoredSeries, series_of

_DAYS_A_DATE, _SPARE_DAYS = 1.4, 10  # for weekends, and for holidays
_WIDENING = 6


def last_windows(
    context: Context, connection: Connection, markets: Sequence[Market], until: int
) -> Iterator[tuple[PriceHistory, Indexes]]:
    """Yield histories that end by `until`, each with those of its series that are ready.

    A series is ready once it has a window's dates, or all that it has ever had. Nearly all are
    after the first read, and only markets with gaps are read again from further back.
    """
    settings, holdings = context.settings, current_holdings(context, connection)
    stored, reach = series_of(connection, [market.id for market in markets]), 1
    while markets:
        widths = np.array([settings.method(market.key).model.window for market in markets])
        ends = np.minimum([market.last_day or 0 for market in markets], until)
        days = reach * (np.ceil(widths * _DAYS_A_DATE).astype(np.int64) + _SPARE_DAYS)
        since = np.maximum(ends - days, FIRST_DAY)
        from_days = dict(zip((market.id for market in markets), since.tolist(), strict=True))
        panel = read_panel(connection, settings, markets, from_days, until)
        history = with_series(holdings, markets, panel, stored.contracts())
        is_live = _is_live(history)
        lacks = _may_have_more(history, is_live, stored, widths, since) & (since > FIRST_DAY)
        yield history, np.flatnonzero(is_live & ~lacks[history.track.market])
        markets, reach = list(compress(markets, lacks)), reach * _WIDENING


def _is_live(history: PriceHistory) -> Flags:
    """A series that follows one contract ends when that expires, or falls behind its market."""
    panel, track = history.panel, history.track
    is_live = track.lengths > 0
    last = track.offsets[1:][is_live] - 1
    expiry = panel.expiry[track.row[last]]
    rows = WatchedFigures.unknown(
        len(last),
        follows=track.follows[is_live],
        day=track.day[last],
        expiry=np.where(expiry == UNKNOWN_EXPIRY, UNKNOWN, expiry),
        last_day=panel.day[panel.offsets[track.market[is_live] + 1] - 1],
    )
    is_behind = sessions_between(rows.day, rows.last_day) > STOPPED_AFTER_SESSIONS
    is_live[is_live] = (rows.follows == FRONT) | ~(is_behind | have_expired(rows, rows.last_day))
    return is_live


def _may_have_more(
    history: PriceHistory, is_live: Flags, stored: StoredSeries, widths: Indexes, since: Indexes
) -> Flags:
    """Tell for each market whether prices before `since` could complete one of its windows."""
    track, stored = history.track, stored[stored.is_watched]
    ids = np.array([market.id for market in history.markets])
    keys = contract_keys(stored.market_id, stored.follows)
    # A series that no cycle has seen may have begun at any time.
    begins = look_up(
        keys, stored.first_day, contract_keys(ids[track.market], track.follows), UNKNOWN
    )
    pending = np.array([market.pending_from for market in history.markets], float)
    begins = np.fmin(begins, pending[track.market])
    is_short = is_live & (track.lengths < widths[track.market])
    lacks = np.zeros(len(ids), np.bool_)
    lacks[track.market[is_short & (begins < since[track.market])]] = True

    is_empty = np.diff(history.panel.offsets) == 0
    at = np.flatnonzero(np.isin(stored.market_id, ids))
    earliest = np.where(np.isin(ids, stored.market_id), pending, FIRST_DAY)
    np.fmin.at(earliest, ids.searchsorted(stored.market_id[at]), stored.first_day[at])
    return np.asarray(lacks | (is_empty & (earliest < since)))

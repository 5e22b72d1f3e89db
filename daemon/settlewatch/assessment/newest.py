"""The newest windows of chosen series, worked out from the prices in memory."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.evidence import current_rooms
from settlewatch.columns import UNKNOWN, Indexes
from settlewatch.context import Context
from settlewatch.portfolio.history import recent_history
from settlewatch.portfolio.money import money
from settlewatch.portfolio.reading import market_watchlist
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.prices.keys import contract_keys, locate
from settlewatch.series.figures import fit_windows, has_window
from settlewatch.series.residuals import AssessedWindows
from settlewatch.settings.schema import Method
from settlewatch.store.markets import markets_by_id


@dataclass(frozen=True)
class NewestWindows:
    """The windows of some series that share a method."""

    places: Indexes
    """Of the series on the watchlist."""
    method: Method
    windows: AssessedWindows


def newest_windows(
    context: Context, connection: Connection, watchlist: Watchlist, places: Indexes
) -> list[NewestWindows]:
    """For the series at these places of the watchlist, less any that has no window."""
    if not len(places):
        return []
    figures = watchlist.figures[places]
    markets = markets_by_id(connection, np.unique(figures.market_id))
    history = recent_history(context, connection, markets)
    rooms = current_rooms(context, connection, markets)
    panel, track = history.panel, history.track
    keys = contract_keys(history.market_ids, track.follows)
    series, is_watched = locate(keys, contract_keys(figures.market_id, figures.follows))
    groups = defaultdict(list)
    for at in np.flatnonzero(is_watched).tolist():
        groups[context.settings.method(watchlist.keys[places[at]])].append(at)
    found = []
    for method, group in groups.items():
        entries = track.offsets[series[group] + 1] - 1
        is_long = has_window(track, entries, method.model.window)
        if is_long.any():
            fits = fit_windows(
                panel, track, entries[is_long], method.model, method.threat, whole=True
            )
            windows = fits.assessed_windows(panel.verified)
            if method.counts_evidence:
                windows = windows.within(rooms.at(history, fits.windows.rows))
            found.append(NewestWindows(places[group][is_long], method, windows))
    return found


def contracts_in_use(
    context: Context, connection: Connection, market_id: int, day: int
) -> list[int]:
    """Those whose price of a day is in one of a market's newest windows; any best check leads."""
    watchlist = market_watchlist(context, connection, market_id)
    figures = watchlist.figures
    places = np.flatnonzero(figures.day == figures.day.max(initial=UNKNOWN))
    best = figures.best_contract[places][figures.best_day[places] == day]
    groups = newest_windows(context, connection, watchlist, places)
    used = [group.windows.contract[group.windows.day == day].tolist() for group in groups]
    return [*best.tolist() * (len(places) == 1), *sorted(chain(*used))]


def residual_once_verified(
    context: Context,
    connection: Connection,
    watchlist: Watchlist,
    prices: Collection[tuple[int, int, int]],
) -> float | None:
    """The total residual exposure once these prices, each (market, contract, day), are verified."""
    total = watchlist.totals.residual_exposure
    if total is None:
        return None
    market_ids = watchlist.figures.market_id
    places = np.flatnonzero(watchlist.is_counted & np.isin(market_ids, [p[0] for p in prices]))
    for group in newest_windows(context, connection, watchlist, places):
        windows, threat = group.windows, group.method.threat
        verified = windows.verified.copy()
        for market, contract, day in prices:
            verified |= windows.holds(contract, day) & (market_ids[group.places] == market)[:, None]
        move = threat.move(windows.residual(threat, verified).loss, group.method.model.horizon)
        left = money(watchlist.value_per_point[group.places], move)
        total -= float((watchlist.residual_exposure[group.places] - left).sum())
    return max(0.0, total)

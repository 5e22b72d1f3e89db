"""Exposure figures as rows, for now or for past dates."""

import math
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import UNKNOWN
from settlewatch.context import Context
from settlewatch.contracts import contract_label
from settlewatch.days import LAST_DAY, to_date, to_day
from settlewatch.errors import NotFound
from settlewatch.figures import SHORT, WatchedFigures, known
from settlewatch.portfolio.reading import market_watchlist, read_watchlist
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.prices.lookup import find_series_market
from settlewatch.risk import FLAT, OK
from settlewatch.series.panel import Indexes
from settlewatch.series.residuals import count_checks
from settlewatch.store import checks, figures, markets

_NUMBERS = (
    "attack_size", "loss", "residual_loss", "loss_after_best", "window_loss", "fixed_loss",
    "fixed_loss_after_best",
)  # fmt: skip
_NEXT_CHECK_REASONS = ("exposure", "doubtful")
_PRESENT = (
    "residual_loss", "residual_after_best", "best_day", "best_contract", "loss_after_best",
    "next_day", "next_contract", "next_is_doubtful",
)  # fmt: skip


def select_exposures(
    context: Context, name: str | None = None, on: date | None = None, *, history: bool = False
) -> tuple[Watchlist, Indexes]:
    """A watchlist and the places on it to show: largest first, or for a history oldest first."""
    with context.store.read() as connection:
        if name is None:
            watchlist = read_watchlist(context, connection)
            places = np.arange(len(watchlist))
        else:
            watchlist = market_watchlist(
                context, connection, find_series_market(connection, name).id
            )
            places = np.array(watchlist.find(name))
        if history or on is not None:
            watchlist = _past(context, connection, watchlist, places, on, history)
            places = np.arange(len(watchlist))
    if name is not None and not len(places):
        raise NotFound(f"{name} has no prices up to {on}")
    if history:
        rows = watchlist.figures
        return watchlist, np.lexsort((rows.day, rows.follows, rows.market_id))
    watched = watchlist.by_exposure[np.isin(watchlist.by_exposure, places)]
    return watchlist, watched if name is None or len(watched) else places


def exposure_rows(watchlist: Watchlist, places: Indexes) -> list[dict[str, Any]]:
    rows, following, at = watchlist.figures[places], watchlist.next_checks[places], places.tolist()
    columns: dict[str, Sequence[Any]] = {
        "market": [watchlist.markets[place] for place in at],
        "series": [watchlist.names[place] for place in at],
        "contract": _each(rows.contract, contract_label),
        "date": _each(rows.day, to_date),
        "status": watchlist.status[places].tolist(),
        "unit": [watchlist.holdings.unit] * len(at),
        "exposure": _known(watchlist.exposure[places]),
        "residual_exposure": _known(watchlist.residual_exposure[places]),
        "best_date": _each(rows.best_day, to_date),
        "best_contract": _each(rows.best_contract, contract_label),
        **{name: _known(getattr(rows, name)) for name in _NUMBERS},
        "fixed_best_date": _each(rows.fixed_best_day, to_date),
        "value_per_point": _known(watchlist.value_per_point[places]),
        "spike_ratio": _known(watchlist.spike_ratio[places]),
        "spike_active": watchlist.spike_active[places].tolist(),
        "filled_changes": _each(rows.filled_changes, int),
        "unknown_because": [why_unknown(watchlist, place) for place in at],
        "next_check_date": _each(following.day, to_date),
        "next_check_contract": _each(following.contract, contract_label),
        "next_check_reason": _each(
            np.where(following.day == UNKNOWN, UNKNOWN, following.is_doubtful),
            _NEXT_CHECK_REASONS.__getitem__,
        ),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def why_unknown(watchlist: Watchlist, place: int) -> str | None:
    """Why a series has no exposure figure."""
    if not math.isnan(watchlist.exposure[place]):
        return None
    if watchlist.figures.status[place] != OK:
        reasons = {FLAT: "no change in the window", SHORT: "too little history"}
        market_id = int(watchlist.figures.market_id[place])
        failure = watchlist.errors.get(market_id, "its window cannot be fitted")
        return reasons.get(int(watchlist.figures.status[place]), failure)
    return watchlist.holdings.missing(
        watchlist.keys[place], not math.isnan(watchlist.positions.lots[place])
    )


def _known(values: Any) -> list[float | None]:
    return list(map(known, values.tolist()))


def _each(values: Any, convert: Any) -> list[Any]:
    converted = {value: convert(int(value)) for value in np.unique(values[values != UNKNOWN])}
    return [converted.get(value) for value in values.tolist()]


def _past(
    context: Context,
    connection: Connection,
    watchlist: Watchlist,
    places: Indexes,
    on: date | None,
    history: bool,
) -> Watchlist:
    until = LAST_DAY if on is None else to_day(on)
    if history:
        stored = figures.read_history(connection, watchlist.ids[places], until)
    else:
        stored = figures.read_as_of(connection, watchlist.ids[places], until)
    owners = np.searchsorted(watchlist.ids, stored.series_id)
    now = watchlist.figures[owners]
    newest = stored.day if history else min(until, int(np.max(watchlist.newest_day)))
    rows = WatchedFigures.unknown(
        len(stored),
        **stored.by_name(),
        **{name: getattr(now, name) for name in ("market_id", "follows", "expiry", "unit_move")},
        residual_loss=stored.loss,
        last_day=np.minimum(now.last_day, newest),
    )
    _allow_for_checks(context, connection, rows)
    rows.next_day[:], rows.next_contract[:] = rows.best_day, rows.best_contract
    # Only a series' newest date has its evidence weighed.
    is_newest = rows.day == now.day
    for name in _PRESENT:
        getattr(rows, name)[is_newest] = getattr(now, name)[is_newest]
    return watchlist.with_figures(owners, rows, newest)


def _allow_for_checks(context: Context, connection: Connection, rows: WatchedFigures) -> None:
    """Stored figures know of no checks, so rebuild the windows that may hold a verified price."""
    made = checks.active_checks(connection, np.unique(rows.market_id))
    for market in markets.markets_by_id(connection, np.unique(made["market_id"]).astype(np.int64)):
        first = made["day"][made["market_id"] == market.id].min()
        own = (rows.market_id == market.id) & (rows.status == OK) & (rows.day >= first)
        if own.any():
            _rebuild(context, connection, market, rows, np.flatnonzero(own))


def _rebuild(
    context: Context,
    connection: Connection,
    market: markets.Market,
    rows: WatchedFigures,
    places: Indexes,
) -> None:
    from settlewatch.portfolio.history import read_history
    from settlewatch.prices.keys import locate, price_keys
    from settlewatch.series.figures import describe_windows, has_window

    history = read_history(context, connection, [market], until=int(rows.day[places].max()))
    track, method = history.track, context.settings.method(market.key)
    if not len(track.day):  # the settings no longer follow any of its contracts
        return
    follows = np.repeat(track.follows, track.lengths)
    keys = price_keys(0, track.day, follows)
    order = np.argsort(keys)
    at, found = locate(keys[order], price_keys(0, rows.day[places], rows.follows[places]))
    found &= has_window(track, order[at], method.model.window)
    entries, places = order[at][found], places[found]
    windows = describe_windows(
        history.panel, track, entries, history.panel.verified, method.model, method.threat
    )
    count_checks(rows, places, windows, method.threat)

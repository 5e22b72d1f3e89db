"""Exposure figures as rows, for now or for past dates."""

import math
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
from sqlalchemy import Connection

from settlewatch.contracts import contract_label
from settlewatch.days import LAST_DAY, to_date, to_day
from settlewatch.errors import NotFound
from settlewatch.monitor.desk import Desk
from settlewatch.monitor.lookup import find_series_market
from settlewatch.monitor.standing.board import Board
from settlewatch.monitor.standing.boards import market_board, read_board
from settlewatch.risk import FLAT, OK
from settlewatch.series.panel import Indexes
from settlewatch.series.records import FIGURES, SHORT, count_checks, known
from settlewatch.store import checks, figures, markets
from settlewatch.store.bulk import Records, record_type

_NUMBERS = (
    "attack_size", "loss", "residual_loss", "loss_after_best", "window_loss", "fixed_loss",
    "fixed_loss_after_best",
)  # fmt: skip


def select_exposures(
    desk: Desk, name: str | None = None, on: date | None = None, *, history: bool = False
) -> tuple[Board, Indexes]:
    """A board and the places on it to show: largest first, or for a history oldest first."""
    with desk.store.read() as connection:
        if name is None:
            board = read_board(desk, connection)
            places = np.arange(len(board))
        else:
            board = market_board(desk, connection, find_series_market(connection, name).id)
            places = np.array(board.find(name))
        if history or on is not None:
            board = _past(desk, connection, board, places, on, history)
            places = np.arange(len(board))
    if name is not None and not len(places):
        raise NotFound(f"{name} has no prices up to {on}")
    if history:
        return board, np.lexsort([board.figures[key] for key in ("day", "follows", "market_id")])
    watched = board.by_exposure[np.isin(board.by_exposure, places)]
    return board, watched if name is None or len(watched) else places


def exposure_rows(board: Board, places: Indexes) -> list[dict[str, Any]]:
    rows, at = board.figures[places], places.tolist()
    columns: dict[str, Sequence[Any]] = {
        "market": [board.markets[place] for place in at],
        "series": [board.names[place] for place in at],
        "contract": _each(rows["contract"], contract_label),
        "date": _each(rows["day"], to_date),
        "status": board.status[places].tolist(),
        "unit": [board.holdings.unit] * len(at),
        "exposure": _known(board.exposure[places]),
        "residual_exposure": _known(board.residual_exposure[places]),
        "best_date": _each(rows["best_day"], to_date),
        "best_contract": _each(rows["best_contract"], contract_label),
        **{name: _known(rows[name]) for name in _NUMBERS},
        "fixed_best_date": _each(rows["fixed_best_day"], to_date),
        "value_per_point": _known(board.value_per_point[places]),
        "spike_ratio": _known(board.spike_ratio[places]),
        "spike_active": board.spike_active[places].tolist(),
        "filled_changes": _each(rows["filled_changes"], int),
        "unknown_because": [why_unknown(board, place) for place in at],
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def why_unknown(board: Board, place: int) -> str | None:
    """Why a series has no exposure figure."""
    if not math.isnan(board.exposure[place]):
        return None
    if board.figures["status"][place] != OK:
        reasons = {FLAT: "no change in the window", SHORT: "too little history"}
        market_id = int(board.figures["market_id"][place])
        failure = board.errors.get(market_id, "its window cannot be fitted")
        return reasons.get(int(board.figures["status"][place]), failure)
    return board.holdings.missing(board.keys[place], board.follows[place])


def _known(values: Any) -> list[float | None]:
    return list(map(known, values.tolist()))


def _each(values: Any, convert: Any) -> list[Any]:
    converted = {value: convert(int(value)) for value in np.unique(values[~np.isnan(values)])}
    return [converted.get(value) for value in values.tolist()]


def _past(
    desk: Desk,
    connection: Connection,
    board: Board,
    places: Indexes,
    on: date | None,
    history: bool,
) -> Board:
    until = LAST_DAY if on is None else to_day(on)
    if history:
        stored = figures.read_history(connection, board.ids[places], until)
    else:
        stored = figures.read_as_of(connection, board.ids[places], until)
    owners = np.searchsorted(board.ids, stored["series_id"])
    names = board.figures.dtype.names or ()
    rows = np.full(len(stored) * len(names), np.nan).view(record_type(*names))
    for name in ("series_id", "market_id", "follows", "last_day", "expiry", "unit_move"):
        rows[name] = board.figures[name][owners]
    for name in FIGURES.names or ():
        rows[name] = stored[name]
    rows["residual_loss"] = rows["loss"]
    newest = rows["day"].copy() if history else min(until, int(np.max(board.newest_day)))
    rows["last_day"] = np.minimum(rows["last_day"], newest)
    _allow_for_checks(desk, connection, rows)
    return board.with_figures(owners, rows, newest)


def _allow_for_checks(desk: Desk, connection: Connection, rows: Records) -> None:
    """Stored figures know of no checks, so rebuild the windows that may hold a verified price."""
    made = checks.active_checks(connection, np.unique(rows["market_id"]).astype(np.int64))
    for market in markets.markets_by_id(connection, np.unique(made["market_id"]).astype(np.int64)):
        first = made["day"][made["market_id"] == market.id].min()
        own = (rows["market_id"] == market.id) & (rows["status"] == OK) & (rows["day"] >= first)
        if own.any():
            _rebuild(desk, connection, market, rows, np.flatnonzero(own))


def _rebuild(
    desk: Desk, connection: Connection, market: markets.Market, rows: Records, places: Indexes
) -> None:
    from settlewatch.monitor.pricing.keys import locate, price_keys
    from settlewatch.monitor.pricing.layout import read_layout
    from settlewatch.series.figures import describe_windows, has_window

    layout = read_layout(connection, desk.settings, [market], until=int(rows["day"][places].max()))
    track, method = layout.track, desk.settings.method(market.key)
    if not len(track.day):  # the settings no longer follow any of its contracts
        return
    follows = np.repeat(track.follows, track.lengths)
    keys = price_keys(0, track.day, follows)
    order = np.argsort(keys)
    at, found = locate(keys[order], price_keys(0, rows["day"][places], rows["follows"][places]))
    found &= has_window(track, order[at], method.model.window)
    entries, places = order[at][found], places[found]
    windows = describe_windows(
        layout.panel, track, entries, layout.verified, method.model, method.threat
    )
    count_checks(rows, places, windows, method.threat)

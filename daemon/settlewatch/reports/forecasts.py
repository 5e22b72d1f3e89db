"""Every series' forecast with its worst-case band, worked out from the prices in force."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypedDict

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Flags, Indexes
from settlewatch.context import Context
from settlewatch.contracts import contract_label, series_name
from settlewatch.days import LAST_DAY, to_date, to_day
from settlewatch.errors import NotFound
from settlewatch.figures import SHORT
from settlewatch.portfolio.history import PriceHistory
from settlewatch.prices.lookup import find_series_market
from settlewatch.reports.last_windows import last_windows
from settlewatch.reports.off_scale import Settles
from settlewatch.reports.price_states import SuspectFinder
from settlewatch.risk import EXPLOSIVE, FAILED, FLAT, OK, assess
from settlewatch.series.windows import build_windows
from settlewatch.settings.schema import Method
from settlewatch.store.markets import Market, all_markets

_SUSPECT = -1
_STATUSES = {
    OK: "ok", _SUSPECT: "suspect", FLAT: "flat", SHORT: "short", FAILED: "failed",
    EXPLOSIVE: "explosive",
}  # fmt: skip
_MARKETS_AT_ONCE = 10_000


class ForecastRow(TypedDict):
    """One step of one series' forecast, made from its prices up to `date`."""

    market: str
    series: str
    date: dt.date
    step: int
    forecast: float | None
    worst_low: float | None
    worst_high: float | None
    contract: str | None
    status: str


@dataclass(frozen=True)
class _Forecast:
    market: Market
    follows: int
    day: int
    contract: int
    status: str
    steps: Sequence[Sequence[float | None]]
    """Each has the forecast and the two ends of its band."""


def forecast_rows(
    context: Context, name: str | None = None, on: dt.date | None = None
) -> Iterator[ForecastRow]:
    """Yield each series' steps from its last trade date up to `on`, in the order of `prices`."""
    until, date_of, label = to_day(on) if on else LAST_DAY, cache(to_date), cache(contract_label)
    for found in _chosen(context, name, until):
        series = series_name(found.market.name, found.follows)
        for step, (forecast, low, high) in enumerate(found.steps, 1):
            yield {
                "market": found.market.name,
                "series": series,
                "date": date_of(found.day),
                "step": step,
                "forecast": forecast,
                "worst_low": low,
                "worst_high": high,
                "contract": label(found.contract),
                "status": found.status,
            }


def _chosen(context: Context, name: str | None, until: int) -> Iterator[_Forecast]:
    if name is not None:
        yield from _named(context, name, until)
        return
    with context.store.read() as connection:
        retired = set(context.settings.retired_markets)
        markets = [market for market in all_markets(connection) if market.key not in retired]
        for begin in range(0, len(markets), _MARKETS_AT_ONCE):
            batch = markets[begin : begin + _MARKETS_AT_ONCE]
            yield from _forecasts(context, connection, batch, until)


def _named(context: Context, name: str, until: int) -> list[_Forecast]:
    wanted = name.strip().casefold()
    with context.store.read() as connection:
        market = find_series_market(connection, name)
        found = _forecasts(context, connection, [market], until)
    if wanted != market.key:
        found = [f for f in found if series_name(market.name, f.follows).casefold() == wanted]
    if not found:
        when = f" on {to_date(until)}" if until < LAST_DAY else ""
        raise NotFound(f"no watched series {name[:100]!r} has prices{when}")
    return found


def _forecasts(
    context: Context, connection: Connection, markets: Sequence[Market], until: int
) -> list[_Forecast]:
    found = [
        forecast
        for history, series in last_windows(context, connection, markets, until)
        for forecast in _assessed(context, connection, history, series)
    ]
    return sorted(found, key=lambda each: (each.market.id, each.follows))


def _assessed(
    context: Context, connection: Connection, history: PriceHistory, series: Indexes
) -> Iterator[_Forecast]:
    panel, track, groups = history.panel, history.track, defaultdict(list)
    owners = np.repeat([market.id for market in history.markets], np.diff(panel.offsets))
    day, contract = panel.day.astype(np.int64), panel.contract.astype(np.int64)
    settles = Settles(owners, day, contract, panel.settle, panel.checked)
    is_suspect = SuspectFinder(connection, context.settings).suspects(settles)
    for at, market in zip(series.tolist(), track.market[series].tolist(), strict=True):
        groups[context.settings.method(history.markets[market].key)].append(at)
    for method, group in groups.items():
        own = np.array(group)
        last = track.offsets[own + 1] - 1
        yield from map(
            _Forecast,
            [history.markets[market] for market in track.market[own].tolist()],
            track.follows[own].tolist(),
            track.day[last].tolist(),
            panel.contract[track.row[last]].tolist(),
            *_bands(history, own, method, is_suspect),
        )


def _bands(
    history: PriceHistory, series: Indexes, method: Method, is_suspect: Flags
) -> tuple[list[str], list[list[list[float | None]]]]:
    """Return each series' status, and its steps' forecasts and bands."""
    track, model = history.track, method.model
    status, steps = np.full(len(series), SHORT), np.full((len(series), model.horizon, 3), np.nan)
    is_long = track.lengths[series] >= model.window
    if is_long.any():
        last = track.offsets[series[is_long] + 1] - 1
        windows = build_windows(history.panel, track, last, model.window)
        found = assess(windows.values, model, method.threat, windows.splice, keep_forecast=True)
        middle, half = found.forecast, found.half_width
        assert middle is not None and half is not None
        steps[is_long] = np.stack((middle, middle - half, middle + half), axis=-1)
        has_suspect = (is_suspect[windows.rows] & (windows.rows >= 0)).any(axis=1)
        has_forecast = np.isin(found.status, (OK, FLAT))
        status[is_long] = np.where(has_suspect & has_forecast, _SUSPECT, found.status)
    known = steps.astype(object)
    known[np.isnan(steps)] = None
    return [_STATUSES[code] for code in status.tolist()], known.tolist()

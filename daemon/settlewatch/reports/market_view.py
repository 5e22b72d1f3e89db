"""All that a series' page shows. Nothing here writes."""

import math
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import numpy as np

from settlewatch.analysis.explain import Explanation, explain, explanation_row
from settlewatch.analysis.history import series_window
from settlewatch.columns import UNKNOWN, Floats
from settlewatch.context import Context
from settlewatch.contracts import contract_label
from settlewatch.days import to_date
from settlewatch.errors import NotFound, TooLittleEvidence
from settlewatch.figures import known
from settlewatch.plan.items import OVERFLOW
from settlewatch.portfolio.reading import market_watchlist
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.prices.lookup import find_series_market
from settlewatch.reports.daylist import market_items
from settlewatch.reports.exposures import exposure_rows, select_exposures
from settlewatch.reports.item_rows import ItemRow, is_suspect
from settlewatch.reports.spike_cause import SpikeCause, spike_cause
from settlewatch.reports.window_prices import (
    DatedContract,
    SeriesPrice,
    market_prices,
    window_prices,
)

_RECENT = timedelta(days=45)


@dataclass(frozen=True)
class WindowRow:
    """One price of the table, with its place in the chart and what verifying it would do."""

    price: SeriesPrice
    is_suspect: bool
    is_roll: bool = False
    """The window joins this contract to another on this date."""
    position: int = 0
    window_value: float = math.nan
    exposure_after: float | None = None
    cut: float | None = None
    """The share of the residual exposure that a check would remove."""


@dataclass(frozen=True)
class NextCheck:
    """The price of a series that is most worth verifying now."""

    price: DatedContract
    is_doubtful: bool
    """The evidence speaks against it. Otherwise it is the one that cuts the exposure most."""


@dataclass(frozen=True)
class MarketView:
    figures: dict[str, Any]
    """The series' row of `exposure --format json`."""
    siblings: list[str]
    """The names of all the market's watched series."""
    listed: list[ItemRow]
    overflow: list[ItemRow]
    """The market's items on the current list, and those that the budget has no room for."""
    explanation: Explanation | None
    unchecked_shift: Floats | None
    """How far the worst errors would move each forecast day with no check and no evidence."""
    rows: list[WindowRow]
    """The prices of the window, or without one the recent prices, oldest first."""
    next_check: NextCheck | None
    spike: SpikeCause | None
    limit: float | None
    is_over_limit: bool
    history: Watchlist
    """A row for each assessed date."""


def market_view(context: Context, name: str) -> MarketView:
    with context.store.read() as connection:
        market = find_series_market(connection, name)
        watchlist = market_watchlist(context, connection, market.id)
        items = market_items(context, connection, market.id)
    place = watchlist.find_one(name)
    [figures] = exposure_rows(watchlist, np.array([place]))
    suspects = {DatedContract(item["date"], item["contract"]) for item in items if is_suspect(item)}
    if explanation := _explained(context, figures):
        rows = _window_rows(context, explanation, suspects)
    else:
        rows = _recent_rows(context, figures, suspects)
    return MarketView(
        figures=figures,
        siblings=[watchlist.names[at] for at in np.flatnonzero(watchlist.is_watched)],
        listed=[item for item in items if item["state"] != OVERFLOW],
        overflow=[item for item in items if item["state"] == OVERFLOW],
        explanation=explanation,
        unchecked_shift=None if explanation is None else _unchecked_shift(explanation),
        rows=rows,
        next_check=_next_check(watchlist, place),
        spike=spike_cause(context, watchlist, place, [row.price for row in rows]),
        limit=known(watchlist.residual_limit[place]),
        is_over_limit=bool(watchlist.is_over_limit[place]),
        history=select_exposures(context, figures["series"], history=True)[0],
    )


def _explained(context: Context, figures: dict[str, Any]) -> Explanation | None:
    if figures["loss"] is None:
        return None
    try:
        return explain(series_window(context, figures["series"], figures["date"]))
    except (NotFound, TooLittleEvidence):  # its prices or settings changed since it was assessed
        return None


def _unchecked_shift(explanation: Explanation) -> Floats:
    window = explanation.window
    unchecked, no_limit = np.zeros_like(window.verified), np.full_like(window.room, np.nan)
    explanation = explain(replace(window, verified=unchecked, room=no_limit))
    return explanation.attacked_forecast - explanation.forecast


def _window_rows(
    context: Context, explanation: Explanation, suspects: set[DatedContract]
) -> list[WindowRow]:
    window, rows = explanation.window, list[WindowRow]()
    prices, figures = window_prices(context, window), explanation_row(explanation)["prices"]
    for price, own, position in zip(prices, figures, window.price_positions.tolist(), strict=True):
        if price is None:
            continue
        is_roll = bool(rows) and rows[-1].price.date == price.date
        after = own["window_value"], own["exposure_after"], own["exposure_cut"]
        rows.append(
            WindowRow(price, price.is_flagged or price.key in suspects, is_roll, position, *after)
        )
    return rows


def _recent_rows(
    context: Context, figures: dict[str, Any], suspects: set[DatedContract]
) -> list[WindowRow]:
    last: date = figures["date"]
    prices = market_prices(context, figures["market"], last - _RECENT, last).values()
    own = (price for price in prices if figures["contract"] in (None, price.contract))
    return [WindowRow(price, price.is_flagged or price.key in suspects) for price in own]


def _next_check(watchlist: Watchlist, place: int) -> NextCheck | None:
    own = watchlist.next_checks
    if own.day[place] == UNKNOWN:
        return None
    price = DatedContract(to_date(own.day[place]), contract_label(int(own.contract[place])))
    return NextCheck(price, bool(own.is_doubtful[place]))

"""All that is known about one series, and about one price. Nothing here writes."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import numpy as np

from settlewatch.analysis.explain import Explanation, explain, explanation_row
from settlewatch.analysis.history import series_window
from settlewatch.checks.audit import audit_rows
from settlewatch.context import Context
from settlewatch.contracts import NO_CONTRACT, contract_code, contract_label, series_name
from settlewatch.days import to_date, to_day
from settlewatch.errors import NotFound, TooLittleEvidence
from settlewatch.plan.items import WAITING
from settlewatch.portfolio.reading import market_watchlist
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.prices.lookup import find_market, find_series_market
from settlewatch.prices.quotes import previous_settle, price_rows, revision_rows
from settlewatch.reports.daylist import market_items
from settlewatch.reports.exposures import exposure_rows, select_exposures
from settlewatch.series.panel import Floats
from settlewatch.store import checks
from settlewatch.store.markets import AnyRow

Row = dict[str, Any]

_RECENT = timedelta(days=45)


@dataclass(frozen=True)
class MarketView:
    figures: Row
    siblings: list[str]
    """The names of all the market's watched series."""
    items: list[Row]
    """What the newest list has about the market."""
    explanation: Explanation | None
    unchecked_shift: Floats | None
    """How far the worst errors would move each forecast day if nothing were verified."""
    prices: list[Row]
    """Those of the window, or without one the recent ones, oldest first."""
    history: Watchlist
    """A row for each assessed date."""


@dataclass(frozen=True)
class PriceView:
    price: Row
    """Its settle is None if it is missing."""
    previous: float | None
    suspicion: str | None
    """Why it looks wrong, if it does."""
    contracts: list[str | None]
    """All that have a price on this date."""
    revisions: list[Row]
    standing: list[AnyRow]
    """Its checks that are in force or proposed."""
    trail: list[Row]


def market_view(context: Context, name: str) -> MarketView:
    with context.store.read() as connection:
        market = find_series_market(connection, name)
        watchlist = market_watchlist(context, connection, market.id)
        items = market_items(context, connection, market.id)
    place = watchlist.find_one(name)
    [figures] = exposure_rows(watchlist, np.array([place]))
    explanation = _explained(context, figures)
    history, _ = select_exposures(context, figures["series"], history=True)
    return MarketView(
        figures,
        [watchlist.names[at] for at in np.flatnonzero(watchlist.is_watched)],
        items,
        explanation,
        None if explanation is None else _unchecked_shift(explanation),
        _prices(context, figures, explanation, items),
        history,
    )


def price_view(context: Context, name: str, on: date, contract: str | None) -> PriceView:
    """By default the earliest contract that has a price on that date."""
    quotes = {row["contract"]: row for row in price_rows(context, name, on, on)}
    chosen = contract or next(iter(quotes), None)
    code = contract_code(chosen) if chosen else NO_CONTRACT
    label, day = contract_label(code), to_day(on)
    with context.store.read() as connection:
        market = find_market(connection, name)
        previous = previous_settle(connection, context.settings, market.id, code, day)
        key = checks.PriceKey(market.id, code, day)
        made = checks.checks_of_prices(connection, [key])[key]
        items = market_items(context, connection, market.id)
    if label not in quotes and previous is None and not made:
        raise NotFound(f"{series_name(market.name, code)} has no price on {on}")
    missing = {"market": market.name, "contract": label, "date": on, "settle": None}
    return PriceView(
        quotes.get(label, missing | {"source": None, "verified": False}),
        previous,
        _suspicions(items).get((on, label)),
        list(quotes),
        [row for row in revision_rows(context, name, on, on) if row["contract"] == label],
        [check for check in made if check.state in (checks.ACTIVE, checks.PROPOSED)],
        [row for row in audit_rows(context, name) if (row["date"], row["contract"]) == (on, label)],
    )


def _explained(context: Context, figures: Row) -> Explanation | None:
    if figures["loss"] is None:
        return None
    try:
        return explain(series_window(context, figures["series"], figures["date"]))
    except (NotFound, TooLittleEvidence):  # its prices or settings changed since it was assessed
        return None


def _unchecked_shift(explanation: Explanation) -> Floats:
    window = explanation.window
    if window.verified.any():
        explanation = explain(replace(window, verified=np.zeros_like(window.verified)))
    return explanation.attacked_forecast - explanation.forecast


def _prices(
    context: Context, figures: Row, explanation: Explanation | None, items: list[Row]
) -> list[Row]:
    market, last = figures["market"], figures["date"]
    first = last - _RECENT if explanation is None else to_date(explanation.window.days[0])
    stored = {_key(row): row for row in price_rows(context, market, first, last)}
    if explanation is None:
        rows = [row for row in stored.values() if figures["contract"] in (None, row["contract"])]
    else:
        rows = [row | {"cut": _cut(row)} for row in explanation_row(explanation)["prices"]]
    delivered = defaultdict(list)
    for row in revision_rows(context, market, first, last):
        delivered[_key(row)].append(row)
    suspects = _suspicions(items)
    return [
        {"market": market, "source": None, **stored.get(_key(row), {}), **row}
        | {
            "suspect": _key(row) in suspects,
            "other_values": [d for d in delivered[_key(row)] if d["settle"] != row["settle"]],
        }
        for row in rows
    ]


def _suspicions(items: list[Row]) -> dict[tuple[date, str | None], str]:
    unsettled = (item for item in items if item["state"] in (*WAITING, "proposed"))
    return {_key(item): item["detail"] for item in unsettled if item["reason"] == "suspect"}


def _cut(row: Row) -> float | None:
    """The share of the exposure that a check removes. Exposure goes with the root of the loss."""
    return None if row["loss_cut"] is None else 1 - math.sqrt(1 - row["loss_cut"])


def _key(row: Row) -> tuple[date, str | None]:
    return row["date"], row["contract"]

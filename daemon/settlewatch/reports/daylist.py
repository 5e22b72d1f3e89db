"""A working day's list as people see it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from operator import itemgetter
from typing import Any

import numpy as np
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import contract_label, series_name
from settlewatch.days import to_date, to_day
from settlewatch.plan import items
from settlewatch.portfolio.reading import read_watchlist
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.prices.in_force import prices_in_force
from settlewatch.risk import residual
from settlewatch.series.records import is_price, unpack_window
from settlewatch.store import checks, figures, markets, plans
from settlewatch.store.markets import AnyRow

_LISTS_OFFERED = 12
_GROSS, _GROSS_NAMED = ("conflict", "factor", "sign"), 3


@dataclass(frozen=True)
class DayList:
    day: date
    issued_at: datetime
    budget: int
    unit: str
    items: list[dict[str, Any]]
    overflow: list[dict[str, Any]]
    """The suspect prices that the budget has no room for, or the first thousand of them."""
    overflow_count: int
    gross_overflow: list[dict[str, Any]]
    """The first few of them that are almost surely wrong, which a finished list must not hide."""
    signed_by: str | None
    signed_at: datetime | None

    @property
    def open_items(self) -> list[dict[str, Any]]:
        return [row for row in self.items if row["state"] == items.OPEN]


def read_list(
    context: Context, day: date | None = None, *, overflow: bool = True
) -> DayList | None:
    """The list of a working day, by default the newest. The overflow is listed on request."""
    with context.store.read() as connection:
        return stored_list(context, connection, day, overflow=overflow)


def stored_list(
    context: Context, connection: Connection, day: date | None = None, *, overflow: bool = True
) -> DayList | None:
    plan = plans.find_plan(connection, None if day is None else to_day(day))
    if plan is None:
        return None
    found = plans.items_of(connection, plan.day, but="" if overflow else items.OVERFLOW)
    rows = _rows(context, connection, plan, found)
    gross = plans.first_items(connection, plan.day, items.OVERFLOW, _GROSS, _GROSS_NAMED)
    return DayList(
        to_date(plan.day),
        plan.issued_at.astimezone(context.settings.zone),
        plan.budget,
        plan.unit,
        [row for row in rows if row["state"] != items.OVERFLOW],
        [row for row in rows if row["state"] == items.OVERFLOW],
        plans.count_items(connection, plan.day, items.OVERFLOW) + plan.overflow,
        [_row(context, plan, item, None) for item in gross],
        plan.signed_by,
        plan.signed_at and plan.signed_at.astimezone(context.settings.zone),
    )


def market_items(context: Context, connection: Connection, market_id: int) -> list[dict[str, Any]]:
    """One market's items on the newest list, and beyond its budget."""
    plan = plans.find_plan(connection)
    if plan is None:
        return []
    return _rows(context, connection, plan, plans.items_of_market(connection, plan.day, market_id))


def residual_once_done(context: Context) -> float | None:
    """The total residual exposure that is left if every open item is confirmed."""
    with context.store.read() as connection:
        watchlist, plan = read_watchlist(context, connection), plans.find_plan(connection)
        if plan is None or watchlist.totals.residual_exposure is None:
            return watchlist.totals.residual_exposure
        waiting = defaultdict(list)
        for item in plans.items_of(connection, plan.day, but=items.OVERFLOW):
            if item.state == items.OPEN:
                waiting[item.series_id].append(item)
        windows = figures.read_windows(connection, waiting)
    removed = sum(
        _removed(watchlist, series, data, waiting[series]) for series, data in windows.items()
    )
    return max(0.0, watchlist.totals.residual_exposure - removed)


def at_current_prices(context: Context, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Waiting items with the price in force, and as `listed_settle` the one they were listed with.

    Only a cycle renews an item, and a check of an outdated price is refused.
    """
    waiting = sorted((row for row in rows if row["state"] in items.WAITING), key=itemgetter("date"))
    if not waiting:
        return rows
    firsts = {row["market"]: to_day(row["date"]) for row in reversed(waiting)}
    with context.store.read() as connection:
        known = markets.find_markets(connection, firsts).values()
        names = {market.id: market.name for market in known}
        from_days = {market: firsts[name] for market, name in names.items()}
        found = prices_in_force(
            connection, context.settings, from_days, to_day(waiting[-1]["date"])
        )
    settles = {
        (names[market], to_date(int(day)), contract_label(int(contract))): settle
        for market, day, contract, settle, _ in found.rows.tolist()
    }
    price_of = itemgetter("market", "date", "contract")
    return [
        row | {"settle": settles.get(price_of(row)), "listed_settle": row["settle"]}
        if row["state"] in items.WAITING
        else row
        for row in rows
    ]


def recent_list_days(context: Context) -> list[date]:
    """Newest first."""
    with context.store.read() as connection:
        return [to_date(day) for day in plans.plan_days(connection, _LISTS_OFFERED)]


def _removed(watchlist: Watchlist, series_id: int, data: bytes, waiting: list[AnyRow]) -> float:
    place, window = watchlist.place_of(series_id), unpack_window(data)[0]
    if place is None or not watchlist.is_counted[place]:
        return 0.0
    method = watchlist.settings.method(watchlist.keys[place])
    threat, horizon = method.threat, method.model.horizon
    if window["shape"][0] != horizon:  # made under other settings, and about to be redone
        return 0.0
    listed = [is_price(window, item.contract, item.day) for item in waiting]
    verified = window["verified"] | np.any(listed, axis=0)
    left = residual(window["sensitivity"], verified, window["attack_size"], threat).loss
    after = watchlist.value_per_point[place] * threat.move(left, horizon)
    return float(watchlist.residual_exposure[place] - after)


def _rows(
    context: Context, connection: Connection, plan: AnyRow, found: Sequence[AnyRow]
) -> list[dict[str, Any]]:
    made = checks.checks_of_items(connection, [i.id for i in found if i.state in items.DONE])
    return [_row(context, plan, item, made.get(item.id)) for item in found]


def _row(context: Context, plan: AnyRow, item: AnyRow, check: AnyRow | None) -> dict[str, Any]:
    zone = context.settings.zone
    return {
        "rank": item.rank,
        "market": item.market,
        "contract": contract_label(item.contract),
        "date": to_date(item.day),
        "settle": item.settle,
        "reason": item.reason,
        "detail": item.detail,
        "state": item.state,
        "stake": item.stake,
        "removes": item.removes,
        "unit": plan.unit,
        "id": item.id,
        "series": series_name(item.market, item.follows),
        "source": item.source,
        "previous_settle": item.previous_settle,
        "second_source": item.second_source,
        "second_settle": item.second_settle,
        "fault": item.fault,
        "expected": item.expected,
        "probability": item.probability,
        "exposure": item.exposure,
        "residual_exposure": item.residual_exposure,
        "list_date": to_date(plan.day),
        "first_listed": to_date(item.first_listed),
        "check_id": check and check.id,
        "checked_settle": check and check.settle,
        "done_by": item.done_by,
        "approved_by": item.approved_by,
        "done_at": item.done_at and item.done_at.astimezone(zone),
        "note": item.note,
        "signed_by": plan.signed_by,
        "signed_at": plan.signed_at and plan.signed_at.astimezone(zone),
    }

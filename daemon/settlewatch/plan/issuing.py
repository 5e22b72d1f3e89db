"""When the day's list is issued, rebuilt or added to."""

import hashlib
import json
import logging
from datetime import date, datetime, timedelta
from enum import Enum, auto

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.newest import newest_windows
from settlewatch.context import Context
from settlewatch.days import to_date, to_day
from settlewatch.plan import items
from settlewatch.plan.choice.worklist import SPOT
from settlewatch.plan.revising import draft, price_of
from settlewatch.plan.threshold import PlacedBand, place_band
from settlewatch.portfolio.reading import read_watchlist
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.settings.plan import WEEKDAYS
from settlewatch.store import plans, prices
from settlewatch.store.database import current_version, raise_version
from settlewatch.store.plans import Item, Plan

log = logging.getLogger(__name__)

# The settings that can change which items are best.
_BASIS = {
    "plan", "model", "attack", "markets", "market_defaults", "positions", "point_values",
    "currency", "exchange_rates",
}  # fmt: skip


class _Step(Enum):
    ISSUE = auto()
    REBUILD = auto()
    ADD_SUSPECTS = auto()


def update_plan(context: Context, *, once: bool = False) -> None:
    with context.store.read() as connection:
        watchlist, plan = read_watchlist(context, connection), plans.find_plan(connection)
        step = _next_step(context, connection, watchlist, plan, once)
        if step is None:
            return
        holds = plan is not None and plan.settings == _settings_digest(context)
        last = PlacedBand.from_text(plan.band) if plan and holds else None
        band = (
            last
            if last and step is _Step.ADD_SUSPECTS
            else place_band(context, connection, watchlist, last)
        )
    with context.store.write() as connection:
        watchlist = read_watchlist(context, connection)
        if plan is None or step is _Step.ISSUE:
            day = _issue(context, connection, watchlist, band, plan)
        else:
            day = plan.day
            _revise(context, connection, watchlist, band, plan, afresh=step is _Step.REBUILD)
        raise_version(connection)
        plans.change_plan(connection, day, version=current_version(connection))


def _next_step(
    context: Context, connection: Connection, watchlist: Watchlist, plan: Plan | None, once: bool
) -> _Step | None:
    """Before the hour of issue, and on days off, the daemon leaves the last list standing."""
    if not watchlist.is_watched.any():
        return None
    due = context.local_now() if once else _last_issue_time(context)
    if plan is None or to_date(plan.day) < due.date():
        return _Step.ISSUE
    if _is_outdated(context, plan):
        return _Step.REBUILD
    basis = prices.last_delivery(connection), watchlist.holdings.digest
    if once and basis != (plan.last_delivery, plan.holdings):
        return _Step.REBUILD
    return None if plan.version == watchlist.version else _Step.ADD_SUSPECTS


def _is_outdated(context: Context, plan: Plan) -> bool:
    """It was made before the hour of issue, or under other settings."""
    return bool(
        plan.issued_at < _last_issue_time(context) or plan.settings != _settings_digest(context)
    )


def _last_issue_time(context: Context) -> datetime:
    now, own = context.local_now(), context.settings.plan
    # As instants, since the clocks may skip or repeat the time of issue.
    is_ahead = datetime.combine(now, own.issue_at, now.tzinfo).timestamp() > now.timestamp()
    day: date = now.date() - timedelta(days=is_ahead)
    while WEEKDAYS[day.weekday()] not in own.working_days or day in own.holidays:
        day -= timedelta(days=1)
    return datetime.combine(day, own.issue_at, context.settings.zone)


def _settings_digest(context: Context) -> str:
    if "plan settings" not in context.remembered:
        chosen = context.settings.model_dump(include=_BASIS, exclude_defaults=True, warnings=False)
        text = json.dumps(
            chosen, default=lambda v: sorted(v) if isinstance(v, frozenset) else str(v)
        )
        context.remembered["plan settings"] = hashlib.sha256(text.encode()).hexdigest()[:16]
    return str(context.remembered["plan settings"])


def _basis(
    context: Context, connection: Connection, watchlist: Watchlist, band: PlacedBand
) -> dict[str, object]:
    return {
        "budget": context.settings.plan.budget,
        "unit": watchlist.holdings.unit,
        "last_delivery": prices.last_delivery(connection),
        "settings": _settings_digest(context),
        "holdings": watchlist.holdings.digest,
        "band": band.text,
    }


def _issue(
    context: Context,
    connection: Connection,
    watchlist: Watchlist,
    band: PlacedBand,
    previous: Plan | None,
) -> int:
    day, basis = to_day(context.local_now().date()), _basis(context, connection, watchlist, band)
    plans.add_plan(connection, day=day, issued_at=context.clock(), overflow=0, version=0, **basis)
    unfinished = [
        item
        for item in (plans.items_of(connection, previous.day) if previous else ())
        if item.state in (items.OPEN, items.DEFERRED)
    ]
    draws = [item for item in unfinished if item.reason == SPOT]
    draws = [item for item in draws if _still_counts(context, connection, watchlist, item)]
    plans.copy_items(connection, [item.id for item in draws[: context.settings.plan.budget]], day)

    if previous:
        _forget_other_unit(connection, watchlist, previous, day)
    first_listed = {price_of(item): item.first_listed for item in unfinished}
    carried = {item.id for item in plans.items_of(connection, day)}
    beyond = draft(
        context,
        connection,
        watchlist,
        day,
        band.band,
        context.clock(),
        afresh=True,
        kept_draws=carried,
        first_listed=first_listed,
    )
    plans.change_plan(connection, day, overflow=beyond)
    listed = {price_of(i): i.id for i in plans.items_of(connection, day) if i.state == items.OPEN}
    for item in unfinished:
        _hand_over(connection, item, listed.get(price_of(item)))
    log.info(
        "Issued the list of %s, with %d items",
        to_date(day),
        len(listed),
        extra={"event": "list_issued"},
    )
    return day


def _hand_over(connection: Connection, item: Item, successor: int | None) -> None:
    """Close an unfinished item of the last list. If it is listed again, its note goes with it."""
    note = item.note
    if item.state == items.DEFERRED:
        note = f"Deferred by {item.done_by} on {to_date(item.plan_day)}: {item.note}"
    else:
        plans.change_item(connection, item.id, state=items.CARRIED if successor else items.LAPSED)
    if successor and note:
        plans.change_item(connection, successor, note=note)


def _still_counts(
    context: Context, connection: Connection, watchlist: Watchlist, item: Item
) -> bool:
    """A spot check that was not made stays, or skipping one would be a way to make a price safe."""
    place = watchlist.place_of(item.series_id)
    if place is None or not watchlist.is_planned[place]:
        return False
    groups = newest_windows(context, connection, watchlist, np.array([place]))
    return any(
        np.any(g.windows.holds(item.contract, item.day) & ~g.windows.verified) for g in groups
    )


def _revise(
    context: Context,
    connection: Connection,
    watchlist: Watchlist,
    band: PlacedBand,
    plan: Plan,
    *,
    afresh: bool,
) -> None:
    changes, kept = dict[str, object](), set[int]()
    if afresh:
        changes = _basis(context, connection, watchlist, band)
        _forget_other_unit(connection, watchlist, plan, plan.day)
        kept = _kept_draws(context, connection, watchlist, plan)
    changes["overflow"] = draft(
        context,
        connection,
        watchlist,
        plan.day,
        band.band,
        context.clock(),
        afresh=afresh,
        kept_draws=kept,
        first_listed={},
    )
    if plan.issued_at < _last_issue_time(context):
        changes["issued_at"] = context.clock()
    if any(item.state == items.OPEN for item in plans.items_of(connection, plan.day)):
        changes |= {"signed_by": None, "signed_at": None}
    plans.change_plan(connection, plan.day, **changes)


def _kept_draws(
    context: Context, connection: Connection, watchlist: Watchlist, plan: Plan
) -> set[int]:
    """The hour of issue and new settings make a new draw, but loading prices must not."""
    is_redrawn = _is_outdated(context, plan)
    return {
        item.id
        for item in plans.items_of(connection, plan.day, but=items.OVERFLOW)
        if (item.reason, item.state) == (SPOT, items.OPEN)
        and (item.first_listed < plan.day or not is_redrawn)
        and _still_counts(context, connection, watchlist, item)
    }


def _forget_other_unit(connection: Connection, watchlist: Watchlist, plan: Plan, day: int) -> None:
    """Money that items took over from `plan` must not be shown under a new unit."""
    if plan.unit != watchlist.holdings.unit:
        unknown = dict.fromkeys(("stake", "removes", "exposure", "residual_exposure"))
        for item in plans.items_of(connection, day):
            plans.change_item(connection, item.id, **unknown)

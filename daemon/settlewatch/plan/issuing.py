"""Issue the day's list, and keep it up to date."""

import hashlib
import json
import logging
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.days import to_date
from settlewatch.plan import items
from settlewatch.plan.choice.exposures import Price
from settlewatch.plan.choice.reasons import SPOT
from settlewatch.plan.inputs import read_inputs
from settlewatch.plan.revising import Renewal, revise_items
from settlewatch.plan.saving import HANDED_OVER, RevisedList, StoredList, price_of, save_items
from settlewatch.plan.schedule import due_day, last_issue_time
from settlewatch.plan.threshold import PlacedBand, current_band
from settlewatch.portfolio.reading import read_watchlist
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.settings.schema import Settings
from settlewatch.store import plans, prices
from settlewatch.store.database import current_version, raise_version
from settlewatch.store.plans import Item, Plan
from settlewatch.store.suspects import record_flags

log = logging.getLogger(__name__)

# The settings that can change which items are best.
_DECISIVE_SETTINGS = {
    "plan", "model", "attack", "markets", "market_defaults", "positions", "point_values",
    "currency", "exchange_rates",
}  # fmt: skip
_ATTEMPTS = 2
_METHOD_VERSION = 2  # raise it when stored lists and bands no longer mean what they did


class _Basis(NamedTuple):
    """The columns of a list that say what it was chosen from."""

    budget: int
    unit: str
    last_delivery: int
    settings: str
    holdings: str
    band: str


@dataclass(frozen=True)
class _Update:
    """A change to the lists that has been worked out but not stored."""

    version: int
    """That of the store that it was worked out from."""
    basis: _Basis
    previous: StoredList | None
    """The list that is replaced, if a new day's list is issued."""
    stored: StoredList
    is_renewed: bool
    revised: RevisedList


def update_plan(context: Context, *, once: bool = False) -> None:
    """With `once` there is no later cycle, so today's list is issued whatever the hour."""
    # Choosing can be slow, so analysts are locked out of the store for it only if they keep
    # overtaking it.
    for _ in range(_ATTEMPTS):
        with context.store.read() as connection:
            update = _work_out(context, connection, once)
        if update is None:
            return
        with context.store.write() as connection:
            if current_version(connection) == update.version:
                _save(context, connection, update)
                return
    with context.store.write() as connection:
        if update := _work_out(context, connection, once):
            _save(context, connection, update)


def _work_out(context: Context, connection: Connection, once: bool) -> _Update | None:
    watchlist, plan = read_watchlist(context, connection), plans.find_plan(connection)
    if not watchlist.is_watched.any():
        if plan is None or plan.version == watchlist.version:
            return None
        return _emptied(context, connection, watchlist, plan)
    day = due_day(context, connection, plan, int(np.max(watchlist.newest_day)), once)
    if plan and plan.day == day and _is_current(context, connection, watchlist, plan, once):
        return None
    holds = plan and plan.settings == _settings_digest(context)
    last = PlacedBand.from_text(plan.band) if plan and holds else None
    band = current_band(context, connection, watchlist, last)
    basis = _Basis(
        context.settings.plan.budget, watchlist.holdings.unit, prices.last_delivery(connection),
        _settings_digest(context), watchlist.holdings.digest, band.text,
    )  # fmt: skip
    current = StoredList.read(connection, context.settings, plan) if plan else None
    if plan and current and plan.day == day:
        previous, stored, renewal = None, current, _renewal(context, plan, current, basis, once)
    else:
        previous, stored = current, _starting_list(context, connection, day, current)
        renewal = Renewal({item.id for item in stored.listed.values() if item.reason == SPOT})
    inputs = read_inputs(context, connection, watchlist, band.band)
    revised = revise_items(connection, inputs, stored, renewal)
    return _Update(watchlist.version, basis, previous, stored, renewal is not None, revised)


def _emptied(context: Context, connection: Connection, watchlist: Watchlist, plan: Plan) -> _Update:
    """With nothing watched, as when the only delivery is rejected, just the work done remains."""
    stored = StoredList.read(connection, context.settings, plan)
    kept = {p: {"reason": item.reason} for p, item in stored.listed.items() if p in stored.touched}
    basis = _Basis._make(getattr(plan, name) for name in _Basis._fields)
    return _Update(watchlist.version, basis, None, stored, False, RevisedList(kept, {}, 0, []))


def _is_current(
    context: Context, connection: Connection, watchlist: Watchlist, plan: Plan, once: bool
) -> bool:
    basis = prices.last_delivery(connection), watchlist.holdings.digest
    is_behind = once and basis != (plan.last_delivery, plan.holdings)
    return plan.version == watchlist.version and not is_behind and not _is_outdated(context, plan)


def _is_outdated(context: Context, plan: Plan) -> bool:
    """It was made before the hour of issue, or under other settings."""
    return plan.issued_at < last_issue_time(context) or plan.settings != _settings_digest(context)


def _settings_digest(context: Context) -> str:
    return context.keep("plan settings", lambda: _digest(context.settings))


def _digest(settings: Settings) -> str:
    chosen = settings.model_dump(include=_DECISIVE_SETTINGS, exclude_defaults=True, warnings=False)
    text = json.dumps(
        [_METHOD_VERSION, chosen],
        default=lambda value: sorted(value) if isinstance(value, frozenset) else str(value),
    )
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _renewal(
    context: Context, plan: Plan, stored: StoredList, basis: _Basis, once: bool
) -> Renewal | None:
    """New prices or positions renew a list that nobody has begun, or that gets no other cycle."""
    has_news = (basis.last_delivery, basis.holdings) != (plan.last_delivery, plan.holdings)
    is_outdated = _is_outdated(context, plan)
    if not is_outdated and not (has_news and (once or not stored.is_started)):
        return None
    # The hour of issue and new settings make a new draw, but loading prices must not.
    draws = [item for item in stored.listed.values() if item.reason == SPOT]
    return Renewal({item.id for item in draws if item.first_listed < plan.day or not is_outdated})


def _starting_list(
    context: Context, connection: Connection, day: int, previous: StoredList | None
) -> StoredList:
    """The day's own list if it had one before, or else the spot checks that were not made.

    They stay because skipping one would otherwise be a way to make a price safe.
    """
    if earlier := plans.find_plan(connection, day):
        return StoredList.read(connection, context.settings, earlier)
    draws = [(price, item) for price, item in _unfinished(previous).items() if item.reason == SPOT]
    carried = dict(draws[: context.settings.plan.budget])
    return StoredList(day, 0, carried, {}, set(), set(carried))


def _unfinished(stored: StoredList | None) -> dict[Price, Item]:
    return {p: item for p, item in stored.listed.items() if p in stored.waiting} if stored else {}


def _save(context: Context, connection: Connection, update: _Update) -> None:
    day, now, revised = update.stored.day, context.clock(), update.revised
    plan, stored = plans.find_plan(connection, day), update.stored
    source = plan or plans.find_plan(connection)
    if plan is None:
        plan = _add_list(connection, update, now)
        copies = plans.items_of(connection, day) if stored.listed else ()
        stored = replace(stored, listed={price_of(item): item for item in copies})
    elif update.previous:
        plans.reopen_items(connection, day, HANDED_OVER)
    _forget_other_unit(connection, source or plan, update.basis.unit, day)
    unfinished = _unfinished(update.previous)
    first_listed = {price: item.first_listed for price, item in unfinished.items()}
    save_items(connection, context.settings, stored, revised, first_listed)
    record_flags(connection, revised.flags, now)
    for price, item in unfinished.items():
        if item.state != items.DEFERRED:
            state = items.CARRIED if price in revised.listed else items.LAPSED
            plans.change_item(connection, item.id, state=state)

    raise_version(connection)
    changes = update.basis._asdict() if update.is_renewed else {"band": update.basis.band}
    issued_at = now if plan.issued_at < last_issue_time(context) else plan.issued_at
    version = current_version(connection)
    plans.change_plan(connection, day, issued_at=issued_at, version=version, **changes)


def _add_list(connection: Connection, update: _Update, now: datetime) -> Plan:
    day, listed = update.stored.day, update.revised.listed
    plan = Plan(day, now, overflow=0, last_rank=0, version=0, **update.basis._asdict())
    plans.add_plan(connection, **plan._asdict())
    draws = [item.id for price, item in update.stored.listed.items() if price in listed]
    plans.copy_items(connection, draws, day)
    extra = {"event": "list_issued"}
    log.info("Issued the list of %s, with %d items", to_date(day), len(listed), extra=extra)
    return plan


def _forget_other_unit(connection: Connection, source: Plan, unit: str, day: int) -> None:
    """Money that a day's items took over from `source` must not be shown under a new unit."""
    if source.unit != unit:
        unknown = dict.fromkeys(("stake", "removes", "mark_error", "exposure", "residual_exposure"))
        for item in plans.items_of(connection, day):
            plans.change_item(connection, item.id, **unknown)

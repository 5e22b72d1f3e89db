"""A working day's list as people see it: on the page, in `plan`, in the API and in exports."""

from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import Connection

from settlewatch.checks.signing import covering_signature, has_changed
from settlewatch.context import Context
from settlewatch.days import to_date, to_day
from settlewatch.plan import items
from settlewatch.plan.items import ItemState
from settlewatch.portfolio.reading import read_watchlist
from settlewatch.reports.item_rows import ItemRow, RowWriter
from settlewatch.store import checks, plans
from settlewatch.store.checks import PROPOSED, AuditEntry

_LISTS_OFFERED = 12


@dataclass(frozen=True)
class DayList:
    """One day's list, with each item's present state."""

    day: date
    issued_at: datetime
    is_current: bool
    budget: int
    unit: str
    items: list[ItemRow]
    overflow: list[ItemRow]
    """The suspect prices that the budget has no room for, or the first thousand of them."""
    overflow_count: int
    states: list[ItemState]
    """What the rows in `items` were made from."""
    signatures: list[AuditEntry]
    """Every sign-off that the list has had, oldest first."""
    changed_since_signed: int
    """The number of items that have opened or been worked on since the last of them."""
    signed_by: str | None
    """None while the list is unsigned, or needs a new signature."""
    signed_at: datetime | None

    @property
    def open_items(self) -> list[ItemRow]:
        return [row for row in self.items if row["state"] == items.OPEN]

    @property
    def proposed_items(self) -> list[ItemRow]:
        return [row for row in self.items if row["state"] == PROPOSED]


def read_list(
    context: Context, day: date | None = None, *, overflow: bool = True
) -> DayList | None:
    """Read the list of a working day, by default the current one. Its overflow is optional."""
    with context.store.read() as connection:
        return stored_list(context, connection, day, overflow=overflow)


def stored_list(
    context: Context, connection: Connection, day: date | None = None, *, overflow: bool = True
) -> DayList | None:
    """Do what `read_list` does, within the caller's transaction."""
    current = plans.find_plan(connection)
    plan = current if day is None else plans.find_plan(connection, to_day(day))
    if plan is None:
        return None
    is_past, zone = plan != current, context.settings.zone
    stored = plans.items_of(connection, plan.day, but="" if overflow else items.OVERFLOW)
    states = items.states_of(connection, context.settings, stored, is_past=is_past)
    listed = [state for state in states.values() if state.state != items.OVERFLOW]
    signatures = checks.sign_offs(connection, plan.day)
    signed = covering_signature(signatures, listed, is_past=is_past)
    writer = RowWriter(context, connection, plan, signed, is_past)
    rows = [writer.row(item, states[item.id]) for item in stored]
    return DayList(
        day=to_date(plan.day),
        issued_at=plan.issued_at.astimezone(zone),
        is_current=not is_past,
        budget=plan.budget,
        unit=plan.unit,
        items=[row for row in rows if row["state"] != items.OVERFLOW],
        overflow=[row for row in rows if row["state"] == items.OVERFLOW],
        overflow_count=plans.count_items(connection, plan.day, items.OVERFLOW) + plan.overflow,
        states=listed,
        signatures=signatures,
        changed_since_signed=sum(has_changed(s, signatures[-1]) for s in listed if signatures),
        signed_by=signed.actor if signed else None,
        signed_at=signed.at.astimezone(zone) if signed else None,
    )


def market_items(context: Context, connection: Connection, market_id: int) -> list[ItemRow]:
    """Read one market's items on the current list and beyond its budget, without a signature."""
    plan = plans.find_plan(connection)
    if plan is None:
        return []
    stored = plans.items_of_market(connection, plan.day, market_id)
    states = items.states_of(connection, context.settings, stored)
    writer = RowWriter(context, connection, plan)
    return [writer.row(item, states[item.id]) for item in stored]


def recent_list_days(context: Context) -> list[date]:
    """Read the days of the last few lists, newest first."""
    with context.store.read() as connection:
        return [to_date(day) for day in plans.plan_days(connection, _LISTS_OFFERED)]


def residual_after(
    context: Context, connection: Connection, listed: list[ItemState]
) -> float | None:
    """Work out the total residual exposure that is left if every open item is confirmed."""
    from settlewatch.assessment.newest import residual_once_verified  # which loads Numba

    waiting = [items.key_of(each.item) for each in listed if each.state == items.OPEN]
    return residual_once_verified(context, connection, read_watchlist(context, connection), waiting)

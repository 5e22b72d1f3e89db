"""Each working day's list and its items."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, delete, func, insert, or_, select, update

from settlewatch.store.bulk import among
from settlewatch.store.markets import AnyRow
from settlewatch.store.tables.checks import checks
from settlewatch.store.tables.figures import markets, series
from settlewatch.store.tables.plans import plan_items, plans

_REMEMBERED_DAYS = 120

_NAMED_ITEMS = (
    select(plan_items, markets.c.name.label("market"), series.c.follows)
    .join_from(plan_items, markets)
    .join(series, plan_items.c.series_id == series.c.id)
    .order_by(plan_items.c.rank, plan_items.c.id)
)


def find_plan(connection: Connection, day: int | None = None) -> AnyRow | None:
    """The list of a working day, or the newest."""
    query = select(plans).order_by(plans.c.day.desc()).limit(1)
    return connection.execute(query if day is None else query.where(plans.c.day == day)).first()


def plan_days(connection: Connection, limit: int) -> Sequence[int]:
    query = select(plans.c.day).order_by(plans.c.day.desc()).limit(limit)
    return connection.execute(query).scalars().all()


def add_plan(connection: Connection, **values: Any) -> None:
    connection.execute(insert(plans).values(**values))


def change_plan(connection: Connection, day: int, **values: Any) -> None:
    connection.execute(update(plans).where(plans.c.day == day).values(**values))


def items_of(connection: Connection, plan_day: int, *, but: str = "") -> Sequence[AnyRow]:
    """`but` is a state to leave out."""
    own = plan_items.c.plan_day == plan_day, plan_items.c.state != but
    return connection.execute(_NAMED_ITEMS.where(*own)).all()


def first_items(
    connection: Connection, plan_day: int, state: str, faults: Iterable[str], most: int
) -> Sequence[AnyRow]:
    """Those with a fault that begins like one of `faults`."""
    is_named = or_(*map(plan_items.c.fault.startswith, faults))
    own = plan_items.c.plan_day == plan_day, plan_items.c.state == state, is_named
    return connection.execute(_NAMED_ITEMS.where(*own).limit(most)).all()


def count_items(connection: Connection, plan_day: int, state: str) -> int:
    own = plan_items.c.plan_day == plan_day, plan_items.c.state == state
    return connection.execute(select(func.count()).where(*own)).scalar_one()


def current_items(connection: Connection, market_id: int, day: int) -> Sequence[AnyRow]:
    """The newest list's items about a market's prices of one day."""
    own, newest = plan_items.c, select(func.max(plans.c.day)).scalar_subquery()
    query = _NAMED_ITEMS.where(own.market_id == market_id, own.day == day, own.plan_day == newest)
    return connection.execute(query).all()


def items_of_market(connection: Connection, plan_day: int, market_id: int) -> Sequence[AnyRow]:
    own = plan_items.c.plan_day == plan_day, plan_items.c.market_id == market_id
    return connection.execute(_NAMED_ITEMS.where(*own)).all()


def find_item(connection: Connection, item_id: int) -> AnyRow | None:
    return connection.execute(_NAMED_ITEMS.where(plan_items.c.id == item_id)).first()


def add_items(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        connection.execute(insert(plan_items), rows)


def change_item(connection: Connection, item_id: int, **values: Any) -> None:
    connection.execute(update(plan_items).where(plan_items.c.id == item_id).values(**values))


def copy_items(connection: Connection, ids: Iterable[int], plan_day: int) -> None:
    """Onto another day's list, open again."""
    rows = connection.execute(select(plan_items).where(among(connection, plan_items.c.id, ids)))
    fresh = {"plan_day": plan_day, "state": "open", "done_by": None, "done_at": None, "note": None}
    copies = [{k: v for k, v in row._asdict().items() if k != "id"} | fresh for row in rows]
    add_items(connection, copies)


def remove_items(connection: Connection, ids: Sequence[int]) -> None:
    if ids:
        # Only a check that was rejected or withdrawn can refer to an untouched item.
        referring = update(checks).where(among(connection, checks.c.item_id, ids))
        connection.execute(referring.values(item_id=None))
        connection.execute(delete(plan_items).where(among(connection, plan_items.c.id, ids)))


def answered_faults(connection: Connection, ending: str, plan_day: int) -> set[tuple[Any, ...]]:
    """The (source, day, fault) of the items that were confirmed, or dealt with on this list."""
    own = plan_items.c
    is_dealt_with = (own.plan_day == plan_day) & own.done_by.is_not(None)
    query = select(own.source, own.day, own.fault).where(
        own.plan_day > plan_day - _REMEMBERED_DAYS,
        own.fault.endswith(ending),
        (own.state == "confirmed") | is_dealt_with,
    )
    return set(map(tuple, connection.execute(query)))

"""Each working day's list and its items."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from settlewatch.store.bulk import among
from settlewatch.store.tables.checks import checks
from settlewatch.store.tables.figures import markets, series
from settlewatch.store.tables.plans import plan_items, plans


class Plan(NamedTuple):
    """One day's list, with what it was made from."""

    day: int
    issued_at: datetime
    budget: int
    overflow: int
    """The number of suspects beyond those that are stored as the overflow."""
    last_delivery: int
    last_rank: int
    version: int
    unit: str
    settings: str
    holdings: str
    band: str


class Item(NamedTuple):
    """One price on a list, with its market's name and the contract that its series follows."""

    id: int
    plan_day: int
    series_id: int
    market_id: int
    rank: int
    position: int
    contract: int
    day: int
    first_listed: int
    reason: str
    detail: str
    state: str
    settle: float | None
    previous_settle: float | None
    second_settle: float | None
    expected: float | None
    room: float | None
    chance_wrong: float | None
    mark_error: float | None
    witnesses: list[str] | None
    members: int | None
    """The number of prices that the item's fault covers."""
    stake: float | None
    removes: float | None
    probability: float | None
    exposure: float | None
    residual_exposure: float | None
    fault: str | None
    source: str | None
    second_source: str | None
    done_by: str | None
    note: str | None
    done_at: datetime | None
    market: str
    follows: int


_PLANS = select(*(plans.c[name] for name in Plan._fields))
_ITEMS = (
    select(*(plan_items.c[name] for name in Item._fields[:-2]), markets.c.name, series.c.follows)
    .join_from(plan_items, markets)
    .join(series, plan_items.c.series_id == series.c.id)
    .order_by(plan_items.c.position, plan_items.c.id)
)
# The list that was last brought up to date. A wrong clock can leave one with a later date behind.
_CURRENT_DAY = (
    select(plans.c.day)
    .order_by(plans.c.version.desc(), plans.c.day.desc())
    .limit(1)
    .correlate(None)
    .scalar_subquery()
)


def find_plan(connection: Connection, day: int | None = None) -> Plan | None:
    """The list of a working day, or the current list."""
    wanted = plans.c.day == (_CURRENT_DAY if day is None else day)
    row = connection.execute(_PLANS.where(wanted)).first()
    return Plan(*row) if row else None


def plan_days(connection: Connection, limit: int) -> Sequence[int]:
    """The days of the current list and of those before it, newest first."""
    query = select(plans.c.day).where(plans.c.day <= _CURRENT_DAY).order_by(plans.c.day.desc())
    return connection.execute(query.limit(limit)).scalars().all()


def add_plan(connection: Connection, **values: Any) -> None:
    connection.execute(insert(plans).values(**values))


def change_plan(connection: Connection, day: int, **values: Any) -> None:
    connection.execute(update(plans).where(plans.c.day == day).values(**values))


def items_of(connection: Connection, plan_day: int, *, but: str = "") -> list[Item]:
    """A list's items in their order, leaving out those whose state is `but`."""
    return _items(connection, plan_items.c.plan_day == plan_day, plan_items.c.state != but)


def count_items(connection: Connection, plan_day: int, state: str) -> int:
    own = plan_items.c.plan_day == plan_day, plan_items.c.state == state
    return connection.execute(select(func.count()).where(*own)).scalar_one()


def current_items(connection: Connection, market_id: int, day: int) -> list[Item]:
    """The current list's items about a market's prices of one day."""
    own = plan_items.c
    return _items(
        connection, own.market_id == market_id, own.day == day, own.plan_day == _CURRENT_DAY
    )


def items_of_market(connection: Connection, plan_day: int, market_id: int) -> list[Item]:
    return _items(
        connection, plan_items.c.plan_day == plan_day, plan_items.c.market_id == market_id
    )


def find_item(connection: Connection, item_id: int) -> Item | None:
    return next(iter(_items(connection, plan_items.c.id == item_id)), None)


def _items(
    connection: Connection, *conditions: ColumnElement[bool], most: int | None = None
) -> list[Item]:
    return [Item._make(row) for row in connection.execute(_ITEMS.where(*conditions).limit(most))]


def promote_item(connection: Connection, item_id: int) -> None:
    """Move an item from the overflow onto its list, under the next unused number."""
    day = select(plan_items.c.plan_day).where(plan_items.c.id == item_id).scalar_subquery()
    its_list = plans.c.day == day
    connection.execute(update(plans).where(its_list).values(last_rank=plans.c.last_rank + 1))
    rank = connection.execute(select(plans.c.last_rank).where(its_list)).scalar_one()
    change_item(connection, item_id, state="open", rank=rank)


def add_items(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        connection.execute(insert(plan_items), rows)


def change_item(connection: Connection, item_id: int, **values: Any) -> None:
    connection.execute(update(plan_items).where(plan_items.c.id == item_id).values(**values))


def reopen_items(connection: Connection, plan_day: int, states: Iterable[str]) -> None:
    """Make a list's items that are in one of these states open."""
    own = plan_items.c.plan_day == plan_day, plan_items.c.state.in_(states)
    connection.execute(update(plan_items).where(*own).values(state="open"))


def copy_items(connection: Connection, ids: Iterable[int], plan_day: int) -> None:
    """Copy items onto another day's list, where they are open again."""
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

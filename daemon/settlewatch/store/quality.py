"""What the store knows of each source's quality. These queries only read."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, case, distinct, func, select

from settlewatch.store.deliveries import ACCEPTED
from settlewatch.store.periods import PERIOD_DAYS
from settlewatch.store.tables.checks import checks
from settlewatch.store.tables.plans import plan_items
from settlewatch.store.tables.prices import deliveries, prices
from settlewatch.store.tables.state import sources

_IS_ACCEPTED = deliveries.c.state == ACCEPTED


class SourceCount(NamedTuple):
    id: int
    name: str
    prices: int
    revised: int
    """The prices that it changed once they were final."""


class CheckedValue(NamedTuple):
    """One source's value of a price that an analyst has vouched for."""

    market_id: int
    day: int
    contract: int
    truth: float | None
    made_at: datetime
    probability: float | None
    """The chance with which the price was drawn, if it was a spot check."""
    source_id: int
    arrived_at: datetime
    settle: float


def prices_and_revisions(connection: Connection, first: int, last: int) -> list[SourceCount]:
    """Count each source's accepted prices on these days."""
    values = func.count(distinct(case((deliveries.c.final, prices.c.settle))))
    each = (
        select(deliveries.c.source_id, values.label("finals"))
        .join_from(prices, deliveries, prices.c.delivery_id == deliveries.c.id)
        .where(_on_days(first, last), _IS_ACCEPTED)
        .group_by(*list(prices.primary_key)[:4], deliveries.c.source_id)
        .subquery()
    )
    query = (
        select(sources.c.id, sources.c.name, func.count(), func.count(case((each.c.finals > 1, 1))))
        .join_from(each, sources, each.c.source_id == sources.c.id)
        .group_by(sources.c.id, sources.c.name)
    )
    return list(map(SourceCount._make, connection.execute(query.order_by(sources.c.id))))


def faulty_deliveries(connection: Connection, first: int, last: int) -> dict[int, int]:
    """By source, how many of its deliveries for these days are held or rejected."""
    query = select(deliveries.c.source_id, func.count()).where(
        ~_IS_ACCEPTED,
        deliveries.c.id == deliveries.c.number,
        deliveries.c.last_day.between(first, last),
    )
    return dict(connection.execute(query.group_by(deliveries.c.source_id)).all())


def checked_values(connection: Connection, first: int, last: int) -> list[CheckedValue]:
    """Every source's accepted final values of each checked price, oldest check first."""
    same_price = and_(
        prices.c.period.in_((checks.c.day // PERIOD_DAYS, checks.c.day // PERIOD_DAYS - 1)),
        *(prices.c[name] == checks.c[name] for name in ("market_id", "day", "contract")),
    )  # SQL rounds a quotient towards zero, so before 1970 the period is the one below.
    query = (
        select(
            checks.c.market_id, checks.c.day, checks.c.contract, checks.c.settle,
            checks.c.made_at, plan_items.c.probability, deliveries.c.source_id,
            deliveries.c.arrived_at, prices.c.settle,
        )
        .join_from(checks, prices, same_price)
        .join(deliveries, prices.c.delivery_id == deliveries.c.id)
        .outerjoin(plan_items, checks.c.item_id == plan_items.c.id)
        .where(checks.c.state == "active", checks.c.day.between(first, last))
        .where(deliveries.c.final, _IS_ACCEPTED)
        .order_by(checks.c.id, deliveries.c.id)
    )  # fmt: skip
    return list(map(CheckedValue._make, connection.execute(query)))


def _on_days(first: int, last: int) -> ColumnElement[bool]:
    periods = prices.c.period.between(first // PERIOD_DAYS, last // PERIOD_DAYS)
    return and_(periods, prices.c.day.between(first, last))

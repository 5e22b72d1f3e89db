"""What the store knows of each source's quality. These queries only read."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, and_, case, distinct, func, select

from settlewatch.store.markets import AnyRow
from settlewatch.store.periods import PERIOD_DAYS
from settlewatch.store.tables.checks import checks
from settlewatch.store.tables.plans import plan_items
from settlewatch.store.tables.prices import deliveries, prices
from settlewatch.store.tables.state import sources


def deliveries_and_revisions(connection: Connection, first: int, last: int) -> Sequence[AnyRow]:
    """Each source's `id`, `name`, `prices` on these days, and how many it `revised` once final."""
    values = func.count(distinct(case((deliveries.c.final, prices.c.settle))))
    each = (
        select(deliveries.c.source_id, values.label("finals"))
        .join_from(prices, deliveries, prices.c.delivery_id == deliveries.c.id)
        .where(_on_days(first, last))
        .group_by(*list(prices.primary_key)[:4], deliveries.c.source_id)
        .subquery()
    )
    revised = func.count(case((each.c.finals > 1, 1)))
    query = (
        select(sources.c.id, sources.c.name, func.count().label("prices"), revised.label("revised"))
        .join_from(each, sources, each.c.source_id == sources.c.id)
        .group_by(sources.c.id, sources.c.name)
    )
    return connection.execute(query.order_by(sources.c.id)).all()


def checked_values(connection: Connection, first: int, last: int) -> Sequence[AnyRow]:
    """Every source's values for each price that an analyst has vouched for, oldest first."""
    same_price = and_(
        prices.c.period.in_((checks.c.day // PERIOD_DAYS, checks.c.day // PERIOD_DAYS - 1)),
        *(prices.c[name] == checks.c[name] for name in ("market_id", "day", "contract")),
    )  # SQL rounds a quotient towards zero, so before 1970 the period is the one below.
    query = (
        select(
            checks.c.market_id, checks.c.day, checks.c.contract, checks.c.settle.label("truth"),
            checks.c.made_at, plan_items.c.probability, deliveries.c.source_id,
            deliveries.c.arrived_at, prices.c.settle,
        )
        .join_from(checks, prices, same_price)
        .join(deliveries, prices.c.delivery_id == deliveries.c.id)
        .outerjoin(plan_items, checks.c.item_id == plan_items.c.id)
        .where(checks.c.state == "active", checks.c.day.between(first, last), deliveries.c.final)
        .order_by(checks.c.id, deliveries.c.id)
    )  # fmt: skip
    return connection.execute(query).all()


def _on_days(first: int, last: int) -> ColumnElement[bool]:
    periods = prices.c.period.between(first // PERIOD_DAYS, last // PERIOD_DAYS)
    return and_(periods, prices.c.day.between(first, last))

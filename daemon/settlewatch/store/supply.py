"""Which source has lately supplied which market, and up to which trade date."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from settlewatch.columns import Columns, Indexes
from settlewatch.store.bulk import read_columns
from settlewatch.store.deliveries import ACCEPTED
from settlewatch.store.periods import PERIOD_DAYS
from settlewatch.store.tables.prices import deliveries, delivery_changes, prices


@dataclass(frozen=True)
class Supply(Columns):
    """A row for each source and market, in that order."""

    source_id: Indexes
    market_id: Indexes
    last_day: Indexes
    arrival_days: Indexes
    """On how many different days these prices arrived."""


def read_supply(connection: Connection, since: int) -> Supply:
    """Sum up the accepted prices whose trade date is `since` or later, if sources are several."""
    # A lone source has nobody to stand in for it, and is spared the scan.
    if connection.execute(select(func.count(deliveries.c.source_id.distinct()))).scalar_one() < 2:
        return Supply.unknown(0)
    keys = deliveries.c.source_id, prices.c.market_id
    query = (
        select(
            *keys,
            func.max(prices.c.day).label("last_day"),
            func.count(func.date(deliveries.c.arrived_at).distinct()).label("arrival_days"),
        )
        .join_from(prices, deliveries, prices.c.delivery_id == deliveries.c.id)
        .where(prices.c.period >= since // PERIOD_DAYS, prices.c.day >= since)
        .where(deliveries.c.state == ACCEPTED)
        .group_by(*keys)
        .order_by(*keys)
    )
    return read_columns(connection, query, Supply)


def deliveries_version(connection: Connection) -> tuple[int, ...]:
    """Return a value that changes whenever the set of accepted deliveries does."""
    newest = (select(func.max(t.c.id)).scalar_subquery() for t in (deliveries, delivery_changes))
    return tuple(connection.execute(select(*newest)).one())

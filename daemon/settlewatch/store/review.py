"""Queries about past dates and moments, for `prices` and the report. They only read."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, Integer, and_, cast, func, or_, select

from settlewatch.columns import Columns, Flags, Floats, Indexes
from settlewatch.store.bulk import among, read_columns, read_records
from settlewatch.store.periods import PERIOD_DAYS
from settlewatch.store.tables.figures import episodes, markets, series
from settlewatch.store.tables.plans import plans, suspects
from settlewatch.store.tables.prices import prices

_PERIODS_A_YEAR = 12


@dataclass(frozen=True)
class PastFlags(Columns):
    """Prices that have been flagged, each with the value that it had then."""

    market_id: Indexes
    day: Indexes
    contract: Indexes
    settle: Floats
    is_open: Flags
    is_lasting: Flags
    """Its fault is one that later prices can carry on."""
    cleared_day: Indexes
    """The market's newest trade date when the flag cleared."""


class KnownMarket(NamedTuple):
    """A market that has, or once had, prices."""

    id: int
    key: str
    name: str
    price_count: int
    last_day: int | None


class PastEpisode(NamedTuple):
    """A spike, or a time over a limit. One with no market is about the total."""

    kind: str
    market: str | None
    follows: int | None
    opened: int
    closed: int | None


def known_markets(connection: Connection, key: str | None = None) -> list[KnownMarket]:
    query = select(*(markets.c[name] for name in KnownMarket._fields)).order_by(markets.c.id)
    if key is not None:
        query = query.where(markets.c.key == key)
    return list(map(KnownMarket._make, connection.execute(query).all()))


def flags_on_days(
    connection: Connection,
    market_ids: Iterable[int],
    first: int,
    last: int,
    as_of: datetime | None,
    lasting_faults: Iterable[str],
) -> PastFlags:
    """Read the flags that are open, and the gross ones that have cleared, now or at a moment.

    Those whose fault begins like one of `lasting_faults` are read from before `first` too.
    """
    own = suspects.c
    is_open = or_(own.cleared_at.is_(None), *([own.cleared_at > as_of] if as_of else []))
    is_lasting = and_(own.is_gross, or_(*map(own.fault.startswith, lasting_faults)))
    query = select(
        own.market_id, own.day, own.contract, own.settle, own.cleared_day,
        cast(is_open, Integer).label("is_open"), cast(is_lasting, Integer).label("is_lasting"),
    ).where(
        among(connection, own.market_id, market_ids), own.day <= last,
        or_(own.day >= first, is_lasting), or_(is_open, own.is_gross),
    )  # fmt: skip
    if as_of is not None:
        query = query.where(own.raised_at <= as_of)
    return read_columns(connection, query, PastFlags)


def first_settles(connection: Connection, market_ids: Indexes, days: Indexes) -> Floats:
    """Read one early value of each market: its first in the year from about its day, or NaN.

    The ids ascend. The value may be one that is not in force.
    """
    own, found, periods = prices.c, np.full(len(market_ids), np.nan), days // PERIOD_DAYS
    for period in np.unique(periods).tolist():
        year = range(period, period + _PERIODS_A_YEAR + 1)
        first = select(own.settle).where(own.period.in_(year), own.market_id == markets.c.id)
        settle = first.order_by(*prices.primary_key).limit(1).scalar_subquery().label("settle")
        is_wanted = among(connection, markets.c.id, market_ids[periods == period])
        rows = read_records(connection, select(markets.c.id, settle).where(is_wanted))
        found[market_ids.searchsorted(rows["id"])] = rows["settle"]
    return found


def episodes_opened(connection: Connection, first: int, last: int) -> list[PastEpisode]:
    """Read the episodes that opened on these days and were not retracted, oldest first."""
    own = episodes.c
    query = (
        select(own.kind, markets.c.name, series.c.follows, own.opened, own.closed)
        .select_from(episodes.outerjoin(series).outerjoin(markets))
        .where(own.opened.between(first, last), own.retracted_at.is_(None))
        .where(or_(own.closed.is_(None), own.closed >= first))  # which an index can answer
    )
    rows = connection.execute(query.order_by(own.opened, markets.c.name))
    return list(map(PastEpisode._make, rows))


def list_days(connection: Connection, first: int, last: int) -> set[int]:
    """Read the days in a range on which a list was issued."""
    query = select(plans.c.day).where(plans.c.day.between(first, last))
    return set(connection.execute(query).scalars())


def first_list_day(connection: Connection) -> int | None:
    day: int | None = connection.execute(select(func.min(plans.c.day))).scalar()
    return day


def last_market_id(connection: Connection) -> int:
    """Markets are numbered from one without a gap."""
    return connection.execute(select(func.max(markets.c.id))).scalar() or 0

"""Markets, their series, and which of them are waiting to be assessed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    case,
    func,
    insert,
    or_,
    select,
    update,
)

from settlewatch.columns import UNKNOWN, Columns, Flags, Indexes
from settlewatch.errors import InvalidInput
from settlewatch.store.bulk import (
    among,
    insert_records,
    pairs,
    read_columns,
    records_of,
)
from settlewatch.store.tables.figures import latest, markets, series
from settlewatch.store.tables.state import store_state

MOST_MARKETS = 250_000  # a cycle takes about 9 KB for each, even with no history


class Market(NamedTuple):
    id: int
    key: str
    name: str
    revision: int
    assessed_revision: int
    published: int
    price_count: int
    last_day: int | None
    pending_from: int | None
    """The first day on which a price or a check has changed since it was last assessed."""
    repriced_from: int | None
    """The same for the prices alone."""
    figures_from: int | None
    method: str | None
    error: str | None


class NamedMarket(NamedTuple):
    id: int
    name: str
    last_day: int | None


@dataclass(frozen=True)
class StoredSeries(Columns):
    """Series, sorted by market and by what they follow."""

    id: Indexes
    market_id: Indexes
    follows: Indexes
    first_day: Indexes
    last_day: Indexes
    """Those of its figures; UNKNOWN where it is no longer watched."""

    @property
    def is_watched(self) -> Flags:
        return np.asarray(self.last_day != UNKNOWN)

    def contracts(self) -> dict[int, list[int]]:
        """The contracts that have a watched series, by market."""
        found, own = defaultdict(list), self[self.is_watched & (self.follows >= 0)]
        for market, follows in zip(own.market_id.tolist(), own.follows.tolist(), strict=True):
            found[market].append(follows)
        return found


_HAS_PRICES = markets.c.last_day.is_not(None)
_MARKETS = select(*(markets.c[name] for name in Market._fields))


def find_markets(connection: Connection, names: Iterable[str]) -> dict[str, Market]:
    """Those that have prices, by case-folded name."""
    keys = {name.casefold() for name in names if "\0" not in name}
    query = _MARKETS.where(among(connection, markets.c.key, keys), _HAS_PRICES)
    return {market.key: market for market in map(Market._make, connection.execute(query).all())}


def known_keys(connection: Connection, keys: Iterable[str]) -> set[str]:
    query = select(markets.c.key).where(among(connection, markets.c.key, keys), _HAS_PRICES)
    return set(connection.execute(query).scalars())


def all_markets(connection: Connection) -> list[Market]:
    return list(
        map(
            Market._make,
            connection.execute(_MARKETS.where(_HAS_PRICES).order_by(markets.c.id)).all(),
        )
    )


def last_days(connection: Connection) -> Indexes:
    """Each market's newest trade date, in no set order."""
    return _days(connection, markets.c.last_day)


def last_assessed_days(connection: Connection, except_in: Iterable[str]) -> Indexes:
    """The same as of their last assessments, less the markets with these keys."""
    left_out = [~among(connection, markets.c.key, except_in)] if except_in else []
    return _days(connection, markets.c.assessed_last_day, *left_out)


def _days(connection: Connection, day: Column[int], *conditions: ColumnElement[bool]) -> Indexes:
    query = select(day, func.count()).where(day.is_not(None), *conditions).group_by(day)
    return np.repeat(*np.array(connection.execute(query).all(), np.int64).reshape(-1, 2).T)


def price_count(connection: Connection) -> int:
    return int(connection.execute(select(func.sum(markets.c.price_count))).scalar() or 0)


def markets_by_id(connection: Connection, ids: Iterable[int]) -> list[Market]:
    query = _MARKETS.where(among(connection, markets.c.id, ids)).order_by(markets.c.id)
    return list(map(Market._make, connection.execute(query).all()))


def ensure_markets(connection: Connection, names: Iterable[str]) -> dict[str, NamedMarket]:
    """By case-folded name. New ones are added under the spelling that they first came in."""
    spelled = {name.casefold(): name for name in sorted(names, reverse=True)}
    query = select(markets.c.key, markets.c.id, markets.c.name, markets.c.last_day)
    rows = connection.execute(query.where(among(connection, markets.c.key, spelled))).all()
    found = {key: NamedMarket(number, name, last_day) for key, number, name, last_day in rows}
    for key, market in found.items():
        if market.last_day is None and market.name != spelled[key]:
            found[key] = market._replace(name=spelled[key])
            renamed = update(markets).where(markets.c.id == market.id).values(name=spelled[key])
            connection.execute(renamed)
    new = sorted(spelled.keys() - found.keys())
    if not new:
        return found
    # Numbered here, since a sequence would use up numbers on every dry run.
    last = connection.execute(select(func.max(markets.c.id))).scalar() or 0
    if last + len(new) > MOST_MARKETS:
        raise InvalidInput(f"a store holds at most {MOST_MARKETS:,} markets")
    added = {
        key: NamedMarket(number, spelled[key], None) for number, key in enumerate(new, last + 1)
    }
    fresh = insert(markets).values(revision=0, price_count=0)
    connection.execute(
        fresh, [{"id": m.id, "key": key, "name": m.name} for key, m in added.items()]
    )
    return found | added


def unassessed_markets(connection: Connection, method: str, keys: Iterable[str]) -> list[Market]:
    """Those with changed prices, those last assessed by another method, and those in `keys`."""
    query = _MARKETS.where(
        or_(
            markets.c.pending_from.is_not(None),
            markets.c.method != method,
            among(connection, markets.c.key, keys),
        )
    )
    return list(map(Market._make, connection.execute(query.order_by(markets.c.id)).all()))


def note_prices(
    connection: Connection, counts: Mapping[int, int], last_days: Mapping[int, int]
) -> None:
    added, last = pairs(connection, counts), pairs(connection, last_days)
    connection.execute(
        update(markets)
        .where(markets.c.id == added.c.id)
        .values(price_count=markets.c.price_count + added.c.value)
    )
    connection.execute(
        update(markets)
        .where(markets.c.id == last.c.id, func.coalesce(markets.c.last_day < last.c.value, True))
        .values(last_day=last.c.value)
    )


def set_last_days(connection: Connection, last_days: Mapping[int, int | None]) -> None:
    """None means that a market has no price left, which hides it."""
    last = pairs(connection, last_days)
    query = update(markets).where(markets.c.id == last.c.id)
    connection.execute(query.values(last_day=last.c.value))


def mark_pending(
    connection: Connection, from_days: Mapping[int, int], *, repriced: bool = True
) -> None:
    """Note that each market has changed from a day on; unless `repriced`, only in its checks."""
    changed = pairs(connection, from_days)
    columns = (markets.c.pending_from, markets.c.repriced_from)[: 1 + repriced]
    earliest = {c: case((c < changed.c.value, c), else_=changed.c.value) for c in columns}
    query = update(markets).where(markets.c.id == changed.c.id)
    connection.execute(query.values(earliest | {markets.c.revision: markets.c.revision + 1}))


def any_pending(connection: Connection) -> bool:
    query = select(markets.c.id).where(markets.c.pending_from.is_not(None)).limit(1)
    return connection.execute(query).first() is not None


def mark_assessed(connection: Connection, ids: Iterable[int], error: str | None = None) -> None:
    """Call this after raising the store's version."""
    connection.execute(
        update(markets)
        .where(among(connection, markets.c.id, ids))
        .values(
            pending_from=None,
            repriced_from=None,
            fit_error=None,
            assessed_revision=markets.c.revision,
            assessed_last_day=markets.c.last_day,
            published=select(store_state.c.version).scalar_subquery(),
            error=error,
        )
    )


def change_markets(connection: Connection, ids: Iterable[int], **values: str | int | None) -> None:
    connection.execute(update(markets).where(among(connection, markets.c.id, ids)).values(values))


def partly_assessed_markets(connection: Connection) -> list[Market]:
    """Those whose model is slow, and can be fitted."""
    query = _MARKETS.where(markets.c.figures_from.is_not(None), markets.c.fit_error.is_(None))
    return list(map(Market._make, connection.execute(query.order_by(markets.c.id)).all()))


def sum_of_stamps(connection: Connection, ids: Iterable[int]) -> int:
    """It rises with any change to these markets or their figures, since no stamp ever falls."""
    query = select(func.sum(markets.c.revision + markets.c.published))
    return int(connection.execute(query.where(among(connection, markets.c.id, ids))).scalar() or 0)


def figures_version(connection: Connection) -> int:
    """A number that rises whenever any market's figures are written."""
    return connection.execute(select(func.max(markets.c.published))).scalar() or 0


def figures_versions(connection: Connection, size: int) -> dict[int, int]:
    """The same for each range of so many markets, by its first id."""
    ranges = select((markets.c.id // size * size).label("first"), markets.c.published).subquery()
    query = select(ranges.c.first, func.max(ranges.c.published)).group_by(ranges.c.first)
    return dict(sorted(map(tuple, connection.execute(query))))


def series_of(connection: Connection, market_ids: Iterable[int]) -> StoredSeries:
    query = (
        select(series, latest.c.first_day, latest.c.day.label("last_day"))
        .outerjoin(latest, latest.c.series_id == series.c.id)
        .where(among(connection, series.c.market_id, market_ids))
        .order_by(series.c.market_id, series.c.follows)
    )
    return read_columns(connection, query, StoredSeries)


def add_series(connection: Connection, market_ids: Any, follows: Any) -> Any:
    """The new series' ids."""
    last = connection.execute(select(func.max(series.c.id))).scalar() or 0
    ids = range(last + 1, last + 1 + len(follows))
    insert_records(connection, series, records_of(id=ids, market_id=market_ids, follows=follows))
    return ids


def market_names(connection: Connection, ids: Iterable[int] | None = None) -> dict[int, str]:
    query = select(markets.c.id, markets.c.name)
    chosen = _HAS_PRICES if ids is None else among(connection, markets.c.id, ids)
    return dict(connection.execute(query.where(chosen)).all())


def market_errors(connection: Connection) -> dict[int, str]:
    error = func.coalesce(markets.c.error, markets.c.fit_error)
    query = select(markets.c.id, error).where(error.is_not(None))
    return dict(connection.execute(query).all())

"""Markets, their series, and which of them are waiting to be assessed."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, case, func, insert, or_, select, update

from settlewatch.errors import InvalidInput
from settlewatch.store.bulk import Records, among, insert_records, pairs, read_records, records_of
from settlewatch.store.tables.figures import markets, series
from settlewatch.store.tables.state import store_state

MOST_MARKETS = 1_000_000

AnyRow = Row[*tuple[Any, ...]]

# A revision leaps past the store's version, so that readers can ask what has changed since theirs.
_VERSION = select(store_state.c.version).scalar_subquery()
_NEXT_REVISION = case((markets.c.revision > _VERSION, markets.c.revision), else_=_VERSION) + 1


class Market(NamedTuple):
    id: int
    key: str
    name: str
    revision: int
    price_count: int
    last_day: int | None
    pending_from: int | None
    method: str | None
    error: str | None


def find_markets(connection: Connection, names: Iterable[str]) -> dict[str, Market]:
    """By case-folded name."""
    keys = {name.casefold() for name in names if "\0" not in name}
    rows = connection.execute(select(markets).where(among(connection, markets.c.key, keys))).all()
    return {market.key: market for market in map(Market._make, rows)}


def known_keys(connection: Connection, keys: Iterable[str]) -> set[str]:
    query = select(markets.c.key).where(among(connection, markets.c.key, keys))
    return set(connection.execute(query).scalars())


def all_markets(connection: Connection) -> list[Market]:
    return list(map(Market._make, connection.execute(select(markets).order_by(markets.c.id)).all()))


def price_count(connection: Connection) -> int:
    return int(connection.execute(select(func.sum(markets.c.price_count))).scalar() or 0)


def markets_by_id(connection: Connection, ids: Iterable[int]) -> list[Market]:
    query = select(markets).where(among(connection, markets.c.id, ids)).order_by(markets.c.id)
    return list(map(Market._make, connection.execute(query).all()))


def ensure_markets(connection: Connection, names: Iterable[str]) -> dict[str, Market]:
    """Like `find_markets`, adding the new ones under the spelling that they first came in."""
    spelled = {name.casefold(): name for name in sorted(names, reverse=True)}
    found = find_markets(connection, spelled)
    new = sorted(spelled.keys() - found.keys())
    if not new:
        return found
    # Numbered here, since a sequence would use up numbers on every dry run.
    last = connection.execute(select(func.max(markets.c.id))).scalar() or 0
    if last + len(new) > MOST_MARKETS:
        raise InvalidInput(f"a store holds at most {MOST_MARKETS:,} markets")
    added = {
        key: Market(number, key, spelled[key], 0, 0, None, None, None, None)
        for number, key in enumerate(new, last + 1)
    }
    connection.execute(insert(markets), [market._asdict() for market in added.values()])
    return found | added


def unassessed_markets(connection: Connection, method: str, keys: Iterable[str]) -> list[Market]:
    """Those with changed prices, those last assessed by another method, and those in `keys`."""
    query = select(markets).where(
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


def mark_pending(connection: Connection, from_days: Mapping[int, int]) -> None:
    """Note that each market's figures are out of date from a day on."""
    changed = pairs(connection, from_days)
    pending = markets.c.pending_from
    connection.execute(
        update(markets)
        .where(markets.c.id == changed.c.id)
        .values(
            revision=_NEXT_REVISION,
            pending_from=case((pending < changed.c.value, pending), else_=changed.c.value),
        )
    )


def raise_revision(connection: Connection, market_id: int) -> None:
    """Make an assessment that is under way start again for this market."""
    query = update(markets).where(markets.c.id == market_id)
    connection.execute(query.values(revision=_NEXT_REVISION))


def revisions(connection: Connection, ids: Iterable[int]) -> dict[int, int]:
    query = select(markets.c.id, markets.c.revision).where(among(connection, markets.c.id, ids))
    return dict(connection.execute(query).all())


def changed_since(connection: Connection, version: int) -> Any:
    """The ids of all markets changed after the store had this version, and perhaps a few more."""
    query = select(markets.c.id).where(markets.c.revision > version)
    return read_records(connection, query)["id"].astype(int)


def any_pending(connection: Connection) -> bool:
    query = select(markets.c.id).where(markets.c.pending_from.is_not(None)).limit(1)
    return connection.execute(query).first() is not None


def mark_assessed(
    connection: Connection, ids: Iterable[int], method: str, error: str | None = None
) -> None:
    connection.execute(
        update(markets)
        .where(among(connection, markets.c.id, ids))
        .values(
            pending_from=None,
            revision=_NEXT_REVISION,
            method=bindparam("digest", method),
            error=error,
        )
    )


def series_of(connection: Connection, market_ids: Iterable[int]) -> Records:
    query = select(series).where(among(connection, series.c.market_id, market_ids))
    return read_records(connection, query)


def add_series(connection: Connection, market_ids: Any, follows: Any) -> Any:
    """The new series' ids."""
    last = connection.execute(select(func.max(series.c.id))).scalar() or 0
    ids = range(last + 1, last + 1 + len(follows))
    insert_records(connection, series, records_of(id=ids, market_id=market_ids, follows=follows))
    return ids


def market_names(connection: Connection, ids: Iterable[int] | None = None) -> dict[int, str]:
    query = select(markets.c.id, markets.c.name)
    if ids is not None:
        query = query.where(among(connection, markets.c.id, ids))
    return dict(connection.execute(query).all())


def market_errors(connection: Connection) -> dict[int, str]:
    query = select(markets.c.id, markets.c.error).where(markets.c.error.is_not(None))
    return dict(connection.execute(query).all())

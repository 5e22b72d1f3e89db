"""Every version that the positions and the settings have had."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, insert, or_, select, update

from settlewatch.columns import Columns, Floats, Indexes
from settlewatch.store.bulk import among, read_columns
from settlewatch.store.tables.figures import markets
from settlewatch.store.tables.holdings import position_versions, positions, settings_versions


class SettingsVersion(NamedTuple):
    """The settings from one moment on, without their secrets."""

    id: int
    at: datetime
    settings: dict[str, str]
    """Each value as text, by a key such as `plan.budget`."""
    sources: dict[str, bool]
    """Whether each source `verifies`, by its name, highest priority first."""


class PositionVersion(NamedTuple):
    """The positions from one moment on."""

    id: int
    at: datetime
    digest: str
    unit: str


class Position(NamedTuple):
    """The signed lots in one contract, and what a point of one lot is worth, if that is known."""

    market_key: str
    contract: int
    lots: float
    point_money: float | None


@dataclass(frozen=True)
class PastPositions(Columns):
    """Positions with the versions that they belong to. A market with no prices is UNKNOWN."""

    market: Indexes
    contract: Indexes
    lots: Floats
    point_money: Floats
    first_version: Indexes
    end_version: Indexes

    def of_version(self, version: int) -> "PastPositions":
        has_ended = (self.end_version > 0) & (self.end_version <= version)
        return self[(self.first_version <= version) & ~has_ended]


def settings_version(connection: Connection, at: datetime | None = None) -> SettingsVersion | None:
    """Read the version that held at a moment, by default the newest."""
    row = _version(connection, settings_versions, at)
    return None if row is None else SettingsVersion(*row)


def first_settings_version(connection: Connection) -> SettingsVersion | None:
    query = select(settings_versions).order_by(settings_versions.c.id).limit(1)
    row = connection.execute(query).first()
    return None if row is None else SettingsVersion(*row)


def position_version(connection: Connection, at: datetime | None = None) -> PositionVersion | None:
    """Read the version that held at a moment, by default the newest."""
    row = _version(connection, position_versions, at)
    return None if row is None else PositionVersion(*row)


def add_settings_version(
    connection: Connection, at: datetime, settings: Mapping[str, str], sources: Mapping[str, bool]
) -> None:
    connection.execute(insert(settings_versions).values(at=at, settings=settings, sources=sources))


def add_position_version(
    connection: Connection, at: datetime, digest: str, unit: str, held: list[Position]
) -> list[Position]:
    """Store only what differs from the last version, and return that version's positions."""
    added: Any = connection.execute(
        insert(position_versions).values(at=at, digest=digest, unit=unit)
    )
    version = added.inserted_primary_key[0]
    query = select(positions.c.id, *(positions.c[name] for name in Position._fields))
    rows = connection.execute(query.where(positions.c.end_version.is_(None)))
    before, now = {Position(*row[1:]): row.id for row in rows}, set(held)
    ended = among(connection, positions.c.id, [at for p, at in before.items() if p not in now])
    connection.execute(update(positions).where(ended).values(end_version=version))
    if begun := [p._asdict() | {"first_version": version} for p in held if p not in before]:
        connection.execute(insert(positions), begun)
    return list(before)


def read_positions(
    connection: Connection,
    first_version: int,
    last_version: int,
    market_ids: Iterable[int] | None = None,
) -> PastPositions:
    """Read the positions that belong to any version in a range, by default in all markets."""
    own = (positions.c[name] for name in list(PastPositions.column_types())[1:])
    query = (
        select(markets.c.id.label("market"), *own)
        .outerjoin_from(positions, markets, positions.c.market_key == markets.c.key)
        .where(or_(positions.c.end_version.is_(None), positions.c.end_version > first_version))
        .where(positions.c.first_version <= last_version)
    )
    if market_ids is not None:
        query = query.where(among(connection, markets.c.id, market_ids))
    return read_columns(connection, query, PastPositions)


def _version(connection: Connection, table: Table, at: datetime | None) -> Any:
    if at is None:
        query = select(table).order_by(table.c.id.desc())
    else:
        query = select(table).where(table.c.at <= at).order_by(table.c.at.desc(), table.c.id.desc())
    return connection.execute(query.limit(1)).first()

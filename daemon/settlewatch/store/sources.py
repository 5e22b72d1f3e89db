"""Sources, what each has offered, and the last good reading of the holdings files."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from settlewatch.store.bulk import among
from settlewatch.store.markets import AnyRow
from settlewatch.store.tables.holdings import holding_files
from settlewatch.store.tables.state import source_files, sources


def all_sources(connection: Connection) -> Sequence[AnyRow]:
    """In the order in which they were first seen."""
    return connection.execute(select(sources).order_by(sources.c.id)).all()


def ensure_source(connection: Connection, name: str) -> int:
    known = {row.name.casefold(): int(row.id) for row in all_sources(connection)}
    if name.casefold() in known:
        return known[name.casefold()]
    number = (connection.execute(select(func.max(sources.c.id))).scalar() or 0) + 1
    connection.execute(insert(sources).values(id=number, name=name))
    return int(number)


def record_poll(connection: Connection, source_id: int, **outcome: Any) -> None:
    connection.execute(update(sources).where(sources.c.id == source_id).values(**outcome))


def fingerprints(connection: Connection, source_id: int) -> dict[str, str]:
    query = select(source_files.c.key, source_files.c.fingerprint)
    return dict(connection.execute(query.where(source_files.c.source_id == source_id)).all())


def refused_files(connection: Connection) -> Sequence[AnyRow]:
    query = select(source_files).where(source_files.c.error.is_not(None))
    return connection.execute(query.order_by(source_files.c.key)).all()


def forget_files(connection: Connection, source_id: int, keys: Iterable[str]) -> None:
    own = source_files.c.source_id == source_id
    connection.execute(delete(source_files).where(own, among(connection, source_files.c.key, keys)))


def remember_files(
    connection: Connection, source_id: int, files: Mapping[str, tuple[str, str | None]]
) -> None:
    """`files` maps each key to its fingerprint and, if it was refused, the reason."""
    forget_files(connection, source_id, files)
    rows = [
        {"source_id": source_id, "key": key, "fingerprint": fingerprint, "error": error}
        for key, (fingerprint, error) in files.items()
    ]
    connection.execute(insert(source_files), rows)


def holding_file(connection: Connection, setting: str) -> AnyRow | None:
    query = select(holding_files).where(holding_files.c.setting == setting)
    return connection.execute(query).one_or_none()


def save_holding_file(connection: Connection, setting: str, **values: str | None) -> None:
    connection.execute(delete(holding_files).where(holding_files.c.setting == setting))
    connection.execute(insert(holding_files).values(setting=setting, **values))

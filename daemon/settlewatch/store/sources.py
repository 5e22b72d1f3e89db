"""Sources, what each has offered, and the last good reading of the holdings files."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from settlewatch.store.bulk import among
from settlewatch.store.tables.holdings import holding_files
from settlewatch.store.tables.state import source_files, sources


class StoredSource(NamedTuple):
    """A source's name, and the outcome of its last poll."""

    id: int
    name: str
    polled_at: datetime | None
    succeeded_at: datetime | None
    seconds: float | None
    error: str | None
    polling_since: datetime | None
    """Set while a poll runs. Found set at the next poll, it shows that the process died."""


class RefusedFile(NamedTuple):
    source_id: int
    key: str
    error: str
    fingerprint: str


class HoldingFile(NamedTuple):
    digest: str | None
    holdings: str | None
    error: str | None


def all_sources(connection: Connection) -> list[StoredSource]:
    """Return the sources in the order in which they were first seen."""
    query = select(*(sources.c[name] for name in StoredSource._fields)).order_by(sources.c.id)
    return [StoredSource(*row) for row in connection.execute(query)]


def ensure_source(connection: Connection, name: str) -> int:
    known = {row.name.casefold(): row.id for row in all_sources(connection)}
    if name.casefold() in known:
        return known[name.casefold()]
    number = (connection.execute(select(func.max(sources.c.id))).scalar() or 0) + 1
    connection.execute(insert(sources).values(id=number, name=name))
    return int(number)


def begin_poll(connection: Connection, source_id: int, now: datetime) -> None:
    connection.execute(update(sources).where(sources.c.id == source_id).values(polling_since=now))


def end_poll(
    connection: Connection, source_id: int, began_at: datetime, seconds: float, error: str | None
) -> None:
    outcome = update(sources).where(sources.c.id == source_id)
    outcome = outcome.values(polled_at=began_at, seconds=seconds, error=error, polling_since=None)
    connection.execute(outcome if error else outcome.values(succeeded_at=began_at))


def fingerprints(connection: Connection, source_id: int) -> dict[str, str]:
    query = select(source_files.c.key, source_files.c.fingerprint)
    return dict(connection.execute(query.where(source_files.c.source_id == source_id)).all())


def refused_files(connection: Connection) -> list[RefusedFile]:
    query = select(*(source_files.c[name] for name in RefusedFile._fields))
    query = query.where(source_files.c.error.is_not(None)).order_by(source_files.c.key)
    return [RefusedFile(*row) for row in connection.execute(query)]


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


def holding_file(connection: Connection, setting: str) -> HoldingFile | None:
    query = select(*(holding_files.c[name] for name in HoldingFile._fields))
    row = connection.execute(query.where(holding_files.c.setting == setting)).one_or_none()
    return None if row is None else HoldingFile(*row)


def save_holding_file(connection: Connection, setting: str, **values: str | None) -> None:
    connection.execute(delete(holding_files).where(holding_files.c.setting == setting))
    connection.execute(insert(holding_files).values(setting=setting, **values))

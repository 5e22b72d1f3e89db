"""Copy a live store to a new file or an empty PostgreSQL database, as it was at one moment."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, Double, Integer, Table, delete, func, insert, select

from settlewatch.errors import Conflict, NotFound, StoreError
from settlewatch.store import tables
from settlewatch.store.bulk import driver_cursor, insert_records, record_type
from settlewatch.store.database import Store
from settlewatch.store.migrate import open_store, upgrade

_NUMBER_ROWS, _OTHER_ROWS = 100_000, 2_000


def copy_store(database: str, destination: str) -> str:
    """Make the copy and return its name. It overwrites nothing, and a failure leaves no data."""
    with closing(Store(database)) as source, closing(Store(destination)) as target:
        if source.file and not source.file.is_file():
            raise NotFound(f"there is no store at {source.file}; name your settings with --config")
        if target.file is None:
            _copy_rows(source, destination)
        else:
            with _new_file(target.file) as partial:
                (_copy_file if source.is_sqlite else _copy_rows)(source, str(partial))
        return target.name


@contextmanager
def _new_file(file: Path) -> Iterator[Path]:
    """Yield a private file that gets its name only once it is whole and on the disk."""
    _require_free(file)
    try:
        with tempfile.TemporaryDirectory(prefix=".settlewatch-", dir=file.parent) as folder:
            partial = Path(folder).absolute() / file.name
            partial.touch(mode=0o600)
            yield partial
            _sync(partial)
            _require_free(file)  # again, since a large copy takes minutes
            partial.rename(file)
        _sync(file.parent)
    except OSError as error:
        raise StoreError(f"cannot write {file}: {error.strerror}") from None


def _require_free(file: Path) -> None:
    # SQLite would apply a write-ahead log that was left behind to the copy.
    for taken in (file, Path(f"{file}-wal")):
        if os.path.lexists(taken):
            raise Conflict(f"{taken} exists already, and a backup never overwrites")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _copy_file(source: Store, file: str) -> None:
    """Copy a SQLite file with its schema as it is, so the copy is a way back from an upgrade."""
    try:
        with source.read() as connection, driver_cursor(connection) as cursor:
            cursor.execute("VACUUM INTO ?", [file])
    except StoreError as error:
        raise StoreError(f"no copy was made of {error}") from None


def _copy_rows(source: Store, destination: str) -> None:
    with source.read() as reading:
        if not reading.dialect.has_table(reading, tables.state.store_state.name):
            raise NotFound(f"there is no store in {source.name}")
    upgrade(source)
    with closing(open_store(destination)) as target, target.write() as writing:
        _require_empty(writing, target)
        writing.execute(delete(tables.state.store_state))
        with source.read() as reading:
            for table in tables.metadata.sorted_tables:
                for rows in _batches(reading, table):
                    _write(writing, target, table, rows)
        if not target.is_sqlite:
            _advance_sequences(writing)


def _require_empty(connection: Connection, store: Store) -> None:
    for table in tables.metadata.sorted_tables:
        if (
            table is not tables.state.store_state
            and connection.execute(select(table).limit(1)).first()
        ):
            raise Conflict(f"{store.name} holds a store already, and a backup never overwrites")


def _is_numeric(table: Table) -> bool:
    return all(isinstance(column.type, Integer | Double) for column in table.c)


def _batches(connection: Connection, table: Table) -> Iterator[list[tuple[object, ...]]]:
    size = _NUMBER_ROWS if _is_numeric(table) else _OTHER_ROWS
    with connection.execute(select(table).execution_options(yield_per=size)) as result:
        for rows in result.partitions():
            yield list(map(tuple, rows))


def _write(
    connection: Connection, store: Store, table: Table, rows: list[tuple[object, ...]]
) -> None:
    names = table.c.keys()
    # Translated here, or the source's transaction would put its own name to the error.
    with store.translating():
        if _is_numeric(table):
            insert_records(connection, table, np.array(rows, np.float64).view(record_type(*names)))
        else:
            connection.execute(insert(table), [dict(zip(names, row, strict=True)) for row in rows])


def _advance_sequences(connection: Connection) -> None:
    """Move the id sequences past the rows that were copied in, which PostgreSQL does not do."""
    for table in tables.metadata.sorted_tables:
        if (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            connection.execute(select(func.setval(sequence, func.max(column))))

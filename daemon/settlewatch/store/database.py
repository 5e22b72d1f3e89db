"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, select, update
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from settlewatch.errors import StoreError
from settlewatch.settings.databases import store_url
from settlewatch.store import tables
from settlewatch.store.replacement import StoreFile

WAIT_SECONDS = 60

_RUN_SECONDS, _GAP_SECONDS = 3.0, 0.11

_SQLITE_PRAGMAS = (
    "page_size = 8192",  # takes effect in a new file, where it halves the system calls
    "journal_mode = WAL",
    "wal_autocheckpoint = 4000",
    "foreign_keys = ON",
    "cache_size = -65536",
    "journal_size_limit = 268435456",
)

# libpq would otherwise wait for ever on a server that has gone silent.
_POSTGRES_OPTIONS = {
    "connect_timeout": "10",
    "keepalives_idle": "20",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "60000",
    "application_name": "settlewatch",
}

# Sent once connected, since PgBouncer refuses them as start-up options. What the user gave in the
# URL's `options` or in PGOPTIONS has the source `client`, and stays.
_POSTGRES_SESSION = """
    SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
        ('statement_timeout', '15min'),
        ('lock_timeout', '5min'),
        ('idle_in_transaction_session_timeout', '15min'),
        ('jit', 'off')
    ) AS own (name, wanted) USING (name) WHERE source <> 'client'
"""

# Writers take turns on PostgreSQL as they do on SQLite, so that both need the same reasoning.
_TAKE_TURN = (
    "SELECT pg_advisory_xact_lock(hashtext('settlewatch write'), hashtext(current_schema()))"
)


class Store:
    """The database. `read()` sees one snapshot; `write()` runs alone, and commits all or none."""

    def __init__(self, database: str) -> None:
        self.url = _url(database)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._turn = threading.RLock()
        self._released_at = self._free_at = 0.0
        self._watched: StoreFile | None = None
        self.engine = _sqlite_engine(self.url) if self.is_sqlite else _postgres_engine(self.url)

    @property
    def name(self) -> str:
        """Say where the store is, with no password."""
        if self.is_sqlite:
            return str(self.url.database)
        host = self.url.host or ",".join(self.url.normalized_query.get("host", ()))
        return self.url.set(drivername="postgresql", host=host, query={}).render_as_string()

    @property
    def file(self) -> Path | None:
        return Path(self.name) if self.is_sqlite else None

    def refuse_once_replaced(self) -> None:
        """From now on, fail every read and write once the SQLite file has been replaced."""
        self._watched = StoreFile.at(self.file) if self.file else None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        self._require_same_file()
        options: Any = {} if self.is_sqlite else {"isolation_level": "REPEATABLE READ"}
        with self.translating(), self.engine.connect() as connection:
            yield connection.execution_options(**options)

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """Run a transaction. A power cut may undo one that is not `durable`, but only whole."""
        self._require_same_file()
        with (
            self._taking_turns() if self.is_sqlite else nullcontext(),
            self.translating(),
            self.engine.connect() as connection,
            connection.execution_options(writes=True, durable=durable).begin(),
        ):
            if not self.is_sqlite:
                connection.exec_driver_sql(_TAKE_TURN)
            yield connection
        # Again, so that nothing is acknowledged that went into a file which has just lost its name.
        self._require_same_file()

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn the driver's errors into StoreError. Bulk loads raise them unwrapped."""
        try:
            yield
        except (SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            first_line = str(cause).strip().partition("\n")[0]
            raise StoreError(f"store {self.name}: {first_line}") from error

    @contextmanager
    def _taking_turns(self) -> Iterator[None]:
        """Queue this process's writers, and leave a gap now and then in a long run of writes.

        SQLite has no queue of its own: another process only tries again ten times a second.
        """
        if not self._turn.acquire(timeout=WAIT_SECONDS):
            raise StoreError(f"store {self.name}: database is locked")
        try:
            now = time.monotonic()
            if now > self._released_at + _GAP_SECONDS:
                self._free_at = now
            elif now > self._free_at + _RUN_SECONDS:
                time.sleep(_GAP_SECONDS)
                self._free_at = now
            yield
        finally:
            self._released_at = time.monotonic()
            self._turn.release()

    def _require_same_file(self) -> None:
        if self._watched and self._watched.is_replaced():
            raise StoreError(
                f"store {self.name} was replaced or removed while in use, so nothing more is"
                " recorded; stop Settlewatch, and restore it as docs/operations.md says"
            )

    def close(self) -> None:
        self.engine.dispose()


def current_version(connection: Connection) -> int:
    return int(connection.execute(select(tables.state.store_state.c.version)).scalar_one())


def raise_version(connection: Connection) -> None:
    """Tell readers in every process that what they show has changed."""
    state = tables.state.store_state
    connection.execute(update(state).values(version=state.c.version + 1))


def secret(connection: Connection) -> bytes:
    return bytes(connection.execute(select(tables.state.store_state.c.secret)).scalar_one())


def _url(database: str) -> URL:
    try:
        text = store_url(database)
    except ValueError as error:
        raise StoreError(f"database: {error}") from None
    try:
        url = URL.create("sqlite", database=database) if text is None else make_url(text)
    except (ArgumentError, ValueError):
        raise StoreError("the database URL cannot be parsed") from None
    if url.get_backend_name() == "postgresql":
        return url.set(drivername="postgresql+psycopg", query=_POSTGRES_OPTIONS | dict(url.query))
    if not url.database:
        raise StoreError("the store must be a SQLite file or a postgresql:// URL")
    return url


def _postgres_engine(url: URL) -> Engine:
    engine = create_engine(url, pool_pre_ping=True, max_overflow=45, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(_POSTGRES_SESSION)
        connection.commit()

    return engine


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(
        url, connect_args={"timeout": WAIT_SECONDS}, max_overflow=45, hide_parameters=True
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # The driver's own transactions would leave DDL outside them.
        connection.isolation_level = None
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        options = connection.get_execution_options()
        if options.get("writes"):
            level = "FULL" if options.get("durable", True) else "NORMAL"
            connection.exec_driver_sql(f"PRAGMA synchronous = {level}")
        # A reader that turns writer fails at once, whatever the busy timeout.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if options.get("writes") else "BEGIN")

    return engine

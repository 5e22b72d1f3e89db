"""The right to run cycles on a store. The system takes it back from a process that dies."""

import fcntl
from contextlib import suppress
from typing import IO

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from settlewatch.errors import StoreError
from settlewatch.store.database import Store

_TAKE = "SELECT pg_try_advisory_lock(hashtext('settlewatch cycles'), hashtext(current_schema()))"

# So that the server notices a leader whose host has vanished, and frees the lock.
_WATCH = (
    "SET tcp_keepalives_idle = 20",
    "SET tcp_keepalives_interval = 5",
    "SET tcp_keepalives_count = 4",
)


class Leadership:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._file: IO[bytes] | None = None
        self._session: Connection | None = None

    def acquire(self) -> bool:
        """Take it, or make sure that it is still held. Never waits."""
        if self._store.is_sqlite:
            return self._file is not None or self._lock_file()
        return self._session_lives() or self._lock_session()

    def release(self) -> None:
        if self._file is not None:
            self._file.close()
        if self._session is not None:
            # Returned to the pool, the session would keep its lock.
            with suppress(SQLAlchemyError):
                self._session.invalidate()
                self._session.close()
        self._file = self._session = None

    def _lock_file(self) -> bool:
        assert self._store.file is not None
        database = self._store.file.resolve()
        try:
            self._file = database.with_name(f"{database.name}.lock").open("ab")
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.release()
        except OSError as error:
            self.release()
            raise StoreError(f"store {self._store.name}: cannot lock: {error.strerror}") from None
        return self._file is not None

    def _session_lives(self) -> bool:
        if self._session is not None:
            try:
                self._session.exec_driver_sql("SELECT 1")
            except SQLAlchemyError:
                self.release()
        return self._session is not None

    def _lock_session(self) -> bool:
        is_held = False
        try:
            with self._store.translating():
                self._session = self._store.engine.connect()
                self._session.execution_options(isolation_level="AUTOCOMMIT")
                for statement in _WATCH:
                    self._session.exec_driver_sql(statement)
                is_held = bool(self._session.exec_driver_sql(_TAKE).scalar())
        finally:
            if not is_held:
                self.release()
        return is_held

"""The right to run cycles on a store. The system takes it back from a process that dies."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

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
    """A lock on a file beside a SQLite store, or an advisory lock of one PostgreSQL session."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._path = store.file and Path(f"{store.file.resolve()}.lock")
        self._descriptor: int | None = None
        self._session: Connection | None = None

    def acquire(self) -> bool:
        """Take the lock, or make sure that it is still held, without ever waiting."""
        if self.is_held():
            return True
        self.release()
        is_taken = False
        try:
            is_taken = self._lock_file(self._path) if self._path else self._lock_session()
        finally:
            if not is_taken:
                self.release()
        return is_taken

    def is_held(self) -> bool:
        """Check the lock, which a restart of the server or a deleted lock file takes away."""
        with suppress(OSError, SQLAlchemyError):
            if self._path and self._descriptor is not None:
                return os.path.samestat(os.fstat(self._descriptor), self._path.stat())
            # Used again, an invalidated connection would reconnect without the lock.
            if self._session is not None and not self._session.invalidated:
                return bool(self._session.exec_driver_sql("SELECT 1").scalar())
        return False

    def require(self) -> None:
        if not self.is_held():
            raise StoreError(f"store {self._store.name}: the right to run cycles was lost")

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        if self._session is not None:
            # Returned to the pool, the session would keep its lock.
            with suppress(SQLAlchemyError):
                self._session.invalidate()
                self._session.close()
        self._descriptor = self._session = None

    def _lock_file(self, path: Path) -> bool:
        try:
            # Reading is enough, so it does not matter which user made the file.
            self._descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o664)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError as error:
            raise StoreError(f"cannot lock {path}: {error.strerror}") from None
        return True

    def _lock_session(self) -> bool:
        with self._store.translating():
            self._session = self._store.engine.connect()
            self._session.execution_options(isolation_level="AUTOCOMMIT")
            for statement in _WATCH:
                self._session.exec_driver_sql(statement)
            return bool(self._session.exec_driver_sql(_TAKE).scalar())

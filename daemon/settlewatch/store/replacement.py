"""Notice that a SQLite file has been replaced under a process that has it open.

SQLite does not: it goes on committing to a file that nobody will open again.
"""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from settlewatch.errors import StoreError

_WAL_FORMAT = b"\x02"


class StoreFile:
    """An open store's file, as it was when last looked at."""

    # Closing any descriptor of a file drops all of the process's locks on it, SQLite's among
    # them. So each file is opened once, and stays open.
    _descriptors: ClassVar[dict[tuple[int, int], int]] = {}

    def __init__(self, path: Path, descriptor: int) -> None:
        self._path, self._descriptor = path, descriptor
        self._lock = threading.Lock()
        self._changes, self._is_replaced = 0, False

    @classmethod
    def at(cls, path: Path) -> "StoreFile":
        status = path.stat()
        if (inode := (status.st_dev, status.st_ino)) not in cls._descriptors:
            cls._descriptors[inode] = os.open(path, os.O_RDONLY)
        return cls(path, cls._descriptors[inode])

    def is_replaced(self) -> bool:
        """Once true, this stays so."""
        with self._lock:
            self._is_replaced = self._is_replaced or self._is_moved() or self._is_overwritten()
            return self._is_replaced

    def _is_moved(self) -> bool:
        try:
            return not os.path.samestat(os.fstat(self._descriptor), self._path.stat())
        except FileNotFoundError:
            return True

    def _is_overwritten(self) -> bool:
        """`cp` keeps the inode, but the header tells: a backup is not in WAL format, and an older
        copy has counted fewer changes.
        """
        header = os.pread(self._descriptor, 28, 0)
        before, self._changes = self._changes, int.from_bytes(header[24:28])
        return header[18:19] != _WAL_FORMAT or self._changes < before


def require_own_log(path: Path) -> None:
    """Refuse a backup that lies beside the old store's log, which SQLite would apply to it."""
    log = Path(f"{path.resolve()}-wal")
    with suppress(OSError):  # No log, or a fault that opening the store will report.
        if log.stat().st_size and path.stat().st_size and StoreFile.at(path).is_replaced():
            raise StoreError(
                f"store {path} was replaced, but {log.name} is still the old store's;"
                " stop Settlewatch, and restore it as docs/operations.md says"
            )

"""A folder of price files, which stay where they are."""

import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from fnmatch import translate
from pathlib import Path
from typing import NamedTuple

from settlewatch.errors import FeedError
from settlewatch.feeds.reading import Fetched, printable
from settlewatch.feeds.sources.common import Poll

QUIET_SECONDS = 1.0

# A network file system may call every file busy, so that answer counts only for a while.
_MOST_BUSY_SECONDS = 300
_UNFINISHED = re.compile(
    r"[.~].*|.*(?:~|\.(?:tmp|temp|part|partial|filepart|crdownload|download|swp|lock))"
    r"|thumbs\.db|desktop\.ini",
    re.IGNORECASE,
)


class _State(NamedTuple):
    """What shows that a file has changed. A copy can keep the first two, but not the third."""

    modified_ns: int
    size: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path | os.DirEntry[str]) -> "_State | None":
        try:
            status = path.stat()
        except OSError:
            return None
        return cls(status.st_mtime_ns, status.st_size, status.st_ctime_ns)

    def fingerprint(self, rules: str) -> str:
        return f"{rules} {self.modified_ns} {self.size} {self.changed_ns}"


def entries(folder: Path, pattern: str) -> list[os.DirEntry[str]]:
    wanted = re.compile(translate(pattern), re.IGNORECASE)
    try:
        with os.scandir(folder) as found:
            return [
                entry
                for entry in found
                if wanted.match(entry.name)
                and not _UNFINISHED.fullmatch(entry.name)
                and _is_file(entry)
            ]
    except OSError as error:
        raise FeedError(f"the folder {folder} cannot be read ({error.strerror})") from None


def _is_file(entry: os.DirEntry[str]) -> bool:
    """A link that leads nowhere, such as one in a loop, is no file."""
    try:
        return entry.is_file()
    except OSError:
        return False


def poll_folder(folder: Path, poll: Poll) -> Iterator[Fetched]:
    changed = [
        (state, entry.name)
        for entry in entries(folder, poll.source.pattern)
        if (state := _State.of(entry))
        and poll.last_fingerprint(printable(entry.name)) != state.fingerprint(poll.rules)
    ]
    # Files carry the machine's time, whatever clock the cycle runs on.
    listed = time.time()
    for state, name in sorted(changed, key=lambda file: (file[0].modified_ns, file[1])):
        path, modified = folder / name, min(state.modified_ns / 1e9, listed)
        if (pause := modified + QUIET_SECONDS - time.time()) > 0:
            time.sleep(pause)
        if listed - modified < _MOST_BUSY_SECONDS and _is_open_for_writing(path):
            continue
        fetched = _read(path, state, poll)
        if _State.of(path) == state:
            yield fetched


def _read(path: Path, state: _State, poll: Poll) -> Fetched:
    from settlewatch.feeds.files import read_file

    key, fingerprint = printable(path.name), state.fingerprint(poll.rules)
    try:
        reading = poll.read(key, read_file, path)
    except FeedError as error:
        # A failure of the disk says nothing about the file, so it is tried again.
        unread = isinstance(error.__cause__, OSError)
        return poll.refusal(key, "unread" if unread else fingerprint, error, printable(str(error)))
    return Fetched(key, fingerprint, reading)


def _is_open_for_writing(path: Path) -> bool:
    """Ask for a read lease, which Linux refuses on such a file. Only its owner or root may ask."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        with path.open("rb") as file:
            # The default signal for a broken lease would end the process.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False

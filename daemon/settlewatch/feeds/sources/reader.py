"""Read a source's items so that none of them can bring the daemon down twice.

An exception refuses the item. Running out of memory raises none: the system kills the process.
So the poll after one that never ended reads in a child process, whose death refuses the item that
it was reading. Items that were only caught up in a restart are read as usual.
"""

import logging
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from settlewatch.errors import FeedError
from settlewatch.feeds.reading import Reading

log = logging.getLogger(__name__)

_OUT_OF_MEMORY = "takes more memory to read than there is; split it into smaller parts"
_READY = "ready"


class Reader:
    """Reads in this process."""

    def read(self, name: str, call: Callable[[], Reading]) -> Reading:
        from polars.exceptions import PanicException

        try:
            return call()
        except FeedError:
            raise
        except MemoryError:
            raise FeedError(f"{name}: {_OUT_OF_MEMORY}") from None
        except (Exception, PanicException) as error:
            # The text of an unforeseen error could hold a secret, so only its kind is kept.
            raise FeedError(f"{name}: cannot be read (unexpected {type(error).__name__})") from None

    def close(self) -> None:
        """There is nothing to release."""


class ChildReader(Reader):
    """Reads in a child process, which is started for the first item and again after a crash."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def read(self, name: str, call: Callable[[], Reading]) -> Reading:
        log.info(
            "Reading %s in a separate process, since the last poll never ended",
            name,
            extra={"event": "reading_apart"},
        )
        child = self._child = self._child or _start_child()
        assert child.stdin and child.stdout
        try:
            pickle.dump((name, call), child.stdin)
            child.stdin.flush()
            outcome: tuple[Reading | FeedError, BaseException | None] = pickle.load(child.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.close()
            raise FeedError(
                f"{name}: reading it crashed the reader, most likely for lack of memory;"
                " split it into smaller parts"
            ) from None
        result, cause = outcome
        if isinstance(result, FeedError):
            raise result from cause
        return result

    def close(self) -> None:
        if self._child is not None:
            with suppress(BrokenPipeError), self._child:
                self._child.kill()
        self._child = None


def _start_child() -> "subprocess.Popen[bytes]":
    """Raise OSError if it cannot start, since that is no item's fault."""
    # -P keeps the working folder, which others may write to, off the path of imports. In a session
    # of its own, the child is spared a Ctrl-C, which would count as a crash.
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert child.stdout
    if child.stdout.readline().strip() != _READY.encode():
        child.communicate()
        raise OSError("the process that reads the files did not start")
    return child


def _serve_parent() -> None:
    """Answer the parent's calls until it closes the pipe, or dies."""
    import settlewatch.feeds.files  # noqa: F401

    # systemd sends this to all of a service's processes, and only the parent should act on it.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with suppress(OSError):  # Have Linux kill this process first, when memory runs out.
        Path("/proc/self/oom_score_adj").write_text("1000")
    print(_READY, flush=True)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        outcome: tuple[Reading | FeedError, BaseException | None]
        try:
            outcome = Reader().read(*pickle.load(sys.stdin.buffer)), None
        except FeedError as error:
            outcome = error, error.__cause__ if isinstance(error.__cause__, OSError) else None
        pickle.dump(outcome, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve_parent()

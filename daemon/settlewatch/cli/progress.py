"""Progress on standard error: a bar on a terminal, and a log line now and then elsewhere."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from settlewatch.progress import Progress

log = logging.getLogger(__name__)

_QUIET_SECONDS = 0.5
_LOG_SECONDS = 10


class _Reporter:
    def __init__(self, label: str) -> None:
        self._label = label
        self._bar: Any = None
        self._next_report = 0.0

    def report(self, done: int, total: int) -> None:
        now = time.monotonic()
        if done == 0:
            # The daily cycle is over before a log line would be of any use.
            self._next_report = now + _QUIET_SECONDS
        if done == total:
            self.close()
        elif sys.stderr.isatty():
            # At once, since a first run compiles for a while before its first step ends.
            self._draw(done, total)
        elif now >= self._next_report:
            log.info("%s: %d of %d", self._label, done, total, extra={"event": "progress"})
            self._next_report = now + _LOG_SECONDS

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _draw(self, done: int, total: int) -> None:
        from rich.console import Console
        from rich.progress import Progress as Bar

        if self._bar is None:
            self._bar = Bar(console=Console(stderr=True), transient=True)
            self._bar.add_task(self._label)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    reporter = _Reporter(label)
    try:
        yield reporter.report
    finally:
        reporter.close()

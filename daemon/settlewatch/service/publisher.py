"""Keep the store's metrics ready, so that a scrape never waits long for the store or a cycle."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import datetime, timedelta

from settlewatch.context import Context
from settlewatch.service.logs import FailureLog
from settlewatch.service.metrics import StoreMetrics

log = logging.getLogger(__name__)

SILENT_AFTER = timedelta(minutes=1)


class Publisher:
    def __init__(self, context: Callable[[], Context]) -> None:
        self._context = context
        self._metrics = StoreMetrics()
        self._worker = ThreadPoolExecutor(1, "publisher")
        self._lock = threading.Lock()
        self._queued: Future[None] | None = None
        self._busy_since: datetime | None = None
        self._fault = FailureLog(log, "publish", "Reading the store for the metrics")
        self.rendered = b""
        """The last metrics. They stay while the store is away, so no alert resolves by mistake."""

    @property
    def is_store_up(self) -> bool:
        """The last read of the store neither failed nor hangs."""
        since = self._busy_since
        is_silent = since is not None and abs(self._context().clock() - since) > SILENT_AFTER
        return not (self._fault or is_silent)

    def refresh(self, patience: float) -> bool:
        """Start a rendering unless one is queued, and say whether it ended in so many seconds."""
        with self._lock:
            if self._queued is None or self._queued.running() or self._queued.done():
                self._queued = self._worker.submit(self._render)
            queued = self._queued
        return bool(wait([queued], patience).done)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _render(self) -> None:
        context = self._context()
        self._busy_since = context.clock()
        with self._fault.watching():
            self.rendered = self._metrics.render(context)
        self._busy_since = None

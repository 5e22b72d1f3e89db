"""Keep the store's metrics ready, so that a scrape never waits long for the store or a cycle."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from settlewatch.errors import SettlewatchError
from settlewatch.monitor.desk import Desk
from settlewatch.service.metrics import StoreMetrics

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, desk: Callable[[], Desk]) -> None:
        self._desk = desk
        self._metrics = StoreMetrics()
        self._worker = ThreadPoolExecutor(1, "publisher")
        self._lock = threading.Lock()
        self._queued: Future[None] | None = None
        self.rendered = b""
        """While the store is out of reach this stays, so that no alert resolves by mistake."""
        self.error: str | None = None

    def refresh(self, patience: float) -> None:
        """Start a rendering unless one is queued, and wait so many seconds for it at the most."""
        with self._lock:
            if self._queued is None or self._queued.running() or self._queued.done():
                self._queued = self._worker.submit(self._render)
            queued = self._queued
        wait([queued], patience)

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _render(self) -> None:
        try:
            self.rendered, self.error = self._metrics.render(self._desk()), None
        except Exception as error:
            if self.error != str(error):
                log.error(
                    "Cannot publish metrics: %s",
                    error,
                    extra={"event": "publish_failed"},
                    exc_info=not isinstance(error, SettlewatchError),
                )
            self.error = str(error)

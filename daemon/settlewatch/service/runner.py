"""Run cycles when this process leads, and know whether it is well."""

import logging
import threading
from collections.abc import Iterator
from datetime import datetime, timedelta

from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, Metric

from settlewatch.context import Context
from settlewatch.cycle import run_cycle
from settlewatch.progress import Progress, no_progress
from settlewatch.service.families import exposition, gauge, single
from settlewatch.service.logs import FailureLog
from settlewatch.service.publisher import SILENT_AFTER, Publisher
from settlewatch.service.schedule import next_run
from settlewatch.store.leadership import Leadership
from settlewatch.store.migrate import require_unchanged_schema, schema_of

log = logging.getLogger(__name__)

STUCK_AFTER = timedelta(minutes=20)

_SCRAPE_PATIENCE = 2.0
_BUSY_REFRESH = timedelta(seconds=5)


class Runner:
    """The daemon's core. One thread calls `tick` and `retry`; others ask for metrics and health.

    `context` is replaced when the settings are reloaded. A cycle keeps the one it began with.
    """

    def __init__(self, context: Context, progress: Progress = no_progress) -> None:
        self.context = context
        self.stopping = threading.Event()
        self.leadership = Leadership(context.store)
        self.is_leader = self.is_reload_refused = False
        self.url: str | None = None
        """Where this process serves the page."""
        self.is_on_loopback = True
        """No other host can reach that address."""
        self._publisher = Publisher(lambda: self.context)
        self._process = ProcessCollector("settlewatch", registry=None)
        self._show_progress = progress
        self._schema = schema_of(context.store)
        self._fault = FailureLog(log, "cycle", "The cycle")
        self._cycles = {"succeeded": 0, "failed": 0}
        self._is_ticking = self._has_tried = False
        self._is_up_to_date = False
        """The metrics show a store on which this process has finished a cycle."""
        self._started_at = self._alive_at = self._refreshed_at = context.clock()
        self._progress_at: datetime | None = None
        context.store.refuse_once_replaced()

    def tick(self) -> None:
        """Run a cycle, if this process is or can become the leader. Never raises."""
        self._alive_at = self._refreshed_at = self.context.clock()
        self._is_ticking = True
        with self._fault.watching():
            if self._take_the_lead():
                run_cycle(self.context, progress=self._progress, keep_going=self._keep_going)
        if self.stopping.is_set():
            return
        if self._fault or self.is_leader:
            self._cycles["failed" if self._fault else "succeeded"] += 1
        is_published = self._publisher.refresh(SILENT_AFTER.total_seconds())
        self._is_up_to_date = (
            self.is_leader and is_published and (self._is_up_to_date or not self._fault)
        )
        self._alive_at = self.context.clock()
        self._is_ticking, self._has_tried = False, True

    def retry(self) -> None:
        """Between scheduled cycles, take over from a lost leader or recover from a failure."""
        if self._fault or not (self._is_up_to_date and self.leadership.is_held()):
            self.tick()

    def liveness_fault(self) -> str | None:
        """Say why the daemon needs a restart, which would not help a lost vendor or database."""
        settings, now = self.context.settings, self.context.clock()
        if now < self._alive_at:  # The clock was set back, which must not hide a stall.
            self._alive_at = now
        since = self._alive_at
        due = since if self._is_ticking else next_run(settings.schedule, settings.zone, since)
        if now <= due + STUCK_AFTER + self._longest_poll():
            return None
        return f"no cycle has made progress since {since:%Y-%m-%d %H:%M} UTC"

    def readiness_fault(self) -> str | None:
        # The errors themselves name the store, and this endpoint needs no token.
        if not self._has_tried:
            return "the first cycle is still running"
        self._refresh()
        if self._fault:
            return "the last cycle failed"
        return self.liveness_fault() if self._publisher.is_store_up else "the store cannot be read"

    def metrics(self) -> bytes:
        self._refresh()
        own = exposition([*self._own_families(), *self._process.collect()])
        return self._publisher.rendered + own

    def close(self) -> None:
        self._publisher.close()
        self.leadership.release()

    def _take_the_lead(self) -> bool:
        was_leader, is_leader = self.is_leader, False
        try:
            require_unchanged_schema(self.context.store, self._schema)
            is_leader = self.leadership.acquire()
        finally:
            self.is_leader = is_leader
            if not is_leader:
                self.leadership.release()
        if is_leader and not was_leader:
            log.info("Running the cycles", extra={"event": "leading"})
        elif not is_leader and (was_leader or self._fault or not self._has_tried):
            log.info("Standing by: another daemon runs the cycles", extra={"event": "standing_by"})
        return is_leader

    def _progress(self, done: int, total: int) -> None:
        self._is_up_to_date = False
        self._show_progress(done, total)

    def _keep_going(self) -> bool:
        self.leadership.require()
        self._alive_at = self._progress_at = self.context.clock()
        return not self.stopping.is_set()

    def _longest_poll(self) -> timedelta:
        remote = [source for source in self.context.settings.sources if source.folder is None]
        return timedelta(seconds=max((source.timeout_seconds for source in remote), default=0))

    def _refresh(self) -> None:
        """Bring the metrics up to date, but do not wait while a cycle keeps changing the store."""
        if self.stopping.is_set():
            return
        if not self._is_ticking:
            self._publisher.refresh(_SCRAPE_PATIENCE)
        elif abs(self.context.clock() - self._refreshed_at) > _BUSY_REFRESH:
            self._refreshed_at = self.context.clock()
            self._publisher.refresh(patience=0)

    def _own_families(self) -> Iterator[Metric]:
        cycles = CounterMetricFamily("settlewatch_cycles", "Cycles by outcome.", labels=["outcome"])
        for outcome, count in self._cycles.items():
            cycles.add_metric([outcome], count)
        yield cycles
        url, is_store_up = (
            self.context.settings.web.public_url or self.url,
            self._publisher.is_store_up,
        )
        pages = [(url.rstrip("/"), 1)] if url else []
        yield gauge("page_info", "The address of the page, for links.", ["url"], pages)
        for name, meaning, value in (
            ("start_timestamp_seconds", "When this daemon started.", self._started_at),
            ("leader", "1 if this daemon runs the cycles.", self.is_leader),
            ("authoritative", "1 if alerts can rely on it.", self._is_up_to_date and is_store_up),
            ("store_up", "1 if the store can be read.", is_store_up),
            ("cycle_failed", "1 if the last cycle failed.", bool(self._fault)),
            ("cycle_progress_timestamp_seconds", "When a cycle last moved on.", self._progress_at),
            ("settings_reload_failed", "1 if the last reload was refused.", self.is_reload_refused),
        ):
            yield single(name, meaning, value)

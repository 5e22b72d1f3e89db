"""Run cycles when this process leads, and know whether it is well."""

import logging
import threading
from collections.abc import Iterator
from datetime import datetime, timedelta

from prometheus_client.core import CounterMetricFamily, Metric

from settlewatch.errors import SettlewatchError
from settlewatch.monitor.assess import Progress
from settlewatch.monitor.cycle import run_cycle
from settlewatch.monitor.desk import Desk
from settlewatch.service.metrics import exposition, single
from settlewatch.service.publisher import Publisher
from settlewatch.service.schedule import next_run
from settlewatch.store.leadership import Leadership

log = logging.getLogger(__name__)

STUCK_AFTER = timedelta(minutes=20)

_SCRAPE_PATIENCE = 2.0
_BUSY_REFRESH = timedelta(seconds=5)


class Runner:
    """`desk` is replaced when the settings are reloaded. A cycle keeps the one it began with."""

    def __init__(self, desk: Desk, progress: Progress = lambda done, total: None) -> None:
        self.desk = desk
        self.stopping = threading.Event()
        self.leadership = Leadership(desk.store)
        self.publisher = Publisher(lambda: self.desk)
        self.is_leader = False
        self._show_progress = progress
        self._running = threading.Lock()
        self._is_cycling = self._has_tried = False
        self._error: str | None = None
        self._cycles = {"succeeded": 0, "failed": 0}
        self._started_at = self._alive_at = self._refreshed_at = desk.clock()
        self._progress_at: datetime | None = None

    def tick(self) -> None:
        """Run a cycle, if this process is or can become the leader. Never raises."""
        with self._running:
            try:
                self._lead()
                self._error = None
            except Exception as error:
                self._error = str(error) or type(error).__name__
                self._cycles["failed"] += 1
                is_bug = not isinstance(error, SettlewatchError)
                log.error(
                    "The cycle failed: %s", error, extra={"event": "cycle_failed"}, exc_info=is_bug
                )
            self.publisher.refresh(patience=60)
            self._is_cycling, self._has_tried, self._alive_at = False, True, self.desk.clock()

    def retry(self) -> None:
        """Between scheduled cycles, take over from a lost leader or recover from a failure."""
        if not self._running.locked() and (self._error or not self.is_leader):
            self.tick()

    def liveness_fault(self) -> str | None:
        """Only being stuck counts. A restart would not bring back a vendor or the database."""
        settings = self.desk.settings
        since = self._alive_at
        due = since if self._running.locked() else next_run(settings.schedule, settings.zone, since)
        is_stuck = self.desk.clock() > due + STUCK_AFTER
        return f"no cycle has made progress since {since:%Y-%m-%d %H:%M} UTC" if is_stuck else None

    def readiness_fault(self) -> str | None:
        if not self._has_tried:
            return "the first cycle is still running"
        self._refresh()
        if self._error or self.publisher.error:
            # The details name the store, and this endpoint needs no token.
            return "the last cycle failed" if self._error else "the store cannot be read"
        return self.liveness_fault()

    def metrics(self) -> bytes:
        self._refresh()
        return self.publisher.rendered + exposition(self._own_families())

    def close(self) -> None:
        self.publisher.close()
        self.leadership.release()

    def _lead(self) -> None:
        self._alive_at = self.desk.clock()
        was_leader, self.is_leader = self.is_leader, self.leadership.acquire()
        if self.is_leader != was_leader or not (self.is_leader or self._has_tried):
            role = "Running the cycles" if self.is_leader else "Standing by: another daemon leads"
            log.info(role, extra={"event": "leading" if self.is_leader else "standing_by"})
        if self.is_leader:
            self._is_cycling, self._refreshed_at = True, self.desk.clock()
            run_cycle(self.desk, progress=self._progress, keep_going=self._keep_going)
            self._cycles["succeeded"] += 1

    def _progress(self, done: int, total: int) -> None:
        if done:
            self._progress_at = self.desk.clock()
        self._show_progress(done, total)

    def _keep_going(self) -> bool:
        self._alive_at = self.desk.clock()
        return not self.stopping.is_set()

    def _refresh(self) -> None:
        """A cycle changes the store all the time, so during one a scrape takes what is ready."""
        if self.stopping.is_set():
            return
        if not self._is_cycling:
            self.publisher.refresh(_SCRAPE_PATIENCE)
        elif self.desk.clock() > self._refreshed_at + _BUSY_REFRESH:
            self._refreshed_at = self.desk.clock()
            self.publisher.refresh(patience=0)

    def _own_families(self) -> Iterator[Metric]:
        cycles = CounterMetricFamily("settlewatch_cycles", "Cycles by outcome.", labels=["outcome"])
        for outcome, count in self._cycles.items():
            cycles.add_metric([outcome], count)
        yield cycles
        yield single("start_timestamp_seconds", "When this daemon started.", self._started_at)
        yield single("leader", "1 if this daemon runs the cycles.", self.is_leader)
        yield single("store_up", "1 if the store can be read.", self.publisher.error is None)
        yield single("cycle_failed", "1 if the last cycle failed.", self._error is not None)
        meaning = "When a cycle last stored a batch of markets."
        yield single("cycle_progress_timestamp_seconds", meaning, self._progress_at)

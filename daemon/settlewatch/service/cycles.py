"""The thread that runs the cycles, and the scheduler that says when."""

import logging
import threading
from datetime import UTC

from apscheduler.schedulers.background import BackgroundScheduler

from settlewatch.service.runner import Runner
from settlewatch.service.schedule import CronTrigger

log = logging.getLogger(__name__)


class Cycles:
    """The scheduler only marks a cycle as due, so runs that pile up behind a long one merge."""

    def __init__(self, runner: Runner, retry_seconds: float = 5) -> None:
        self._runner, self._retry_seconds = runner, retry_seconds
        self._due = threading.Event()
        self._looked_at = runner.context.clock()
        # By default a run that is more than a second late is dropped.
        rules = {"misfire_grace_time": None, "coalesce": True}
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults=rules)
        self._thread = threading.Thread(target=self._work, name="cycles")
        self.reschedule()
        self._scheduler.start()
        self._thread.start()

    def reschedule(self) -> None:
        """Run a cycle at once, which catches up on any downtime, and then follow the schedule."""
        settings = self._runner.context.settings
        trigger = CronTrigger(settings.schedule, settings.zone)
        self._scheduler.add_job(self._due.set, trigger, id="cycle", replace_existing=True)
        self._due.set()

    def close(self) -> None:
        self._runner.stopping.set()
        self._due.set()
        self._thread.join()
        self._scheduler.shutdown()

    def _work(self) -> None:
        while not self._runner.stopping.is_set():
            self._follow_the_clock()
            if not self._due.wait(self._retry_seconds):
                self._runner.retry()
            elif not self._runner.stopping.is_set():
                self._due.clear()
                self._runner.tick()

    def _follow_the_clock(self) -> None:
        """The scheduler sleeps until its next run, whatever is done to the clock meanwhile."""
        before, self._looked_at = self._looked_at, self._runner.context.clock()
        if self._looked_at < before:
            seconds = (before - self._looked_at).total_seconds()
            log.warning("The clock went back by %.0f s", seconds, extra={"event": "clock_set_back"})
            self.reschedule()
        self._scheduler.wakeup()

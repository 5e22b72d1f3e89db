"""One cycle: ingest, assess what changed, update the alerts, and plan."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

from settlewatch.errors import StoreError
from settlewatch.monitor.assessing.assess import assess_waiting
from settlewatch.monitor.desk import Desk
from settlewatch.monitor.listing.plans import update_plan
from settlewatch.monitor.pricing.polling import poll_sources
from settlewatch.monitor.standing.alerts import update_limit_episodes
from settlewatch.monitor.standing.holdings import refresh_holdings
from settlewatch.progress import Progress, no_progress
from settlewatch.store import cycles

log = logging.getLogger(__name__)


@dataclass
class Cycle:
    started_at: datetime
    prices: int = 0
    """New or revised, from the sources."""
    windows: int = 0
    stages: dict[str, float] = field(default_factory=dict)
    """Seconds that each took."""

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.stages[name] = time.perf_counter() - started


def run_cycle(
    desk: Desk,
    *,
    once: bool = False,
    progress: Progress = no_progress,
    keep_going: Callable[[], bool] = lambda: True,
) -> Cycle:
    """Each step commits whole, so a cycle that is stopped or fails is resumed by the next.

    With `once` there is no next cycle: every source is polled, and new prices rebuild the list.
    """
    cycle = Cycle(desk.clock())
    try:
        with cycle.stage("ingest"):
            refresh_holdings(desk)
            cycle.prices = poll_sources(desk, all_are_due=once, keep_going=keep_going)
        with cycle.stage("assess"):
            cycle.windows = assess_waiting(desk, progress=progress, keep_going=keep_going)
        if not keep_going():
            return cycle
        with cycle.stage("alerts"):
            update_limit_episodes(desk)
        with cycle.stage("plan"):
            update_plan(desk, once=once)
    except Exception as error:
        with suppress(StoreError):
            _record(desk, cycle, str(error) or type(error).__name__)
        raise
    _record(desk, cycle, None)
    log.log(
        logging.INFO if cycle.windows else logging.DEBUG,
        "Assessed %d windows in a cycle of %.2f s",
        cycle.windows,
        sum(cycle.stages.values()),
        extra={"event": "cycle_finished"},
    )
    return cycle


def _record(desk: Desk, cycle: Cycle, error: str | None) -> None:
    with desk.store.write() as connection:
        cycles.add_cycle(
            connection,
            started_at=cycle.started_at,
            seconds=sum(cycle.stages.values()),
            prices=cycle.prices,
            windows=cycle.windows,
            stages=json.dumps(cycle.stages),
            error=error,
        )

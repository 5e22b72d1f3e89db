"""One cycle: ingest, assess what changed, update the alerts, and plan."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

from settlewatch.alerts.limits import update_limit_episodes
from settlewatch.assessment.assess import assess_waiting
from settlewatch.assessment.slow import extend_history
from settlewatch.context import Context
from settlewatch.errors import StoreError
from settlewatch.plan.issuing import update_plan
from settlewatch.portfolio.holdings import refresh_holdings
from settlewatch.prices.polling import poll_sources
from settlewatch.prices.recent import recent_prices
from settlewatch.progress import Progress, no_progress
from settlewatch.snapshots.days import record_changes, record_day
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
            self.stages[name] = self.stages.get(name, 0) + time.perf_counter() - started


def run_cycle(
    context: Context,
    *,
    once: bool = False,
    progress: Progress = no_progress,
    keep_going: Callable[[], bool] = lambda: True,
) -> Cycle:
    """Each step commits whole, so a cycle that is stopped or fails is resumed by the next.

    With `once` there is no next cycle: every source is polled, and new prices rebuild the list.
    """
    cycle = Cycle(context.clock())
    try:
        with cycle.stage("ingest"):
            refresh_holdings(context)
            record_changes(context)
            cycle.prices = poll_sources(context, all_are_due=once, keep_going=keep_going)
        with cycle.stage("assess"):
            cycle.windows = assess_waiting(
                context, progress=progress, keep_going=keep_going, hurried=not once
            )
        if not keep_going():
            return cycle
        _alert_and_plan(context, cycle, once)
        # What the list need not wait for: a new choice of witnesses, and a slow model's history.
        with cycle.stage("assess"):
            later = assess_waiting(context, keep_going=keep_going)
            later += extend_history(context, whole=once, keep_going=keep_going)
            if not once:
                recent_prices(context).load_all(context.store, keep_going)
        if later and keep_going():
            cycle.windows += later
            _alert_and_plan(context, cycle, once)
    except Exception as error:
        with suppress(StoreError):
            _record(context, cycle, str(error) or type(error).__name__)
        raise
    _record(context, cycle, None)
    log.log(
        logging.INFO if cycle.windows else logging.DEBUG,
        "Assessed %d windows in a cycle of %.2f s",
        cycle.windows,
        sum(cycle.stages.values()),
        extra={"event": "cycle_finished"},
    )
    return cycle


def _alert_and_plan(context: Context, cycle: Cycle, once: bool) -> None:
    with cycle.stage("alerts"):
        update_limit_episodes(context)
    with cycle.stage("plan"):
        update_plan(context, once=once)
        record_day(context)


def _record(context: Context, cycle: Cycle, error: str | None) -> None:
    with context.store.write(durable=False) as connection:
        cycles.add_cycle(
            connection,
            started_at=cycle.started_at,
            seconds=sum(cycle.stages.values()),
            prices=cycle.prices,
            windows=cycle.windows,
            stages=json.dumps(cycle.stages),
            error=error,
        )

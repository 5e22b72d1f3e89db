"""Time the daemon's cycles on a prepared folder, in a process of their own. Prints JSON."""

import json
import statistics
import sys
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from sqlalchemy import select

from benchmarks.harness import LAST_DATE, NEW_DAYS, WARM_DAYS, settled, timed
from settlewatch.checks.deliveries import Action, decide_on_delivery
from settlewatch.cli.main import tune_process
from settlewatch.context import Context
from settlewatch.reports.exposures import exposure_rows, select_exposures
from settlewatch.service.families import exposition, gauge
from settlewatch.service.runner import Runner
from settlewatch.settings.load import load_settings
from settlewatch.signatures import Signature
from settlewatch.store.migrate import open_store
from settlewatch.store.tables.prices import deliveries


def measure(folder: Path) -> dict[str, float]:
    settings = load_settings(folder / "settlewatch.yaml")
    mornings = np.busday_offset(LAST_DATE, np.arange(2 - NEW_DAYS, 2)).tolist()
    now = datetime.now(UTC)
    runner = Runner(Context(settings, open_store(settings.database), lambda: now))
    days, revisions, scrapes = [], [], []
    for number, morning in enumerate(mornings):
        now = datetime(morning.year, morning.month, morning.day, 8, tzinfo=UTC)
        file = folder / f"day{number}.csv"
        header, line = file.read_text().split("\n", 2)[:2]
        settled(file).rename(folder / "inbox" / file.name)
        # The first day warms the process up, so it is free for scraping instead of timing.
        if number == 0:
            scrapes = _scrapes_during_a_cycle(runner)
        else:
            days.append(timed(runner.tick))
        now += timedelta(minutes=1)
        price, _, settle = line.rpartition(",")
        revision = folder / "inbox" / f"revision{number}.csv"
        revision.write_text(f"{header}\n{price},{float(settle) * 1.001:.6f}\n")
        settled(revision)
        revisions.append(timed(runner.tick))
    if fault := runner.readiness_fault():
        raise RuntimeError(fault)
    return {
        "day": statistics.mean(days[WARM_DAYS - 1 :]),
        "usual_day": statistics.median(days),
        "revision": statistics.median(revisions),
        "idle": timed(runner.tick, 9),
        "scrape": timed(runner.metrics, 21),
        "busy_scrape": statistics.median(scrapes),
        "rendering": timed(lambda: _render_afresh(runner.context), 3),
        "rejection": timed(lambda: _decide(runner, file.name, "reject")),
        "acceptance": timed(lambda: _decide(runner, file.name, "accept")),
    }


def _decide(runner: Runner, file: str, action: Action) -> None:
    """Take a file out or put it back, and bring the figures, list and metrics up to date."""
    with runner.context.store.read() as connection:
        query = select(deliveries.c.number).where(deliveries.c.file.endswith(file))
        number = connection.execute(query).scalar_one()
    decide_on_delivery(runner.context, number, action, Signature("benchmark", "to time it"))
    runner.tick()


def _render_afresh(context: Context) -> bytes:
    """What a plain collector does on each scrape: read the store, and let the client render it."""
    watchlist, places = select_exposures(replace(context))
    rows = exposure_rows(watchlist, places[: context.settings.metrics.market_limit])
    names = ("loss", "exposure", "residual_exposure", "spike_ratio", "spike_active")
    return exposition(
        gauge(name, name, ["market"], [(row["series"], row[name]) for row in rows])
        for name in names
    )


def _scrapes_during_a_cycle(runner: Runner) -> list[float]:
    runner.metrics()
    cycle = threading.Thread(target=runner.tick)
    cycle.start()
    seconds = []
    while cycle.is_alive():
        time.sleep(0.02)
        seconds.append(timed(runner.metrics))
    return seconds


if __name__ == "__main__":
    tune_process()
    home = Path(sys.argv[1])
    (home / "cycles.json").write_text(json.dumps(measure(home)))

"""The daily cycle, scrapes and commands on large stores."""

import json
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import script
from benchmarks.harness import (
    COMMAND,
    LAST_DATE,
    Result,
    load_history,
    run,
    run_measuring_memory,
    time_command,
    timed,
)
from settlewatch.days import to_day

_ROOT = Path(__file__).parent.parent


def usual_day(folder: Path, scale: float) -> Iterator[Result]:
    for markets in (100, round(10_000 * scale)):
        home = folder / f"daily{markets}"
        cycles, is_large = _days(home, markets, 250), markets > 100
        store, day = home / "settlewatch.db", to_day(LAST_DATE)
        plain = timed(partial(script.new_day, store, home / "plain.db", day), 3)
        others = script.most_correlated(store, day)
        full = timed(partial(script.full_new_day, store, home / "full.db", day, others), 3)
        name = f"new day, {markets:,} markets"
        yield Result(f"{name} / full script", cycles["day"], full, 1 / 3 if is_large else 1)
        yield Result("  the median day / full script", cycles["usual_day"], full)
        yield Result(f"{name} / plain script", cycles["day"], plain, 1 if is_large else None)
    yield Result("  nothing new / a new day", cycles["idle"], cycles["day"], 0.1)
    yield Result("  one revised price / a new day", cycles["revision"], cycles["day"], 0.1)
    yield Result("  rejecting a day's file / a new day", cycles["rejection"], cycles["day"], 2)
    yield Result("  accepting it again / a new day", cycles["acceptance"], cycles["day"], 2)
    yield Result("  /metrics / rendering it", cycles["scrape"], cycles["rendering"], 1 / 20)
    yield Result("  the same during a cycle", cycles["busy_scrape"], cycles["rendering"], 1 / 20)
    yield from _commands(home)


def larger_days(folder: Path, scale: float) -> Iterator[Result]:
    markets = round(10_000 * scale)
    usual = _days(folder / f"daily{markets}", markets, 250)

    longer = _days(folder / "longer", markets, 2500)
    shutil.rmtree(folder / "longer")
    yield Result("new day, ten times the history / usual", longer["day"], usual["day"], 1.2)
    name = f"backfill {markets:,} x 2,500 in {longer['backfill']:.0f} s, memory / limit"
    yield Result(name, longer["backfill_megabytes"] / 1000, 1, 1, "GB")

    wider = _days(folder / "wider", 10 * markets, 250)
    shutil.rmtree(folder / "wider")
    yield Result(f"new day, {10 * markets:,} markets / usual", wider["day"], usual["day"], 12)
    yield Result("  its memory / limit", wider["megabytes"] / 1000, 4, 1, "GB")


def _days(home: Path, markets: int, dates: int) -> dict[str, float]:
    report = home / "report.json"
    if not report.exists():
        load_history(home, markets, dates)
        (home / "settlewatch.yaml").write_text("timezone: UTC\n")
        backfill, backfill_megabytes = run_measuring_memory(home, COMMAND, "run", "--once")
        # That list is dated by the real clock, and the cycles to come run on the prices' own.
        run(home, "sqlite3", "settlewatch.db", "DELETE FROM plan_items; DELETE FROM plans")
        _, megabytes = run_measuring_memory(
            _ROOT, sys.executable, "-m", "benchmarks.daemon_days", home
        )
        found = json.loads((home / "cycles.json").read_text())
        more = {
            "backfill": backfill,
            "backfill_megabytes": backfill_megabytes,
            "megabytes": megabytes,
        }
        report.write_text(json.dumps(found | more))
    return dict(json.loads(report.read_text()))


def _commands(home: Path) -> Iterator[Result]:
    numpy = timed(lambda: run(home, sys.executable, "-c", "import numpy"), 9)
    yield Result("--help / import numpy", time_command(home, "--help", repeats=9), numpy, 2.5)
    for command in ("plan", "exposure"):
        yield Result(f"{command} / import numpy", time_command(home, command, repeats=5), numpy, 8)
    markets = (f"M{number:06d}" for number in range(1, 100))
    for name, more in (("verify", ()), ("verify --price", ("--price", 1.5, "--yes"))):
        seconds = timed(lambda: run(home, COMMAND, "verify", next(markets), LAST_DATE, *more), 5)  # noqa: B023
        yield Result(f"{name} / import numpy", seconds, numpy, 8)

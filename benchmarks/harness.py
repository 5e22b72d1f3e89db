"""Timing, results, and stores of simulated prices."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from settlewatch.analysis.simulation import simulate_prices
from settlewatch.wording import figure_text

COMMAND = str(Path(sys.executable).with_name("settlewatch"))
LAST_DATE = date(2024, 6, 12)
NEW_DAYS = 22
"""Four weeks and more, so that their mean takes in a new choice of witnesses."""
WARM_DAYS = 2
_SECTOR_SIZE = 8


@dataclass(frozen=True)
class Result:
    work: str
    ours: float
    other: float
    """The baseline, in the same unit."""
    most: float | None = None
    """The target: ours over the other's may be this at the most."""
    unit: str = "s"

    def __str__(self) -> str:
        ratio = self.ours / self.other
        verdict = "" if self.most is None else "met" if ratio <= self.most else "MISSED"
        target = "" if self.most is None else f"target {_ratio_text(self.most)}"
        return (
            f"{self.work:<56}{figure_text(self.ours):>9}{figure_text(self.other):>9} {self.unit:<3}"
            f"{_ratio_text(ratio):>9}  {target:<16}{verdict}"
        ).rstrip()


def _ratio_text(ratio: float) -> str:
    return f"{ratio:.3g}x" if ratio >= 1 else f"1/{1 / ratio:.3g}"


def timed(work: Callable[[], object], repeats: int = 1) -> float:
    """The median of the wall-clock seconds."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def run(folder: Path, *command: object, stdin: str | None = None) -> None:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SETTLEWATCH_")}
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=environment, input=stdin, text=True,
        capture_output=True,
    )  # fmt: skip
    if done.returncode:
        raise RuntimeError(f"{command} failed: {done.stderr}")


def time_command(folder: Path, *arguments: object, repeats: int = 1) -> float:
    return timed(lambda: run(folder, COMMAND, *arguments), repeats)


def run_measuring_memory(folder: Path, *command: object) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes."""
    report = Path(tempfile.gettempdir()) / f"settlewatch-peak-{os.getpid()}"
    # A child inherits its parent's peak, so a small process stands in between.
    wrapper = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[2:], check=True);"
        "open(sys.argv[1], 'w').write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))"
    )
    seconds = timed(lambda: run(folder, sys.executable, "-c", wrapper, report, *command))
    megabytes = int(report.read_text()) / 1024
    report.unlink()
    return seconds, megabytes


def settled(path: Path) -> Path:
    """Date a file back, so that the daemon does not wait to see whether it is still growing."""
    earlier = time.time() - 60
    os.utime(path, (earlier, earlier))
    return path


def load_history(folder: Path, markets: int, dates: int) -> None:
    """Ingest a history, and keep NEW_DAYS further dates as `day0.csv` and so on."""
    (folder / "inbox").mkdir(parents=True)
    generator, step = np.random.default_rng(markets + dates), max(1, 1_250_000 // dates)
    first_new = np.busday_offset(LAST_DATE, 1 - NEW_DAYS).item()
    later = []
    for first in range(0, markets, step):
        names = [f"M{number:06d}" for number in range(first, min(markets, first + step))]
        sectors = np.arange(len(names)) // _SECTOR_SIZE
        prices = simulate_prices(names, dates + NEW_DAYS, LAST_DATE, generator, sectors=sectors)
        prices.filter(pl.col("date") < first_new).write_csv(folder / "history.csv")
        run(folder, COMMAND, "ingest", "history.csv")
        later.append(prices.filter(pl.col("date") >= first_new))
    days = pl.concat(later).sort("date", maintain_order=True).partition_by("date")
    for number, day in enumerate(days):
        day.write_csv(folder / f"day{number}.csv")

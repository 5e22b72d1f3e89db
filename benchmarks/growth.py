"""Everything else at a usual size and at ten times that, to show how it grows."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from openpyxl import Workbook

from benchmarks.harness import COMMAND, LAST_DATE, Result, run, settled, time_command
from settlewatch.analysis.simulation import simulate_prices

_ANALYSES = (
    "backtest --from 2024-01-01", "advise budget", "advise model", "advise sources",
    "explain M000001", "attack M000001", "prices --format csv", "exposure --history --format json",
)  # fmt: skip


def _prices(markets: int, dates: int = 500) -> pl.DataFrame:
    return simulate_prices(markets, dates, LAST_DATE, np.random.default_rng(markets))


def analyses(folder: Path) -> Iterator[Result]:
    homes = [folder / f"analyses{markets}" for markets in (1000, 100)]
    for home, markets in zip(homes, (1000, 100), strict=True):
        home.mkdir()
        _prices(markets).write_csv(home / "prices.csv")
        run(home, COMMAND, "ingest", "prices.csv")
        run(home, COMMAND, "run", "--once")
    for command in _ANALYSES:
        run(homes[1], COMMAND, *command.split())  # compiles whatever it needs
        large, small = (time_command(home, *command.split()) for home in homes)
        yield Result(f"{command.split(' --from')[0]}, 1,000 / 100 markets", large, small, 10)


def files(folder: Path) -> Iterator[Result]:
    for name, write in (
        ("ingest xlsx, 200,000 / 20,000 rows", _workbook),
        ("ingest wide, 2,000 / 200 columns", _wide),
        ("inbox, 10,000 / 1,000 files", _small_files),
    ):
        large, small = (_time(folder / f"{write.__name__}{size}", write, size) for size in (10, 1))
        yield Result(name, large, small, 10)


def _time(home: Path, write: Callable[[Path, int], list[str]], size: int) -> float:
    home.mkdir()
    return time_command(home, *write(home, size))


def _workbook(home: Path, size: int) -> list[str]:
    book, prices = Workbook(write_only=True), _prices(20 * size)
    sheet = book.create_sheet()
    for row in (prices.columns, *prices.rows()):
        sheet.append(row)
    book.save(home / "prices.xlsx")
    return ["ingest", "prices.xlsx"]


def _wide(home: Path, size: int) -> list[str]:
    front = _prices(200 * size).unique(["market", "date"], keep="first", maintain_order=True)
    front.pivot("market", index="date", values="settle").write_csv(home / "wide.csv")
    return ["ingest", "wide.csv"]


def _small_files(home: Path, size: int) -> list[str]:
    (home / "inbox").mkdir()
    for number, prices in enumerate(_prices(1000 * size, 25).partition_by("market")):
        prices.write_csv(home / "inbox" / f"{number}.csv")
        settled(home / "inbox" / f"{number}.csv")
    return ["run", "--once"]

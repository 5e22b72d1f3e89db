"""`prices`, `forecast` and a month's `report`, as the history and the number of markets grow."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from io import StringIO
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import script
from benchmarks.harness import LAST_DATE, Result, settled, timed
from settlewatch.analysis.simulation import simulate_prices
from settlewatch.checks.record import verify
from settlewatch.checks.verification import Verification
from settlewatch.context import Context
from settlewatch.cycle import run_cycle
from settlewatch.days import to_day
from settlewatch.reports.daylist import read_list
from settlewatch.reports.export import write_csv
from settlewatch.reports.forecasts import forecast_rows
from settlewatch.reports.period.document import render_review
from settlewatch.reports.period.review import read_review
from settlewatch.reports.prices import price_rows
from settlewatch.settings.load import load_settings
from settlewatch.signatures import Signature
from settlewatch.store.migrate import open_store

_MONTH = 22
_FIRST_DATE = np.busday_offset(LAST_DATE, -_MONTH).item()
_PAST_DATE, _AS_OF = date(2024, 6, 3), datetime(2024, 6, 4, 12, tzinfo=UTC)
_FLAT = 1.3
"""The most that ten times the history may cost, which allows for noise and deeper indexes."""

_WORK: dict[str, Callable[[Context], object]] = {
    "prices": lambda context: write_csv(
        price_rows(context, None, LAST_DATE, LAST_DATE), StringIO()
    ),
    "prices --as-of": lambda context: write_csv(
        price_rows(context, None, _PAST_DATE, _PAST_DATE, as_of=_AS_OF), StringIO()
    ),
    "forecast": lambda context: write_csv(forecast_rows(context), StringIO()),
    "report": lambda context: render_review(
        read_review(context, _FIRST_DATE, LAST_DATE + timedelta(1))
    ),
}


def exports(folder: Path, scale: float) -> Iterator[Result]:
    """Time the work without the start of a process, which would hide any growth."""
    few, many = round(1000 * scale), round(10_000 * scale)
    usual, longer, larger = (
        _seconds(live_a_month(folder / f"results{markets}x{dates}", markets, dates))
        for markets, dates in ((few, 100), (few, 1000), (many, 100))
    )
    for work in _WORK:
        yield Result(f"{work}, 1,000 / 100 dates", longer[work], usual[work], _FLAT)
        yield Result(f"{work}, {many:,} / {few:,} markets", larger[work], usual[work], 12)
    home, day = folder / f"results{many}x100", to_day(LAST_DATE)
    theirs = timed(lambda: script.new_day(home / "settlewatch.db", home / "script.db", day))
    yield Result(f"forecast, {many:,} markets / the script", larger["forecast"], theirs, 1 / 2)


def live_a_month(home: Path, markets: int, dates: int) -> Path:
    """Load a history, and then each morning a new date, new positions and a list's checks."""
    (home / "inbox").mkdir(parents=True)
    (home / "settlewatch.yaml").write_text("timezone: UTC\npositions: positions.csv\n")
    generator, now = np.random.default_rng(markets), datetime.now(UTC)
    prices = simulate_prices(markets, dates, LAST_DATE, generator)
    days = prices.with_columns(day=pl.col("date").clip(_FIRST_DATE)).sort(
        "day", maintain_order=True
    )
    held = prices.select(pl.col("market").unique(maintain_order=True), point_value=10)
    settings = load_settings(home / "settlewatch.yaml")
    with closing(open_store(settings.database)) as store:
        context = Context(settings, store, lambda: now)
        for (day,), rows in days.group_by("day", maintain_order=True):
            now = datetime.combine(np.busday_offset(day, 1).item(), time(8), UTC)
            lots = np.where(generator.random(markets) < 0.1, generator.integers(1, 50, markets), 5)
            held.with_columns(position=lots).write_csv(home / "positions.csv")
            rows.drop("day").write_csv(file := home / "inbox" / f"{day}.csv")
            settled(file)
            run_cycle(context, once=True)
            for item in read_list(context).open_items:
                price = Verification(item["market"], item["date"], item["contract"])
                verify(context, price, Signature("ana"))
    return home


def _seconds(home: Path) -> dict[str, float]:
    settings = load_settings(home / "settlewatch.yaml")
    with closing(open_store(settings.database)) as store:
        context = Context(settings, store)
        # Like a command, each run starts with nothing remembered.
        return {
            name: timed(lambda work=work: work(replace(context)), 5) for name, work in _WORK.items()
        }

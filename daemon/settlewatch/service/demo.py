"""Build the demo's store from simulated prices, through the real pipeline."""

import os
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from settlewatch.analysis.simulation import simulate_prices
from settlewatch.checks.record import verify
from settlewatch.checks.signing import sign_off
from settlewatch.checks.verification import Verification
from settlewatch.context import Context
from settlewatch.cycle import run_cycle
from settlewatch.errors import Conflict
from settlewatch.reports.daylist import read_list
from settlewatch.resources import resource_folder
from settlewatch.settings.load import DEFAULT_FILE, load_settings
from settlewatch.settings.schema import Settings
from settlewatch.signatures import Signature

_DATES = 400
_WORKED_DAYS = 15
# The share of each one's prices that is wrong, in the weeks that the analyst works through.
_FEEDS = {"exchange-feed": 0.004, "backup-feed": 0.025}
_ONE_SOURCE = ["GOLD", "LUMBER", "US10Y"]  # their faults must be found with no second opinion
_SHOCKED = ["CRUDE", "BRENT", "GASOLINE", "DIESEL"]


def prepare_folder(folder: Path) -> Settings:
    """Write the demo's settings and positions into a new or empty folder."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise Conflict(f"{folder} is not empty, and simulated prices must not mix with real ones")
    source = resource_folder("config") / "demo"
    for name in (DEFAULT_FILE, "positions.csv"):
        (folder / name).write_bytes((source / name).read_bytes())
    for feed in _FEEDS:
        (folder / feed).mkdir()
    # The demo keeps to its own store, whatever the environment names.
    own = {"database": str(folder.absolute() / "settlewatch.db")}
    return load_settings(folder / DEFAULT_FILE).model_copy(update=own)


def run_demo(context: Context, folder: Path) -> None:
    """Load a history, let a simulated analyst work through a few weeks, and issue today's list."""
    generator, today = np.random.default_rng(2017), context.local_now().date()
    truth = _true_prices(folder, today - timedelta(days=1), generator)
    dates = truth["date"].unique().sort().to_list()
    feeds = {feed: _with_errors(truth, rate, generator) for feed, rate in _FEEDS.items()}
    feeds["exchange-feed"] = _with_todays_faults(feeds["exchange-feed"], dates)
    feeds["backup-feed"] = feeds["backup-feed"].remove(pl.col("market").is_in(_ONE_SOURCE))

    delivered_until = date.min
    for day in dates[-_WORKED_DAYS - 1 :]:
        for feed, prices in feeds.items():
            fresh = prices.filter(pl.col("date").is_between(delivered_until, day, "right"))
            _deliver(fresh, folder / feed / f"settles-{day}.csv")
        delivered_until = day
        if day < dates[-1]:
            morning = datetime.combine(dates[dates.index(day) + 1], time(8), context.settings.zone)
            _work_through_list(context, morning, truth)
    run_cycle(context, once=True)


def _true_prices(folder: Path, last_date: date, generator: np.random.Generator) -> pl.DataFrame:
    markets = pl.read_csv((folder / "positions.csv").read_bytes())
    prices = simulate_prices(
        markets["market"].to_list(),
        _DATES,
        last_date,
        generator,
        contracts=3,  # so that the front one has a neighbour with a past even on the day of a roll
        levels=markets["simulated_level"].to_numpy(),
        volatilities=markets["simulated_volatility"].to_numpy(),
        sectors=markets["simulated_sector"].to_numpy(),
    )
    is_shocked = pl.col("market").is_in(_SHOCKED) & (
        pl.col("date") >= prices["date"].unique().sort()[-2]
    )
    return _changed(prices, is_shocked, pl.col("settle") * 0.82)


def _with_errors(truth: pl.DataFrame, rate: float, generator: np.random.Generator) -> pl.DataFrame:
    is_recent = truth["date"].rank("dense", descending=True).is_between(2, _WORKED_DAYS)
    is_wrong = pl.Series(generator.random(truth.height) < rate) & is_recent
    factor = pl.Series(1 + generator.normal(0, 0.02, truth.height))
    return _changed(truth, pl.lit(is_wrong), pl.col("settle") * factor)


def _with_todays_faults(prices: pl.DataFrame, dates: list[date]) -> pl.DataFrame:
    settle = pl.col("settle")
    is_front = pl.col("contract") == pl.col("contract").min().over("market", "date")

    def newest(market: str, count: int = 1) -> pl.Expr:
        return (pl.col("market") == market) & (pl.col("date") >= dates[-count])

    prices = _changed(prices, newest("COCOA") & is_front, settle * 10)
    prices = _changed(prices, newest("GOLD") & is_front, settle * 1.021)
    # The whole curve is off, so only the other bonds can contradict it.
    prices = _changed(prices, newest("US10Y"), settle * 0.992)
    frozen = settle.filter(pl.col("date") >= dates[-4]).first().over("market", "contract")
    return _changed(prices, newest("LUMBER", 4), frozen)


def _changed(prices: pl.DataFrame, where: pl.Expr, value: pl.Expr) -> pl.DataFrame:
    return prices.with_columns(
        settle=pl.when(where).then(value.round_sig_figs(5)).otherwise(pl.col("settle"))
    )


def _deliver(prices: pl.DataFrame, path: Path) -> None:
    prices.write_csv(path)
    # A file this new would be watched for a moment, in case it is still being written.
    an_hour_ago = path.stat().st_mtime - 3600
    os.utime(path, (an_hour_ago, an_hour_ago))


def _work_through_list(context: Context, morning: datetime, truth: pl.DataFrame) -> None:
    context, analyst = replace(context, clock=lambda: morning), Signature("simulated analyst")
    run_cycle(context, once=True)
    found = read_list(context)
    for item in found.items if found else []:
        own = truth.filter(market=item["market"], contract=item["contract"], date=item["date"])
        right = own["settle"].item()
        word = Verification(item["market"], item["date"], item["contract"], right, insists=True)
        verify(context, word, analyst)
    sign_off(context, None, Signature(analyst.by, "simulated"))

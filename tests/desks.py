"""A real desk on a real store, with a clock that the test moves."""

import copy
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from settlewatch.alerts.limits import alert_rows
from settlewatch.analysis.simulation import simulate_prices
from settlewatch.assessment.assess import assess_waiting
from settlewatch.checks.record import verify
from settlewatch.checks.verification import Verification
from settlewatch.context import Context
from settlewatch.cycle import run_cycle
from settlewatch.feeds.files import read_bytes
from settlewatch.prices.intake import ingest
from settlewatch.reports.daylist import read_list
from settlewatch.reports.exposures import exposure_rows, select_exposures
from settlewatch.reports.prices import price_rows
from settlewatch.settings.feeds import ReadOptions
from settlewatch.settings.load import load_settings
from settlewatch.signatures import Signature
from settlewatch.store.migrate import open_store
from settlewatch.store.tables.state import store_state

LAST_DATE = date(2024, 6, 12)  # a Wednesday
MORNING = datetime(2024, 6, 13, 8, tzinfo=UTC)


def simulated(markets=3, dates=120, seed=1, last_date=LAST_DATE, **options):
    return simulate_prices(markets, dates, last_date, np.random.default_rng(seed), **options)


def changed(prices, value, **where):
    """The table with `value` for the settle of the rows that match."""
    matches = pl.all_horizontal(pl.col(key) == wanted for key, wanted in where.items())
    return prices.with_columns(settle=pl.when(matches).then(value).otherwise(pl.col("settle")))


@dataclass
class Office:
    folder: Path
    database: str
    now: datetime = MORNING

    def __post_init__(self):
        self.folder.mkdir(exist_ok=True)
        self.files = 0
        self.context = Context(self._settings(""), open_store(self.database), lambda: self.now)

    def _settings(self, text):
        path = self.folder / "settlewatch.yaml"
        path.write_text(f"timezone: UTC\n{text}")
        return load_settings(path)

    def seed_draws(self, seed):
        with self.context.store.write() as connection:
            connection.execute(store_state.update().values(secret=bytes([seed]) * 32))

    def configure(self, text):
        self.context = replace(self.context, settings=self._settings(text))

    def colleague(self):
        """The same store as another process sees it, with nothing in memory."""
        other = copy.copy(self)
        other.context = replace(self.context)
        return other

    def wait(self, **span):
        self.now += timedelta(**span)

    def load(self, prices, source="inbox", name=None, **options):
        """`prices` is a table, or the lines of a file under the usual header."""
        self.files += 1
        text = (
            "market,contract,date,settle\n" + prices
            if isinstance(prices, str)
            else prices.write_csv()
        )
        reading = read_bytes(
            text.encode(),
            name or f"file{self.files}.csv",
            ReadOptions(**options),
            today=self.context.latest_trade_date(),
            quoting=self.context.quoting,
        )
        return ingest(self.context, [reading], source)[0]

    def assess(self, prices=None):
        if prices is not None:
            self.load(prices)
        return assess_waiting(self.context)

    def cycle(self, prices=None, once=False):
        if prices is not None:
            self.load(prices)
        return run_cycle(self.context, once=once)

    def verify(self, market, day, contract=None, price=None, by="ana", note=None, **more):
        return verify(
            self.context, Verification(market, day, contract, price, **more), Signature(by, note)
        )

    def check(self, item, **more):
        return self.verify(item["market"], item["date"], item["contract"], **more)

    def exposures(self, market=None, on=None, history=False):
        return exposure_rows(*select_exposures(self.context, market, on, history=history))

    def exposure(self, market, on=None):
        (row,) = self.exposures(market, on)
        return row

    def statuses(self):
        return {row["series"]: row["status"] for row in self.exposures()}

    def prices(self, market=None):
        return list(price_rows(self.context, market))

    def alerts(self, history=False):
        return alert_rows(self.context, history=history)

    def items(self, day=None):
        return read_list(self.context, day).items

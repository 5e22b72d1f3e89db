"""A real desk on a real store, with a clock that the test moves."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from settlewatch.feeds.files import read_bytes
from settlewatch.monitor.assessing.assess import assess_waiting
from settlewatch.monitor.checking.checks import verify
from settlewatch.monitor.checking.signatures import Signature
from settlewatch.monitor.checking.verification import Verification
from settlewatch.monitor.cycle import run_cycle
from settlewatch.monitor.desk import Desk
from settlewatch.monitor.listing.daylist import read_list
from settlewatch.monitor.pricing.intake import ingest
from settlewatch.monitor.pricing.quotes import price_rows
from settlewatch.monitor.simulation import simulate_prices
from settlewatch.monitor.standing.alerts import alert_rows
from settlewatch.monitor.standing.exposures import exposure_rows, select_exposures
from settlewatch.settings.feeds import ReadOptions
from settlewatch.settings.load import load_settings
from settlewatch.store.migrate import open_store
from settlewatch.store.tables import store_state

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
        self.desk = Desk(self._settings(""), open_store(self.database), lambda: self.now)

    def _settings(self, text):
        path = self.folder / "settlewatch.yaml"
        path.write_text(f"timezone: UTC\n{text}")
        return load_settings(path)

    def seed_draws(self, seed):
        with self.desk.store.write() as connection:
            connection.execute(store_state.update().values(secret=bytes([seed]) * 32))

    def configure(self, text):
        self.desk = replace(self.desk, settings=self._settings(text))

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
            today=self.desk.latest_trade_date(),
            quoting=self.desk.quoting,
        )
        return ingest(self.desk, [reading], source)[0]

    def assess(self, prices=None):
        if prices is not None:
            self.load(prices)
        return assess_waiting(self.desk)

    def cycle(self, prices=None, once=False):
        if prices is not None:
            self.load(prices)
        return run_cycle(self.desk, once=once)

    def verify(self, market, day, contract=None, price=None, by="ana", note=None, **more):
        return verify(
            self.desk, Verification(market, day, contract, price, **more), Signature(by, note)
        )

    def check(self, item, **more):
        return self.verify(item["market"], item["date"], item["contract"], **more)

    def exposures(self, market=None, on=None, history=False):
        return exposure_rows(*select_exposures(self.desk, market, on, history=history))

    def exposure(self, market, on=None):
        (row,) = self.exposures(market, on)
        return row

    def statuses(self):
        return {row["series"]: row["status"] for row in self.exposures()}

    def prices(self, market=None):
        return list(price_rows(self.desk, market))

    def alerts(self, history=False):
        return alert_rows(self.desk, history=history)

    def items(self, day=None):
        return read_list(self.desk, day).items

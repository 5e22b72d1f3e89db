"""A month at a desk, lived day by day, with a note of what `prices` gave after each step."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from itertools import pairwise

import polars as pl

from settlewatch.checks.decisions import defer, withdraw
from settlewatch.checks.deliveries import decide_on_delivery
from settlewatch.checks.signing import sign_off
from settlewatch.errors import NeedsConfirmation
from settlewatch.reports.prices import price_rows
from settlewatch.signatures import Signature
from settlewatch.store.deliveries import newest_deliveries
from tests.desks import Office, changed, simulated

MARKETS = ["COCOA", "CORN", "GOLD", "OATS", "RICE"]
FIRST, LAST = date(2024, 4, 1), date(2024, 4, 30)
POINT_VALUES = {"COCOA": 10, "CORN": 50, "GOLD": 100, "OATS": 50, "RICE": 20}
UNSIGNED = [date(2024, 4, 12)]


def settings(gold=10, budget=3, sources=("exchange", "vendor")):
    described = {
        "exchange": "{name: exchange, folder: exchange, verifies: true}",
        "vendor": "{name: vendor, folder: vendor}",
    }
    return (
        f"positions: {{COCOA: 3, CORN: {{2024-09: -20}}, GOLD: {gold}, RICE: 7}}\n"
        f"point_values: {POINT_VALUES}\nplan: {{budget: {budget}}}\ninbox: null\n"
        f"market_defaults: {{grace_sessions: 0}}\n"
        f"sources: [{', '.join(described[name] for name in sources)}]\n"
    )


def sign(office, by="ana"):
    """Confirm what is still open, and sign the list."""
    for item in office.items():
        if item["state"] == "open" and item["reason"] == "suspect":
            defer(office.context, item["id"], Signature(by, "asked the vendor"))
        elif item["state"] == "open":
            office.check(item, by=by)
    try:
        sign_off(office.context, None, Signature(by))
    except NeedsConfirmation:
        sign_off(office.context, None, Signature(by, "seen"))


@dataclass
class Month:
    office: Office
    printed: list = field(default_factory=list)
    """The time of each step, with all prices and with the newest ones just after it."""
    at_signature: dict = field(default_factory=dict)
    """By day: the prices, and the exposures, when its list was signed."""

    def __post_init__(self):
        self.prices = simulated(MARKETS, 70, last_date=LAST)
        for name in ("exchange", "vendor"):
            (self.office.folder / name).mkdir()
        self.office.configure(settings())
        dates = self.prices["date"].unique().sort().to_list()
        self.office.now = datetime(2024, 3, 29, 6, tzinfo=UTC)
        self.office.load(self.prices.filter(pl.col("date") < date(2024, 3, 29)), "vendor")
        for trade_date, day in pairwise(dates):
            if day >= FIRST:
                self._live(day, trade_date)

    def true_settle(self, market, day, contract="2024-06"):
        return self.prices.filter(market=market, date=day, contract=contract)["settle"].item()

    def _step(self, done=None):
        context, since = self.office.context, date(2024, 3, 25)
        every, newest = price_rows(context, first=since), price_rows(context, newest_only=True)
        self.printed.append((self.office.now, list(every), list(newest)))
        self.office.wait(minutes=7)
        return done

    def _live(self, day, trade_date):
        office = self.office
        office.now = datetime.combine(day, time(7), UTC)
        self._deliver(day.day, self.prices.filter(date=trade_date))
        self._step(office.cycle())
        self._work(day.day, trade_date)
        if day not in UNSIGNED:
            self._step(sign(office, "ben" if day.weekday() == 4 else "ana"))
            self.at_signature[day] = self.printed[-1][1], office.exposures()

    def _deliver(self, day, prices):
        office = self.office
        if day == 3:
            prices = changed(prices, pl.col("settle") * 100, market="GOLD", contract="2024-06")
        if day in (9, 23):
            prices = changed(prices, pl.col("settle") * 1.01, market="COCOA", contract="2024-06")
        if day == 11:
            early = changed(prices, pl.col("settle") + 0.5, market="OATS")
            self._step(office.load(early, "vendor", preliminary=True))
        if day == 16:
            self._step(office.load(prices.with_columns(pl.col("settle") * 100), "vendor"))
        if day == 18:
            prices = prices.filter(pl.col("market") != "OATS")
        self._step(office.load(prices, "vendor"))
        if day % 2 == 0:
            self._step(office.load(prices.filter(market="RICE"), "exchange"))

    def _work(self, day, trade_date):
        office, market = self.office, "GOLD" if day == 3 else "COCOA"
        if day in (3, 9, 23):
            true = self.true_settle(market, trade_date)
            self.last_check = self._step(
                office.verify(
                    market, trade_date, "2024-06", true, "ben", "<i>screen</i>", insists=True
                )
            )
        if day in (10, 24):
            self._step(withdraw(office.context, self.last_check.check_id, Signature("ana", "no")))
        if day in (5, 19):
            revised = self.prices.filter(market="CORN", date=trade_date)
            self._step(office.load(revised.with_columns(pl.col("settle") * 1.02), "vendor"))
            self._step(office.cycle())
        if day in (8, 22):
            with office.context.store.read() as connection:
                (bad,) = (
                    d
                    for d in newest_deliveries(connection, limit=4)
                    if d.prices == 2 and d.source == "vendor"
                )
            self._step(
                decide_on_delivery(office.context, bad.id, "reject", Signature("ana", "bad"))
            )
            self._step(office.cycle())
        if day == 15:
            office.configure(settings(gold=25, budget=4))
            self._step(office.cycle())
        if day == 18:
            self._step(office.load(self.prices.filter(market="OATS", date=trade_date), "vendor"))
            self._step(office.cycle())

"""A month with two vendors, a late reference and one fault of each kind, as an analyst works it."""

from datetime import UTC, date, datetime, time
from itertools import pairwise

import numpy as np
import polars as pl

from tests.desks import changed, simulated
from tests.prices.sending import (
    as_dict,
    decide,
    in_force,
    seasonal,
    shifted,
    split,
    swapped,
    times,
    undecided,
)

SOURCES = """
sources:
- {name: first, folder: first}
- {name: second, folder: second}
- {name: exchange, folder: exchange, verifies: true}
"""


def transposed(prices, market):
    """The market's front price with its first two differing digits exchanged."""
    row = prices.filter(market=market).sort("contract").row(0, named=True)
    digits = list(f"{row['settle']:.4f}")
    places = [at for at, digit in enumerate(digits) if digit.isdigit()]
    one, two = next(pair for pair in pairwise(places) if digits[pair[0]] != digits[pair[1]])
    digits[one], digits[two] = digits[two], digits[one]
    return changed(prices, float("".join(digits)), market=market, contract=row["contract"])


def work(office, truth, settled):
    """Decide each incident and each item by the truth. The reference has given `settled`."""
    for incident in undecided(office):
        decide(office, "reject", incident["id"])
    office.cycle()
    for item in office.items():
        if item["state"] != "open":
            continue
        price = item["market"], item["contract"], item["date"]
        assert not (item["reason"] in ("unusual", "exposure") and price in settled), item
        if price in truth:
            office.check(item, price=truth[price], insists=True)


def replay(office, book, days, covered, curve, pair, typo):
    """The first vendor errs on every few days, always in markets that the reference leaves out."""
    history, *month = split(book, days)
    plants = [
        lambda day, before: before.with_columns(date=pl.lit(day["date"][0])),
        lambda day, _: times(day, 100),
        lambda day, _: shifted(day, curve),
        lambda day, _: swapped(day, *pair),
        lambda day, _: transposed(day, typo),
    ]
    faults = dict(zip(np.linspace(1, days - 1, len(plants)).astype(int), plants, strict=True))
    truth, settled, incidents = as_dict(book), set(), []
    office.configure(SOURCES)
    office.now = datetime.combine(month[0]["date"][0], time(1), UTC)
    office.load(history, "first")
    for number, day in enumerate(month):
        morning = np.busday_offset(day["date"][0], 1).item()
        office.now = datetime.combine(morning, time(7, 30), UTC)
        office.load(faults[number](day, month[number - 1]) if number in faults else day, "first")
        office.load(day.with_columns(pl.col("settle").round_sig_figs(5)), "second")
        office.cycle()
        assert office.items(), "the list does not wait for the reference"

        office.wait(hours=2)
        reference = day.filter(pl.col("market").is_in(covered))
        office.load(reference, "exchange")
        settled |= as_dict(reference).keys()
        incidents += [row["fault"] for row in undecided(office)]
        work(office, truth, settled)
        office.cycle()

        found = in_force(office)
        due = [price for price in truth if month[0]["date"][0] <= price[2] <= day["date"][0]]
        assert [p for p in due if abs(found[p] / truth[p] - 1) > 1e-4] == [], day["date"][0]
    assert incidents == ["copy", "unit", "shifted", "swapped"]


def test_a_simulated_book_ends_each_day_clean(second_office):
    names = list("ABCDEFGH")
    book = seasonal(simulated(names, 90, contracts=6, levels=37 * 1.7 ** np.arange(8)))
    replay(second_office, book, 7, names[:4], "E", ("F", "G"), "H")


def test_a_real_book_ends_each_day_of_a_month_clean(second_office, shared):
    folder, span = shared / "data" / "futures", (date(2013, 10, 1), date(2014, 10, 31))
    curves, others = (
        pl.read_csv(folder / name, try_parse_dates=True, schema_overrides={"contract": pl.String})
        .filter(pl.col("date").is_between(*span))
        .drop_nulls()
        for name in ("energy_curves.csv", "prices.csv")
    )
    names = """AUD COPPER CORN EDOLLAR EUR GBP GOLD JPY LEANHOG LIVECOW MXP
        NASDAQ NZD PALLAD PLAT SOYBEAN SP500 US10 US2 US20 US5 WHEAT"""
    others = others.filter(pl.col("market").is_in(names.split()))
    book = pl.concat([curves, others.filter(pl.col("date").is_in(curves["date"].implode()))])
    covered = ["CL", "HO", *names.split()[:11]]
    replay(second_office, book, 23, covered, "NG", ("PLAT", "SOYBEAN"), "RB")

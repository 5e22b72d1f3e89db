"""Sending deliveries and deciding on them, for the tests of this folder."""

import polars as pl

from settlewatch.checks.deliveries import decide_on_delivery
from settlewatch.prices.deliveries import delivery_rows, undecided_rows
from settlewatch.signatures import Signature

TWO_VENDORS = "sources: [{name: first, folder: first}, {name: second, folder: second}]\n"


def decide(office, action, delivery, by="ana", note=None):
    return decide_on_delivery(office.context, delivery, action, Signature(by, note))


def states(office):
    return {row["id"]: row["state"] for row in delivery_rows(office.context)}


def undecided(office):
    return undecided_rows(office.context)


def in_force(office):
    return {(r["market"], r["contract"], r["date"]): r["settle"] for r in office.prices()}


def as_dict(prices):
    return {row[:3]: row[3] for row in prices.select("market", "contract", "date", "settle").rows()}


def split(prices, days=1):
    """The history, followed by a table for each of the last days."""
    dates = prices["date"].unique().sort()[-days:]
    return [prices.filter(pl.col("date") < dates[0]), *(prices.filter(date=day) for day in dates)]


def times(prices, factor, *markets):
    chosen = pl.col("market").is_in(markets) if markets else pl.lit(True)
    scaled = (pl.col("settle") * factor).round(9)
    return prices.with_columns(settle=pl.when(chosen).then(scaled).otherwise("settle"))


def swapped(prices, one, other):
    return prices.with_columns(pl.col("market").replace({one: other, other: one}))


def shifted(prices, market, by=-1):
    moved = pl.col("settle").shift(by).over("market", "date")
    is_it = pl.col("market") == market
    return prices.with_columns(settle=pl.when(is_it).then(moved).otherwise("settle")).drop_nulls()


def seasonal(prices):
    """With December contracts dearer and June ones cheaper, as in gas."""
    month = pl.col("contract").str.slice(5)
    factor = month.replace_strict({"12": 1.08, "06": 0.95}, default=1.0)
    return prices.with_columns((pl.col("settle") * factor).round(6))

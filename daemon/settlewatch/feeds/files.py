"""Read a price file."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

import polars as pl

from settlewatch.errors import FeedError
from settlewatch.feeds.reading import Quoting, Reading
from settlewatch.settings.feeds import ReadOptions


def read_file(
    path: Path, options: ReadOptions, *, today: date, quoting: Mapping[str, Quoting]
) -> Reading:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise FeedError(f"{path.name}: {error.strerror}") from None
    return read_bytes(data, path.name, options, today=today, quoting=quoting)


def read_bytes(
    data: bytes, name: str, options: ReadOptions, *, today: date, quoting: Mapping[str, Quoting]
) -> Reading:
    try:
        table = pl.read_csv(data, infer_schema=False)
        contract = pl.col("contract") if "contract" in table else pl.lit(None, pl.String)
        prices = table.select(
            "market",
            contract=(contract.str.replace("-", "").cast(pl.Int32) * 100).fill_null(0),
            day=pl.col("date").str.to_date("%Y-%m-%d").cast(pl.Int32),
            settle=pl.col("settle").cast(pl.Float64),
            final=pl.lit(not options.preliminary),
            expiry=pl.lit(None, pl.Int32),
        )
    except pl.exceptions.PolarsError as error:
        raise FeedError(f"{name}: {error}") from None
    return Reading(name, prices.drop_nulls("settle"), {}, {})

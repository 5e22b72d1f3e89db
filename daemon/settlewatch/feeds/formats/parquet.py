"""Parquet files."""

import re

import polars as pl

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.parsing.cells import NOON
from settlewatch.feeds.parsing.tables import Table, records_table

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_PANDAS_LEVELS = re.compile(r"\('([^']*)', '([^']*)'\)")
# A sorted column of markets or dates packs to almost nothing, so the allowance is generous.
_CELLS_A_BYTE = 50


def read_parquet(data: bytes, name: str) -> Table:
    try:
        scan = pl.scan_parquet(data)
        schema = scan.collect_schema()
        rows = scan.select(pl.len()).collect().item()
        limits.check_shape(name, rows, len(schema))
        most = limits.SPARE_CELLS + len(data) * _CELLS_A_BYTE
        limits.check(name, rows * len(schema), most, "cells for a Parquet file of its size")
        columns = [
            _plain(pl.nth(i), dtype).alias(str(i)) for i, dtype in enumerate(schema.dtypes())
        ]
        # pandas has its own spellings for an index with no name and for two rows of headings.
        headings = [_PANDAS_LEVELS.sub(r"\1 \2", _PANDAS_INDEX.sub("", h)) for h in schema.names()]
        return records_table(name, headings, scan.select(columns).collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise FeedError(f"{name}: cannot be opened as Parquet ({reason})") from None


def _plain(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """The column as text or as Float64."""
    if dtype == pl.Float64:
        return column
    if dtype.is_float() or dtype.is_decimal():
        # By way of its shortest spelling, a 32-bit 81.51 does not become 81.51000213.
        return column.cast(pl.String).cast(pl.Float64)
    if isinstance(dtype, pl.Datetime):
        stamp = "%F %T%:z" if dtype.time_zone else "%F %T"
        evening = pl.when(column.dt.hour() >= NOON).then(column.dt.to_string(stamp))
        return evening.otherwise(column.dt.date().cast(pl.String))
    if dtype.is_nested() or dtype == pl.Duration:
        return pl.repeat("?!", pl.len())
    return column.cast(pl.String)

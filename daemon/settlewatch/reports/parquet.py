"""Rows as a Parquet file with typed columns."""

from collections.abc import Iterable
from itertools import islice
from typing import BinaryIO, get_args, get_type_hints

from settlewatch.reports.export import Row

_ROWS_AT_ONCE = 100_000


def write_parquet(rows: Iterable[Row], out: BinaryIO, row_type: type) -> None:
    """Take the columns' types from a TypedDict, so that an empty column has its type too."""
    import polars as pl

    types = {name: (*get_args(hint), hint)[0] for name, hint in get_type_hints(row_type).items()}
    remaining, frames = iter(rows), [pl.DataFrame(schema=types)]
    while batch := list(islice(remaining, _ROWS_AT_ONCE)):
        frames.append(pl.DataFrame({name: [row[name] for row in batch] for name in types}, types))
    pl.concat(frames).write_parquet(out)

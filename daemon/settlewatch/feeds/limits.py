"""How large an input may be. docs/feeds.md lists the same numbers."""

from settlewatch.errors import FeedError

MAX_BYTES = 2**30
MAX_MEMBERS = 50_000
MAX_ROWS = 30_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 300_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_JSON_VALUES = 20_000_000
MAX_NOTES = 1_000_000
MAX_NAME_LENGTH = 100
MAX_NUMBER = 1e15


def check(name: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise FeedError(f"{name}: over the limit of {limit:,} {what}; split it into smaller parts")


def check_shape(name: str, rows: int, columns: int) -> None:
    check(name, rows, MAX_ROWS, "rows")
    check(name, columns, MAX_COLUMNS, "columns")
    check(name, rows * columns, MAX_CELLS, "cells")


# A small input must not claim a great deal of memory. These many are allowed at any size.
SPARE_BYTES = 8 * 2**20
SPARE_ROWS = 1_000_000
SPARE_CELLS = 10_000_000
SPARE_JSON_RECORDS = 100_000

# Prices pack to between a third and a thirtieth of their size.
MAX_PACKING = 250


def check_packing(name: str, packed: int, unpacked: int) -> None:
    """Refuse an archive that unpacks to too much, in all or for its size."""
    check(name, unpacked, MAX_BYTES, "bytes unpacked")
    if unpacked > max(SPARE_BYTES, packed * MAX_PACKING):
        raise FeedError(
            f"{name}: unpacks to over {MAX_PACKING} times its size, which no file of prices does"
        )


def check_density(name: str, size: int, rows: int, columns: int) -> None:
    """Refuse a table with far more rows or cells than its `size` in bytes could fill."""
    check_shape(name, rows, columns)
    if rows > SPARE_ROWS + size // 8 or rows * columns > SPARE_CELLS + size // 2:
        raise FeedError(
            f"{name}: its {rows:,} rows by {columns:,} columns are nearly all empty; "
            "save it without the empty ones, or with one price a row"
        )

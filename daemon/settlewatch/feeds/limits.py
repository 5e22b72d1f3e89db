"""How large an input may be. docs/feeds.md lists the same numbers."""

from settlewatch.errors import FeedError

MAX_BYTES = 2**30
MAX_MEMBERS = 50_000
MAX_ROWS = 30_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 300_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_NAME_LENGTH = 100
MAX_NUMBER = 1e15


def check(name: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise FeedError(f"{name}: over the limit of {limit:,} {what}; split it into smaller parts")


def check_shape(name: str, rows: int, columns: int) -> None:
    check(name, rows, MAX_ROWS, "rows")
    check(name, columns, MAX_COLUMNS, "columns")
    check(name, rows * columns, MAX_CELLS, "cells")

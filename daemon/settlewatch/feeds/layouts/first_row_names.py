"""Blocks of rows whose market or contract is named on the first row only.

Shanghai's yearly files are laid out so, and so is a sheet whose name cells are merged.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from settlewatch.feeds.parsing.cells import SMALL
from settlewatch.feeds.parsing.column_map import ColumnMap
from settlewatch.feeds.parsing.dates import is_date
from settlewatch.feeds.parsing.tables import Table


def with_names_filled(table: Table, column_map: ColumnMap) -> Table:
    """The table with each block's name on all of its rows, or as it is if it has no such blocks."""
    for role in ("market", "contract"):
        if role in column_map.roles and "date" in column_map.roles:
            table = _filled(table, column_map.roles, role)
    return table


def _may_have_blocks(cells: pl.Series) -> bool:
    """A quick look that spares large files: whether a fair share of names have a gap below."""
    if len(cells) < SMALL:
        return not all(cells.to_list())
    is_named = (cells != "").fill_null(False)
    gaps = int((is_named & ~is_named.shift(-1, fill_value=True)).sum())
    return gaps * 10 > int(is_named.sum())


def _filled(table: Table, roles: dict[str, int], role: str) -> Table:
    cells = table.cells.to_series(roles[role])
    if cells.dtype != pl.String or not _may_have_blocks(cells):
        return table
    names, dates = table.column(roles[role]), table.column(roles["date"])
    rows = np.flatnonzero(dates.where(is_date))
    is_named = names.where(bool)[rows]
    if is_named.all() or not is_named[0]:
        return table
    firsts, block = rows[is_named], np.cumsum(is_named) - 1
    other = roles.get("contract" if role == "market" else "market")
    others = np.zeros(len(rows), np.int32) if other is None else table.column(other).codes[rows]
    blocks_with_gaps = len(np.unique(block[~is_named]))
    # Cells that were merely lost leave most names with no empty cell below them.
    if blocks_with_gaps * 2 <= len(firsts):
        return table
    if role == "contract" and other is not None:
        # A market's own price, which has no contract, may stand below its contracts.
        keys = {"name": names.codes[firsts][block], "market": others, "day": dates.codes[rows]}
        repeats = pl.DataFrame(keys).is_duplicated().any()
        if repeats or blocks_with_gaps < 2 or (others != others[is_named][block]).any():
            return table
    origin = np.arange(len(cells))
    origin[rows] = firsts[block]
    return replace(table, cells=table.cells.with_columns(cells.gather(origin)))

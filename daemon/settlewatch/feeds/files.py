"""Read a price file: all of it, or a FeedError that names the file, line and cause."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from settlewatch.feeds.formats.detect import load, open_tables
from settlewatch.feeds.layouts.choose import price_tables, table_of_text
from settlewatch.feeds.layouts.first_row_names import with_names_filled
from settlewatch.feeds.parsing.column_map import ColumnMap, map_columns
from settlewatch.feeds.parsing.merging import merge
from settlewatch.feeds.parsing.table_prices import read_prices
from settlewatch.feeds.parsing.tables import NoTable, Table
from settlewatch.feeds.reading import Quoting, Reading, printable
from settlewatch.settings.feeds import ReadOptions


def read_file(
    path: Path, options: ReadOptions, *, today: date, quoting: Mapping[str, Quoting]
) -> Reading:
    """The prices in a file of any format.

    `quoting` is keyed by casefolded market name. A trade date after `today` is refused.
    """
    reading = read_bytes(load(path), printable(path.name), options, today=today, quoting=quoting)
    return replace(reading, path=printable(str(path.resolve())))


def read_bytes(
    data: bytes, name: str, options: ReadOptions, *, today: date, quoting: Mapping[str, Quoting]
) -> Reading:
    """The prices in the content of a file or reply."""
    tables = open_tables(data, name, options.sheet, partial(table_of_text, options=options))
    return read_tables(tables, name, options, today=today, quoting=quoting)


def read_tables(
    tables: Iterable[Table | NoTable],
    name: str,
    options: ReadOptions,
    *,
    today: date,
    quoting: Mapping[str, Quoting],
) -> Reading:
    """The prices in all the tables of one file. Those that hold none are passed over."""
    found: list[tuple[Table, ColumnMap]] = []
    passed_over = []
    for table in tables:
        try:
            if isinstance(table, NoTable):
                raise table
            found += [(part, map_columns(part, options)) for part in price_tables(table, options)]
        except NoTable as reason:
            passed_over.append(reason)
    if not found:
        raise passed_over[0] if passed_over else NoTable(f"{name}: is empty")
    # A sheet's name stands for its series only beside other sheets of prices.
    sheets = Counter(file for file, _ in {(table.file, table.sheet) for table, _ in found})
    parts = []
    for table, column_map in found:
        named = table if sheets[table.file] > 1 else replace(table, sheet="")
        filled = with_names_filled(named, column_map)
        parts.append(read_prices(filled, column_map, options, today, quoting))
    reading = merge(name, parts)
    if passed_over:
        reading.skipped["sheets or packed files with no price table"] = len(passed_over)
    return replace(reading, next_page=found[-1][0].next_page)

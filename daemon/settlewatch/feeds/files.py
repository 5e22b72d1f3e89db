"""Read a price file: all of it, or a FeedError that names the file, line and cause."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path

from settlewatch.feeds.formats.detect import load, open_tables
from settlewatch.feeds.parsing.layout import find_layout
from settlewatch.feeds.parsing.merging import merge
from settlewatch.feeds.parsing.prices import read_prices
from settlewatch.feeds.parsing.sections import price_tables
from settlewatch.feeds.parsing.tables import NoTable, Table
from settlewatch.feeds.reading import Quoting, Reading, printable
from settlewatch.settings.feeds import ReadOptions


def read_file(
    path: Path, options: ReadOptions, *, today: date, quoting: Mapping[str, Quoting]
) -> Reading:
    """`quoting` is keyed by casefolded market name. A trade date after `today` is refused."""
    reading = read_bytes(load(path), printable(path.name), options, today=today, quoting=quoting)
    return replace(reading, path=printable(str(path.resolve())))


def read_bytes(
    data: bytes, name: str, options: ReadOptions, *, today: date, quoting: Mapping[str, Quoting]
) -> Reading:
    tables = open_tables(data, name, sheet=options.sheet, encoding=options.encoding)
    return read_tables(tables, name, options, today=today, quoting=quoting)


def read_tables(
    tables: Iterable[Table | NoTable],
    name: str,
    options: ReadOptions,
    *,
    today: date,
    quoting: Mapping[str, Quoting],
) -> Reading:
    found, passed_over = [], []
    for table in tables:
        try:
            if isinstance(table, NoTable):
                raise table
            found += [(part, find_layout(part, options)) for part in price_tables(table, options)]
        except NoTable as reason:
            passed_over.append(reason)
    if not found:
        raise passed_over[0] if passed_over else NoTable(f"{name}: is empty")
    # A sheet's name stands for its series only beside other sheets of prices.
    sheets = Counter(file for file, _ in {(table.file, table.sheet) for table, _ in found})
    parts = [
        read_prices(
            t if sheets[t.file] > 1 else replace(t, sheet=""), layout, options, today, quoting
        )
        for t, layout in found
    ]
    reading = merge(name, parts)
    if passed_over:
        reading.skipped["sheets or packed files with no price table"] = len(passed_over)
    return reading

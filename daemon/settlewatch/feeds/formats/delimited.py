"""Text with separators."""

import csv
import io
import re

import numpy as np
import polars as pl

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.parsing.cells import Ints
from settlewatch.feeds.parsing.tables import Table, frame_of

_SEPARATORS = ",;\t|"
_QUOTED = re.compile(r'"[^"\n]*"')
_SAMPLE_LINES = 60
_SMALL_BYTES = 5_000


def read_delimited(data: bytes, name: str) -> Table:
    """`data` is UTF-8."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if len(data) > limits.MAX_ROWS:
        limits.check(name, data.count(b"\n"), limits.MAX_ROWS, "rows")
    sample = data[:1_000_000].decode(errors="ignore").split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    bare = [_QUOTED.sub("", line) for line in sample]
    separator = _separator(sample, bare)
    width = max(line.count(separator) for line in bare) + 1
    limits.check(name, width, limits.MAX_COLUMNS, "columns")
    if len(data) * width > limits.MAX_CELLS:
        limits.check_shape(name, data.count(b"\n"), width)
    cells, lines = _regular(data, separator, width) or _irregular(data, name, separator)
    cut_short = _cut_short(data, separator)
    return Table(name, name, cells, lines, separator=separator, cut_short=cut_short)


def _separator(sample: list[str], bare: list[str]) -> str:
    text = "".join(bare)
    present = [separator for separator in _SEPARATORS if separator in text]
    if len(present) < 2:
        return present[0] if present else " "
    import clevercsv

    dialect = clevercsv.Sniffer().sniff("\n".join(sample)[:20_000].replace("\0", ""), present)
    return str(dialect.delimiter) if dialect and dialect.delimiter else present[-1]


def _regular(data: bytes, separator: str, width: int) -> tuple[pl.DataFrame, Ints] | None:
    """Polars is much the faster on all but small files, but needs tidy quotes and a known width."""
    quotes = b'"' in data
    if (
        len(data) < _SMALL_BYTES
        or separator == " "
        or (quotes and f'{separator} "'.encode() in data)
    ):
        return None
    columns = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        cells = pl.read_csv(
            data, separator=separator, has_header=False, schema=columns, missing_columns="insert"
        )
    except pl.exceptions.PolarsError:
        return None
    if quotes and cells.height != data.count(b"\n") + (not data.endswith(b"\n")):
        return None
    return cells, np.arange(1, cells.height + 1, dtype=np.int32)


def _irregular(data: bytes, name: str, separator: str) -> tuple[pl.DataFrame, Ints]:
    text = io.StringIO(data.decode())
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    rows, lines = [], [1]
    try:
        for row in reader:
            rows.append(row)
            lines.append(reader.line_num + 1)
    except csv.Error as error:
        problem = f"a quote is misplaced or a cell never ends ({error})"
        raise FeedError(f"{name}, line {lines[-1]}: {problem}") from None
    return frame_of(name, rows), np.array(lines[:-1], np.int32)


def _cut_short(data: bytes, separator: str) -> bool:
    """Whether the last line has no end, and fewer cells than either of the two before it."""
    *before, last = data[-200_000:].decode(errors="ignore").rsplit("\n", 3)[-3:]
    counts = [_QUOTED.sub("", line).count(separator) for line in (last, *before)]
    return bool(last and before) and counts[0] < min(counts[1:])

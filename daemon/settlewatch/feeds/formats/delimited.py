"""Text with separators."""

import csv
import io
import re
from array import array

import numpy as np
import polars as pl

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.parsing.cells import Ints
from settlewatch.feeds.parsing.tables import Table, frame_of

_SEPARATORS = ",;\t|"
_EMPTY = b",;\t| \n"
_QUOTED = re.compile(r'"[^"\n]*"')
_SAMPLE_LINES = 60
_SMALL_BYTES = 5_000
_BATCH_ROWS = 50_000


def read_delimited(data: bytes, name: str) -> Table:
    """The cells of UTF-8 text, whose separator is found from its first lines."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data = _without_empty_end(data)
    sample = data[:1_000_000].decode(errors="ignore").split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    bare = [_QUOTED.sub("", line) for line in sample]
    separator = _separator(sample, bare)
    width = max(line.count(separator) for line in bare) + 1
    rows = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
    limits.check_density(name, len(data), rows, width)
    cells, lines = _regular(data, separator, width) or _irregular(data, name, separator)
    cut_short = _cut_short(data, separator)
    unended = bool(data[data.rfind(b"\n") + 1 :].strip(_EMPTY)) and not data.endswith(b'"')
    return Table(
        name, name, cells, lines, separator=separator, unended=unended, cut_short=cut_short
    )


def _without_empty_end(data: bytes) -> bytes:
    """Drop the rows of bare separators, up to a million, that a spreadsheet may save at the end."""
    if data[-_SMALL_BYTES:].strip(_EMPTY):
        return data
    return data[: data.find(b"\n", len(data.rstrip(_EMPTY))) + 1 or None]


def _separator(sample: list[str], bare: list[str]) -> str:
    text = "".join(bare)
    present = [separator for separator in _SEPARATORS if separator in text]
    if len(present) < 2:
        return present[0] if present else " "
    import clevercsv

    dialect = clevercsv.Sniffer().sniff("\n".join(sample)[:20_000].replace("\0", ""), present)
    return str(dialect.delimiter) if dialect and dialect.delimiter else present[-1]


def _regular(data: bytes, separator: str, width: int) -> tuple[pl.DataFrame, Ints] | None:
    """Read with Polars, which is much the faster, if quotes are tidy and the width is known."""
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
    """The standard library's reader takes rows of any lengths, and names a misplaced quote."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    frames, rows, lines, width = [], [], array("i", [1]), 0
    try:
        for row in reader:
            rows.append(row)
            lines.append(reader.line_num + 1)
            width = max(width, len(row))
            # Cells take far less memory in a frame than as Python's strings.
            if len(rows) == _BATCH_ROWS:
                limits.check_density(name, len(data), len(lines) - 1, width)
                frames.append(frame_of(name, rows, width))
                rows = []
    except csv.Error as error:
        problem = f"a quote is misplaced or a cell never ends ({error})"
        raise FeedError(f"{name}, line {lines[-1]}: {problem}") from None
    limits.check_density(name, len(data), len(lines) - 1, width)
    cells = pl.concat([*frames, frame_of(name, rows, width)], how="diagonal")
    return cells, np.array(lines[:-1], np.int32)


def _cut_short(data: bytes, separator: str) -> bool:
    """Whether the last line has no end, and fewer cells than either of the two before it."""
    *before, last = data[-200_000:].decode(errors="ignore").rsplit("\n", 3)[-3:]
    counts = [_QUOTED.sub("", line).count(separator) for line in (last, *before)]
    return bool(last and before) and counts[0] < min(counts[1:])

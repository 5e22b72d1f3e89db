"""Rows as JSON or CSV, written as they come so that a long listing needs little memory."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from itertools import chain, islice
from typing import Any, TextIO

Row = Mapping[str, Any]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\n")


def write_json(rows: Iterable[Row], out: TextIO) -> None:
    remaining, separator = iter(rows), ""
    out.write("[")
    while batch := list(islice(remaining, 10_000)):
        out.write(separator + json.dumps(batch, default=_plain, allow_nan=False)[1:-1])
        separator = ", "
    out.write("]\n")


def write_csv(rows: Iterable[Row], out: TextIO, keys: Sequence[str] = ()) -> None:
    """`keys` give the header of an empty listing."""
    remaining = iter(rows)
    first = next(remaining, None)
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(keys if first is None else first)
    if first is not None:
        writer.writerows(map(_cell, row.values()) for row in chain([first], remaining))


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value.tolist()


def _cell(value: Any) -> Any:
    """A spreadsheet must show text as text, not run it as a formula."""
    if isinstance(value, str):
        # A bare carriage return would go unquoted, and start a row of its own.
        value = value.replace("\r\n", "\n").replace("\r", "\n")
        return f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) else value
    if isinstance(value, dict | list):
        return json.dumps(value, default=_plain)
    return value.isoformat() if isinstance(value, date) else value

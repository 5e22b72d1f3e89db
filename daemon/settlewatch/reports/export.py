"""Rows as JSON or CSV, written in batches so that a long listing needs little memory."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import islice
from typing import Any, TextIO

from pydantic_core import to_json

Row = Mapping[str, Any]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\n")
_ROWS_AT_ONCE = 10_000


def write_json(rows: Iterable[Row], out: TextIO) -> None:
    out.write("[")
    for number, batch in enumerate(_batches(rows)):
        out.write("," * (number > 0) + _json(batch)[1:-1])
    out.write("]\n")


def write_csv(rows: Iterable[Row], out: TextIO, keys: Sequence[str] = ()) -> None:
    """`keys` give the header of an empty listing."""
    batches = _batches(rows)
    batch = next(batches, [])
    out.write(_csv([batch[0] if batch else keys]))
    while batch:
        columns = zip(*(row.values() for row in batch), strict=True)
        out.write(_csv(zip(*map(_cells, columns), strict=True)))
        batch = next(batches, [])


def _csv(lines: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue()


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    remaining = iter(rows)
    return iter(lambda: list(islice(remaining, _ROWS_AT_ONCE)), [])


def _json(value: Any) -> str:
    """NumPy's numbers are the only values that need help."""
    text = to_json(value, ensure_ascii=True, inf_nan_mode="null", fallback=lambda x: x.tolist())
    return text.decode()


def _cells(values: Sequence[Any]) -> Iterable[Any]:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float, bool}:
        return values
    if kinds <= {str, date}:  # few are distinct
        return map({value: _cell(value) for value in set(values)}.__getitem__, values)
    return map(_cell, values)


def _cell(value: Any) -> Any:
    """A spreadsheet must show text as text, not run it as a formula."""
    if isinstance(value, str):
        # A bare carriage return would go unquoted, and start a row of its own.
        value = value.replace("\r\n", "\n").replace("\r", "\n")
        return f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) else value
    if isinstance(value, dict | list):
        return _json(value)
    return value.isoformat() if isinstance(value, date) else value

"""Rows as JSON, CSV or a workbook, written so that a long listing needs little memory."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from itertools import chain, islice
from typing import Any, BinaryIO, TextIO

from pydantic_core import to_json

from settlewatch.errors import InvalidInput

Row = Mapping[str, Any]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\n")
_ROWS_AT_ONCE = 10_000
_SHEET_ROWS = 2**20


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


def write_xlsx(rows: Iterable[Row], out: BinaryIO, keys: Sequence[str] = ()) -> None:
    """Write one sheet in which text stays text, and numbers and dates have their own types.

    Times lose their zone, which a cell cannot hold. `keys` give the header of an empty listing.
    """
    from xlsxwriter import Workbook

    remaining = iter(rows)
    first = list(islice(remaining, 1))
    header = list(first[0] if first else keys)
    options = {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    with Workbook(out, options) as workbook:
        sheet = workbook.add_worksheet()
        formats = {
            kind: workbook.add_format({"num_format": pattern})
            for kind, pattern in ((date, "yyyy-mm-dd"), (datetime, "yyyy-mm-dd hh:mm:ss"))
        }
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(header), 19)  # a date in a narrower column shows as ####
        sheet.write_row(0, 0, header, workbook.add_format({"bold": True}))
        for number, row in enumerate(chain(first, remaining), 1):
            if number == _SHEET_ROWS:
                raise InvalidInput(f"a sheet holds {_SHEET_ROWS - 1:,} rows: ask for CSV instead")
            for column, value in enumerate(row.values()):
                if isinstance(value, str | dict | list):  # `write` would take text for a formula
                    sheet.write_string(number, column, _text(value))
                elif value is not None:
                    sheet.write(number, column, value, formats.get(type(value)))


def _text(value: str | dict[str, Any] | list[Any]) -> str:
    return value if isinstance(value, str) else _json(value)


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

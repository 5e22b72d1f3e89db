"""JSON and JSON Lines, in the shapes that programs and web services give a table."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.formats.replies import check_success, is_about_reply, next_page
from settlewatch.feeds.parsing.bad_values import listed
from settlewatch.feeds.parsing.cells import cell_text
from settlewatch.feeds.parsing.dates import is_plain_date
from settlewatch.feeds.parsing.headings import price_heading
from settlewatch.feeds.parsing.tables import Table, frame_of, records_table

_START = re.compile(rb'\s*(?:\{|\[\s*[\[\]{"\d])')
_SHORTEST_RECORD = len("[45309,5],")
_CELL_BYTES = 8  # About the least text that a value takes.
_HEADING_KEYS = ("columns", "column_names", "fields", "headers")


def is_json(data: bytes) -> bool:
    return bool(_START.match(data))


def load_json(data: bytes, name: str) -> Any:
    """The document in UTF-8 text, unless it would take memory out of all proportion."""
    records = data.count(b"{") + data.count(b"[")
    limits.check(name, records + data.count(b","), limits.MAX_JSON_VALUES, "JSON values")
    if records > limits.SPARE_JSON_RECORDS + len(data) // _SHORTEST_RECORD:
        raise FeedError(f"{name}: the JSON's {records:,} records are nearly all empty")
    try:
        return _load(data.decode())
    except json.JSONDecodeError as error:
        raise FeedError(f"{name}, line {error.lineno}: is not valid JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise FeedError(f"{name}: the JSON is nested too deeply or has an endless number") from None


def json_table(document: Any, name: str) -> Table:
    """The one list of records in a document. A reply that reports a failure is refused."""
    check_success(document, name)
    try:
        table = _table(document, name, [])
    except RecursionError:
        raise FeedError(f"{name}: the JSON is nested too deeply") from None
    rows = table.cells.height - (not table.headings)
    return replace(table, next_page=next_page(document, rows))


def _load(text: str) -> Any:
    """One document, or a list of those that follow each other, as in JSON Lines."""
    decoder, documents, at = json.JSONDecoder(), [], 0
    while at < len(text):
        if text[at].isspace():
            at += 1
        else:
            document, at = decoder.raw_decode(text, at)
            documents.append(document)
    return documents[0] if len(documents) == 1 else documents


def _table(document: Any, name: str, titles: list[list[str]]) -> Table:
    if isinstance(document, list):
        return replace(_rows(document, name), titles=titles)
    nested = {key: value for key, value in document.items() if isinstance(value, list | dict)}
    about = [document, *(v for v in nested.values() if isinstance(v, dict) and len(v) < 100)]
    titles = titles + [[k, cell_text(v)] for d in about for k, v in d.items() if _is_flat([v])]
    if any(
        _holds_rows(value) or value == []
        for key, value in nested.items()
        if not is_about_reply(key)
    ):
        nested = {key: value for key, value in nested.items() if not is_about_reply(key)}
    headings = next((nested[key] for key in _HEADING_KEYS if key in nested), None)
    if isinstance(headings, list) and _all(nested.get("data"), list) and _all(headings, str):
        rows = nested["data"]
        if isinstance(nested.get("index"), list) and len(nested["index"]) == len(rows):
            headings = ["", *headings]
            rows = [[label, *row] for label, row in zip(nested["index"], rows, strict=True)]
        return _table([headings, *rows], name, titles)
    if len(nested) > 1 and all(map(_is_flat, nested.values())) and len(nested) == len(document):
        return _table(_columns_as_rows(nested, name), name, titles)
    holders = [key for key, value in nested.items() if _holds_rows(value) and key != "schema"]
    if len(holders) > 1:
        raise FeedError(f"{name}: the JSON holds several lists of records: {listed(holders)}")
    if holders or [] in nested.values():
        return _table(nested[holders[0]] if holders else [], name, titles)
    return _rows([document], name)


def _rows(rows: list[Any], name: str) -> Table:
    if rows and _all(rows, list):
        size = _CELL_BYTES * sum(map(len, rows))
        limits.check_density(name, size, len(rows), max(map(len, rows)))
        return Table(name, name, frame_of(name, rows), np.arange(1, len(rows) + 1), "record")
    if not _all(rows, dict):
        raise FeedError(f"{name}: the JSON is not a list of records")
    if rows and any(map(_is_records, rows[0].values())):
        rows = [inner for row in rows for inner in _unnested(row)]
    keys = list(dict.fromkeys(key for row in rows for key in row)) or ["date", "settle"]
    limits.check_density(name, _CELL_BYTES * sum(map(len, rows)), len(rows), len(keys))
    cells = frame_of(name, [list(map(row.get, keys)) for row in rows], len(keys))
    return records_table(name, keys, cells)


def _unnested(record: dict[str, Any]) -> list[dict[str, Any]]:
    """From {"symbol": "CL", "prices": [{...}, {...}]}, a record for each price."""
    lists = [value for value in record.values() if _is_records(value)]
    own = {key: value for key, value in record.items() if _is_flat([value])}
    # A record with a price of its own is a row already, whatever else it lists.
    if len(lists) != 1 or any(map(price_heading, own)):
        return [record]
    return [own | inner for inner in lists[0]]


def _is_records(value: Any) -> bool:
    return _all(value, dict)


def _columns_as_rows(columns: dict[str, Any], name: str) -> list[Any]:
    """From {"date": [...], "settle": [...]}, or from the same keyed by row label, or by date."""
    values = list(columns.values())
    if _all(values, list) and len(set(map(len, values))) == 1:
        return [list(columns), *map(list, zip(*values, strict=True))]
    if not _all(values, dict):
        raise FeedError(f"{name}: the JSON's lists differ in length: {listed(columns)}")
    labels = dict.fromkeys(label for column in values for label in column)
    size = _CELL_BYTES * sum(map(len, values))
    if all(map(is_plain_date, columns)):
        limits.check_density(name, size, len(values), len(labels))
        return [["", *labels], *([day, *map(row.get, labels)] for day, row in columns.items())]
    limits.check_density(name, size, len(labels), len(values))
    return [["", *columns], *([label, *(c.get(label) for c in values)] for label in labels)]


def _all(items: Any, kind: type) -> bool:
    return isinstance(items, list) and all(isinstance(item, kind) for item in items)


def _is_flat(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return not any(isinstance(item, list | dict) for item in items)


def _holds_rows(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_rows, value.values()))
    return isinstance(value, list) and not _is_flat(value)

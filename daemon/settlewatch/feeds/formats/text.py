"""Text in any encoding, as a table."""

import re

from settlewatch.feeds.formats.delimited import read_delimited
from settlewatch.feeds.formats.json_text import is_json, json_table, load_json
from settlewatch.feeds.parsing.tables import NoTable, Table

_MARKUP = re.compile(rb"\s*<(?:[!?]|(?:html|head|body|table|div|h1|p|meta|title|script)\b)", re.I)
_BINARY = re.compile(rb"%PDF|.{0,500}[\x01-\x08]", re.DOTALL)


def to_utf8(data: bytes, encoding: str | None = None) -> bytes:
    """The text in UTF-8, from the given encoding or from UTF-8, UTF-16 or Windows-1252."""
    if not encoding and data.isascii():
        return data
    from bs4.dammit import UnicodeDammit

    given = [encoding] if encoding else []
    text = UnicodeDammit(data, given, user_encodings=["utf-8", "cp1252"]).unicode_markup
    return (text or "").encode(errors="replace")


def text_table(data: bytes, name: str) -> Table:
    """The table in JSON or in text with separators, in any usual encoding."""
    data = to_utf8(data)
    return json_table(load_json(data, name), name) if is_json(data) else plain_table(data, name)


def plain_table(data: bytes, name: str) -> Table:
    """The table in UTF-8 text that is not JSON."""
    if _MARKUP.match(data):
        raise NoTable(f"{name}: is a web page or XML, not a table")
    if _BINARY.match(data) or data[:500].count(0) > len(data[:500]) / 3:
        raise NoTable(f"{name}: is not CSV, Excel, Parquet or JSON, or it needs an encoding")
    return read_delimited(data, name)

"""The replies of version 2 of the EIA's API."""

from dataclasses import replace
from typing import Any

from settlewatch.errors import FeedError
from settlewatch.feeds.formats.json_text import json_table
from settlewatch.feeds.parsing.bad_values import quoted
from settlewatch.feeds.parsing.tables import Table, rows_table
from settlewatch.feeds.reading import NextPage

_HEADINGS = ("series", "period", "value")
_LONGEST_PAGE = 5_000


def eia_table(document: dict[str, Any], name: str) -> Table | None:
    """The value of each series and day, if the document is the EIA's."""
    response = document.get("response")
    if not isinstance(response, dict) or "data" not in response:
        return None
    records = response["data"]
    has_series = isinstance(records, list) and all(_is_of_series(record) for record in records)
    if not response.keys() & {"frequency", "dateFormat"} and not (records and has_series):
        return None
    if (frequency := str(response.get("frequency", "daily"))) != "daily":
        raise FeedError(
            f"{name}: holds {quoted(frequency)} figures, not each day's price; "
            "ask the EIA for frequency=daily"
        )
    if has_series:
        table = rows_table(name, _HEADINGS, [list(map(row.get, _HEADINGS)) for row in records])
    else:
        table = json_table(records, name)
    return replace(table, next_page=_next_page(document, len(records)))


def _is_of_series(record: Any) -> bool:
    return isinstance(record, dict) and record.keys() >= set(_HEADINGS)


def _next_page(document: dict[str, Any], rows: int) -> NextPage | None:
    """A request that asks for fewer rows than a page holds, such as the last ten, has them all."""
    asked = (document.get("request") or {}).get("params") or {}
    end = int(asked.get("offset") or 0) + rows
    is_all_asked = rows == int(asked.get("length") or _LONGEST_PAGE) < _LONGEST_PAGE
    if not rows or is_all_asked or end >= int(document["response"].get("total") or 0):
        return None
    return NextPage(query={"offset": str(end)})

"""The replies of Nasdaq Data Link's tables API."""

from dataclasses import replace
from typing import Any

from settlewatch.feeds.parsing.tables import Table, rows_table
from settlewatch.feeds.reading import NextPage


def datatable_table(document: dict[str, Any], name: str) -> Table | None:
    """The rows under the names of their columns, if the document is a `datatable`."""
    datatable = document.get("datatable")
    if not isinstance(datatable, dict) or "columns" not in datatable:
        return None
    headings = [str(column["name"]) for column in datatable["columns"]]
    rows = datatable["data"]
    if any(not isinstance(row, list) or len(row) != len(headings) for row in rows):
        raise ValueError("a row does not fit the columns")
    table = rows_table(name, headings if rows else ["date", "settle"], rows)
    cursor = (document.get("meta") or {}).get("next_cursor_id")
    more = NextPage(query={"qopts.cursor_id": str(cursor)}) if cursor else None
    return replace(table, next_page=more)

"""The history replies of the Moscow Exchange's ISS, which count their pages in a second table."""

from dataclasses import replace
from typing import Any

from settlewatch.feeds.formats.json_text import json_table
from settlewatch.feeds.parsing.tables import Table
from settlewatch.feeds.reading import NextPage


def moex_table(document: dict[str, Any], name: str) -> Table | None:
    """The `history` table, if a `history.cursor` stands beside it."""
    if "history.cursor" not in document:
        return None
    table = json_table({"history": document["history"]}, name)
    counts = document["history.cursor"]
    cursor = dict(zip(counts["columns"], counts["data"][0], strict=True))
    start = cursor["INDEX"] + cursor["PAGESIZE"]
    more = NextPage(query={"start": str(start)}) if start < cursor["TOTAL"] else None
    return replace(table, next_page=more)

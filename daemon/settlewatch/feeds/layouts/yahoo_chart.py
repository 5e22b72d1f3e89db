"""The replies of Yahoo Finance's chart API."""

from datetime import datetime, timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from settlewatch.errors import FeedError
from settlewatch.feeds.formats.replies import failure
from settlewatch.feeds.limits import MAX_NUMBER
from settlewatch.feeds.parsing.bad_values import quoted
from settlewatch.feeds.parsing.tables import Table, rows_table

_HEADINGS = ("symbol", "date", "close", "status")
# From this hour in New York, futures trade for the next day.
_NEXT_SESSION = 18
_EXACT_DIGITS = 12


def chart_table(document: dict[str, Any], name: str) -> Table | None:
    """The close of each day at the exchange, if the document is a `chart`."""
    chart = document.get("chart")
    if not isinstance(chart, dict) or not chart.keys() & {"result", "error"}:
        return None
    if chart.get("error"):
        raise failure(name, chart["error"])
    return rows_table(name, _HEADINGS, [row for one in chart["result"] for row in _rows(one, name)])


def _rows(result: dict[str, Any], name: str) -> list[tuple[object, ...]]:
    meta = result["meta"]
    if (interval := str(meta.get("dataGranularity", "1d"))) != "1d":
        raise FeedError(
            f"{name}: holds bars of {quoted(interval)}, not of a day; ask Yahoo for interval=1d"
        )
    place = meta.get("exchangeTimezoneName")
    zone = ZoneInfo(place) if place else timezone(timedelta(seconds=meta.get("gmtoffset", 0)))
    stamps = result.get("timestamp", [])
    closes = result["indicators"]["quote"][0].get("close", [])
    rows: list[tuple[object, ...]] = []
    for stamp, close in zip(stamps, closes, strict=True):
        time = datetime.fromtimestamp(stamp, zone)
        # A last bar stamped with the latest trade is of a day that may not have ended.
        is_live = stamp == stamps[-1] == meta.get("regularMarketTime")
        is_evening = meta.get("instrumentType") == "FUTURE" and time.hour >= _NEXT_SESSION
        if is_live and is_evening:
            continue
        status = "preliminary" if is_live else "final"
        rows.append((meta["symbol"], time.date(), _as_quoted(close), status))
    return rows


def _as_quoted(close: float | None) -> float | None:
    """Yahoo keeps 32 bits of a price, which turns 80.17 into 80.16999816894531."""
    if close is None or len(repr(close)) <= _EXACT_DIGITS or not abs(close) < MAX_NUMBER:
        return close
    narrow = np.float32(close)
    return float(str(narrow)) if float(narrow) == close else close

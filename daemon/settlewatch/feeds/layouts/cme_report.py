"""CME's settlement reports in fixed-width text, such as stlags, stlint and stlnymex.

A title gives the date. Each product has a line with its code and name, then a row for each
month. Options have a row for each strike.
"""

import re
from collections import Counter
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

from settlewatch.errors import FeedError
from settlewatch.feeds.parsing.bad_values import BadValue
from settlewatch.feeds.parsing.numbers import parse_ticks
from settlewatch.feeds.parsing.tables import Table, rows_table
from settlewatch.settings.feeds import ReadOptions

_HARD_SPACE = "\u00a0"
_START = re.compile(rb"\s*[^\n]{0,80}PRICES AS OF .{0,600}?\bSTRIKE +[A-Z ]*\bSETT", re.DOTALL)
_TITLE = re.compile(r"(.*)PRICES AS OF +(\S+)(?: +\d\d?:\d\d(?::\d\d)? *([AP]M))?")
_BUSINESS_DATE = re.compile(r"BUSINESS DATE\W+(?:[A-Za-z]+\W+)?([\d/]+)")
_HEADINGS = re.compile(r"\s*STRIKE .*?\S(?P<settle> +SETT(?:LE)?)\b")
_FURNITURE = re.compile(r"\s*(?:$|MTH/|TOTAL\b|\*\*\*|-+ +DAILY)")
_ROW = re.compile(r"\s*(\S+)(?:\s*$|\s\s+(?:[-+.'\d]|UNCH|CAB))")
_MONTH = re.compile(r"[A-Z]{3}\d\d")
_OPTIONS = re.compile(r"\b(?:CALLS?|PUTS?)$|\bOPTIONS?\b", re.IGNORECASE)
_TICKS = re.compile(r"([-+]?)(\d*)'(\d+)")


def is_report(data: bytes) -> bool:
    return bool(_START.match(data[:2_000].replace(_HARD_SPACE.encode(), b" ")))


def report_table(data: bytes, name: str, options: ReadOptions) -> Table:
    """A row for each month of each future in the report."""
    report = _Report(is_dated=not options.trade_date)
    lines = data.decode().replace(_HARD_SPACE, " ").splitlines(keepends=True)
    for number, line in enumerate(lines, 1):
        try:
            report.read(number, line)
        except BadValue as bad:
            raise FeedError(f"{name}, line {number}: {bad}") from None
    headings = ["Symbol", "Product name", "Contract month", "Settle", "Status", "Trade date"]
    rows = [row[: 5 + report.is_dated] for row in report.rows]
    table = rows_table(name, headings[: 5 + report.is_dated], rows, report.lines)
    return replace(table, skipped=report.skipped)


class _Report:
    """Reads the lines in turn, and keeps what the titles above each row have said."""

    def __init__(self, *, is_dated: bool) -> None:
        self.is_dated = is_dated
        self.rows: list[tuple[object, ...]] = []
        self.lines: list[int] = []
        self.skipped: Counter[str] = Counter()
        self.code = self.product = self.status = self.day = ""
        self.is_morning = False
        self.settle_column = slice(0)

    def read(self, number: int, line: str) -> None:
        if "PRICES AS OF" in line or "BUSINESS DATE" in line:
            self._read_title(line)
        elif headings := _HEADINGS.match(line):
            # Numbers end where their heading does, and a bid or ask mark may follow.
            self.settle_column = slice(headings.start("settle") + 1, headings.end("settle"))
        elif _FURNITURE.match(line):
            return
        elif not (row := _ROW.match(line)) or _is_bare_code(row[1], line):
            self.code, _, self.product = line.strip().partition(" ")
        elif _OPTIONS.search(self.product):
            self.skipped["option rows"] += 1
        elif not _MONTH.fullmatch(row[1]):
            self.skipped["rows of a strike or day, not of a month"] += 1
        elif not self.code:
            raise BadValue(row[1], "stands under no product")
        else:
            settle = self._settle(line)
            self.rows.append((self.code, self.product, row[1], settle, self.status, self._date()))
            self.lines.append(number)

    def _read_title(self, line: str) -> None:
        if title := _TITLE.match(line):
            is_final = "FINAL" in title[1] and "PRELIM" not in title[1]
            self.status = "final" if is_final else "preliminary"
            self.day, self.is_morning = title[2], is_final and title[3] == "AM"
        if business_date := _BUSINESS_DATE.search(line):
            self.day, self.is_morning = business_date[1], False

    def _date(self) -> str:
        if not self.is_dated:
            return ""
        if self.is_morning:
            raise BadValue(
                self.day,
                "is the morning on which the report was made, so its settles may be the day "
                "before's; give trade_date (--trade-date)",
            )
        return _iso_date(self.day)

    def _settle(self, line: str) -> str | float:
        end = self.settle_column.stop
        text = line[self.settle_column].strip()
        if len(line) <= end and not line.endswith("\n") and not (text and len(line) == end):
            raise BadValue(line.strip(), "is cut off: the file ends in the middle of this row")
        if (
            " " in text
            or (text and not line[end - 1 : end].strip())
            or line[end : end + 1].isdigit()
        ):
            raise BadValue(line.strip(), "has no number in line with the heading SETT")
        return _price(text)


def _is_bare_code(word: str, line: str) -> bool:
    return line.strip() == word and not _MONTH.fullmatch(word)


@lru_cache
def _iso_date(text: str) -> str:
    try:
        form = "%m/%d/%Y" if text[-4:].isdigit() else "%m/%d/%y"
        return datetime.strptime(text, form).date().isoformat()  # noqa: DTZ007
    except ValueError:
        raise BadValue(text, "is not a date such as 11/18/24") from None


def _price(text: str) -> str | float:
    """One digit after an apostrophe counts eighths, and two or three count 32nds."""
    if ticks := _TICKS.fullmatch(text):
        sign, whole, parts = ticks.groups()
        price = parse_ticks(f"{sign}{whole or 0}'{parts}", "8ths" if len(parts) == 1 else "32nds")
        return text if price is None else price
    return text

"""Tell a last row that an unfinished upload has cut off from one that only lacks its line break."""

import re

from settlewatch.errors import FeedError
from settlewatch.feeds.parsing.bad_values import quoted
from settlewatch.feeds.parsing.cells import cell_text
from settlewatch.feeds.parsing.column_map import ColumnMap
from settlewatch.feeds.parsing.contracts import parse_contract
from settlewatch.feeds.parsing.numbers import is_missing, meanings_of
from settlewatch.feeds.parsing.tables import Table

_DATE_ROLES = ("date", "expiry")
_SERIES_ROLES = ("market", "contract", "year", "day", "week")
_ROWS_COMPARED = 1_000
_FEWEST_ALIKE, _SURELY_PADDED = 3, 60
# 2026-12-3 may go on to 2026-12-31.
_HALF_A_DAY = re.compile(r"\d{4}\D\d\d?\D[1-3]")
# 12/3/20 may go on to 12/3/2026.
_HALF_A_YEAR = re.compile(r"(?!\d{4}).*\D20")


def cut_off_error(table: Table, text: str) -> FeedError:
    """The refusal of a table whose last row stops at this cell."""
    return table.error(
        -1,
        f"the file stops at {quoted(text)} with no line break, and looks cut off; "
        "if it is whole, end it with a line break",
    )


def check_last_cell(table: Table, column_map: ColumnMap) -> None:
    """Refuse an unended table whose very last cell is read, and looks like the start of more."""
    rows = [list(map(cell_text, row)) for row in table.cells.tail(_ROWS_COMPARED).rows()]
    *before, last = rows
    position = max((i for i, heading in enumerate(table.headings) if heading), default=0)
    role = next((role for role, at in column_map.roles.items() if at == position), None)
    if not (text := last[position]):
        return
    others = [row[position] for row in before if not is_missing(row[position])]
    if position in column_map.prices:
        keys = [at for role, at in column_map.roles.items() if role in _SERIES_ROLES]
        own = [row[position] for row in before if all(row[at] == last[at] for at in keys)]
        is_cut = _lacks_decimals(text, others) or (bool(own) and _lacks_digits(text, own[-1]))
    elif role in _DATE_ROLES:
        is_cut = _is_short_date(text, others)
    else:
        is_cut = role in _SERIES_ROLES and _is_short_name(text, others)
    if is_cut:
        raise cut_off_error(table, text)


def _is_short_date(text: str, others: list[str]) -> bool:
    if _HALF_A_DAY.fullmatch(text):
        return True
    if not others:
        return bool(_HALF_A_YEAR.fullmatch(text)) or (text.isdigit() and len(text) in (5, 6))
    ends_in_day = text[:4].isdigit() and not text.isdigit()
    return not ends_in_day and _last_digits(text) < min(map(_last_digits, others))


def _is_short_name(text: str, others: list[str]) -> bool:
    """C may be the start of CL, 2027-1 of 2027-12, and CLZ2 of CLZ27."""
    if any(other.startswith(text) and other != text for other in others):
        return True
    if text in others or not parse_contract(text):
        return False
    if not others:
        return bool(re.fullmatch(r"\d{4}\D1|.*\D2", text))
    return _last_digits(text) < min(map(_last_digits, others))


def _last_digits(text: str) -> int:
    return len(text) - len(text.rstrip("0123456789"))


def _lacks_decimals(text: str, others: list[str]) -> bool:
    """Whether all the others have one number of decimals, and this price has fewer."""
    counts = set(map(_decimals, others))
    if len(others) < _FEWEST_ALIKE or len(counts) > 1 or _decimals(text) >= counts.pop():
        return False
    # A program that drops final zeros writes 69.5 after 69.25, and a few rows can be alike by luck.
    is_padded = len(others) >= _SURELY_PADDED or any(other.endswith("0") for other in others)
    return is_padded or not _decimals(text)


def _decimals(text: str) -> int:
    return _last_digits(text) if "." in text or "," in text else 0


def _lacks_digits(text: str, previous: str) -> bool:
    """Whether a whole number is so far below the series' previous price that a digit is lost."""
    prices = meanings_of(previous).values()
    return text.isdecimal() and bool(prices) and float(text) * 5 < min(prices)

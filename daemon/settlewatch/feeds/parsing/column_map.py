"""Decide which columns of a table hold the prices, and what each stands for."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from settlewatch.errors import FeedError
from settlewatch.feeds.parsing import headings as words
from settlewatch.feeds.parsing.bad_values import quoted
from settlewatch.feeds.parsing.contracts import parse_contract, parse_ticker
from settlewatch.feeds.parsing.dates import is_date, looks_like_date
from settlewatch.feeds.parsing.heading_rows import rows_above_data
from settlewatch.feeds.parsing.key_columns import KeyColumnFinder
from settlewatch.feeds.parsing.numbers import are_near, looks_like_number
from settlewatch.feeds.parsing.tables import Table
from settlewatch.settings.feeds import ReadOptions

Across = Literal["market", "contract", "date"]

_TICKER_LABELS = {"ticker", "symbol", "sourcekey", "ric", "market", "security", "seriesid", "code"}
_DATE_LABELS = words.ENGLISH_DATES[: words.ENGLISH_DATES.index("date") + 1]
_TITLE_DATE = re.compile(r"(?:.*\b(?:settle|price|report)\w* (?:for|as of|as at):? )?(.+)", re.I)
_ROW_NUMBER = re.compile(r"unnamed\d+|level\d|index|id|s?no|nr|row|")
_DATE_OR_FLAG = {"settlement", "settled"}
_PICK_SETTLE = "name it with columns.settle (--column settle=HEADING)"


@dataclass(frozen=True)
class ColumnMap:
    """What each column of a table is used for, by its position.

    `roles` are the columns that say what a row is, such as date and market. `prices` is the one
    price column, or several, each with the name of the market, contract or date (`across`) that
    it stands for. `ticker` and `dated` are the symbol and trade date that a title gives.
    """

    roles: dict[str, int]
    prices: dict[int, str]
    across: Across | None = None
    ticker: str = ""
    dated: str = ""
    derived: tuple[int, ...] = ()
    """The columns of a wide table that are left unread as figures derived from its prices."""


def map_columns(table: Table, options: ReadOptions) -> ColumnMap:
    """Decide what each column is for. Where that is in doubt, the error names an option."""
    return _PriceColumnFinder(table, options).find()


class _PriceColumnFinder:
    """Finds the prices among the columns that no other role has taken."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.options, self.headings = table, options, table.headings
        self.columns = KeyColumnFinder(table, options)
        self.roles = self.columns.roles
        self.labels = table.titles + rows_above_data(table)
        self.derived: tuple[int, ...] = ()

    def find(self) -> ColumnMap:
        self.columns.find_date()
        if not self.options.wide:
            self.columns.find_series()
        dated = "" if "date" in self.roles else self._label(_DATE_LABELS) or self._title_date()
        if "settle" in self.roles:
            column_map = self._single(self.roles.pop("settle"))
        elif "date" not in self.roles and (days := self.columns.headed(looks_like_date)):
            return ColumnMap(self.roles, {i: self.headings[i] for i in days}, "date")
        elif "date" in self.roles or dated or self.options.trade_date:
            column_map = self._find_prices()
        if "date" not in self.roles and not dated and not self.options.trade_date:
            raise self.table.lacks(
                "no column holds the trade date; name it with columns.date (--column "
                "date=HEADING), or give trade_date (--trade-date)"
            )
        self._check_own_dates(column_map)
        self._check_no_symbol_unread(column_map)
        return replace(column_map, dated=dated, derived=self.derived)

    def _check_own_dates(self, column_map: ColumnMap) -> None:
        """Prices to the right of a second column of dates may be of those dates."""
        if "date" not in self.roles:
            return
        date = self.roles["date"]
        if not column_map.across and self.headings[date] != f"#{date + 1}":
            return
        start = min(column_map.prices) if column_map.across else date
        for position in range(start + 1, max(column_map.prices)):
            rows = (row for row in self.table.sample if row[position] != row[date])
            has_role = position in self.roles.values()
            if not has_role and any(_starts_a_block(row, position, date) for row in rows):
                raise FeedError(
                    f"{self.table.name}: columns {date + 1} and {position + 1} hold different "
                    "dates, so this may be series side by side; give each its name and the "
                    "headings Date and Settle, or a file of its own"
                )

    def _check_no_symbol_unread(self, column_map: ColumnMap) -> None:
        """Otherwise the file's name would become the market of whatever it holds."""
        named = self.options.market or column_map.ticker or column_map.across == "market"
        if named or "market" in self.roles:
            return
        contracts = self.columns.cells(self.roles["contract"]) if "contract" in self.roles else []
        if not any(map(parse_ticker, contracts)) and (found := self.columns.unread_symbols()):
            raise self.table.lacks(
                f"{quoted(self.headings[found[0]] or f'#{found[0] + 1}')} may name the market; "
                "if so, say it with columns.market (--column market=HEADING), and if not, name "
                "the file's one market with market (--market)"
            )

    def _find_prices(self) -> ColumnMap:
        numeric = [
            i
            for i in self.columns.free
            if self.headings[i] and self.columns.holds(i, _may_be_price)
        ]
        numeric = [i for i in numeric if not self._numbers_the_rows(i)]
        if self.options.wide and numeric:
            return self._several({i: self._name(i) or self.headings[i] for i in numeric})
        numeric = self._without_derived(numeric)
        letters = {"o", "h", "l"} <= set(map(words.heading_key, self.headings))
        figures = letters or bool(self.columns.headed(words.is_other_figure))
        unknown = [i for i in numeric if not words.is_known(self.headings[i])]
        priced = self._price_columns(figures, unknown)
        if len(priced) > 1:
            return self._same_kind(priced)
        if priced:
            return self._single(priced[0])
        series = [i for i in numeric if not words.roles_of(self.headings[i])]
        plain = not figures and not self._hides_a_series()
        if len(series) == 1 and plain and (self._is_english() or self.columns.free == series):
            return self._single(series[0])
        if len(series) > 1 and plain and self._is_english():
            column_map = self._several({i: self._name(i) or self.headings[i] for i in series})
            if column_map.across not in self.roles:
                return column_map
        wide = ", or set wide (--wide) if each column is a market" * (
            len(series) > 1 and not figures
        )
        raise self.table.lacks(f"no column is known to hold the settle; {_PICK_SETTLE}{wide}")

    def _without_derived(self, numeric: list[int]) -> list[int]:
        """Leave out returns, averages and spreads, where they stand beside plain series."""
        headings = set(self.headings)
        series = [i for i in numeric if _may_head_prices(self.headings[i])]
        derived = {i for i in series if words.is_derived(self.headings[i], headings)}
        if "market" in self.roles or len(derived) == len(series):
            return numeric
        derived |= {i for i in numeric if words.is_figure_of_another(self.headings[i], headings)}
        self.derived = tuple(sorted(derived))
        self.columns.free = [i for i in self.columns.free if i not in derived]
        return [i for i in numeric if i not in derived]

    def _numbers_the_rows(self, position: int) -> bool:
        if not _ROW_NUMBER.fullmatch(words.heading_key(self.headings[position])):
            return False
        numbers = sorted(
            int(c) for c in self.columns.cells(position) if c.isdecimal() and len(c) < 10
        )
        return len(numbers) == len(self.table.sample) and (
            "unnamed" in self.headings[position].lower()
            or numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))
        )

    def _hides_a_series(self) -> bool:
        """Whether a market's column has a heading that means something else, such as CP."""
        others = (i for i, heading in enumerate(self.headings) if words.roles_of(heading))
        cells = (cell for i in others for cell in self.columns.cells(i))
        return any(looks_like_number(c) and not c.isdigit() and not is_date(c) for c in cells)

    def _price_columns(self, figures: bool, unknown: list[int]) -> list[int]:
        """The columns with the best kind of price heading."""
        kinds = {
            i: kind for i in self.columns.free if (kind := words.price_heading(self.headings[i]))
        }
        if figures:  # Among a day's figures, "value" is the turnover.
            kinds = {i: kind for i, kind in kinds.items() if kind.rank != words.VALUE_RANK}
        exact = [kind for kind in kinds.values() if kind.exact]
        if not kinds or (unknown and not exact and not figures and "market" not in self.roles):
            return []
        best = min(exact or kinds.values())
        chosen = [i for i, kind in kinds.items() if kind == best]
        rivals = [i for i, kind in kinds.items() if kind.rank < best.rank]
        if best.rank == words.LAST_RANK:
            # A last trade is a poor stand-in while a column of like prices goes unexplained.
            rows = self.table.sample
            rivals += [i for i in unknown if any(are_near(r[i], r[chosen[0]]) for r in rows)]
        if rivals:
            raise self._undecided()
        if doubtful := [i for i in chosen if self._belies_heading(i)]:
            raise self.table.lacks(
                f"{quoted(self.headings[doubtful[0]])} may not be the day's price; {_PICK_SETTLE}"
            )
        return chosen

    def _belies_heading(self, position: int) -> bool:
        """Whether it holds dates or flags, or a second row of headings says "Prior"."""
        cells = self.columns.cells(position)
        others = self.table.titles[-1:] + rows_above_data(self.table)[:1]
        if any(words.is_prior(_over(row, position)) for row in others):
            return True
        if not cells or words.heading_key(self.headings[position]) not in _DATE_OR_FLAG:
            return False
        return all(map(looks_like_date, cells)) or set(cells) in ({"1"}, {"0", "1"})

    def _same_kind(self, positions: list[int]) -> ColumnMap:
        """Take several settle columns as several series, if something gives each a name."""
        for names in (
            [self._name(i) for i in positions],
            [words.name_in(self.headings[i]) for i in positions],
            *([_spanning(row, i) for i in positions] for row in self.labels[::-1]),
        ):
            if all(names) and len(set(names)) == len(names):
                column_map = self._several(dict(zip(positions, names, strict=True)))
                if column_map.across not in self.roles:
                    return column_map
        raise self._undecided()

    def _undecided(self) -> Exception:
        return self.table.lacks(f"more than one column could be the settle; {_PICK_SETTLE}")

    def _several(self, names: dict[int, str]) -> ColumnMap:
        contract_months = map(parse_contract, names.values())
        bare = all(
            (spelled and (not spelled.root or "market" in self.roles)) or looks_like_date(name)
            for name, spelled in zip(names.values(), contract_months, strict=True)
        )
        ticker = self._label(_TICKER_LABELS) if bare else ""
        return ColumnMap(self.roles, names, "contract" if bare else "market", ticker)

    def _single(self, position: int) -> ColumnMap:
        heading = self.headings[position]
        ticker = self._name(position) or self._label(_TICKER_LABELS)
        own = self._is_english() and not self.options.columns.settle and not words.is_known(heading)
        if not ticker and own and len(heading.split()) <= 3:
            ticker = words.name_in(heading)
        return ColumnMap(self.roles, {position: ""}, ticker=ticker)

    def _is_english(self) -> bool:
        """Whether the date's heading is English. If not, unknown headings may be open or high."""
        if "date" not in self.roles:
            return False
        key = words.role_key(self.headings[self.roles["date"]])
        return key in {"", "index", "unnamed0", "name", *_TICKER_LABELS, *words.ENGLISH_DATES}

    def _name(self, position: int) -> str:
        """The column's cell in a row of tickers above or below the headings."""
        rows = (row for row in self.labels if words.heading_key(row[0]) in _TICKER_LABELS)
        return next((row[position] for row in rows if 0 < position < len(row)), "")

    def _label(self, keys: set[str] | list[str]) -> str:
        """The value of a title such as `Symbol: CL`, in one cell or in two."""
        for row in self.labels:
            cells = [cell for cell in row if cell]
            pair = cells[0].split(":", 1) if len(cells) == 1 else cells
            if len(pair) == 2 and words.heading_key(pair[0]) in keys:
                return pair[1].strip()
        return ""

    def _title_date(self) -> str:
        """The one date that is a title by itself, or ends one such as `Settlements for ...`."""
        lines = (" ".join(filter(None, row)) for row in self.table.titles)
        ends = (match[1] for match in map(_TITLE_DATE.fullmatch, lines) if match)
        # With a time of day, it is more likely when the report was made.
        found = {text for text in ends if looks_like_date(text) and ":" not in text}
        return found.pop() if len(found) == 1 and not self.options.trade_date else ""


def _spanning(row: list[str], position: int) -> str:
    return words.name_in(_over(row, position))


def _over(row: list[str], position: int) -> str:
    """The cell over a column, where a merged cell leaves its text in the first of its columns."""
    return next(filter(None, row[position:0:-1]), "")


def _starts_a_block(row: list[str], position: int, date: int) -> bool:
    """Whether the cell is a date. Among serial numbers, one after a gap or a name counts."""
    cell, before = row[position], row[position - 1]
    is_serial = all(
        len(text) == 5 and text.isdigit() and is_date(text) for text in (cell, row[date])
    )
    return looks_like_date(cell) or (is_serial and not looks_like_number(before))


def _may_head_prices(heading: str) -> bool:
    return bool(words.price_heading(heading)) or not words.is_known(heading)


def _may_be_price(text: str) -> bool:
    """Whether it is a number or a misspelt one, whose column must be refused, not passed over."""
    return looks_like_number(text) or bool(re.match(r"\d+[.,]\d", text) and not is_date(text))

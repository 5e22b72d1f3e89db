"""Decide which column of a price table holds what."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

from settlewatch.feeds import headings as words
from settlewatch.feeds.cells import quoted
from settlewatch.feeds.dates import is_date, is_plain_date, looks_like_date
from settlewatch.feeds.deliveries import parse_delivery, parse_ticker
from settlewatch.feeds.numbers import are_near, is_missing, looks_like_number
from settlewatch.feeds.tables import Table, with_headings
from settlewatch.settings.feeds import ReadOptions

Across = Literal["market", "contract", "date"]

_TICKER_LABELS = {"ticker", "symbol", "sourcekey", "ric", "market", "security", "seriesid", "code"}
_DATE_LABELS = words.ENGLISH_DATES[: words.ENGLISH_DATES.index("date") + 1]
_EXCHANGES = re.compile(r"cme|cbot|nymex|comex|ice|eurex|cfe|lme|nse|mcx|sgx|futures?", re.I)
_NOT_A_TRADE_DATE = re.compile("updat|creat|download|export|load|first|last|start|end|notice")
_TITLE_DATE = re.compile(r"(?:.*\b(?:settle|price|report)\w* (?:for|as of|as at):? )?(.+)", re.I)
_ABOUT_A_CONTRACT = re.compile(r"contract(?!s)|deliver|expir|matur|period|term\b", re.IGNORECASE)
_ABOUT_A_MARKET = re.compile(
    r".*(?:symbol|ticker)|.*(?:product|commodity|instrument|market|security|underlying|contract)"
    r"(?:id|code|name|desc|description)"
)
_CODE = re.compile("[A-Z0-9]{1,6}")
_ROW_NUMBER = re.compile(r"unnamed\d+|level\d|index|id|s?no|nr|row|")
_DATE_OR_FLAG = {"settlement", "settled"}
_PICK_SETTLE = "name it with columns.settle (--column settle=HEADING)"


@dataclass(frozen=True)
class Layout:
    """`prices` has one column, or several that each stand for one market, contract or date."""

    roles: dict[str, int]
    prices: dict[int, str]
    across: Across | None = None
    ticker: str = ""
    dated: str = ""


def price_tables(table: Table, options: ReadOptions) -> Iterator[Table]:
    """The table with its headings; several where each series has a date column of its own."""
    mapped = [heading for _, heading in options.columns if heading] + list(options.where)
    keys = set(map(words.heading_key, mapped))
    table = with_headings(table, lambda h: words.is_known(h) or words.heading_key(h) in keys)
    table = _with_index_heading(table)
    dates = [i for i, heading in enumerate(table.headings) if "date" in words.roles_of(heading)]
    starts = [i for i in dates if table.headings[i] == table.headings[dates[0]]]
    if len(starts) < 2 or any(table.headings[: starts[0]]):
        yield table
        return
    for start, end in zip(starts, [*starts[1:], len(table.headings)], strict=True):
        titles = [row[start:end] for row in table.titles]
        above = next((cell for row in titles[::-1] for cell in row if words.name_in(cell)), "")
        yield replace(
            table,
            name=f"{table.name}, from column {start + 1}",
            cells=table.cells[:, start:end],
            headings=table.headings[start:end],
            titles=[*titles, ["Ticker", above]],
        )


def _with_index_heading(table: Table) -> Table:
    """Under several rows of headings, pandas puts the date column's on a row of its own."""
    for row in _rows_above_data(table):
        if "date" in words.roles_of(row[0]) and not any(row[1:]):
            titles = [*table.titles, table.headings]
            return replace(table, headings=[row[0], *table.headings[1:]], titles=titles)
    return table


def _rows_above_data(table: Table) -> list[list[str]]:
    return list(takewhile(lambda row: not any(map(looks_like_number, row)), table.sample[:4]))


def find_layout(table: Table, options: ReadOptions) -> Layout:
    return _Finder(table, options).layout()


class _Finder:
    """Hands each column to at most one role: the user's choices first, then by heading."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.options, self.headings = table, options, table.headings
        self.roles = {role: table.position(text) for role, text in options.columns if text}
        ignored = {words.heading_key(heading) for heading in options.ignore}
        self.free = [
            i
            for i, heading in enumerate(self.headings)
            if i not in self.roles.values()
            and not ({words.heading_key(heading), str(i + 1)} & ignored)
        ]
        self.labels = table.titles + _rows_above_data(table)

    def layout(self) -> Layout:
        self._find_date()
        if not self.options.wide:
            self._find_identity()
        dated = "" if "date" in self.roles else self._label(_DATE_LABELS) or self._title_date()
        if "settle" in self.roles:
            layout = self._single(self.roles.pop("settle"))
        elif "date" not in self.roles and (days := self._headed(looks_like_date)):
            return Layout(self.roles, {i: self.headings[i] for i in days}, "date")
        elif "date" in self.roles or dated or self.options.trade_date:
            layout = self._find_prices()
        if "date" not in self.roles and not dated and not self.options.trade_date:
            raise self.table.lacks(
                "no column holds the trade date; name it with columns.date (--column "
                "date=HEADING), or give trade_date (--trade-date)"
            )
        return replace(layout, dated=dated)

    def _cells(self, position: int) -> list[str]:
        return [row[position] for row in self.table.sample if not is_missing(row[position])]

    def _holds(self, position: int, test: Callable[[str], object]) -> bool:
        """Whether any of the first cells passes the test, or there are none to go by."""
        cells = [row[position] for row in self.table.sample]
        return any(map(test, cells)) or all(map(is_missing, cells))

    def _headed(self, test: Callable[[str], object]) -> list[int]:
        return [i for i in self.free if test(self.headings[i])]

    def _ranked(self, role: str) -> list[int]:
        ranks = {i: words.roles_of(self.headings[i]).get(role) for i in self.free}
        return [i for _, i in sorted((rank, i) for i, rank in ranks.items() if rank is not None)]

    def _give(self, role: str, candidates: list[int]) -> None:
        if candidates and role not in self.roles:
            first, *others = (self.headings[i] for i in candidates)
            if words.heading_key(first) in map(words.heading_key, others):
                raise self.table.lacks(f"several columns are headed {quoted(first)}")
            self.roles[role] = candidates[0]
            self.free.remove(candidates[0])

    def _find_date(self) -> None:
        headed = self._ranked("date")
        self._give("date", [i for i in headed if any(map(is_date, self._cells(i)))])
        if "date" not in self.roles and not self.options.trade_date:
            unnamed = [i for i in self.free if self._may_be_trade_date(i)]
            self._give("date", unnamed if len(unnamed) == 1 else headed)

    def _may_be_trade_date(self, position: int) -> bool:
        heading, cells = self.headings[position], self._cells(position)
        # Over the dates there may stand the label of a row of names, such as "Code".
        is_label = position == 0 and words.roles_of(heading).keys() == {"market"}
        if is_label:
            return any(looks_like_date(cell) and not cell.isdigit() for cell in cells)
        if words.roles_of(heading) or words.is_other_figure(heading):
            return False
        if _NOT_A_TRADE_DATE.search(words.heading_key(heading)):
            return False
        return any(map(looks_like_date if heading else is_plain_date, cells))

    def _find_identity(self) -> None:
        if self._ranked("year") and (self._ranked("month") or "contract" in self.roles):
            self._give("year", self._ranked("year"))
        if "year" in self.roles:
            self._give("contract", self._ranked("month"))
        named = self._ranked("contract")
        self._give("contract", [i for i in named if self._holds(i, _is_delivery)])
        for role in ("day", "week", "expiry", "status", "strike", "right", "exchange"):
            self._give(role, self._ranked(role))
        fields = [i for i in self._ranked("field") if words.are_figures(self._cells(i))]
        self._give("field", fields)
        # A "Contract" column of names is the market; one of anything else must fail aloud.
        unread = [i for i in self._ranked("contract") if not self._holds(i, _is_delivery)]
        self._find_market([i for i in unread if "month" not in words.roles_of(self.headings[i])])
        if "expiry" not in self.roles:
            self._give("contract", [i for i in unread if i in self.free])
        self._give("kind", self._ranked("kind"))
        if not self.roles.keys() & {"contract", "expiry"}:
            self._find_unusual_contract()

    def _find_market(self, contract_names: list[int]) -> None:
        markets = self._ranked("market")
        markets = [i for i in markets if not self._holds_only_exchanges(i)] or markets
        unusual = self._headed(lambda text: _ABOUT_A_MARKET.fullmatch(words.role_key(text)))
        found = list(dict.fromkeys(markets + contract_names + unusual + self._ranked("field")))
        # A description can cover many markets, each with its own code.
        codes = [i for i in contract_names if all(map(_CODE.fullmatch, self._cells(i)))]
        described = markets and any(" " in cell for cell in self._cells(markets[0]))
        self._give("market", codes if codes and described and "contract" in self.roles else found)
        # The index of a pandas table has no heading.
        if self.free[:1] == [0] and not self.headings[0] and "date" not in self.roles:
            self._give("market", [] if self._holds(0, looks_like_number) else [0])

    def _find_unusual_contract(self) -> None:
        """Left unread, it would turn every roll into a move of the price."""
        tickers = [i for i in self._ranked("market") if any(map(parse_ticker, self._cells(i)))]
        found = tickers[:1] + [
            i for i in self.free if i not in tickers and self._may_be_contract(i)
        ]
        if len(found) > 1:
            raise self.table.lacks(
                "more than one column could be the contract; "
                "name it with columns.contract (--column contract=HEADING)"
            )
        self._give("contract", found)

    def _may_be_contract(self, position: int) -> bool:
        cells = self._cells(position)
        if _ABOUT_A_CONTRACT.search(self.headings[position]):
            return any(map(parse_delivery, cells))
        return bool(cells) and all(map(_is_named_month, cells))

    def _holds_only_exchanges(self, position: int) -> bool:
        return all(map(_EXCHANGES.fullmatch, self._cells(position)))

    def _find_prices(self) -> Layout:
        numeric = [i for i in self.free if self.headings[i] and self._holds(i, _may_be_price)]
        numeric = [i for i in numeric if not self._numbers_the_rows(i)]
        if self.options.wide and numeric:
            return self._several({i: self._name(i) or self.headings[i] for i in numeric})
        letters = {"o", "h", "l"} <= set(map(words.heading_key, self.headings))
        figures = letters or bool(self._headed(words.is_other_figure))
        unknown = [i for i in numeric if not words.is_known(self.headings[i])]
        priced = self._price_columns(figures, unknown)
        if len(priced) > 1:
            return self._same_kind(priced)
        if priced:
            return self._single(priced[0])
        series = [i for i in numeric if not words.roles_of(self.headings[i])]
        plain = not figures and not self._hides_a_series()
        if len(series) == 1 and plain and (self._is_english() or self.free == series):
            return self._single(series[0])
        if len(series) > 1 and plain and self._is_english():
            layout = self._several({i: self._name(i) or self.headings[i] for i in series})
            if layout.across not in self.roles:
                return layout
        raise self.table.lacks(
            f"no column is known to hold the settle; {_PICK_SETTLE}, "
            "or set wide (--wide) if each column is a market"
        )

    def _numbers_the_rows(self, position: int) -> bool:
        if not _ROW_NUMBER.fullmatch(words.heading_key(self.headings[position])):
            return False
        numbers = sorted(int(c) for c in self._cells(position) if c.isdecimal() and len(c) < 10)
        return len(numbers) == len(self.table.sample) and (
            "unnamed" in self.headings[position].lower()
            or numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))
        )

    def _hides_a_series(self) -> bool:
        """Whether a market's column has a heading that means something else, such as CP."""
        others = (i for i, heading in enumerate(self.headings) if words.roles_of(heading))
        cells = (cell for i in others for cell in self._cells(i))
        return any(looks_like_number(c) and not c.isdigit() and not is_date(c) for c in cells)

    def _price_columns(self, figures: bool, unknown: list[int]) -> list[int]:
        """The columns with the best kind of price heading."""
        kinds = {i: kind for i in self.free if (kind := words.price_heading(self.headings[i]))}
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
        cells = self._cells(position)
        others = self.table.titles[-1:] + _rows_above_data(self.table)[:1]
        if any(words.is_prior(_over(row, position)) for row in others):
            return True
        if not cells or words.heading_key(self.headings[position]) not in _DATE_OR_FLAG:
            return False
        return all(map(looks_like_date, cells)) or set(cells) in ({"1"}, {"0", "1"})

    def _same_kind(self, positions: list[int]) -> Layout:
        """Several settle columns are several series, if something gives each a name."""
        for names in (
            [self._name(i) for i in positions],
            [words.name_in(self.headings[i]) for i in positions],
            *([_spanning(row, i) for i in positions] for row in self.labels[::-1]),
        ):
            if all(names) and len(set(names)) == len(names):
                layout = self._several(dict(zip(positions, names, strict=True)))
                if layout.across not in self.roles:
                    return layout
        raise self._undecided()

    def _undecided(self) -> Exception:
        return self.table.lacks(f"more than one column could be the settle; {_PICK_SETTLE}")

    def _several(self, names: dict[int, str]) -> Layout:
        deliveries = map(parse_delivery, names.values())
        bare = all(
            (delivery and (not delivery.root or "market" in self.roles)) or looks_like_date(name)
            for name, delivery in zip(names.values(), deliveries, strict=True)
        )
        ticker = self._label(_TICKER_LABELS) if bare else ""
        return Layout(self.roles, names, "contract" if bare else "market", ticker)

    def _single(self, position: int) -> Layout:
        heading = self.headings[position]
        ticker = self._name(position) or self._label(_TICKER_LABELS)
        own = self._is_english() and not self.options.columns.settle and not words.is_known(heading)
        if not ticker and own and len(heading.split()) <= 3:
            ticker = words.name_in(heading)
        return Layout(self.roles, {position: ""}, ticker=ticker)

    def _is_english(self) -> bool:
        """In another language, unknown headings are more likely open, high and low than markets."""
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


def _is_delivery(text: str) -> bool:
    return bool(parse_delivery(text)) or is_date(text)


def _may_be_price(text: str) -> bool:
    """A misspelt price counts too, so that its column is refused and not passed over."""
    return looks_like_number(text) or bool(re.match(r"\d+[.,]\d", text) and not is_date(text))


def _is_named_month(text: str) -> bool:
    """Such as Jan 25, which is no number, code or ticker whatever its heading."""
    delivery = parse_delivery(text)
    return bool(delivery and not delivery.root and re.search(r"[^\W\d]{3}", text))

"""Decide which columns of a table give the date, the market and the contract."""

import re
from collections.abc import Callable

from settlewatch.feeds.parsing import headings as words
from settlewatch.feeds.parsing.bad_values import quoted
from settlewatch.feeds.parsing.contracts import parse_contract, parse_ticker, short_tickers
from settlewatch.feeds.parsing.dates import is_date, is_plain_date, looks_like_date
from settlewatch.feeds.parsing.numbers import is_missing, looks_like_number
from settlewatch.feeds.parsing.tables import Table
from settlewatch.settings.feeds import ReadOptions

_EXCHANGES = re.compile(r"cme|cbot|nymex|comex|ice|eurex|cfe|lme|nse|mcx|sgx|futures?", re.I)
_NOT_A_TRADE_DATE = re.compile("updat|creat|download|export|load|first|last|start|end|notice")
_ABOUT_A_CONTRACT = re.compile(r"contract(?!s)|deliver|expir|matur|period|term\b", re.IGNORECASE)
_ABOUT_A_MARKET = re.compile(
    r".*(?:symbol|ticker)|.*(?:product|commodity|instrument|market|security|underlying|contract)"
    r"(?:id|code|name|desc|description)"
)
_NAMING = re.compile("(?:id|code|name|sym|isin|代码|名称)$")
_NOT_ABOUT_A_MARKET = re.compile(
    "curr|ccy|wahrung|devise|unit|uom|source|vendor|provider|exch|board|zone|tz|freq|interval"
    "|per$|day|user|file|note|comment|remark|flag|type|status|session|country|region|sector"
)
_SYMBOL = re.compile(
    r"(?!(?:USD|EUR|GBP|JPY|CHF|TRUE|FALSE|YES|NO|OK)$)[A-Z0-9][-A-Za-z0-9=.!/_]{1,11}(?<![a-z])"
)
_CODE = re.compile("[A-Z0-9]{1,6}")


class KeyColumnFinder:
    """Hands each column to at most one role: the user's choices first, then by heading."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.options, self.headings = table, options, table.headings
        named = {role: table.position(text) for role, text in options.columns if text}
        self.roles = table.known_roles | named
        ignored = {words.heading_key(heading) for heading in options.ignore}
        self.free = [
            i
            for i, heading in enumerate(self.headings)
            if i not in self.roles.values()
            and not ({words.heading_key(heading), str(i + 1)} & ignored)
        ]

    def cells(self, position: int) -> list[str]:
        return [row[position] for row in self.table.sample if not is_missing(row[position])]

    def holds(self, position: int, test: Callable[[str], object]) -> bool:
        """Whether any of the first cells passes the test, or there are none to go by."""
        cells = [row[position] for row in self.table.sample]
        return any(map(test, cells)) or all(map(is_missing, cells))

    def headed(self, test: Callable[[str], object]) -> list[int]:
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

    def find_date(self) -> None:
        """Give the role of trade date to a column, if one has it."""
        headed = self._ranked("date")
        self._give("date", [i for i in headed if any(map(is_date, self.cells(i)))])
        if "date" not in self.roles and not self.options.trade_date:
            unnamed = [i for i in self.free if self._may_be_trade_date(i)]
            self._give("date", unnamed if len(unnamed) == 1 else headed)

    def _may_be_trade_date(self, position: int) -> bool:
        heading, cells = self.headings[position], self.cells(position)
        # Over the dates there may stand the label of a row of names, such as "Code".
        is_label = position == 0 and words.roles_of(heading).keys() == {"market"}
        if is_label:
            return any(looks_like_date(cell) and not cell.isdigit() for cell in cells)
        if words.roles_of(heading) or words.is_other_figure(heading):
            return False
        if _NOT_A_TRADE_DATE.search(words.heading_key(heading)):
            return False
        return any(map(looks_like_date if heading else is_plain_date, cells))

    def find_series(self) -> None:
        """Give out the roles that say which market and contract a row is of, and of what kind."""
        if self._ranked("year") and (self._ranked("month") or "contract" in self.roles):
            self._give("year", self._ranked("year"))
        if "year" in self.roles:
            self._give("contract", self._ranked("month"))
        named = self._ranked("contract")
        self._give("contract", [i for i in named if self.holds(i, _is_contract)])
        for role in ("day", "week", "expiry", "status", "strike", "right", "exchange"):
            self._give(role, self._ranked(role))
        fields = [i for i in self._ranked("field") if words.are_figures(self.cells(i))]
        fields += [i for i in self._ranked("kind") if _are_kinds_of_price(self.cells(i))]
        self._give("field", fields)
        # A "Contract" column of names is the market; one of anything else must fail aloud.
        unread = [i for i in self._ranked("contract") if not self.holds(i, _is_contract)]
        self._find_market([i for i in unread if "month" not in words.roles_of(self.headings[i])])
        if "expiry" not in self.roles:
            self._give("contract", [i for i in unread if i in self.free])
        self._give("kind", self._ranked("kind"))
        if not self.roles.keys() & {"contract", "expiry"}:
            self._find_unusual_contract()
        if "market" in self.roles:
            for role, keys in words.PRODUCT_ROLES.items():
                self._give(role, self._headed_as(keys))

    def _headed_as(self, keys: list[str]) -> list[int]:
        return [i for key in keys for i in self.free if words.role_key(self.headings[i]) == key][:1]

    def unread_symbols(self) -> list[int]:
        """The columns with no role that seem to say which market a row is of."""
        return [i for i in self.free if self._may_hold_symbols(i)]

    def _may_hold_symbols(self, position: int) -> bool:
        heading, cells = self.headings[position], self.cells(position)
        key = words.role_key(heading)
        if not cells or words.is_known(heading) or _NOT_ABOUT_A_MARKET.search(key):
            return False
        if any(looks_like_number(cell) or is_date(cell) for cell in cells):
            return False
        return bool(_NAMING.search(key)) or all(
            _SYMBOL.fullmatch(cell) or parse_ticker(cell) for cell in cells
        )

    def _find_market(self, contract_names: list[int]) -> None:
        markets = self._ranked("market")
        markets = [i for i in markets if not self._holds_only_exchanges(i)] or markets
        unusual = self.headed(lambda text: _ABOUT_A_MARKET.fullmatch(words.role_key(text)))
        found = list(dict.fromkeys(markets + contract_names + unusual + self._ranked("field")))
        # A description can cover many markets, each with its own code.
        codes = [i for i in contract_names if all(map(_CODE.fullmatch, self.cells(i)))]
        described = markets and any(" " in cell for cell in self.cells(markets[0]))
        self._give("market", codes if codes and described and "contract" in self.roles else found)
        # The index of a pandas table has no heading.
        if self.free[:1] == [0] and not self.headings[0] and "date" not in self.roles:
            self._give("market", [] if self.holds(0, looks_like_number) else [0])

    def _find_unusual_contract(self) -> None:
        """Look for contracts under any heading: unread, each roll would pass for a price move."""
        tickers = [i for i in self._ranked("market") if _are_tickers(self.cells(i))]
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
        cells = self.cells(position)
        if _ABOUT_A_CONTRACT.search(self.headings[position]):
            return any(map(parse_contract, cells))
        return bool(cells) and all(map(_is_named_month, cells))

    def _holds_only_exchanges(self, position: int) -> bool:
        return all(map(_EXCHANGES.fullmatch, self.cells(position)))


def _are_kinds_of_price(cells: list[str]) -> bool:
    kinds = list(map(words.price_heading, cells))
    return bool(kinds) and all(kind and kind.exact for kind in kinds)


def _are_tickers(cells: list[str]) -> bool:
    return any(map(parse_ticker, cells)) or 0 < len(short_tickers(cells)) == len(set(cells))


def _is_contract(text: str) -> bool:
    return bool(parse_contract(text)) or is_date(text)


def _is_named_month(text: str) -> bool:
    """Whether it is a month such as Jan 25, which can be no number, code or ticker."""
    spelled = parse_contract(text)
    return bool(spelled and not spelled.root and re.search(r"[^\W\d]{3}", text))

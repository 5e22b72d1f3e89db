"""Read a table of positions, point values and currencies."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from settlewatch.contracts import NO_CONTRACT
from settlewatch.days import to_date
from settlewatch.errors import FeedError
from settlewatch.feeds.formats.detect import load, open_tables
from settlewatch.feeds.limits import MAX_NUMBER
from settlewatch.feeds.parsing.bad_values import BadValue, quoted
from settlewatch.feeds.parsing.cells import TextColumn, cell_text
from settlewatch.feeds.parsing.contracts import (
    ContractMonth,
    contract_codes,
    could_trade,
    parse_contract,
    parse_ticker,
    short_tickers,
)
from settlewatch.feeds.parsing.cut_off import cut_off_error
from settlewatch.feeds.parsing.dates import parse_dates
from settlewatch.feeds.parsing.headings import ROLES, heading_key, role_key
from settlewatch.feeds.parsing.names import market_name
from settlewatch.feeds.parsing.number_columns import parse_numbers
from settlewatch.feeds.parsing.numbers import is_missing, looks_like_number
from settlewatch.feeds.parsing.rows import OPTION_TESTS, is_total
from settlewatch.feeds.parsing.series_keys import contract_column
from settlewatch.feeds.parsing.tables import NoTable, Table, check_row_lengths, with_headings

_AMOUNTS = ("position", "positions", "quantity", "qty", "lots", "contracts", "pos")
_HEADINGS = {
    **{role: ROLES[role] for role in ("market", "year", "contract", "expiry")},
    **{role: ROLES[role] for role in ("strike", "right", "kind")},
    "date": ["date", "asof", "asofdate", "positiondate", "businessdate", "reportdate", "cobdate"],
    "position": [
        *(f"net{amount}" for amount in _AMOUNTS),
        *_AMOUNTS,
        "net",
    ],
    "long": [side + amount for side in ("long", "buy", "bought") for amount in ("", *_AMOUNTS)],
    "short": [side + amount for side in ("short", "sell", "sold") for amount in ("", *_AMOUNTS)],
    "side": ["side", "direction", "longshort", "buysell", "bs", "ls"],
    "point_value": [
        *("pointvalue", "valueperpoint", "bigpointvalue", "fullpointvalue"),
        *("multiplier", "contractmultiplier", "pointsize"),
    ],
    "currency": ["currency", "ccy", "curr", "currencycode", "currencyprimary"],
}
_KNOWN = {key for keys in _HEADINGS.values() for key in keys}
_NUMBERS = ("position", "long", "short", "point_value")
_SIGNS = dict.fromkeys(["long", "l", "buy", "bought", "b"], 1)
_SIGNS |= dict.fromkeys(["short", "sell", "sold", "s"], -1)
_SUBTOTAL = re.compile(r"(?:sub-?)?totals?(?: for)? (.+?):?|(.+) (?:sub-?)?totals?:?", re.I)
_TICKER_YEARS = 15


@dataclass(frozen=True)
class Holding:
    """What a file says of one market or contract. What it does not say is None."""

    market: str
    contract: int
    position: float | None
    point_value: float | None
    currency: str | None


def read_holdings(path: Path, before: Sequence[Holding] = ()) -> list[Holding]:
    """One holding for each market and contract, with the positions of its rows added up.

    `before` is the file's last good reading, against which a cut-off file shows.
    """
    table, roles = _first_table(path)
    # A short year, as in CLZ4, counts from when the file was written.
    written = int(path.stat().st_mtime // 86_400)
    holdings: dict[tuple[str, int], Holding] = {}
    dates: dict[tuple[str, int], str] = {}
    dated = table.column(roles["date"]) if "date" in roles else None
    for row, holding in _rows(table, roles, written):
        key = (holding.market.casefold(), holding.contract)
        if dated and dates.setdefault(key, dated.text(row)) != dated.text(row):
            raise table.error(
                row,
                f"{holding.market} has rows of several dates; keep the latest, or head the "
                "column Trade Date if they are trades that add up",
            )
        try:
            holdings[key] = _added(holdings[key], holding) if key in holdings else holding
        except BadValue as bad:
            raise table.error(row, bad) from None
    if table.unended and not holdings:
        raise FeedError(f"{table.name}: the file stops before its first row ends")
    if table.unended and _looks_cut_off(holdings, before):
        raise cut_off_error(table, list(filter(None, map(cell_text, table.cells.row(-1))))[-1])
    return list(holdings.values())


def _looks_cut_off(holdings: dict[tuple[str, int], Holding], before: Sequence[Holding]) -> bool:
    """Whether the holding that used to end the file is gone, or the last one has lost a digit."""
    earlier = {(each.market.casefold(), each.contract): each for each in before}
    if not earlier:
        return False
    key, last = list(holdings.items())[-1]
    was = earlier.get(key, last)
    amounts = ((last.position, was.position), (last.point_value, was.point_value))
    return (
        list(earlier)[-1] not in holdings
        or any(abs(new or 0) < abs(old or 0) / 2 for new, old in amounts)
        or len(last.currency or "") < len(was.currency or "")
    )


def _first_table(path: Path) -> tuple[Table, dict[str, int]]:
    problems: list[FeedError] = []
    for table in open_tables(load(path), path.name):
        try:
            if isinstance(table, NoTable):
                raise table
            table = with_headings(table, lambda heading: role_key(heading) in _KNOWN)
            return table, _roles(table)
        except FeedError as problem:
            problems.append(problem)
    raise problems[0] if problems else FeedError(f"{path.name}: is empty")


def _roles(table: Table) -> dict[str, int]:
    keys, roles = [role_key(heading) for heading in table.headings], dict[str, int]()
    for position in range(len(keys)):
        # Under any heading, such as Type or Position, these words give the side.
        cells = {row[position].casefold() for row in table.sample} - {""}
        if cells and all(len(cell) > 1 and cell in _SIGNS for cell in cells):
            roles["side"] = position
    for role, spellings in _HEADINGS.items():
        free = (key for key in spellings if key in keys and keys.index(key) not in roles.values())
        if role not in roles and (key := next(free, None)):
            if keys.count(key) > 1:
                raise table.lacks(f"several columns are headed {key!r}")
            roles[role] = keys.index(key)
    if (
        "market" not in roles
        and "contract" in roles
        and not _holds_months(table, roles["contract"])
    ):
        roles["market"] = roles.pop("contract")
    if "market" not in roles or not roles.keys() & {*_NUMBERS, "currency"}:
        raise table.lacks("needs a column headed market, and one headed position or point_value")
    if roles.keys() & {"position", "long", "short"}:
        return roles
    # In a list of specifications, a month or an expiry is a rule such as "third Friday".
    return {role: roles[role] for role in ("market", "point_value", "currency") if role in roles}


def _holds_months(table: Table, position: int) -> bool:
    contract_months = (parse_contract(row[position]) for row in table.sample)
    return any(spelled and not spelled.root for spelled in contract_months)


def _rows(table: Table, roles: dict[str, int], written: int) -> Iterator[tuple[int, Holding]]:
    columns = {role: table.column(position) for role, position in roles.items()}
    kept = _holding_rows(table, roles, columns)
    check_row_lengths(table, kept)
    rows = np.flatnonzero(kept)
    numbers = {role: _numbers(table, roles, role, rows) for role in _NUMBERS if role in roles}
    columns["contract"] = contract_column(columns) or TextColumn(
        [""], np.zeros(len(kept), np.int32)
    )
    short = short_tickers(columns["market"].values)
    for at, row in enumerate(rows.tolist()):
        texts = {role: column.text(row) for role, column in columns.items()}
        if not texts["market"]:
            raise table.error(row, "has no market")
        try:
            yield (
                row,
                _holding(texts, {role: numbers[role][at] for role in numbers}, written, short),
            )
        except BadValue as bad:
            raise table.error(row, bad) from None


def _holding_rows(
    table: Table, roles: dict[str, int], columns: dict[str, TextColumn]
) -> np.typing.NDArray[np.bool_]:
    """Mark the rows that are no options, totals, comments, repeated headings or bare names."""
    market, heading = columns["market"], heading_key(table.headings[roles["market"]])
    kept = ~market.where(lambda text: text.startswith("#") or heading_key(text) == heading)
    names = set(market.values)
    kept &= ~market.where(lambda text: is_total(text) or _subtotal_of(text) in names)
    for position in range(table.cells.width):
        totals = table.column(position).where(is_total)
        kept &= ~totals if position == roles.get("contract") else ~totals | market.where(bool)
    for role, is_option in OPTION_TESTS.items():
        if role in columns:
            kept &= ~columns[role].where(is_option)
    figures = [columns[role] for role in (*_NUMBERS, "currency") if role in columns]
    filled = np.any([column.where(lambda text: not is_missing(text)) for column in figures], axis=0)
    numeric = np.any([column.where(looks_like_number) for column in figures], axis=0)
    named = market.where(lambda text: re.match(r"[^-(\[]", text))
    return np.asarray(kept & filled & (named | numeric))


def _subtotal_of(text: str) -> str | None:
    match = _SUBTOTAL.fullmatch(text)
    return match[1] or match[2] if match else None


def _numbers(
    table: Table, roles: dict[str, int], role: str, rows: np.typing.NDArray[np.intp]
) -> list[float | None]:
    cells = table.cells.to_series(roles[role]).gather(rows)
    column = TextColumn.of(cells)
    others = [row[roles[r]] for row in table.sample for r in _NUMBERS if r in roles]
    # Nobody gives lots to three decimals, so between commas "1,200" is twelve hundred.
    others += ["0.5"] * (table.separator == ",")
    try:
        values = parse_numbers(
            cells, None, witnesses=lambda: others, continental=table.separator == ";"
        )
        if (unread := np.abs(values) > MAX_NUMBER).any():
            raise BadValue(column.text(int(unread.argmax())), "is not a number")
    except BadValue as bad:
        problem = str(bad).replace(
            "set decimal (--decimal) to point or comma", "write it as 1234.5"
        )
        row = rows[column.where(bad.text.__eq__).argmax()]
        raise table.error(int(row), f"{role} {problem}") from None
    return [None if math.isnan(value) else value for value in values.tolist()]


def _holding(
    texts: dict[str, str],
    numbers: dict[str, float | None],
    written: int,
    short: dict[str, ContractMonth],
) -> Holding:
    market, contract = market_name(texts["market"]), NO_CONTRACT
    if ticker := parse_ticker(market):
        code = _code(ticker, written)
        if abs(code // 10_000 - (1970 + written / 365.25)) <= _TICKER_YEARS:
            market, contract = ticker.root, code
    elif ticker := short.get(market):
        code = _code(ticker, written)
        if could_trade(np.array([code]), np.array([written]), np.array([True]))[0]:
            market, contract = ticker.root, code
    if not is_missing(texts["contract"]):
        contract = _code(_contract_month(texts["contract"], written), written)
    elif contract == NO_CONTRACT and not is_missing(texts.get("expiry", "")):
        contract = _code(_contract_month(texts["expiry"], written)._replace(part=0), written)
    point_value, currency = numbers.get("point_value"), texts.get("currency", "")
    if point_value is not None and point_value <= 0:
        raise BadValue(texts["point_value"], "is not a point value above zero")
    position = _position(numbers, texts.get("side", ""))
    currency = unicodedata.normalize("NFKC", currency).rstrip(".")
    return Holding(
        market, contract, position, point_value, None if is_missing(currency) else currency
    )


def _contract_month(text: str, written: int) -> ContractMonth:
    if spelled := parse_contract(text) or short_tickers([text]).get(text):
        return spelled
    try:
        day = to_date(parse_dates([text], None, to_date(written))[0])
    except BadValue:
        raise BadValue(text, "is not a contract such as 2024-12, DEC 24 or CLZ24") from None
    return ContractMonth(day.year, 0, day.month, 0 if day.day == 1 else day.day)


def _code(spelled: ContractMonth, day: int) -> int:
    return int(contract_codes([spelled], np.zeros(1, np.intp), np.array([day]))[0])


def _position(numbers: dict[str, float | None], side: str) -> float | None:
    position, long, short = (numbers.get(role) for role in ("position", "long", "short"))
    if position is None:
        return None if long is None and short is None else (long or 0) - abs(short or 0)
    if is_missing(side) or not position:
        return position
    if side.casefold() not in _SIGNS:
        raise BadValue(side, "is neither long nor short")
    return _SIGNS[side.casefold()] * abs(position)


def _added(one: Holding, other: Holding) -> Holding:
    for what in ("point_value", "currency"):
        first, second = getattr(one, what), getattr(other, what)
        if first and second and first != second:
            problem = (
                f"is not the {what} {quoted(str(first))} that an earlier row gives {one.market}"
            )
            raise BadValue(str(second), problem)
    positions = [position for position in (one.position, other.position) if position is not None]
    return Holding(
        one.market,
        one.contract,
        sum(positions) if positions else None,
        one.point_value or other.point_value,
        one.currency or other.currency,
    )

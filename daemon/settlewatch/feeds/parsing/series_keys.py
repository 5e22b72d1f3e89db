"""Which market and contract each row is a price of."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np

from settlewatch.contracts import NO_CONTRACT, contract_code
from settlewatch.days import to_date
from settlewatch.errors import FeedError
from settlewatch.feeds.parsing.bad_values import BadValue, listed, quoted
from settlewatch.feeds.parsing.cells import Ints, TextColumn
from settlewatch.feeds.parsing.column_map import ColumnMap
from settlewatch.feeds.parsing.contracts import (
    NO_MONTH,
    ContractMonth,
    contract_codes,
    could_trade,
    parse_contract,
    parse_ticker,
    places_among,
    short_tickers,
)
from settlewatch.feeds.parsing.dates import is_date, parse_dates
from settlewatch.feeds.parsing.headings import heading_key, roles_of
from settlewatch.feeds.parsing.names import market_name, name_of_file, ticker_in
from settlewatch.feeds.parsing.numbers import is_missing
from settlewatch.feeds.parsing.products import described_products
from settlewatch.feeds.parsing.rows import PriceRows
from settlewatch.feeds.reading import Product
from settlewatch.settings.feeds import ReadOptions

NO_EXPIRY = np.iinfo(np.int32).min

# A daily contract can stay listed until its month has been settled.
_DAYS_PAST_DELIVERY = 62


@dataclass(frozen=True)
class SeriesKeys:
    """Each row's market, contract code and expiry day, and the product behind each market."""

    markets: TextColumn
    contracts: Ints
    expiries: Ints
    products: dict[str, Product]


@dataclass(frozen=True)
class _Spelled:
    """What a column of contracts or expiries says: per row a code, and a day if it is a date."""

    codes: Ints
    dates: Ints
    roots: TextColumn


def series_keys(
    rows: PriceRows, column_map: ColumnMap, days: Ints, options: ReadOptions, today: date
) -> SeriesKeys:
    """Work out each row's market and contract from its cells, the titles and the options."""
    aliases = {symbol.strip().casefold(): market for symbol, market in options.aliases.items()}
    spelled = contract_column(rows.columns)
    places = spelled if spelled and places_among(spelled.values) else None
    contract = None if places else _read_spellings(rows, "contract", spelled, days, options, today)
    expiry = _read_spellings(rows, "expiry", rows.columns.get("expiry"), days, options, today)
    if contract and _is_calendar_month(rows, column_map, contract.codes, days):
        contract = None

    symbols, find_ticker = _symbols(rows, column_map, contract)
    symbols, tickers = _split_tickers(symbols, days, contract, find_ticker, aliases)
    described = described_products(rows, symbols)
    if described:
        symbols = described.renamed(symbols, aliases)
    markets = _markets(rows, symbols, aliases, options)
    if places:
        markets = markets.paired(places, _with_place)
    products = described.by_market(rows, markets, days, aliases) if described else {}

    given = contract_code(options.contract) if options.contract else NO_CONTRACT
    contracts = np.full(len(days), given, np.int32) if given else tickers
    if contract:
        named = _dated_contracts(contract, markets, options)
        # CLF25 expires in December, so a ticker outranks a date.
        outranked = (contract.dates != NO_EXPIRY) & (tickers != NO_CONTRACT)
        contracts = _first_known(np.where(outranked, tickers, named), contracts)
    if expiry and not contracts.all():
        contracts = _first_known(contracts, _dated_contracts(expiry, markets, options))
    dated = expiry or contract
    expiries = dated.dates if dated else np.full(len(days), NO_EXPIRY)
    return SeriesKeys(markets, contracts, expiries, products)


def _with_place(market: str, place: str) -> str:
    return market if is_missing(place) else f"{market} ({place})"


def _first_known(codes: Ints, otherwise: Ints) -> Ints:
    return np.where(codes == NO_CONTRACT, otherwise, codes)


def contract_column(columns: dict[str, TextColumn]) -> TextColumn | None:
    """The contract as one text, where month, year and day have a column each."""
    column = columns.get("contract")
    for role, join in (("year", _with_year), ("day", _with_part("D")), ("week", _with_part("W"))):
        if column and role in columns:
            column = column.paired(columns[role], join)
    return column


def _with_year(month: str, year: str) -> str:
    month, year = month.removesuffix(".0"), year.removesuffix(".0")
    if is_missing(year) or parse_contract(month) or is_date(month):
        return month
    return f"{month}/{year}" if month.isdigit() else f"{month} {year}"


def _with_part(letter: str) -> Callable[[str, str], str]:
    def join(contract: str, part: str) -> str:
        part, whole = part.removesuffix(".0"), parse_contract(contract)
        if is_missing(part) or not part.strip("0") or not whole or whole.part:
            return contract
        return f"{contract} {letter if part.isdigit() else ''}{part}"

    return join


def _read_spellings(
    rows: PriceRows,
    role: str,
    column: TextColumn | None,
    days: Ints,
    options: ReadOptions,
    today: date,
) -> _Spelled | None:
    if column is None:
        return None
    found = {t: NO_MONTH if is_missing(t) else parse_contract(t) for t in column.values}
    found |= short_tickers([text for text in found if found[text] is None])
    witnesses = rows.columns["date"].values if "date" in rows.columns else []
    with rows.blaming(role, column):
        dates = _dates([t for t in found if found[t] is None], options, today, witnesses)
    # Beside months, a date is a daily contract. Alone, it is an expiry, unless each is the
    # first of a month, which is what a spreadsheet makes of "Dec 2024".
    daily = options.daily_contracts or any(each and each.month for each in found.values())
    months = role == "contract" and not daily and all(to_date(d).day == 1 for d in dates.values())
    expiries = {} if role == "contract" and (daily or months) else dates
    if role == "contract" and dates and not months:
        _check_not_past(rows, column, dates, days)
    for text, day in dates.items():
        when = to_date(day)
        found[text] = ContractMonth(when.year, 0, when.month, 0 if months else when.day)
    contract_months = [found[text] or NO_MONTH for text in column.values]
    return _Spelled(
        contract_codes(contract_months, column.codes, days),
        column.per_row((expiries.get(text, NO_EXPIRY) for text in column.values), np.int32),
        TextColumn([each.root for each in contract_months], column.codes),
    )


def _check_not_past(rows: PriceRows, column: TextColumn, dates: dict[str, int], days: Ints) -> None:
    """Refuse what a spreadsheet makes of a typed "Jan 25": 25 January of the current year."""
    delivered = column.per_row((dates.get(text, np.inf) for text in column.values), float)
    if (past := delivered < days - _DAYS_PAST_DELIVERY).any():
        row = int(past.argmax())
        raise rows.error(
            row,
            f"contract {quoted(column.text(row))} ended long before its trade date; if a "
            "spreadsheet made this date of a month such as Jan 25, write it as 2025-01",
        )


def _dates(
    texts: list[str], options: ReadOptions, today: date, witnesses: list[str]
) -> dict[str, int]:
    for text in texts:
        if not is_date(text) or re.fullmatch(r"\d{6}", text):
            raise BadValue(
                text,
                "is no contract or date such as 2024-12, DEC 24 or CLZ24; leave out such "
                "rows with where (--where), or the column with ignore (--ignore)",
            )
    return dict(zip(texts, parse_dates(texts, options.date_order, today, witnesses), strict=True))


def _is_calendar_month(rows: PriceRows, column_map: ColumnMap, codes: Ints, days: Ints) -> bool:
    """Whether a column that is not headed as a contract only repeats each trade date's month."""
    if "contract" not in column_map.roles:
        return False
    heading = rows.table.headings[column_map.roles["contract"]]
    if heading_key(heading) != "month" and "contract" in roles_of(heading):
        return False
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int32)
    own = (months // 12 + 1970) * 10_000 + (months % 12 + 1) * 100
    return bool((own == codes).all() and own.min() < own.max())


def _dated_contracts(spelled: _Spelled, markets: TextColumn, options: ReadOptions) -> Ints:
    """Each row's contract. An expiry names its month's, unless the market has others in it."""
    dated = spelled.dates != NO_EXPIRY
    if options.daily_contracts or not dated.any():
        return spelled.codes
    keys = markets.codes.astype(np.int64) * 10**8 + spelled.codes
    months, counts = np.unique(np.unique(keys) // 100, return_counts=True)
    alone = np.isin(keys // 100, months[counts == 1])
    return np.where(dated & alone, spelled.codes // 100 * 100, spelled.codes)


def _symbols(
    rows: PriceRows, column_map: ColumnMap, contract: _Spelled | None
) -> tuple[TextColumn, Callable[[str], ContractMonth | None]]:
    """The text that names each row's market, and how to find a contract in it."""
    if "market" in rows.columns:
        return rows.columns["market"], parse_ticker
    if contract and any(contract.roots.values):
        return contract.roots, lambda _: None
    name = column_map.ticker or name_of_file(rows.table.file, rows.table.sheet)
    return TextColumn([name], np.zeros(len(rows.origin), np.int32)), (
        parse_ticker if column_map.ticker else ticker_in
    )


def _split_tickers(
    symbols: TextColumn,
    days: Ints,
    contract: _Spelled | None,
    find: Callable[[str], ContractMonth | None],
    aliases: dict[str, str],
) -> tuple[TextColumn, Ints]:
    """Split CLZ24 into CL and a contract, if that fits the dates and contracts of all its rows."""
    whole = {symbol for symbol, market in aliases.items() if market.casefold() == symbol}
    whole |= {place.casefold() for place in places_among(symbols.values)}
    short = short_tickers(symbols.values)
    tickers = [
        (text.casefold() not in whole and (find(text) or short.get(text))) or NO_MONTH
        for text in symbols.values
    ]
    if not any(ticker.root for ticker in tickers):
        return symbols, np.zeros(len(days), np.int32)
    codes = contract_codes(tickers, symbols.codes, days)
    real = np.ones(len(tickers), bool)
    fits = could_trade(codes, days, symbols.where(short.__contains__))
    if contract:
        is_month = (contract.codes != NO_CONTRACT) & (contract.dates == NO_EXPIRY)
        fits &= ~is_month | (contract.codes // 100 == codes // 100)
    real[symbols.codes[~fits]] = False
    roots = [
        aliases.get(text.casefold(), ticker.root) if split else text
        for text, ticker, split in zip(symbols.values, tickers, real.tolist(), strict=True)
    ]
    return TextColumn(roots, symbols.codes), codes * real[symbols.codes]


def _markets(
    rows: PriceRows, symbols: TextColumn, aliases: dict[str, str], options: ReadOptions
) -> TextColumn:
    """Each row's market. Names that differ only in letter case or a full stop become the first."""
    texts = symbols.values
    if options.market and len({text.casefold() for text in texts}) == 1:
        texts = [options.market] * len(texts)
    with rows.blaming("market", symbols):
        names = [market_name(text) for text in texts]
        names = [
            market_name(aliases[n.casefold()]) if n.casefold() in aliases else n for n in names
        ]
    first = {name.casefold(): name for name in reversed(names)}
    merged = TextColumn.of_texts(
        first.get(n.casefold().rstrip(".")) or first[n.casefold()] for n in names
    )
    if options.market and len(merged.values) > 1:
        raise FeedError(
            f"{rows.table.name}: market (--market) names a file of one market, but this has "
            f"{listed(merged.values, 8)}; pick one with where (--where) or columns.settle "
            "(--column), or rename them with aliases (--alias)"
        )
    return TextColumn(merged.values, merged.codes.take(symbols.codes))

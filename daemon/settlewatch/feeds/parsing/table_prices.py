"""Turn one table into prices."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np

from settlewatch.days import to_date, to_day
from settlewatch.errors import FeedError
from settlewatch.feeds.limits import MAX_NUMBER
from settlewatch.feeds.parsing.bad_values import BadValue, quoted
from settlewatch.feeds.parsing.cells import Floats, Ints, Mask, TextColumn, cell_text
from settlewatch.feeds.parsing.column_map import ColumnMap
from settlewatch.feeds.parsing.dates import certain_days, order_giving, parse_dates, plain
from settlewatch.feeds.parsing.evenings import trade_days
from settlewatch.feeds.parsing.headings import heading_key, is_last_trade
from settlewatch.feeds.parsing.names import dates_in
from settlewatch.feeds.parsing.number_columns import parse_numbers
from settlewatch.feeds.parsing.numbers import is_missing, parse_ticks, why_unread
from settlewatch.feeds.parsing.rows import PriceRows, price_rows
from settlewatch.feeds.parsing.series_keys import SeriesKeys, series_keys
from settlewatch.feeds.parsing.tables import Table
from settlewatch.feeds.reading import FutureTradeDate, Quoting
from settlewatch.settings.feeds import ReadOptions, Scale

_PRELIMINARY = "prelim(?:inary)?|provisional|indicative|parcial"
_SAYS_PRELIMINARY = re.compile(f"(?<![a-z])(?:{_PRELIMINARY})(?![a-z])")
_PRELIMINARY_MARK = re.compile(f"(?:{_PRELIMINARY}).*|p|pre|early|estimated?|unofficial|notfinal")
_FINAL_MARK = re.compile("final.*|f|official|settled|confirmed")
_YES, _NO = {"true", "t", "yes", "y", "1"}, {"false", "f", "no", "n", "0"}
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d")
_PLAIN = Quoting()
_ROLE_WORDS = {
    "date": "trade date",
    "year": "contract year",
    "day": "contract day",
    "week": "contract week",
    "status": "preliminary or final",
    **dict.fromkeys(["product_id", "product_name", "hub", "exchange"], "describes the product"),
    "field": "names each row's figure",
    **dict.fromkeys(["strike", "right", "kind"], "marks option rows"),
}


@dataclass(frozen=True)
class TablePrices:
    """One table's prices, as arrays of one length that may still hold the same price twice."""

    name: str
    unit: str
    lines: Ints
    series: SeriesKeys
    days: Ints
    settles: Floats
    final: Mask
    is_settle: Mask
    zero: Mask
    skipped: Counter[str]
    columns: dict[str, str]


def read_prices(
    table: Table,
    column_map: ColumnMap,
    options: ReadOptions,
    today: date,
    quoting: Mapping[str, Quoting],
) -> TablePrices:
    """Read every price of the table, or raise a FeedError that names the first bad cell."""
    rows = price_rows(table, column_map, options)
    settles = _settles(rows, column_map, options)
    gaps = np.isnan(settles)
    rows.drop(gaps, "no price")
    settles = settles[~gaps]
    days = _days(rows, column_map, options, today) if len(settles) else np.zeros(0, np.int32)
    series = series_keys(rows, column_map, days, options, today) if len(days) else _nothing(days)
    markets = series.markets
    rules = [quoting.get(name.casefold(), _PLAIN) for name in markets.values]
    _read_fractions(rows, settles, markets, rules)
    _check_all_read(rows, settles, options)
    if options.scale:
        settles = _scaled(settles, days, markets, options.scale)
    zero = (settles == 0) & ~markets.per_row((rule.allow_zero for rule in rules), bool)
    is_settle = _is_settle(rows, column_map, options)
    return TablePrices(
        table.name,
        table.unit,
        table.lines[rows.origin],
        series,
        days,
        settles,
        _final(rows, column_map, options),
        is_settle,
        zero,
        rows.skipped,
        _describe(rows, column_map, days, settles, is_settle),
    )


def _nothing(empty: Ints) -> SeriesKeys:
    return SeriesKeys(TextColumn([], empty), empty, empty, {})


def _settles(rows: PriceRows, column_map: ColumnMap, options: ReadOptions) -> Floats:
    def other_numbers() -> Iterator[str]:
        taken = {*column_map.roles.values(), *column_map.prices}
        return (cell for row in rows.table.sample for i, cell in enumerate(row) if i not in taken)

    dates = rows.columns["date"].values[:1] if "date" in rows.columns else []
    continental = rows.table.separator == ";" or any(map(_DOTTED_DATE.match, dates))
    with rows.blaming("settle", rows.settles):
        return parse_numbers(
            rows.settles,
            options.decimal,
            witnesses=other_numbers,
            continental=continental,
            missing=options.missing,
        )


def _days(rows: PriceRows, column_map: ColumnMap, options: ReadOptions, today: date) -> Ints:
    column = rows.columns.get("date") or TextColumn(
        [_date_of_file(rows.table, column_map, options)], np.zeros(len(rows.origin), np.int32)
    )
    witnesses = rows.columns["expiry"].values if "expiry" in rows.columns else ()
    named = dates_in(rows.table.file)
    order = options.date_order or order_giving(column.values, named, today)
    with rows.blaming("trade date", column):
        days = parse_dates(column.values, order, today, witnesses)
        days = trade_days(column.values, days, options.evening, certain_days(named, today))
    each_row: Ints = column.per_row(days, np.int32)
    if max(days) > to_day(today):
        row = int((each_row > to_day(today)).argmax())
        problem = f"trade date {quoted(column.text(row))} is in the future (after {today})"
        raise FutureTradeDate(str(rows.error(row, problem)))
    return each_row


def _date_of_file(table: Table, column_map: ColumnMap, options: ReadOptions) -> str:
    if options.trade_date != "filename":
        return str(options.trade_date or column_map.dated)
    found = set(dates_in(table.file) or dates_in(table.name))
    if len(found) != 1:
        raise FeedError(
            f"{table.name}: the name does not hold exactly one date, such as 2024-12-02"
        )
    return found.pop()


def _read_fractions(
    rows: PriceRows, settles: Floats, markets: TextColumn, rules: list[Quoting]
) -> None:
    for fraction in {rule.fraction for rule in rules if rule.fraction}:
        at = np.flatnonzero(markets.per_row((rule.fraction == fraction for rule in rules), bool))
        column = TextColumn.of(rows.settles.gather(at))
        with rows.blaming("settle", rows.settles):
            values = column.per_row((parse_ticks(text, fraction) for text in column.values), float)
        settles[at] = np.where(np.isnan(values), settles[at], values)


def _check_all_read(rows: PriceRows, settles: Floats, options: ReadOptions) -> None:
    unread = np.abs(settles) > MAX_NUMBER
    if unread.any():
        row = int(unread.argmax())
        text = cell_text(rows.settles[row])
        raise rows.error(row, f"settle {quoted(text)} {why_unread(text, options.decimal)}")


def _scaled(settles: Floats, days: Ints, markets: TextColumn, scales: list[Scale]) -> Floats:
    factors = np.ones(len(settles))
    names = [name.casefold() for name in markets.values]
    own = {scale.market.casefold() for scale in scales if scale.market}
    for scale in sorted(scales, key=lambda scale: scale.since or date.min):
        applies = (n == scale.market.casefold() if scale.market else n not in own for n in names)
        started = days >= to_day(scale.since or date.min)
        factors[markets.per_row(applies, bool) & started] = scale.factor
    changed = factors != 1
    products, which = np.unique(settles[changed] * factors[changed], return_inverse=True)
    # 7532 cents must equal 75.32 dollars to the last bit, or it would count as a revision.
    settles[changed] = np.array([float(f"{product:.15g}") for product in products])[which]
    return settles


def _final(rows: PriceRows, column_map: ColumnMap, options: ReadOptions) -> Mask:
    table = rows.table
    said = [table.file, *(" ".join(row) for row in table.titles if not _NO & set(map(plain, row)))]
    said += (
        [] if column_map.across else [table.headings[position] for position in column_map.prices]
    )
    default = not options.preliminary and not _SAYS_PRELIMINARY.search(plain(" ".join(said)))
    if "status" not in rows.columns:
        return np.full(len(rows.origin), default)
    column, heading = (
        rows.columns["status"],
        heading_key(table.headings[column_map.roles["status"]]),
    )
    marks = [_is_final(heading_key(text), heading) for text in column.values]
    unknown = [
        t for t, m in zip(column.values, marks, strict=True) if m is None and not is_missing(t)
    ]
    # An unmapped "status" with no mark that we know is about something else.
    if unknown and (options.columns.status or any(mark is not None for mark in marks)):
        with rows.blaming("status", column):
            raise BadValue(unknown[0], "is neither preliminary nor final")
    return column.per_row((default if mark is None else mark for mark in marks), bool)


def _is_settle(rows: PriceRows, column_map: ColumnMap, options: ReadOptions) -> Mask:
    """Which prices are settles, as they are unless the file calls them last or close."""
    if "field" in rows.columns:
        return ~rows.columns["field"].where(is_last_trade)
    headings = rows.table.headings
    trades = {name for at, name in column_map.prices.items() if is_last_trade(headings[at])}
    if trades and column_map.across:
        return ~rows.columns[column_map.across].where(trades.__contains__)
    return np.full(len(rows.origin), not trades or bool(options.columns.settle))


def _is_final(mark: str, heading: str) -> bool | None:
    if mark in _YES | _NO and ("final" in heading) != ("prelim" in heading):
        return (mark in _YES) == ("final" in heading)
    if _PRELIMINARY_MARK.fullmatch(mark):
        return False
    return True if _FINAL_MARK.fullmatch(mark) else None


def _describe(
    rows: PriceRows, column_map: ColumnMap, days: Ints, settles: Floats, is_settle: Mask
) -> dict[str, str]:
    """Each column's use, with an example of those that could be read in more ways than one."""
    table = rows.table
    uses = {position: _ROLE_WORDS.get(role, role) for role, position in column_map.roles.items()}
    uses |= dict.fromkeys(column_map.derived, "not read: a derived figure")
    for position, name in column_map.prices.items():
        uses[position] = f"settle of {column_map.across} {name}" if column_map.across else "settle"
    if len(days) and "date" in column_map.roles:
        day = f"{quoted(rows.columns['date'].text(0))} is {to_date(int(days[0]))}"
        uses[column_map.roles["date"]] += f": {day}"
    if len(days) and not column_map.across:
        text = cell_text(rows.settles[0]).removesuffix("e0")
        uses[next(iter(column_map.prices))] += f": {quoted(text)} is {settles[0]:.15g}"
    if not is_settle.all():
        trades = (p for p in column_map.prices if is_last_trade(table.headings[p]))
        uses |= {p: uses[p].replace("settle", "last trade or close", 1) for p in trades}
    described: dict[str, str] = {}
    for position, heading in enumerate(table.headings):
        if heading or position in uses:
            label = (
                heading if heading and heading not in described else f"{heading} #{position + 1}"
            )
            described[label.strip()] = uses.get(position, "not read")
    return described

"""One row for each price cell of a table, less the rows that are not futures prices."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import translate

import numpy as np
import polars as pl

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.parsing.bad_values import BadValue, listed, quoted
from settlewatch.feeds.parsing.cells import Ints, Mask, TextColumn, cell_text
from settlewatch.feeds.parsing.column_map import ColumnMap
from settlewatch.feeds.parsing.contracts import is_option, is_spread, parse_contract
from settlewatch.feeds.parsing.cut_off import check_last_cell
from settlewatch.feeds.parsing.dates import is_date, looks_like_date
from settlewatch.feeds.parsing.headings import heading_key, price_heading
from settlewatch.feeds.parsing.numbers import is_missing, looks_like_number
from settlewatch.feeds.parsing.tables import Table, check_row_lengths
from settlewatch.settings.feeds import ReadOptions

_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?|summe|gesamt|sum|average|avg|mean|min|max|highest|lowest|count"
    r"|(?:total |number of )?(?:rows|records|lines))(?: *[:(].*)?",
    re.IGNORECASE,
)
_BROKEN_DATE = re.compile(r"\d+[-/.][-/.\d]*")
_SENTENCE = re.compile(r"[^\W\d]+(?::|\s[^\W\d]{2})")
_OPTION_RIGHT = re.compile(r"[cp][ea]?|call|put", re.IGNORECASE)
_OPTION_KIND = re.compile(r"[cp]|oo[fc]|fop|opt.*|.*\b(?:options?|call|put)", re.IGNORECASE)


@dataclass
class PriceRows:
    """The rows that may be prices.

    `origin` is each one's place in the table, and `columns` holds their other cells by role.
    """

    table: Table
    origin: Ints
    columns: dict[str, TextColumn]
    settles: pl.Series
    skipped: Counter[str]

    def drop(self, unwanted: Mask, reason: str) -> None:
        if count := int(np.count_nonzero(unwanted)):
            self.skipped[reason] += count
            kept = ~unwanted
            self.origin, self.settles = self.origin[kept], self.settles.filter(kept)
            self.columns = {role: column.take(kept) for role, column in self.columns.items()}

    def error(self, row: int, problem: object) -> FeedError:
        return self.table.error(int(self.origin[row]), problem)

    @contextmanager
    def blaming(self, what: str, cells: TextColumn | pl.Series) -> Iterator[None]:
        """Give a bad value the file and line of the first row that holds it."""
        try:
            yield
        except BadValue as bad:
            column = cells if isinstance(cells, TextColumn) else TextColumn.of(cells)
            row = int(column.where(bad.text.__eq__).argmax())
            raise self.error(row, f"{what} {bad}") from None


def _is_strike(text: str) -> bool:
    return looks_like_number(text) and bool(re.search("[1-9]", text))


# By a column's role, the test of a cell that marks its row as no future's.
OPTION_TESTS: dict[str, Callable[[str], object]] = {
    "strike": _is_strike,
    "right": _OPTION_RIGHT.fullmatch,
    "kind": _OPTION_KIND.fullmatch,
    "market": is_option,
    "contract": is_option,
}
_SPREAD_TESTS = {"market": is_spread, "contract": is_spread}


def is_total(text: str) -> bool:
    return bool(_TOTAL.fullmatch(text))


def price_rows(table: Table, column_map: ColumnMap, options: ReadOptions) -> PriceRows:
    """The table's price cells, less notes, filtered rows, options and spreads."""
    columns = {role: table.column(position) for role, position in column_map.roles.items()}
    skipped = Counter(table.skipped)
    filtered = _filtered_out(table, options)
    notes = _notes(table, column_map, columns, filtered, skipped)
    check_row_lengths(table, ~notes)
    if table.unended and not notes[-1:].all():
        check_last_cell(table, column_map)
    if column_map.derived:
        names = listed((table.headings[position] for position in column_map.derived), 5)
        reason = f"derived figures under {names} (--wide reads them as markets)"
        skipped[reason] = len(column_map.derived) * int(np.count_nonzero(~notes))
    if count := int(np.count_nonzero(filtered & ~notes)):
        skipped["left out by the row filter"] = count
    origin = np.flatnonzero(~(notes | filtered))
    if column_map.across:
        rows = _unpivoted(table, column_map, columns, origin, skipped)
    else:
        settles = table.cells.to_series(next(iter(column_map.prices)))
        if len(origin) < len(settles):
            settles = settles.gather(origin)
            columns = {role: column.take(origin) for role, column in columns.items()}
        rows = PriceRows(table, origin, columns, settles, skipped)
    _drop_other_instruments(rows)
    if "field" in rows.columns:
        _keep_best_field(rows)
    return rows


def _filtered_out(table: Table, options: ReadOptions) -> Mask:
    unwanted = np.zeros(table.cells.height, bool)
    for heading, values in options.where.items():
        wanted = re.compile("|".join(translate(value.strip()) for value in values), re.IGNORECASE)
        unwanted |= ~table.column(table.position(heading)).where(wanted.fullmatch)
    return unwanted


def _notes(
    table: Table,
    column_map: ColumnMap,
    columns: dict[str, TextColumn],
    filtered: Mask,
    skipped: Counter[str],
) -> Mask:
    """Mark empty rows, units, totals and footers. A row that may be a damaged price is refused."""
    if "date" in columns:
        odd = ~columns["date"].where(is_date)
    else:
        odd = ~np.any([table.column(i).where(looks_like_number) for i in column_map.prices], axis=0)
        for column in columns.values():
            odd |= column.where(is_total)
    if not odd.any():
        return odd
    data = np.flatnonzero(~odd)
    first, last = (data[0], data[-1]) if len(data) else (0, 0)
    blank = pl.all_horizontal(pl.all().cast(pl.String).str.strip_chars().fill_null("") == "")
    suspects = np.flatnonzero(odd)
    suspects = suspects[~table.cells[suspects].select(blank).to_series().to_numpy()]
    if "date" in columns:
        limits.check(table.name, len(suspects), limits.MAX_NOTES, "rows with no date")
    for at, cells in zip(suspects.tolist(), table.cells[suspects].iter_rows(), strict=True):
        row = [cell_text(cell) for cell in cells]
        inside = first < at < last
        if inside and "date" not in columns and _starts_a_section(row, table, column_map):
            raise table.error(at, "may start another market or date; give each a file of its own")
        if filtered[at] or _is_note(row, table, column_map, inside=inside):
            skipped["notes, totals and repeated headings"] += 1
        elif "date" in columns:
            day = row[column_map.roles["date"]]
            raise table.error(
                at, f"trade date {quoted(day)} is not a date" if day else "has no date"
            )
        else:
            odd[at] = False
    return odd


def _starts_a_section(row: list[str], table: Table, column_map: ColumnMap) -> bool:
    """Whether a title between rows says something of them that no column does."""
    filled = [cell for cell in row if cell]
    if len(filled) != 1 or row in table.titles:
        return False
    if filled[0].startswith("#") or is_total(filled[0]) or parse_contract(filled[0]):
        return False
    return "market" not in column_map.roles or looks_like_date(filled[0].rpartition(": ")[2])


def _is_note(row: list[str], table: Table, column_map: ColumnMap, *, inside: bool) -> bool:
    filled = [cell for cell in row if cell]
    if not filled or filled[0].startswith("#") or row in table.titles:
        return True
    if list(map(heading_key, row)) == list(map(heading_key, table.headings)):
        return True
    if "date" not in column_map.roles:
        return len(filled) == 1 or any(map(is_total, filled))
    day, prices = row[column_map.roles["date"]], [row[i] for i in column_map.prices]
    if _BROKEN_DATE.fullmatch(day):
        return False
    if is_total(day) or (is_missing(day) and any(map(is_total, filled))):
        return True
    if not inside and day == filled[0] and _SENTENCE.match(day):
        return True
    if any(map(looks_like_number, prices)) or (filled[1:] and any(map(_is_whole_date, filled))):
        return False
    if not inside:
        return True
    if len(filled) > 1:
        return all(map(is_missing, [day, *prices]))
    # Unless each row names its market, a line between rows may start another series.
    return "market" in column_map.roles and not re.search(r"\d", filled[0])


def _is_whole_date(text: str) -> bool:
    return not text.isdigit() and bool(_BROKEN_DATE.fullmatch(text)) and is_date(text)


def _unpivoted(
    table: Table,
    column_map: ColumnMap,
    columns: dict[str, TextColumn],
    origin: Ints,
    skipped: Counter[str],
) -> PriceRows:
    cells = table.cells[origin, list(column_map.prices)].get_columns()
    if len({column.dtype for column in cells}) > 1:
        cells = [pl.Series(list(map(cell_text, column)), dtype=pl.String) for column in cells]
    tiled = np.tile(origin, len(cells))
    columns = {role: column.take(tiled) for role, column in columns.items()}
    names = TextColumn.of_texts(column_map.prices.values())
    columns[str(column_map.across)] = names.take(np.repeat(np.arange(len(cells)), len(origin)))
    return PriceRows(table, tiled, columns, pl.concat(cells, rechunk=True), skipped)


def _drop_other_instruments(rows: PriceRows) -> None:
    for reason, tests in (("option rows", OPTION_TESTS), ("spread rows", _SPREAD_TESTS)):
        for role, test in tests.items():
            if role in rows.columns and any(map(test, rows.columns[role].values)):
                rows.drop(rows.columns[role].where(test), reason)


def _keep_best_field(rows: PriceRows) -> None:
    """Where each row names its figure, keep the rows of the best kind of price."""
    fields = rows.columns["field"]
    kinds = {text: price_heading(text) for text in fields.values}
    best = min((kind for kind in kinds.values() if kind and kind.exact), default=None)
    rows.drop(fields.where(lambda text: not best or kinds[text] != best), "other figures")

"""A table of cells from any format, and the search for its headings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import polars as pl

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.parsing.bad_values import listed
from settlewatch.feeds.parsing.cells import Ints, TextColumn, cell_text
from settlewatch.feeds.parsing.dates import looks_like_date
from settlewatch.feeds.parsing.headings import heading_key
from settlewatch.feeds.parsing.numbers import looks_like_number
from settlewatch.feeds.reading import NextPage

_MOST_TITLE_ROWS = 200
_SAMPLE_ROWS = 25


class NoTable(FeedError):
    """There is no table here. Beside one that has prices, such a sheet or file is passed over."""


@dataclass(frozen=True)
class Table:
    """The cells of one file, sheet or query, before any column has a meaning.

    `name` is for messages, which count in `unit` and find each row's number in `lines`. `file`
    and `sheet` may name the series. `titles` are the rows above the headings.
    """

    name: str
    file: str
    cells: pl.DataFrame
    lines: Ints
    unit: str = "line"
    sheet: str = ""
    headings: list[str] = field(default_factory=list)
    titles: list[list[str]] = field(default_factory=list)
    separator: str = ""
    unended: bool = False
    """The text has no line break after its last row, so that row may be cut off."""
    cut_short: bool = False
    """That last row also has fewer cells than those before it."""
    known_roles: dict[str, int] = field(default_factory=dict)
    """The position of each column whose role a named layout knows."""
    skipped: dict[str, int] = field(default_factory=dict)
    """How many rows a named layout has left out, by reason."""
    next_page: NextPage | None = None

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first rows that hold anything."""
        return [row for _, row in zip(range(_SAMPLE_ROWS), filter(any, self.top()), strict=False)]

    def top(self) -> Iterator[list[str]]:
        for start in range(0, min(self.cells.height, _MOST_TITLE_ROWS), _SAMPLE_ROWS):
            for row in self.cells.slice(start, _SAMPLE_ROWS).rows():
                yield [cell_text(cell) for cell in row]

    def column(self, position: int) -> TextColumn:
        return TextColumn.of(self.cells.to_series(position))

    def error(self, row: int, problem: object) -> FeedError:
        return FeedError(f"{self.name}, {self.unit} {self.lines[row]}: {problem}")

    def lacks(self, problem: str) -> FeedError:
        """An error about the columns, which lists them. With no dated rows it is a NoTable."""
        kind = FeedError if sum(map(is_dated, self.sample)) > 2 else NoTable
        return kind(f"{self.name}: {problem}. The columns are {listed(self.headings)}")

    def position(self, heading: str) -> int:
        """The column with this heading, or the n-th for `#n`."""
        numbered = [f"#{n + 1}" for n in range(len(self.headings))]
        for texts, same in ((self.headings, str), (numbered, str), (self.headings, heading_key)):
            found = [i for i, text in enumerate(texts) if text and same(text) == same(heading)]
            if len(found) == 1:
                return found[0]
            if found:
                raise self.lacks(
                    f"several columns are headed {heading!r}; name one as #{found[0] + 1}"
                )
        raise self.lacks(f"there is no column {heading!r}")


def frame_of(name: str, rows: Sequence[Sequence[object]], width: int = 0) -> pl.DataFrame:
    """PriceRows of any lengths and types, as columns of text."""
    width = max(width, max(map(len, rows), default=0))
    limits.check_shape(name, len(rows), width)
    columns: Iterable[Sequence[object]] = zip_longest(*rows, [None] * width)
    try:
        texts = {str(i): list(map(cell_text, cells[:-1])) for i, cells in enumerate(columns)}
        return pl.DataFrame([pl.Series(key, cells, pl.String) for key, cells in texts.items()])
    except UnicodeError:
        raise FeedError(f"{name}: holds text that is not valid Unicode") from None


def records_table(name: str, headings: Sequence[str], cells: pl.DataFrame) -> Table:
    """A table whose format keeps the headings apart from the rows."""
    lines = np.arange(1, cells.height + 1)
    return Table(name, name, cells, lines, "record", headings=[text.strip() for text in headings])


def rows_table(
    name: str, headings: Sequence[str], rows: Sequence[Sequence[object]], lines: Sequence[int] = ()
) -> Table:
    """A table of rows that a named layout has picked out, from these lines of its file if given."""
    table = records_table(name, headings, frame_of(name, rows, len(headings)))
    return replace(table, lines=np.array(lines), unit="line") if lines else table


def is_dated(row: list[str]) -> bool:
    """Whether the row has a date and, beside it, a number."""
    day = next((cell for cell in row if looks_like_date(cell)), None)
    return day is not None and any(looks_like_number(cell) for cell in row if cell != day)


def with_headings(table: Table, known: Callable[[str], bool]) -> Table:
    """Split the rows into titles, headings and the rest. A table with none gets #1, #2, ..."""
    if table.headings:
        return table
    top, at = _find_headings(table, known)
    if not any(map(any, top)):
        raise NoTable(f"{table.name}: is empty")
    if at is None:
        return replace(table, headings=[f"#{n + 1}" for n in range(table.cells.width)])
    cells, lines = table.cells.slice(at + 1), table.lines[at + 1 :]
    return replace(table, cells=cells, lines=lines, headings=top[at], titles=top[:at])


def check_row_lengths(table: Table, rows: np.typing.NDArray[np.bool_]) -> None:
    """Refuse text whose cells may have slipped, as an unquoted 1,234.5 makes them."""
    if table.cut_short and rows[-1:].any():
        raise table.error(-1, "the file ends in the middle of this row")
    width = max((i + 1 for i, heading in enumerate(table.headings) if heading), default=0)
    if table.separator == " " and (shorter := rows & ~table.column(width - 1).where(bool)).any():
        raise table.error(
            int(shorter.argmax()),
            f"has fewer cells than the {width} headings, and spaces do not show which is missing",
        )
    for position in range(width, table.cells.width if table.separator else 0):
        if (longer := table.column(position).where(bool) & rows).any():
            raise table.error(
                int(longer.argmax()),
                f"has more cells than the {width} headings; "
                f"a value that holds {table.separator!r} needs quotes",
            )


class _Candidate(NamedTuple):
    known: int
    filled: int
    at: int


def _find_headings(
    table: Table, known: Callable[[str], bool]
) -> tuple[list[list[str]], int | None]:
    """The row above the data with the most known headings, then the fullest, then the lowest."""
    top: list[list[str]] = []
    best, data_rows = _Candidate(0, 0, -1), 0
    for at, row in enumerate(table.top()):
        top.append(row)
        cells = [cell for cell in row if cell]
        here = _Candidate(len({heading_key(c) for c in cells if known(c)}), len(cells), at)
        numbers = any(map(looks_like_number, cells))
        dates = sum(map(looks_like_date, cells))
        if here.known < 2 and (is_dated(row) or (numbers and best.known > 1)):
            data_rows += 1
            if data_rows > 2 or (dates and best.known > 1):
                break
        elif here.known > max(best.known, 1):
            best, data_rows = here, 0
        elif best.known < 2 and not data_rows:
            wide_enough = len(cells) > 1 or (cells and not row[0])
            if wide_enough and (here.known or not (numbers or dates == 1)):
                best = max(best, here)
    return top, best.at if best.filled else None

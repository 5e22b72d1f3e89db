"""Listings as a table for an 80-column terminal, or as JSON, CSV or a workbook."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

import typer

from settlewatch.cli.options import Style
from settlewatch.errors import InvalidInput
from settlewatch.wording import figure_text, one_line, price_text

Row = Mapping[str, Any]

TABLE_ROWS = 200


def plain_text(value: Any) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, bool):
        return "yes" if value else ""
    return "" if value is None else one_line(str(value))


@dataclass(frozen=True)
class Column:
    heading: str
    key: str
    text: Callable[[Any], str] = plain_text
    right: bool = False


def figure_column(heading: str, key: str) -> Column:
    return Column(heading, key, figure_text, right=True)


def price_column(heading: str, key: str) -> Column:
    return Column(heading, key, price_text, right=True)


def show(
    rows: Iterable[Row],
    style: Style,
    columns: Sequence[Column],
    *,
    limit: int | None = None,
    below: Callable[[Row], str | None] = lambda row: None,
    empty: str = "Nothing to show.",
) -> None:
    """A table has `columns`, and `below` under each row. The other styles have every key."""
    from settlewatch.reports.export import write_csv, write_json, write_xlsx

    if style is Style.JSON:
        write_json(islice(rows, limit), sys.stdout)
    elif style is Style.CSV:
        write_csv(islice(rows, limit), sys.stdout, [column.key for column in columns])
    elif style is Style.XLSX:
        if sys.stdout.isatty():
            raise InvalidInput("xlsx cannot be shown on a terminal; send the output to a file")
        write_xlsx(islice(rows, limit), sys.stdout.buffer, [column.key for column in columns])
    else:
        most = limit or TABLE_ROWS
        shown = list(islice(rows, most + 1))
        if shown:
            _print_table(shown[:most], columns, below)
        else:
            say(empty)
        if len(shown) > most:
            say(f"Only the first {most:,} rows are shown; --limit or --format csv gives more.")


def say(text: str, *, err: bool = False) -> None:
    """A sentence, wrapped to the terminal. With `err` it stays out of JSON and CSV output."""
    typer.echo(_wrapped(text), err=err)


def _wrapped(text: str, indent: str = "") -> str:
    width = min(shutil.get_terminal_size().columns, 100)
    indents: Any = {"initial_indent": indent, "subsequent_indent": indent}
    return textwrap.fill(
        one_line(text), width, break_long_words=False, break_on_hyphens=False, **indents
    )


def _print_table(
    rows: Sequence[Row], columns: Sequence[Column], below: Callable[[Row], str | None]
) -> None:
    from rich.cells import cell_len

    cells = [[column.text(row[column.key]) for column in columns] for row in rows]
    headings = [column.heading for column in columns]
    # A column with nothing in it only takes up room.
    widths = [
        max(map(cell_len, (heading, *texts))) if any(texts) else 0
        for heading, texts in zip(headings, zip(*cells, strict=True), strict=True)
    ]
    gap = "  " if sum(width + 2 for width in widths if width) <= 82 else " "

    def line(texts: Sequence[str]) -> str:
        padded = [
            " " * (width - cell_len(text)) + text
            if column.right
            else text + " " * (width - cell_len(text))
            for text, width, column in zip(texts, widths, columns, strict=True)
            if width
        ]
        return gap.join(padded).rstrip()

    lines = [typer.style(line(headings), bold=True)]
    for row, texts in zip(rows, cells, strict=True):
        lines.append(line(texts))
        if note := below(row):
            lines.append(typer.style(_wrapped(note, "    "), dim=True))
    typer.echo("\n".join(lines))

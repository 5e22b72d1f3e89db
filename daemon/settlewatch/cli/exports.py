"""The output of the commands whose rows go on to other systems."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from enum import StrEnum
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from settlewatch.cli.options import Style
from settlewatch.cli.output import Column, Row, show
from settlewatch.errors import InvalidInput

_SQLITE_HEADER = b"SQLite format 3\0"


class ExportStyle(StrEnum):
    """The styles of any listing, and Parquet, which needs rows of a declared type."""

    TABLE = Style.TABLE
    JSON = Style.JSON
    CSV = Style.CSV
    PARQUET = "parquet"
    XLSX = Style.XLSX


ExportFormat = Annotated[
    ExportStyle | None,
    typer.Option(
        "--format",
        case_sensitive=False,
        help="Form of the output. By default a table, or what the name given to --out ends in.",
    ),
]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", help="Write to this file, whole or not at all."),
]


def chosen_style(style: ExportStyle | None, out: Path | None) -> ExportStyle:
    if out is None:
        return style or ExportStyle.TABLE
    named = style or {f".{each}": each for each in ExportStyle}.get(out.suffix.lower())
    if named is None or named is ExportStyle.TABLE:
        raise InvalidInput("--out needs a name or a --format that is csv, json, parquet or xlsx")
    return named


def export(
    rows: Iterable[Row],
    row_type: type,
    style: ExportStyle,
    columns: Sequence[Column],
    *,
    out: Path | None,
    limit: int | None,
    empty: str,
) -> None:
    """Show `columns` as a table, or write every key of the TypedDict `row_type`."""
    if style is ExportStyle.TABLE:
        show(rows, Style.TABLE, columns, limit=limit, empty=empty)
    elif out is not None:
        with replacing(out) as file:
            _write(islice(rows, limit), row_type, style, file)
    elif style is ExportStyle.PARQUET and sys.stdout.isatty():
        raise InvalidInput(f"{style} cannot be shown on a terminal; give --out FILE")
    else:
        _write(islice(rows, limit), row_type, style, sys.stdout.buffer)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is whole, so that no job reads a part."""
    if path.is_dir() or not path.parent.is_dir():
        raise InvalidInput(f"cannot write {path}: name a file in a folder that exists")
    if path.exists() and not path.is_file():  # a pipe, or a device such as /dev/stdout
        with path.open("wb") as file:
            yield file
        return
    if path.exists() and _is_database(path):
        raise InvalidInput(f"{path} is a database, perhaps the store, and is not overwritten")
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


def _write(rows: Iterable[Row], row_type: type, style: ExportStyle, out: BinaryIO) -> None:
    from settlewatch.reports.parquet import write_parquet

    remaining = iter(rows)
    # An unknown market must be refused before any output has begun.
    rows = chain(list(islice(remaining, 1)), remaining)
    if style is ExportStyle.PARQUET:
        write_parquet(rows, out, row_type)
        return
    text = TextIOWrapper(out, "utf-8", newline="")
    try:
        with redirect_stdout(text):
            show(rows, Style(style), [Column(key, key) for key in row_type.__annotations__])
    finally:
        text.detach()

"""A column of numbers, whose cells together decide the decimal mark."""

from collections.abc import Callable, Iterable, Sequence
from math import inf, nan

import numpy as np
import polars as pl

from settlewatch.feeds.parsing.bad_values import BadValue, quoted
from settlewatch.feeds.parsing.cells import Floats, TextColumn, cell_text
from settlewatch.feeds.parsing.numbers import (
    is_missing,
    meanings_of,
    proven_mark,
    shows_swiss_groups,
)
from settlewatch.settings.feeds import DecimalMark

UNREAD = inf
"""Stands for a cell that is neither a number nor a missing-value mark."""


def parse_numbers(
    cells: pl.Series,
    mark: DecimalMark | None,
    *,
    witnesses: Callable[[], Iterable[str]] = tuple,
    continental: bool = False,
    missing: Sequence[str] = (),
) -> Floats:
    """One number a cell, NaN for a gap and an infinite value for what cannot be read.

    Where the column leaves the mark open, `witnesses` gives the file's other numbers. If they
    do too, 1.234 has a decimal point unless the file is `continental`, and 1,234 is refused.
    """
    if not missing and (values := _cast(cells, mark, continental)) is not None:
        return values
    column = TextColumn.of(cells)
    gaps = {text.casefold() for text in missing}
    texts = [t for t in column.values if not is_missing(t) and t.casefold() not in gaps]
    swiss = any(map(shows_swiss_groups, texts))
    meanings = {text: meanings_of(text, swiss) for text in texts}
    mark = mark or _decide(meanings, witnesses, continental)
    numbers = {text: by_mark.get(mark, UNREAD) for text, by_mark in meanings.items()}
    values = column.per_row((numbers.get(text, nan) for text in column.values), float)
    values[np.isin(values, [meanings_of(text).get(mark, nan) for text in missing])] = nan
    return values


def _cast(cells: pl.Series, mark: DecimalMark | None, continental: bool) -> Floats | None:
    """Convert the column in one step, if its numbers are typed or its first few show the mark."""
    pointed = cells
    if cells.dtype == pl.String:
        first = [cell_text(cell) for cell in cells.head(50).to_list()]
        mark = mark or next(filter(None, map(proven_mark, first)), None)
        if mark == "comma":
            pointed = cells.str.replace_many({",": ".", ".": "!"})
        elif mark is None and (continental or not any(text.endswith("e0") for text in first)):
            return None
    values = pointed.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        others = cells.filter(values.is_null()).unique()
        if not all(is_missing(cell_text(other)) for other in others):
            return None
    return values.to_numpy(writable=True)


def _decide(
    meanings: dict[str, dict[DecimalMark, float]],
    witnesses: Callable[[], Iterable[str]],
    continental: bool,
) -> DecimalMark:
    proofs: dict[DecimalMark, str] = {}
    for text, by_mark in meanings.items():
        if len(by_mark) == 1:
            proofs.setdefault(next(iter(by_mark)), text)
    if len(proofs) > 1:
        first, second = proofs.values()
        raise BadValue(second, f"has another decimal mark than {quoted(first)}")
    doubtful = [text for text, by_mark in meanings.items() if len(set(by_mark.values())) > 1]
    if proofs or not doubtful:
        return next(iter(proofs), "point")
    heard = {mark for text in witnesses() if (mark := proven_mark(text.rstrip("%KM")))}
    if len(heard) == 1:
        return heard.pop()
    if not heard and not continental and not any("," in text for text in doubtful):
        return "point"
    raise BadValue(
        doubtful[0],
        "is an ambiguous number, and no other shows the decimal mark; "
        "set decimal (--decimal) to point or comma",
    )

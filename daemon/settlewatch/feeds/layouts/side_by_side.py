"""Series that stand side by side, each with its own dates, as Bloomberg's BDH fills a sheet."""

import re
from dataclasses import replace
from itertools import pairwise, takewhile

from settlewatch.errors import FeedError
from settlewatch.feeds.parsing import headings as words
from settlewatch.feeds.parsing.dates import looks_like_date
from settlewatch.feeds.parsing.numbers import is_missing, looks_like_number
from settlewatch.feeds.parsing.tables import Table, is_dated
from settlewatch.settings.feeds import ReadOptions

# pandas and Excel number the repeats of a heading: Date, Date.1, Date2.
_REPEAT = re.compile(r"(?<=[^\W\d])[._ ]?\d+$")
_DATE_WORD = re.compile(r"(?<![a-z])dates?(?![a-z])", re.IGNORECASE)


def headed_blocks(table: Table) -> list[Table]:
    """One table for each repeat of the date's heading, or else the table as it is."""
    plain = [_REPEAT.sub("", heading) for heading in table.headings]
    dates = [i for i, heading in enumerate(plain) if "date" in words.roles_of(heading)]
    starts = [i for i in dates if plain[i] == plain[dates[0]]]
    if len(starts) < 2 or any(table.headings[: starts[0]]):
        return [table]
    headings = [
        bare if words.is_known(bare) else heading
        for bare, heading in zip(plain, table.headings, strict=True)
    ]
    blocks = []
    for start, stop in pairwise([*starts, len(headings)]):
        titles = [row[start:stop] for row in table.titles]
        beside = "" if not start or headings[start - 1] else _name_beside(table, start)
        # A column with no heading before the next block is a gap, or holds that block's name.
        end = stop - (stop < len(headings) and not headings[stop - 1])
        block = _block(table, start, end, _name_above(titles) or beside, titles)
        blocks.append(replace(block, headings=headings[start:end]))
    return blocks


def unheaded_blocks(table: Table, options: ReadOptions) -> list[Table]:
    """One table for each date and price with a name above or to the left, if there are any."""
    if table.headings or options.columns.date:
        return []
    titles = list(takewhile(lambda row: not is_dated(row), table.top()))
    first = next(filter(is_dated, table.sample), [])
    starts = [
        i for i, (day, price) in enumerate(pairwise(first))
        if looks_like_date(day) and _is_price(price) and not looks_like_date(price)
    ]  # fmt: skip
    above = [_REPEAT.sub("", cell) for row in titles[-1:] for cell in row]
    if len(starts) < 2 or any("date" in words.roles_of(cell) for cell in above):
        return []
    body = replace(table, cells=table.cells.slice(len(titles)), lines=table.lines[len(titles) :])
    names = [
        _name_beside(body, start) or _name_above([row[start : start + 2] for row in titles])
        for start in starts
    ]
    numbers = {i for i, cell in enumerate(first) if looks_like_number(cell)}
    if not all(names) or numbers - {*starts, *(start + 1 for start in starts)}:
        if any(map(words.is_known, above)):
            return []
        raise FeedError(
            f"{table.name}: has several columns of dates and no headings; give each series its "
            "name and the headings Date and Settle, or a file of its own"
        )
    return [
        replace(_block(body, start, start + 2, name, []), headings=["Date", _field(titles, start)])
        for start, name in zip(starts, names, strict=True)
    ]


def _block(table: Table, start: int, end: int, name: str, titles: list[list[str]]) -> Table:
    return replace(
        table,
        name=f"{table.name}, from column {start + 1}",
        cells=table.cells[:, start:end],
        titles=[*titles, ["Ticker", name]],
        unended=table.unended and end == table.cells.width,
    )


def _is_price(text: str) -> bool:
    return looks_like_number(text) or is_missing(text)


def _field(titles: list[list[str]], start: int) -> str:
    """The heading of a block's prices, such as PX_LAST, if a title gives one."""
    cells = (cell for row in titles for cell in row[start : start + 2])
    figures = (c for c in cells if words.is_known(c) and not words.roles_of(c))
    return next((cell for cell in figures if "date" not in cell.lower()), "Price")


def _name_above(titles: list[list[str]]) -> str:
    """The nearest title that names a series. Beside `CL Date`, `CL Settle` names CL."""
    for row in titles[::-1]:
        names = [cell for cell in row if words.name_in(cell) and not _DATE_WORD.search(cell)]
        if names:
            return words.name_in(names[0]) if _DATE_WORD.search(row[0]) else names[0]
    return ""


def _name_beside(table: Table, start: int) -> str:
    """The one text in the column to the left of a block's dates."""
    texts = set(table.column(start - 1).values) - {""} if start else set()
    name = texts.pop() if len(texts) == 1 else ""
    return "" if looks_like_number(name) else name

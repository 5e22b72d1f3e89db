"""Find the headings of a price table, and part tables that stand side by side."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from settlewatch.feeds.parsing import headings as words
from settlewatch.feeds.parsing.numbers import looks_like_number
from settlewatch.feeds.parsing.tables import Table, with_headings
from settlewatch.settings.feeds import ReadOptions


def price_tables(table: Table, options: ReadOptions) -> Iterator[Table]:
    """The table with its headings; several where each series has a date column of its own."""
    mapped = [heading for _, heading in options.columns if heading] + list(options.where)
    keys = set(map(words.heading_key, mapped))
    table = with_headings(table, lambda h: words.is_known(h) or words.heading_key(h) in keys)
    table = _with_index_heading(table)
    dates = [i for i, heading in enumerate(table.headings) if "date" in words.roles_of(heading)]
    starts = [i for i in dates if table.headings[i] == table.headings[dates[0]]]
    if len(starts) < 2 or any(table.headings[: starts[0]]):
        yield table
        return
    for start, end in zip(starts, [*starts[1:], len(table.headings)], strict=True):
        titles = [row[start:end] for row in table.titles]
        above = next((cell for row in titles[::-1] for cell in row if words.name_in(cell)), "")
        yield replace(
            table,
            name=f"{table.name}, from column {start + 1}",
            cells=table.cells[:, start:end],
            headings=table.headings[start:end],
            titles=[*titles, ["Ticker", above]],
        )


def _with_index_heading(table: Table) -> Table:
    """Under several rows of headings, pandas puts the date column's on a row of its own."""
    for row in rows_above_data(table):
        if "date" in words.roles_of(row[0]) and not any(row[1:]):
            titles = [*table.titles, table.headings]
            return replace(table, headings=[row[0], *table.headings[1:]], titles=titles)
    return table


def rows_above_data(table: Table) -> list[list[str]]:
    return list(takewhile(lambda row: not any(map(looks_like_number, row)), table.sample[:4]))

"""Find the rows of a price table that head its columns."""

from dataclasses import replace
from itertools import takewhile

from settlewatch.feeds.parsing import headings as words
from settlewatch.feeds.parsing.numbers import looks_like_number
from settlewatch.feeds.parsing.tables import Table, with_headings
from settlewatch.settings.feeds import ReadOptions


def with_price_headings(table: Table, options: ReadOptions) -> Table:
    """The table with its rows parted into titles, headings and the rest."""
    mapped = [heading for _, heading in options.columns if heading] + list(options.where)
    keys = set(map(words.heading_key, mapped))
    table = with_headings(table, lambda h: words.is_known(h) or words.heading_key(h) in keys)
    return _with_index_heading(table)


def _with_index_heading(table: Table) -> Table:
    """Under several rows of headings, pandas puts the date column's on a row of its own."""
    for row in rows_above_data(table):
        if "date" in words.roles_of(row[0]) and not any(row[1:]):
            titles = [*table.titles, table.headings]
            return replace(table, headings=[row[0], *table.headings[1:]], titles=titles)
    return table


def rows_above_data(table: Table) -> list[list[str]]:
    """The rows of units or names between the headings and the first numbers."""
    return list(takewhile(lambda row: not any(map(looks_like_number, row)), table.sample[:4]))

"""Give each file to the named layout that knows it, or else to the general reader."""

from typing import Any

from settlewatch.feeds.formats.json_text import is_json, json_table, load_json
from settlewatch.feeds.formats.text import plain_table, to_utf8
from settlewatch.feeds.layouts import chinese_exchanges, cme_fixml, cme_report
from settlewatch.feeds.layouts.eia import eia_table
from settlewatch.feeds.layouts.moex import moex_table
from settlewatch.feeds.layouts.nasdaq_data_link import datatable_table
from settlewatch.feeds.layouts.side_by_side import headed_blocks, unheaded_blocks
from settlewatch.feeds.layouts.yahoo_chart import chart_table
from settlewatch.feeds.parsing.heading_rows import with_price_headings
from settlewatch.feeds.parsing.tables import NoTable, Table
from settlewatch.settings.feeds import ReadOptions

_JSON_LAYOUTS = (datatable_table, eia_table, chart_table, moex_table)


def table_of_text(data: bytes, name: str, options: ReadOptions) -> Table:
    """The table in a price file of any text format."""
    data = to_utf8(data, options.encoding or chinese_exchanges.encoding_of(data))
    if is_json(data):
        return table_of_json(load_json(data, name), name)
    if cme_report.is_report(data):
        return cme_report.report_table(data, name, options)
    if cme_fixml.is_fixml(data):
        return cme_fixml.fixml_table(data, name)
    return plain_table(data, name)


def table_of_json(document: Any, name: str) -> Table:
    """The table in a JSON document. A vendor's reply with parts of the wrong type is refused."""
    try:
        for layout in _JSON_LAYOUTS if isinstance(document, dict) else ():
            if table := layout(document, name):
                return table
    except (AttributeError, LookupError, OSError, OverflowError, TypeError, ValueError):
        raise NoTable(f"{name}: starts as a vendor's reply, but lacks some of its parts") from None
    return json_table(document, name)


def price_tables(table: Table, options: ReadOptions) -> list[Table]:
    """The table with its headings, or one for each of the series that stand side by side."""
    if chinese := chinese_exchanges.exchange_table(table, options):
        return [chinese]
    return unheaded_blocks(table, options) or headed_blocks(with_price_headings(table, options))

"""`settlewatch prices`"""

from collections import deque
from collections.abc import Iterable
from typing import Annotated

import typer

from settlewatch.cli.options import (
    Config,
    Format,
    FromDate,
    Limit,
    OneMarket,
    Style,
    ToDate,
    open_context,
)
from settlewatch.cli.output import TABLE_ROWS, Column, Row, price_column, say, show

_PRICE = (
    Column("Market", "market"),
    Column("Contract", "contract"),
    Column("Date", "date"),
    price_column("Settle", "settle"),
    Column("Source", "source"),
)


def command(
    market: OneMarket = None,
    first: FromDate = None,
    last: ToDate = None,
    revisions: Annotated[
        bool, typer.Option("--revisions", help="List every value delivered, with its origin.")
    ] = False,
    limit: Limit = None,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """List the prices in force.

    Unless it is given dates, a table shows only the newest. JSON and CSV have all.
    """
    from settlewatch.prices.quotes import price_rows, revision_rows

    is_glance = style is Style.TABLE and not (first or last)
    with open_context(config) as context:
        rows: Iterable[Row]
        if revisions:
            rows = revision_rows(context, market, first, last)
            columns = (*_PRICE, Column("Arrived", "arrived_at"), Column("Final", "final"))
        else:
            rows = price_rows(context, market, first, last, newest_only=is_glance and not market)
            columns = (*_PRICE, Column("Verified", "verified"))  # type: ignore[assignment]
        if is_glance and market:
            rows = deque(rows, limit or TABLE_ROWS)
        show(rows, style, columns, limit=limit, empty="No prices.")
    if is_glance and (market or not revisions):
        say("These are the newest prices; --from or --format csv gives earlier ones.")

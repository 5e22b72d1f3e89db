"""`settlewatch prices`"""

from collections import deque
from collections.abc import Iterable
from datetime import date
from typing import Annotated

import typer

from settlewatch.cli.exports import ExportFormat, ExportStyle, Out, chosen_style, export
from settlewatch.cli.options import (
    Config,
    FromDate,
    Limit,
    OneMarket,
    ToDate,
    date_option,
    open_context,
)
from settlewatch.cli.output import TABLE_ROWS, Column, Row, price_column, say

_PRICE = (
    Column("Market", "market"),
    Column("Contract", "contract"),
    Column("Date", "date"),
    price_column("Settle", "settle"),
    Column("Source", "source"),
)
_IN_FORCE = (*_PRICE, Column("State", "state"))
_DELIVERED = (
    *_PRICE,
    Column("Arrived", "arrived_at"),
    Column("Final", "final"),
    Column("Delivery", "delivery_state", lambda state: "" if state == "accepted" else state),
)

OneDate = Annotated[date | None, date_option("--date", "Only this trade date.")]
AsOf = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="As they were at a time such as 2027-01-15T18:30, in the desk's zone."
    ),
]
Revisions = Annotated[
    bool, typer.Option("--revisions", help="List every value delivered, with its origin.")
]


def command(
    market: OneMarket = None,
    on: OneDate = None,
    first: FromDate = None,
    last: ToDate = None,
    as_of: AsOf = None,
    revisions: Revisions = False,
    limit: Limit = None,
    style: ExportFormat = None,
    out: Out = None,
    config: Config = None,
) -> None:
    """List the prices in force, each verified, unverified, preliminary or suspect.

    Unless it is given dates, a table shows only the newest. The other formats have all.
    """
    from settlewatch.prices.quotes import RevisionRow, revision_rows
    from settlewatch.reports.moments import parse_moment
    from settlewatch.reports.prices import PriceRow, date_range, price_rows

    style, (first, last) = chosen_style(style, out), date_range(on, first, last)
    is_glance = style is ExportStyle.TABLE and not (first or last)
    with open_context(config) as context:
        moment = None if as_of is None else parse_moment(as_of, context.settings.zone)
        rows: Iterable[Row]
        if revisions:
            rows = revision_rows(context, market, first, last, as_of=moment, every=True)
        else:
            newest_only = is_glance and not market
            rows = price_rows(context, market, first, last, newest_only=newest_only, as_of=moment)
        if is_glance and market:
            rows = deque(rows, limit or TABLE_ROWS)
        row_type, columns = (RevisionRow, _DELIVERED) if revisions else (PriceRow, _IN_FORCE)
        export(rows, row_type, style, columns, out=out, limit=limit, empty="No prices.")
    if is_glance and (market or not revisions):
        say("These are the newest prices; --from or --format csv gives earlier ones.")

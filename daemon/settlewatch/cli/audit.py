"""`settlewatch audit`"""

from datetime import date
from typing import Annotated

from settlewatch.cli.options import (
    Config,
    Format,
    Limit,
    OneMarket,
    Style,
    date_option,
    open_context,
)
from settlewatch.cli.output import TABLE_ROWS, Column, Row, show
from settlewatch.wording import price_text

_COLUMNS = (
    Column("Recorded", "at"),
    Column("Action", "action"),
    Column("Market", "market"),
    Column("Contract", "contract"),
    Column("Trade date", "date"),
    Column("Check", "check_id", right=True),
)


def command(
    market: OneMarket = None,
    first: Annotated[date | None, date_option("--from", "The first day of recording.")] = None,
    last: Annotated[date | None, date_option("--to", "The last day of recording.")] = None,
    first_traded: Annotated[
        date | None, date_option("--traded-from", "The first trade date of the prices.")
    ] = None,
    last_traded: Annotated[
        date | None, date_option("--traded-to", "The last trade date of the prices.")
    ] = None,
    limit: Limit = None,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """List who did what, when and why, newest first."""
    from settlewatch.checks.audit import DateRange, audit_rows

    most = (limit or TABLE_ROWS) + 1 if style is Style.TABLE else limit
    recorded, traded = DateRange(first, last), DateRange(first_traded, last_traded)
    with open_context(config) as context:
        rows = audit_rows(context, market, recorded, traded, limit=most)
    show(
        rows, style, _COLUMNS, limit=limit, below=_details, empty=_nothing(recorded != DateRange())
    )


def _nothing(is_by_recording: bool) -> str:
    hint = " --from and --to are days of recording; --traded-from and --traded-to are trade dates."
    return "No entry matches." + hint if is_by_recording else "Nothing has been recorded."


def _details(row: Row) -> str:
    old, new = row["old_value"], row["new_value"]
    if new is not None and old != new:
        values = f", from {price_text(old)} to {price_text(new)}"
    else:
        values = "" if old is None else f", at {price_text(old)}"
    return f"By {row['by']}{values}" + (f": {row['note']}" if row["note"] else ".")

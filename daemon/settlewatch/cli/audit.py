"""`settlewatch audit`"""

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
from settlewatch.cli.output import TABLE_ROWS, Column, Row, show
from settlewatch.wording import price_text

_COLUMNS = (
    Column("When", "at"),
    Column("Action", "action"),
    Column("Market", "market"),
    Column("Contract", "contract"),
    Column("Date", "date"),
    Column("Check", "check_id", right=True),
)


def command(
    market: OneMarket = None,
    first: FromDate = None,
    last: ToDate = None,
    limit: Limit = None,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """List who did what, when and why, newest first."""
    from settlewatch.checks.audit import audit_rows

    most = (limit or TABLE_ROWS) + 1 if style is Style.TABLE else limit
    with open_context(config) as context:
        rows = audit_rows(context, market, first, last, limit=most)
    show(rows, style, _COLUMNS, limit=limit, below=_details, empty="Nothing has been recorded.")


def _details(row: Row) -> str:
    old, new = row["old_value"], row["new_value"]
    if new is not None and old != new:
        values = f", from {price_text(old)} to {price_text(new)}"
    else:
        values = "" if old is None else f", at {price_text(old)}"
    return f"By {row['by']}{values}" + (f": {row['note']}" if row["note"] else ".")

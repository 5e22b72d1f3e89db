"""`settlewatch plan`"""

from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from settlewatch.cli.notices import warn_of_faults
from settlewatch.cli.options import Config, Format, Style, date_option, open_context
from settlewatch.cli.output import Column, Row, figure_column, price_column, say, show
from settlewatch.errors import NotFound
from settlewatch.wording import counted

if TYPE_CHECKING:
    from settlewatch.reports.daylist import DayList

_COLUMNS = (
    Column("#", "rank", right=True),
    Column("Market", "market"),
    Column("Contract", "contract"),
    Column("Date", "date"),
    price_column("Settle", "settle"),
    Column("Reason", "reason"),
    figure_column("At stake", "stake"),
    Column("State", "state"),
)


def command(
    day: Annotated[date | None, date_option("--date", "The working day of a past list.")] = None,
    overflow: Annotated[
        bool, typer.Option("--overflow", help="List the suspect prices beyond the budget.")
    ] = False,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """Show which prices to verify today."""
    from settlewatch.reports.daylist import read_list

    with open_context(config) as context:
        warn_of_faults(context)
        found = read_list(context, day)
        today = context.local_now().date()
    if found is None and day is not None:
        raise NotFound(f"no list was issued on {day}; a list is dated by the desk's working day")
    if found is None:
        show([], style, _COLUMNS, empty="No list yet. Load prices, then `settlewatch run --once`.")
        return
    show_list(found, style, overflow=overflow)
    if day is None and found.day < today:
        say(f"This is the list of {found.day}. None has been issued since.", err=True)


def show_list(found: "DayList", style: Style, *, overflow: bool = False) -> None:
    rows = found.overflow if overflow else found.items
    if style is Style.TABLE:
        say(f"List of {found.day:%A %Y-%m-%d}, with stakes in {found.unit}.")
    empty = "No suspect price is beyond the budget." if overflow else "Nothing to verify."
    show(rows, style, _COLUMNS, limit=len(rows) or None, below=_sentence, empty=empty)
    if style is not Style.TABLE:
        return
    if found.overflow_count and not overflow:
        left = counted(found.overflow_count, "more suspect price")
        say(f"The budget has no room for {left}; `settlewatch plan --overflow` lists them.")
        for row in found.gross_overflow:
            say(f"{row['series']} on {row['date']}: {row['detail']}")
    if found.signed_by:
        say(f"Signed off by {found.signed_by} at {found.signed_at:%Y-%m-%d %H:%M}.")


def _sentence(row: Row) -> str:
    if not row["done_by"]:
        is_carried = row["first_listed"] < row["list_date"]
        since = f"Listed since {row['first_listed']}." if is_carried else None
        return " ".join(filter(None, (row["detail"], since, row["note"])))
    note = f": {row['note']}" if row["note"] else "."
    return f"{row['state'].capitalize()} by {row['done_by']}{note}"

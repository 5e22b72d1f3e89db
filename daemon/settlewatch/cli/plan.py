"""`settlewatch plan`"""

from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from settlewatch.cli.notices import warn_of_faults
from settlewatch.cli.options import Config, Format, Style, date_option, open_context
from settlewatch.cli.output import Column, Row, figure_column, price_column, say, show
from settlewatch.errors import NotFound
from settlewatch.wording import counted, price_text

if TYPE_CHECKING:
    from settlewatch.checks.open_matters import OpenMatters
    from settlewatch.reports.daylist import DayList

_COLUMNS = (
    Column("#", "rank", right=True),
    Column("Market", "market"),
    Column("Contract", "contract"),
    Column("Date", "date"),
    price_column("Settle", "settle_in_force"),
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
    from settlewatch.checks.open_matters import find_open_matters
    from settlewatch.reports.daylist import read_list

    with open_context(config) as context:
        warn_of_faults(context)
        found = read_list(context, day)
        today = context.local_now().date()
        if found and found.is_current:
            with context.store.read() as connection:
                _warn_of(find_open_matters(context, connection, found.states))
    if found is None and day is not None:
        raise NotFound(f"no list was issued on {day}; a list is dated by its working day")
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
    for entry in found.signatures:
        at = entry.at.astimezone(found.issued_at.tzinfo)
        note = f": {entry.note}" if entry.note else "."
        say(f"Signed off by {entry.actor} at {at:%Y-%m-%d %H:%M}{note}")
    if found.changed_since_signed:
        say(f"Since then {counted(found.changed_since_signed, 'item')} changed.")


def _warn_of(matters: "OpenMatters") -> None:
    for each in matters.deliveries:
        state = "Held" if each.state == "held" else "Questioned"
        command = f"settlewatch deliveries show {each.id}"
        say(f"{state}: {each.file} from {each.source}. {each.reason} See `{command}`.", err=True)
    for fault in matters.gross:
        say(f"Almost surely wrong, but not on the list: {fault.name}. {fault.detail}", err=True)
    if rest := matters.gross_count - len(matters.gross):
        say(f"So {'is' if rest == 1 else 'are'} {counted(rest, 'more price')}.", err=True)


def _sentence(row: Row) -> str:
    if row["done_by"]:
        return " ".join(filter(None, (_outcome(row), row["remark"])))
    is_carried = row["first_listed"] < row["list_date"]
    since = f"Listed since {row['first_listed']}." if is_carried else None
    return " ".join(filter(None, (row["remark"], row["detail"], since, row["note"])))


def _outcome(row: Row) -> str:
    old, new = (price_text(row[key]) for key in ("settle", "checked_settle"))
    value = {"corrected": f" from {old} to {new}", "proposed": f" {new}"}.get(row["state"], "")
    approval = f", approved by {row['approved_by']}" if row["approved_by"] else ""
    note = f": {row['note']}" if row["note"] else "."
    return f"{row['state'].capitalize()}{value} by {row['done_by']}{approval}{note}"

"""`settlewatch deliveries` lists, shows, accepts and rejects what sources have sent."""

from enum import StrEnum
from pathlib import Path, PurePath
from typing import Annotated, Literal

import typer

from settlewatch.cli.options import By, Config, Format, Limit, Note, Style, open_context, signature
from settlewatch.cli.output import TABLE_ROWS, Column, Row, plain_text, price_column, say, show
from settlewatch.wording import counted, one_line

app = typer.Typer()

DeliveryId = Annotated[
    int, typer.Argument(metavar="ID", help="The number that `deliveries` shows.")
]


class State(StrEnum):
    ACCEPTED = "accepted"
    HELD = "held"
    REJECTED = "rejected"


_DELIVERY = (
    Column("ID", "id", right=True),
    Column("Source", "source"),
    Column("File", "file", lambda file: one_line(PurePath(file).name)),
    Column("Arrived", "arrived_at"),
    Column("Prices", "prices", "{:,}".format, right=True),
    Column("State", "state"),
)
_PRICE = (
    Column("Market", "market"),
    Column("Contract", "contract"),
    Column("Date", "date"),
    price_column("Delivered", "settle"),
    price_column("Day before", "previous_settle"),
    price_column("In force", "in_force"),
    Column("From", "in_force_source"),
)


@app.callback(invoke_without_command=True)
def _list(
    invocation: typer.Context,
    state: Annotated[
        State | None, typer.Option(case_sensitive=False, help="Only those in this state.")
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Only this source's.")] = None,
    limit: Limit = None,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """List the files, replies and pushes that have come, and take a wrong one out.

    With --limit, and in a table, the newest are shown.
    """
    if invocation.invoked_subcommand:
        # As a default, so that `deliveries --config FILE reject 7` acts on that file's store.
        defaults = {"config": config, "style": style, "limit": limit}
        invocation.default_map = {invocation.invoked_subcommand: defaults}
        return
    from settlewatch.prices.deliveries import delivery_rows

    most = limit or (TABLE_ROWS if style is Style.TABLE else None)
    with open_context(config) as context:
        rows = delivery_rows(context, state=state and state.value, source=source, limit=most)
    show(rows[::-1], style, _DELIVERY, limit=most, below=_remarks, empty="No deliveries.")
    if style is Style.TABLE and len(rows) == most:
        say(f"These are the newest {most:,}; --limit or --format csv gives more.")


@app.command("show")
def _show(
    delivery: DeliveryId, limit: Limit = None, style: Format = Style.TABLE, config: Config = None
) -> None:
    """Show a delivery's prices beside those in force, and what was decided about it."""
    from settlewatch.prices.deliveries import view_delivery

    most = limit or (TABLE_ROWS + 1 if style is Style.TABLE else None)
    with open_context(config) as context:
        view = view_delivery(context, delivery, most)
    if style is Style.TABLE:
        row = view.delivery
        say(
            f"Delivery {row['id']} is {row['state']}: {counted(row['prices'], 'price')} in"
            f" {row['file']}, from {row['source']} at {plain_text(row['arrived_at'])}."
        )
        lines = [
            f"{plain_text(c['at'])} {c['state']} by {c['by']}. {c['note'] or ''}"
            for c in view.changes
        ]
        lines += [f"Its part {p['id']} is {p['state']}. {p['reason']}" for p in view.parts]
        is_told = any(change["note"] == row["reason"] for change in view.changes)
        for line in filter(None, [*lines, _remarks(row | {"reason": None} if is_told else row)]):
            say(line)
        typer.echo()
    show(view.prices, style, _PRICE, limit=limit, empty="It has no prices.")


@app.command()
def accept(delivery: DeliveryId, by: By = None, note: Note = None, config: Config = None) -> None:
    """Put a held or rejected delivery's prices in force."""
    _decide(delivery, "accept", by, note, config)


@app.command()
def reject(delivery: DeliveryId, by: By = None, note: Note = None, config: Config = None) -> None:
    """Take a delivery's prices out of force, as if it had never come."""
    _decide(delivery, "reject", by, note, config)


def _decide(
    delivery: int,
    action: Literal["accept", "reject"],
    by: str | None,
    note: str | None,
    config: Path | None,
) -> None:
    from settlewatch.checks.deliveries import decide_on_delivery, revise_todays_list

    with open_context(config) as context:
        decision = decide_on_delivery(context, delivery, action, signature(by, note))
        say(decision.sentence)
        if decision.prices_changed:
            revise_todays_list(context)


def _remarks(row: Row) -> str:
    remarks = (
        row["part_of"] and f"Part of delivery {row['part_of']}.",
        row["reason"],
        row["is_undecided"] and row["state"] == "accepted" and "It is in force, but questioned.",
        row["proposed_by"] and f"{row['proposed_by']} proposes that it be {row['proposed_state']}.",
    )
    return " ".join(filter(None, remarks))

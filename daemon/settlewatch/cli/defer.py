"""`settlewatch defer`"""

from collections.abc import Sequence
from datetime import date
from typing import Annotated

import typer

from settlewatch.cli.options import By, Config, open_context, parse_date, signature
from settlewatch.cli.output import Row, say
from settlewatch.contracts import contract_code, contract_label
from settlewatch.errors import NotFound


def command(
    item: Annotated[
        str,
        typer.Argument(
            metavar="MARKET|RANK",
            help="The market, with a date. Or the item's number.",
        ),
    ],
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why it has to wait.")],
    day: Annotated[
        date | None, typer.Argument(metavar="[DATE]", parser=parse_date, help="The trade date.")
    ] = None,
    contract: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="If the list has two for that date.")
    ] = None,
    by: By = None,
    config: Config = None,
) -> None:
    """Set an item of the list aside for today."""
    from settlewatch.checks.decisions import defer
    from settlewatch.reports.daylist import read_list

    if day is None and not item.isdecimal():
        raise typer.BadParameter("give a market and a date, or an item's number")
    with open_context(config) as context:
        found = read_list(context, overflow=False)
        rows = found.items if found else []
        row = _by_price(rows, item, day, contract) if day else _by_rank(rows, item)
        defer(context, row["id"], signature(by, note))
    say(f"Deferred {row['series']} on {row['date']}.")


def _by_rank(rows: Sequence[Row], rank: str) -> Row:
    for row in rows:
        if str(row["rank"]) == rank.lstrip("0"):
            return row
    raise NotFound(f"the list has no item {rank}")


def _by_price(rows: Sequence[Row], market: str, day: date, contract: str | None) -> Row:
    from settlewatch.checks.verification import require_one_contract

    key, label = market.strip().casefold(), contract and contract_label(contract_code(contract))
    rows = [row for row in rows if (row["market"].casefold(), row["date"]) == (key, day)]
    rows = [row for row in rows if label in (None, row["contract"])]
    rows = [row for row in rows if row["state"] == "open"] or rows[:1]
    require_one_contract([row["contract"] for row in rows], day)
    if not rows:
        raise NotFound(f"the list has no such price of {market} on {day}")
    return rows[0]

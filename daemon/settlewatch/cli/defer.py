"""`settlewatch defer`"""

from typing import Annotated

import typer

from settlewatch.cli.options import By, Config, open_desk, signature
from settlewatch.cli.output import say
from settlewatch.errors import NotFound


def command(
    rank: Annotated[int, typer.Argument(metavar="RANK", help="The item's number on the list.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why it has to wait.")],
    by: By = None,
    config: Config = None,
) -> None:
    """Set an item of the list aside for today."""
    from settlewatch.monitor.checking.decisions import defer
    from settlewatch.monitor.listing.daylist import read_list

    with open_desk(config) as desk:
        found = read_list(desk)
        item = next((row for row in found.items if row["rank"] == rank), None) if found else None
        if item is None:
            raise NotFound(f"the list has no item {rank}")
        defer(desk, item["id"], signature(by, note))
    say(f"Deferred {item['series']} on {item['date']}.")

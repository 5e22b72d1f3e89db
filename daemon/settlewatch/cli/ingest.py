"""`settlewatch ingest`"""

from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.options import Config, open_desk
from settlewatch.cli.output import say


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Price files.")],
    market: Annotated[str | None, typer.Option(help="The market of a one-series file.")] = None,
    source: Annotated[str, typer.Option(help="Who the prices are from.")] = "inbox",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Write nothing.")] = False,
    config: Config = None,
) -> None:
    """Load prices from files."""
    from settlewatch.feeds.files import read_file
    from settlewatch.monitor.intake import ingest
    from settlewatch.settings.feeds import ReadOptions

    with open_desk(config, create=True) as desk:
        options, today = ReadOptions(market=market), desk.latest_trade_date()
        readings = [read_file(file, options, today=today, quoting=desk.quoting) for file in files]
        for receipt in ingest(desk, readings, source, dry_run=dry_run):
            say(
                f"{receipt.file}: {receipt.new:,} new, {receipt.unchanged:,} unchanged,"
                f" {receipt.revised:,} revised, {sum(receipt.skipped.values()):,} skipped"
            )

"""`settlewatch backup`"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.options import Config
from settlewatch.cli.output import say


def command(
    destination: Annotated[
        str,
        typer.Argument(
            metavar="DESTINATION",
            help="A new file, a folder to put a dated file in, or an empty postgresql:// database.",
        ),
    ],
    config: Config = None,
) -> None:
    """Copy the store while it is in use, or move it between SQLite and PostgreSQL."""
    from settlewatch.settings.load import find_settings, load_settings
    from settlewatch.store.backup import copy_store

    if "://" not in destination and (destination.endswith("/") or Path(destination).is_dir()):
        destination = str(Path(destination, f"settlewatch-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.db"))
    settings = load_settings(find_settings(config))
    say(f"Copied the store to {copy_store(settings.database, destination)}")

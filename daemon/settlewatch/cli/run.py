"""`settlewatch run`"""

from typing import Annotated

import typer

from settlewatch.cli.options import Config
from settlewatch.cli.progress import progress_bar


def parse_address(address: str) -> str:
    from settlewatch.settings.values import split_address

    try:
        split_address(address)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return address


Listen = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT", parser=parse_address, help="Where to serve the page and metrics."
    ),
]


def command(
    once: Annotated[bool, typer.Option("--once", help="Run one cycle and exit.")] = False,
    listen: Listen = None,
    config: Config = None,
) -> None:
    """Run the daemon, or one cycle."""
    from settlewatch.monitor.validation import load_checked_settings
    from settlewatch.service.logs import configure_logs
    from settlewatch.settings.load import find_settings

    path = find_settings(config)
    settings = load_checked_settings(path)
    configure_logs(settings.log)
    with progress_bar("Assessing markets") as progress:
        if once:
            from settlewatch.service.once import run_once

            run_once(settings, progress)
        else:
            from settlewatch.service.daemon import serve

            serve(settings, path, listen, progress)

"""`settlewatch run`"""

import getpass
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from settlewatch.cli.options import Config
from settlewatch.cli.output import say
from settlewatch.cli.progress import progress_bar

if TYPE_CHECKING:
    from settlewatch.context import Context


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
    from settlewatch.service.logs import configure_logs
    from settlewatch.service.validation import load_checked_settings
    from settlewatch.settings.load import find_settings

    path = find_settings(config)
    settings = load_checked_settings(path)
    configure_logs(settings.log)
    with progress_bar("Assessing markets") as progress:
        if once:
            from settlewatch.service.once import run_once

            run_once(settings, progress, say)
        else:
            from settlewatch.service.daemon import serve

            serve(settings, path, listen, progress, _offer_login)


def _offer_login(context: "Context", url: str) -> None:
    """Only on a terminal, since a token must not end up in a log."""
    from settlewatch.service.tokens import login_link, token_rows

    if sys.stdout.isatty() and not token_rows(context):
        name = getpass.getuser()
        typer.echo(f"Open the page as {name}: {login_link(context, url, name)}")
        typer.echo("The link holds your token, and is shown only this once.")

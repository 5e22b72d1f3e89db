"""`settlewatch demo`"""

import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from settlewatch.cli.alerts import show_alerts
from settlewatch.cli.options import Style
from settlewatch.cli.output import say
from settlewatch.cli.plan import show_list
from settlewatch.cli.run import Listen
from settlewatch.progress import no_progress

if TYPE_CHECKING:
    from settlewatch.context import Context


def command(
    once: Annotated[bool, typer.Option("--once", help="Exit instead of serving.")] = False,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", help="Keep the demo in this new folder, to try other commands on."),
    ] = None,
    listen: Listen = None,
) -> None:
    """Try Settlewatch on simulated prices."""
    say("All prices, positions and past checks in this demo are SIMULATED.")
    say(
        "Setting up. The first run also compiles the numerical code, which takes a while.", err=True
    )
    from settlewatch.context import Context
    from settlewatch.service.daemon import serve
    from settlewatch.service.demo import prepare_folder, run_demo
    from settlewatch.store.migrate import open_store

    with ExitStack() as cleanup:
        home = folder or Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(prefix="settlewatch-"))
        )
        settings = prepare_folder(home)
        with closing(open_store(settings.database)) as store:
            context = Context(settings, store)
            run_demo(context, home)
            _show_morning(context)
        if not once:
            serve(settings, home / "settlewatch.yaml", listen, no_progress, _announce)


def _show_morning(context: "Context") -> None:
    from settlewatch.alerts.limits import alert_rows
    from settlewatch.reports.daylist import read_list

    typer.echo()
    if found := read_list(context):
        show_list(found, Style.TABLE)
    typer.echo("\nAlerts")
    show_alerts(alert_rows(context), Style.TABLE)


def _announce(context: "Context", url: str) -> None:
    from settlewatch.service.tokens import login_link

    typer.echo(f"\nOpen the page: {login_link(context, url, 'demo')}")
    typer.echo(f"Metrics are at {url}/metrics. Ctrl-C stops the demo.")

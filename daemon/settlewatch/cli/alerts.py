"""`settlewatch alerts`"""

from typing import Annotated

import typer

from settlewatch.cli.notices import warn_of_faults
from settlewatch.cli.options import Config, Format, Limit, OneMarket, Style, open_context
from settlewatch.cli.output import Column, show
from settlewatch.wording import figure_text, one_line

_COLUMNS = (
    Column("Kind", "kind"),
    Column("Market", "series", lambda name: one_line(name or "(all together)")),
    Column("Opened", "opened"),
    Column("Closed", "closed"),
    Column("State", "state"),
    Column("Times usual", "spike_ratio", lambda ratio: figure_text(ratio) if ratio else "", True),
)


def command(
    market: OneMarket = None,
    history: Annotated[
        bool, typer.Option("--history", help="Closed and retracted episodes too.")
    ] = False,
    limit: Limit = None,
    style: Format = Style.TABLE,
    config: Config = None,
) -> None:
    """List spikes, and exposure over its limit."""
    from settlewatch.alerts.limits import alert_rows

    with open_context(config) as context:
        warn_of_faults(context)
        rows = alert_rows(context, market, history=history)
    show_alerts(rows, style, limit)


def show_alerts(rows: list[dict[str, object]], style: Style, limit: int | None = None) -> None:
    show(rows, style, _COLUMNS, limit=limit, empty="No alerts.")

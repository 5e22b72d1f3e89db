"""Warn that what a command shows may not be what the user takes it for."""

from typing import TYPE_CHECKING

from settlewatch.cli.output import say
from settlewatch.wording import counted

if TYPE_CHECKING:
    from settlewatch.monitor.desk import Desk


def warn_of_faults(desk: "Desk") -> None:
    from settlewatch.monitor.holdings import current_holdings
    from settlewatch.monitor.methods import waiting_markets

    with desk.store.read() as connection:
        waiting = len(waiting_markets(desk, connection))
        faults = current_holdings(desk, connection).faults
    if waiting:
        say(
            f"Warning: the prices or settings of {counted(waiting, 'market')} have changed since"
            " the last cycle. The daemon or `settlewatch run --once` updates the figures.",
            err=True,
        )
    for fault in faults:
        say(f"Warning: {fault}", err=True)

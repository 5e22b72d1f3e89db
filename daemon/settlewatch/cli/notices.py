"""Warn that what a command shows may not be what the user takes it for."""

from typing import TYPE_CHECKING

from settlewatch.cli.output import say
from settlewatch.wording import counted, first_few

if TYPE_CHECKING:
    from settlewatch.monitor.desk import Desk


def warn_of_faults(desk: "Desk") -> None:
    from settlewatch.monitor.assessing.methods import waiting_markets
    from settlewatch.monitor.lookup import unmatched_names
    from settlewatch.monitor.standing.holdings import current_holdings

    with desk.store.read() as connection:
        waiting = len(waiting_markets(desk, connection))
        holdings = current_holdings(desk, connection)
        held = [key.upper() for key in holdings.held]
        unmatched = unmatched_names(connection, [*held, *desk.settings.markets])
    warnings = list(holdings.faults)
    if waiting:
        warnings.append(
            f"the prices or settings of {counted(waiting, 'market')} have changed since the last"
            " cycle. The daemon or `settlewatch run --once` updates the figures."
        )
    if unmatched:
        warnings.append(
            f"the positions or settings name markets with no prices: {first_few(unmatched)}."
        )
    if holdings.unvalued:
        warnings.append(holdings.unvalued)
    for warning in warnings:
        say(f"Warning: {warning}", err=True)

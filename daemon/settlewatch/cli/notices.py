"""Warn that what a command shows may not be what the user takes it for."""

from typing import TYPE_CHECKING

from settlewatch.cli.output import say
from settlewatch.wording import counted

if TYPE_CHECKING:
    from settlewatch.monitor.desk import Desk

_MOST_NAMED = 3


def warn_of_faults(desk: "Desk") -> None:
    from settlewatch.monitor.assessing.methods import waiting_markets
    from settlewatch.monitor.lookup import unmatched_names
    from settlewatch.monitor.standing.holdings import current_holdings

    with desk.store.read() as connection:
        waiting = len(waiting_markets(desk, connection))
        holdings = current_holdings(desk, connection)
        held = [key.upper() for key, each in holdings.positions.items() if any(each.values())]
        unmatched = unmatched_names(connection, [*held, *desk.settings.markets])
    warnings = list(holdings.faults)
    if waiting:
        warnings.append(
            f"the prices or settings of {counted(waiting, 'market')} have changed since the last"
            " cycle. The daemon or `settlewatch run --once` updates the figures."
        )
    if unmatched:
        named, rest = ", ".join(unmatched[:_MOST_NAMED]), len(unmatched) - _MOST_NAMED
        more = f" and {rest:,} more" if rest > 0 else ""
        warnings.append(f"the positions or settings name markets with no prices: {named}{more}.")
    for warning in warnings:
        say(f"Warning: {warning}", err=True)

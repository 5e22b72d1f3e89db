"""Warn that what a command shows may not be what the user takes it for."""

from typing import TYPE_CHECKING

from settlewatch.cli.output import say
from settlewatch.wording import counted, first_few

if TYPE_CHECKING:
    from settlewatch.context import Context


def warn_of_faults(context: "Context") -> None:
    from settlewatch.assessment.methods import method_digests, waiting_markets
    from settlewatch.portfolio.holdings import current_holdings
    from settlewatch.portfolio.reading import read_watchlist
    from settlewatch.prices.lookup import unmatched_names

    with context.store.read() as connection:
        waiting = len(waiting_markets(connection, method_digests(context, connection)))
        holdings = current_holdings(context, connection)
        held = [key.upper() for key in holdings.held]
        unmatched = unmatched_names(connection, [*held, *context.settings.markets])
        expired = read_watchlist(context, connection).expired_positions if holdings.followed else []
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
    if expired:
        warnings.append(f"positions in expired contracts are left out: {first_few(expired)}.")
    if holdings.unvalued:
        warnings.append(holdings.unvalued)
    for warning in warnings:
        say(f"Warning: {warning}", err=True)

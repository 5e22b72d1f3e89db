"""Go back through the history of markets whose model is slow, once their newest dates are out."""

import time
from collections.abc import Callable

from settlewatch.assessment.assess import assess_waiting
from settlewatch.assessment.methods import slow_models
from settlewatch.context import Context
from settlewatch.days import FIRST_DAY
from settlewatch.settings.schema import Settings
from settlewatch.store import markets
from settlewatch.store.markets import Market

_SECONDS_A_CYCLE = 45
_DAYS_A_DATE = 1.6  # calendar days, with room for holidays and for the spike's own length


def extend_history(context: Context, *, whole: bool, keep_going: Callable[[], bool]) -> int:
    """Returns the number of dates assessed. Unless `whole`, new prices wait less than a minute."""
    if not slow_models(context):
        return 0
    assessed, deadline = 0, time.monotonic() + _SECONDS_A_CYCLE
    while keep_going() and (whole or time.monotonic() < deadline):
        with context.store.write(durable=False) as connection:
            steps = _next_step(context.settings, markets.partly_assessed_markets(connection))
            for market_id, day in steps.items():
                markets.change_markets(connection, [market_id], figures_from=day)
                markets.mark_pending(connection, {market_id: day})
        if not steps:
            break
        assessed += assess_waiting(context, keep_going=keep_going)
    return assessed


def _next_step(settings: Settings, partial: list[Market]) -> dict[int, int]:
    """The market with the least history, if one lacks any, and the day to take it back to."""
    for market in sorted(partial, key=lambda market: -(market.figures_from or 0)):
        reached, own = market.figures_from or 0, settings.market(market.key)
        baseline = settings.method(market.key).spikes.baseline
        needed = (market.last_day or 0) - round(baseline * _DAYS_A_DATE)
        if reached > needed:
            return {market.id: needed}
        if (own.model or settings.model).full_history and reached > FIRST_DAY:
            return {market.id: FIRST_DAY}
    return {}

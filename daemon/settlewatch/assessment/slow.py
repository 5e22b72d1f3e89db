"""Go back through the history of markets whose model is slow, once their newest dates are out."""

import time
from collections.abc import Callable

from sqlalchemy import Connection

from settlewatch.assessment.assess import assess_waiting
from settlewatch.assessment.methods import slow_models
from settlewatch.context import Context
from settlewatch.settings.schema import Settings
from settlewatch.store import markets

_SECONDS_A_CYCLE = 45
_DAYS_A_DATE = 1.6  # calendar days, with room for holidays and for the spike's own length
_DAYS_A_STEP = 90


def extend_history(context: Context, *, whole: bool, keep_going: Callable[[], bool]) -> int:
    """Returns the number of dates assessed. Unless `whole`, new prices wait less than a minute."""
    if not slow_models(context):
        return 0
    assessed, deadline = 0, time.monotonic() + _SECONDS_A_CYCLE
    while keep_going() and (whole or time.monotonic() < deadline):
        with context.store.write(durable=False) as connection:
            steps = _next_step(connection, context.settings)
            for market_id, day in steps.items():
                markets.change_markets(connection, [market_id], figures_from=day)
                markets.mark_pending(connection, {market_id: day})
        if not steps:
            break
        assessed += assess_waiting(context, keep_going=keep_going)
    return assessed


def _next_step(connection: Connection, settings: Settings) -> dict[int, int]:
    """A market that lacks some history, and the day to take it back to. Spikes' needs go first."""
    partial = markets.partly_assessed_markets(connection)
    for market in partial:
        baseline = settings.method(market.key).spikes.baseline
        needed = (market.last_day or 0) - round(baseline * _DAYS_A_DATE)
        if (market.figures_from or 0) > needed:
            return {market.id: needed}
    for market in partial:
        reached = market.figures_from or 0
        if (settings.market(market.key).model or settings.model).full_history:
            series = markets.series_of(connection, [market.id])
            if (series.first_day[series.is_watched] < reached).any():
                return {market.id: reached - _DAYS_A_STEP}
    return {}

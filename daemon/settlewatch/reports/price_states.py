"""Which prices in force are suspect, now or at a past moment."""

from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Flags, Indexes
from settlewatch.portfolio.lateness import sessions_between
from settlewatch.prices.keys import locate, price_keys
from settlewatch.reports.off_scale import Settles, off_scale
from settlewatch.settings.schema import Settings
from settlewatch.store import markets, review

# The oldest dates of a window have no earlier one to be compared with.
_EDGE_DATES = 2


def find_suspects(
    connection: Connection, settings: Settings, prices: Settles, as_of: datetime | None = None
) -> Flags:
    """Mark the prices that are flagged or off scale, unless an analyst has vouched for them."""
    return find_flagged(connection, settings, prices, as_of) | (off_scale(prices) & ~prices.checked)


def find_flagged(
    connection: Connection, settings: Settings, prices: Settles, as_of: datetime | None = None
) -> Flags:
    """Mark the unchecked prices that a cycle has flagged with the value that they have.

    A gross fault that only grew too old for the window was never answered, and stays marked.
    """
    found = np.zeros(len(prices.day), np.bool_)
    if not len(found):
        return found
    days = int(prices.day.min()), int(prices.day.max())
    flags = review.flags_on_days(connection, np.unique(prices.market), *days, as_of)
    if not len(flags):
        return found
    age = sessions_between(flags.day, np.maximum(flags.cleared_day, flags.day))
    has_aged = age >= _windows(connection, settings, flags.market_id) - _EDGE_DATES
    flags = flags[flags.is_open | has_aged]
    at, is_there = locate(
        price_keys(prices.market, prices.day, prices.contract),
        price_keys(flags.market_id, flags.day, flags.contract),
    )
    found[at[is_there & (prices.settle[at] == flags.settle)]] = True
    return found & ~prices.checked


def _windows(connection: Connection, settings: Settings, market_ids: Indexes) -> Indexes:
    windows = np.full(len(market_ids), settings.model.window)
    own = {key: m.model.window for key, m in settings.named_markets.items() if m.model}
    for key, market in markets.find_markets(connection, own).items():
        windows[market_ids == market.id] = own[key]
    return windows

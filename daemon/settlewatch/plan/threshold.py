"""Place the band of scores that decides which doubts are flagged."""

import json
from dataclasses import asdict, dataclass

import numpy as np
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.evidence.flag_rate import place_band
from settlewatch.games import Band
from settlewatch.portfolio.history import read_history
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.series.panel import HISTORY
from settlewatch.store import markets

_SAMPLED_MARKETS = 100
_SAMPLED_DAYS = 2 * HISTORY * 7 // 5  # the dates that are scored, and the history behind them
_KEPT_GROWTH = 1.1
KEPT_DAYS = 28
"""How long a band holds before it is placed anew."""


@dataclass(frozen=True)
class PlacedBand:
    """A screening band as a list stores it."""

    start: float
    width: float
    day: int
    prices: int
    """The store's newest trade date and its number of prices, when the band was placed."""

    @classmethod
    def from_text(cls, text: str) -> "PlacedBand":
        return cls(**json.loads(text))

    @property
    def text(self) -> str:
        return json.dumps(asdict(self))

    @property
    def band(self) -> Band:
        return Band(self.start, self.width)


def current_band(
    context: Context, connection: Connection, watchlist: Watchlist, last: PlacedBand | None
) -> PlacedBand:
    """A band rests on a year of prices, so the last one holds until many more have come."""
    day, prices = int(np.max(watchlist.newest_day)), markets.price_count(connection)
    if last and 0 <= day - last.day < KEPT_DAYS and prices <= last.prices * _KEPT_GROWTH:
        return last
    band = _calibrated(context, connection, watchlist)
    return PlacedBand(band.start, band.width, day, prices)


def _calibrated(context: Context, connection: Connection, watchlist: Watchlist) -> Band:
    """From the recent history of an even sample of the live markets."""
    ids = np.unique(watchlist.figures.market_id[watchlist.is_live])
    sample = markets.markets_by_id(connection, ids[:: max(1, len(ids) // _SAMPLED_MARKETS)])
    since = int(np.max(watchlist.newest_day)) - _SAMPLED_DAYS
    history = read_history(context, connection, sample, since)
    ids = np.array([market.id for market in sample])
    return place_band(history.panel, history.track, ids, context.settings.plan.flag_rate)

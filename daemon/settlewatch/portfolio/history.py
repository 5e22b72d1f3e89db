"""Which series are watched in each market, and the prices that they follow."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Indexes
from settlewatch.context import Context
from settlewatch.contracts import NO_CONTRACT, contract_code
from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.portfolio.holdings import Holdings, current_holdings
from settlewatch.prices.panels import read_panel
from settlewatch.prices.recent import recent_prices
from settlewatch.series.panel import FRONT, Panel, Track
from settlewatch.series.track import build_track
from settlewatch.settings.markets import MarketSettings
from settlewatch.store.markets import Market, series_of


@dataclass(frozen=True)
class PriceHistory:
    """Market `m` of the panel is `markets[m]`, and the markets are in order of their ids."""

    markets: Sequence[Market]
    panel: Panel
    track: Track

    @cached_property
    def ids(self) -> Indexes:
        """For each market."""
        return np.array([market.id for market in self.markets], np.int64)

    @cached_property
    def market_ids(self) -> Indexes:
        """For each series."""
        return np.asarray(self.ids[self.track.market])


def read_history(
    context: Context,
    connection: Connection,
    markets: Sequence[Market],
    since: int = FIRST_DAY,
    until: int = LAST_DAY,
) -> PriceHistory:
    """The prices in force of some markets, given in order of their ids, and their series."""
    from_days = {market.id: since for market in markets}
    panel = read_panel(connection, context.settings, markets, from_days, until)
    watched = series_of(connection, from_days).contracts() if since > FIRST_DAY else {}
    return with_series(current_holdings(context, connection), markets, panel, watched)


def recent_history(
    context: Context, connection: Connection, markets: Sequence[Market]
) -> PriceHistory:
    """The same for the recent prices in memory, of one or more markets."""
    panel = recent_prices(context).panel(connection, markets)
    watched = series_of(connection, [market.id for market in markets]).contracts()
    return with_series(current_holdings(context, connection), markets, panel, watched)


def with_series(
    holdings: Holdings,
    markets: Sequence[Market],
    panel: Panel,
    watched: Mapping[int, Collection[int]],
) -> PriceHistory:
    """`watched` has each market's contracts that have a series, perhaps from before the panel."""
    named, others = holdings.settings.named_markets, holdings.settings.other_markets
    offsets, series = panel.offsets.tolist(), list[tuple[int, int, int]]()
    for at, market in enumerate(markets):
        own, held = named.get(market.key, others), holdings.followed.get(market.key)
        if offsets[at] == offsets[at + 1]:
            continue
        if own.follow == "front" or (own.follow == "held" and held is None):
            series.append((at, FRONT, own.roll_days))
            continue
        traded = np.unique(panel.contract[offsets[at] : offsets[at + 1]]).tolist()
        followed = _followed(own, traded, held or (), watched.get(market.id, ()))
        series += [(at, follows, own.roll_days) for follows in followed]
    market_of, follows, roll_days = np.array(series, np.int64).reshape(-1, 3).T.copy()
    track = build_track(panel, market_of, follows.astype(np.int32), roll_days.astype(np.int32))
    return PriceHistory(markets, panel, track)


def _followed(
    own: MarketSettings, traded: list[int], held: Collection[int], watched: Collection[int]
) -> list[int]:
    if own.follow == "all":
        return traded
    if own.follow != "held":
        named = {contract_code(label) for label in own.follow}
        return [code for code in traded if code in named]
    # Lots with no contract, or in one that has never had a price, go to the front series.
    needs_front = any(c == NO_CONTRACT or (c not in traded and c not in watched) for c in held)
    return [FRONT] * needs_front + [c for c in traded if c in held and c != NO_CONTRACT]

"""Weigh the evidence on markets' newest prices, and keep the room that it leaves them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.cache import MarketCache
from settlewatch.assessment.witnesses import current_witnesses, read_summaries, with_witnesses
from settlewatch.columns import Codes, Columns, Floats, Indexes
from settlewatch.context import Context
from settlewatch.days import LAST_DAY
from settlewatch.evidence.doubts import Evidence
from settlewatch.evidence.examine import examine, summarise
from settlewatch.evidence.summaries import Summaries, Witnesses
from settlewatch.evidence.weigh import weigh
from settlewatch.portfolio.history import PriceHistory, read_history, recent_history
from settlewatch.prices.keys import locate
from settlewatch.prices.panels import read_panel
from settlewatch.prices.recent import may_roll_back, recent_prices
from settlewatch.store.markets import Market, markets_by_id


@dataclass(frozen=True)
class Related:
    """What some markets are weighed against: their witnesses, and the witnesses of those."""

    summaries: Summaries
    witnesses: Witnesses

    def weigh(self, history: PriceHistory, window: int) -> Evidence:
        examined = examine(history.panel, history.track, history.ids, window)
        return weigh(examined, self.summaries, self.witnesses)


@dataclass(frozen=True)
class Rooms(Columns):
    """The room of the prices in markets' newest windows."""

    market: Indexes
    rows_back: Indexes
    """From the end of the market's rows, which is the same in a panel of any depth."""
    room: Floats

    @classmethod
    def of(cls, history: PriceHistory, evidence: Evidence) -> "Rooms":
        ends = history.panel.offsets[1:]
        counts = np.diff(evidence.rows.searchsorted(history.panel.offsets))
        back = np.repeat(ends, counts) - evidence.rows
        return cls(np.repeat(history.ids, counts), back, evidence.room)

    def at(self, history: PriceHistory, rows: Indexes | Codes) -> Floats:
        """For panel rows in any shape; NaN where nothing is known."""
        own = history.panel.offsets[history.ids.searchsorted(self.market) + 1] - self.rows_back
        at, is_known = locate(own, rows.ravel().astype(np.int64))
        return np.append(self.room, np.nan)[np.where(is_known, at, -1)].reshape(rows.shape)


def room_cache(context: Context) -> MarketCache[Rooms]:
    """By each market's revision, which a change in one of its witnesses raises too."""
    return context.keep(Rooms, lambda: MarketCache(Rooms))


def read_related(
    context: Context,
    connection: Connection,
    markets: Sequence[Market],
    keep_going: Callable[[], bool] = lambda: True,
) -> Related:
    witnesses, ids = current_witnesses(context, connection), np.array([m.id for m in markets])
    others = np.setdiff1d(with_witnesses(witnesses, ids), ids)
    every = sorted([*markets, *markets_by_id(connection, others)]) if len(others) else markets
    return Related(read_summaries(context, connection, every, keep_going=keep_going), witnesses)


def current_rooms(context: Context, connection: Connection, markets: Sequence[Market]) -> Rooms:
    """Memory has those that this process assessed last. The others are weighed again."""
    ids, revisions = np.array([(market.id, market.revision) for market in markets]).T
    held, is_held = room_cache(context).get(ids, revisions)
    missing = [markets[at] for at in np.flatnonzero(~is_held).tolist()]
    if not missing:
        return held
    related, parts = read_related(context, connection, missing), [held]
    windows = [context.settings.method(market.key).model.window for market in missing]
    for window in set(windows):
        group = [market for market, own in zip(missing, windows, strict=True) if own == window]
        history = recent_history(context, connection, group)
        parts.append(Rooms.of(history, related.weigh(history, window)))
        if not may_roll_back(connection, group):
            room_cache(context).put(history.ids, np.array([m.revision for m in group]), parts[-1])
    rooms = Rooms.joined(parts)
    return rooms[np.argsort(rooms.market, kind="stable")]


def market_evidence(
    context: Context, connection: Connection, market: Market, until: int = LAST_DAY
) -> tuple[PriceHistory, Evidence]:
    """One market's prices up to a day and the evidence on the newest, by today's witnesses."""
    window = context.settings.method(market.key).model.window
    if market.last_day is None or until >= market.last_day:
        history, related = (
            recent_history(context, connection, [market]),
            read_related(context, connection, [market]),
        )
        return history, related.weigh(history, window)
    since, witnesses = until - recent_prices(context).days, current_witnesses(context, connection)
    ids = with_witnesses(witnesses, np.array([market.id]))
    from_days = dict.fromkeys(ids.tolist(), since)
    panel = read_panel(
        connection, context.settings, markets_by_id(connection, ids), from_days, until
    )
    history = read_history(context, connection, [market], since, until)
    return history, Related(summarise(panel, ids), witnesses).weigh(history, window)

"""From stored prices and market settings to a panel and the track of each watched series."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from settlewatch.contracts import contract_code
from settlewatch.days import FIRST_DAY, LAST_DAY, to_day
from settlewatch.prices.in_force import find_verified, prices_in_force
from settlewatch.prices.keys import (
    contract_keys,
    locate,
    look_up,
    market_of_key,
    price_keys,
)
from settlewatch.series.panel import (
    DISPUTE,
    FRONT,
    UNKNOWN_EXPIRY,
    Codes,
    Flags,
    Floats,
    Indexes,
    Panel,
    Track,
)
from settlewatch.series.runs import spans
from settlewatch.series.track import build_track
from settlewatch.settings.markets import MarketSettings
from settlewatch.settings.schema import Settings
from settlewatch.store import prices
from settlewatch.store.bulk import Records
from settlewatch.store.markets import Market


@dataclass(frozen=True)
class PriceHistory:
    """Market `m` of the panel is `markets[m]`, and the markets are in order of their ids."""

    markets: Sequence[Market]
    panel: Panel
    track: Track
    verified: Flags
    """For each row of the panel."""

    @property
    def market_ids(self) -> Indexes:
        """For each series."""
        return np.array([market.id for market in self.markets], np.int64)[self.track.market]


def read_history(
    connection: Connection,
    settings: Settings,
    markets: Sequence[Market],
    since: int = FIRST_DAY,
    until: int = LAST_DAY,
) -> PriceHistory:
    """The prices in force of some markets, given in order of their ids, and their series."""
    found = prices_in_force(connection, settings, {market.id: since for market in markets}, until)
    rows = found.rows
    offsets = np.append(rows["market_id"].searchsorted([m.id for m in markets]), len(rows))
    columns = rows["day"].astype(np.int32), rows["contract"].astype(np.int32), rows["settle"].copy()
    return lay_out(connection, settings, markets, offsets, columns, found.disputes, found.checks)


def lay_out(
    connection: Connection,
    settings: Settings,
    markets: Sequence[Market],
    offsets: Indexes,
    columns: tuple[Codes, Codes, Floats],
    disputes: Records,
    checks: Records,
) -> PriceHistory:
    """`columns` are the day, contract and settle of prices in force, sorted as in a panel."""
    day, contract, settle = columns
    ids = np.array([market.id for market in markets], np.int64)
    own = [settings.market(market.key) for market in markets]
    expiry = _expiries(connection, ids, own, offsets, contract)

    # Few markets have a check or a dispute, so only their rows are given keys.
    marked = np.concatenate((checks["market_id"], market_of_key(disputes["key"])))
    at = np.flatnonzero(np.isin(ids, marked))
    rows = spans(offsets[at], offsets[at + 1])
    keys = price_keys(np.repeat(ids[at], np.diff(offsets)[at]), day[rows], contract[rows])
    verified = np.zeros(len(day), np.bool_)
    verified[rows] = find_verified(keys, settle[rows], disputes, checks)

    panel = Panel(offsets, day, contract, settle, expiry, _by_row(disputes, keys, rows))
    return PriceHistory(markets, panel, _track(panel, own), verified)


def _by_row(disputes: Records, keys: Indexes, rows: Indexes) -> Records:
    at, found = locate(keys, disputes["key"])
    placed = np.empty(found.sum(), DISPUTE)
    placed["row"] = rows[at[found]]
    placed["kind"], placed["value"] = disputes["kind"][found], disputes["value"][found]
    return placed[np.lexsort((placed["kind"], placed["row"]))]


def _expiries(
    connection: Connection,
    ids: Indexes,
    own: Sequence[MarketSettings],
    offsets: Indexes,
    contract: Codes,
) -> Codes:
    """Each row's expiry. The settings overrule the feed."""
    stored = prices.read_expiries(connection, ids).tolist()
    known = {(market, code): day for market, code, day in stored} | {
        (market, contract_code(label)): to_day(day)
        for market, settings in zip(ids.tolist(), own, strict=True)
        for label, day in settings.expiries.items()
    }
    if not known:
        return np.full(len(contract), UNKNOWN_EXPIRY, np.int32)
    wanted = contract_keys(np.repeat(ids, np.diff(offsets)), contract)
    keys, days = contract_keys(*np.array(list(known)).T), np.array(list(known.values()))
    return np.asarray(look_up(keys, days, wanted, UNKNOWN_EXPIRY), np.int32)


def _track(panel: Panel, own: Sequence[MarketSettings]) -> Track:
    watched = [
        (market, follows, settings.roll_days)
        for market, settings in enumerate(own)
        for follows in _followed(panel, market, settings)
    ]
    market, follows, roll_days = np.array(watched, np.int64).reshape(-1, 3).T.copy()
    return build_track(panel, market, follows.astype(np.int32), roll_days.astype(np.int32))


def _followed(panel: Panel, market: int, settings: MarketSettings) -> list[int]:
    begin, end = panel.offsets[market], panel.offsets[market + 1]
    if settings.follow == "front":
        return [FRONT] if end > begin else []
    traded: list[int] = np.unique(panel.contract[begin:end]).tolist()
    if settings.follow == "all":
        return traded
    named = {contract_code(label) for label in settings.follow}
    return [code for code in traded if code in named]

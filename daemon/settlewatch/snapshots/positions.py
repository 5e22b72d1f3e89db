"""Record each change of the positions, or of what a point of them is worth."""

import hashlib
from typing import NamedTuple

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import series_name
from settlewatch.figures import known
from settlewatch.portfolio.holdings import Holdings, current_holdings
from settlewatch.snapshots.trail import note_changes
from settlewatch.store import versions
from settlewatch.store.versions import Position
from settlewatch.wording import price_text

CHANGED_POSITIONS = "changed positions"


class _Snapshot(NamedTuple):
    digest: str
    unit: str
    positions: list[Position]


def positions_have_changed(context: Context, connection: Connection) -> bool:
    recorded = versions.position_version(connection)
    return recorded is None or recorded.digest != _current(context, connection).digest


def record_positions(context: Context, connection: Connection) -> None:
    """Add a version if the positions are new. Each but the first gets an entry in the trail."""
    last, now = versions.position_version(connection), _current(context, connection)
    if last is not None and last.digest == now.digest:
        return
    at = context.clock()
    before = versions.add_position_version(connection, at, *now)
    if last is not None:
        units = [f"unit: {last.unit} → {now.unit}"] * (last.unit != now.unit)
        note_changes(connection, at, CHANGED_POSITIONS, units + _changes(before, now.positions))


def _current(context: Context, connection: Connection) -> _Snapshot:
    holdings = current_holdings(context, connection)
    return context.keep(_Snapshot, lambda: _snapshot(holdings), holdings.digest)


def _snapshot(holdings: Holdings) -> _Snapshot:
    """Sorted, so that a file that is only saved again in another order is no change."""
    held = sorted(
        Position(key, contract, float(lots), known(holdings.point_money(key)))
        for key, contracts in holdings.positions.items()
        for contract, lots in contracts.items()
        if lots
    )
    digest = hashlib.sha256(repr((holdings.unit, list(map(tuple, held)))).encode()).hexdigest()
    return _Snapshot(digest, holdings.unit, held)


def _changes(before: list[Position], now: list[Position]) -> list[str]:
    old, new = ({(p.market_key, p.contract): p.lots for p in held} for held in (before, now))
    changes = [
        f"{series_name(key[0].upper(), key[1])}:"
        f" {price_text(old.get(key, 0))} → {price_text(new.get(key, 0))} lots"
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key)
    ]
    was, is_now = ({p.market_key: p.point_money for p in held} for held in (before, now))
    return changes + [
        f"a point of {key.upper()}: {price_text(was[key])} → {price_text(money)}"
        for key, money in is_now.items()
        if was.get(key, money) != money
    ]

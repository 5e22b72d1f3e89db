"""Rows that were worked out for markets, kept in memory for as long as they hold."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from settlewatch.columns import Columns, Flags, Indexes
from settlewatch.prices.keys import locate
from settlewatch.prices.recent import BLOCK
from settlewatch.series.runs import spans

T = TypeVar("T", bound=Columns)


class _Block(NamedTuple, Generic[T]):
    ids: Indexes
    revisions: Indexes
    rows: T


class MarketCache(Generic[T]):
    """Its rows have a column `market` and are sorted by it, as are all ids given to it.

    Like `RecentPrices` it needs no lock, since a lost block only has to be worked out again.
    """

    def __init__(self, kind: type[T]) -> None:
        self._kind = kind
        self._blocks: dict[int, _Block[T]] = {}

    def get(self, ids: Indexes, revisions: Indexes) -> tuple[T, Flags]:
        """The rows of the markets that are held at these revisions, and which markets those are."""
        parts, is_held = [], np.zeros(len(ids), np.bool_)
        for number in np.unique(ids // BLOCK).tolist():
            if block := self._blocks.get(number):
                own = _in_block(ids, number)
                at, found = locate(block.ids, ids[own])
                is_held[own] = found = found & (block.revisions[at] == revisions[own])
                parts.append(_select(block, ids[own][found]))
        return self._kind.joined(parts), is_held

    def put(self, ids: Indexes, revisions: Indexes, rows: T) -> None:
        for number in np.unique(ids // BLOCK).tolist():
            own = _in_block(ids, number)
            block = _Block(ids[own], revisions[own], rows[_in_block(_markets(rows), number)])
            old = self._blocks.get(number)
            self._blocks[number] = _merged(old, block) if old else block


def _markets(rows: Columns) -> Indexes:
    return rows.by_name()["market"]


def _in_block(ids: Indexes, number: int) -> slice:
    return slice(*ids.searchsorted((number * BLOCK, (number + 1) * BLOCK)))


def _select(block: _Block[T], ids: Indexes) -> T:
    if len(ids) == len(block.ids):
        return block.rows
    markets = _markets(block.rows)
    return block.rows[spans(markets.searchsorted(ids), markets.searchsorted(ids, "right"))]


def _merged(old: _Block[T], new: _Block[T]) -> _Block[T]:
    kept = ~np.isin(old.ids, new.ids)
    if not kept.any():
        return new
    ids = np.concatenate((old.ids[kept], new.ids))
    revisions = np.concatenate((old.revisions[kept], new.revisions))
    rows = new.rows.joined((_select(old, old.ids[kept]), new.rows))
    order = np.argsort(ids)
    return _Block(ids[order], revisions[order], rows[np.argsort(_markets(rows), kind="stable")])

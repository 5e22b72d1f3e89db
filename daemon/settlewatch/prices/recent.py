"""All markets' recent prices, held in memory and updated from the store's changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Indexes
from settlewatch.context import Context
from settlewatch.days import LAST_DAY
from settlewatch.prices.keys import locate
from settlewatch.prices.panels import read_panel
from settlewatch.series.gathering import Runs, gather
from settlewatch.series.panel import HISTORY, Panel
from settlewatch.settings.schema import Settings
from settlewatch.store.database import Store
from settlewatch.store.markets import Market, all_markets
from settlewatch.store.periods import PERIOD_DAYS

BLOCK = 1024
"""Markets whose ids have the same quotient by this share their arrays."""

_SPARE_DATES = 20  # the newest dates get revised, and each needs its own history behind it
_DAYS_A_DATE = 1.5  # calendar days, allowing for weekends and holidays


@dataclass(frozen=True)
class _Block:
    """Some markets' prices as of one revision of each. It is replaced, never changed."""

    ids: Indexes
    revisions: Indexes
    since: Indexes
    panel: Panel

    def runs(self, at: Indexes, places: Indexes) -> Runs:
        return Runs(self.panel, self.panel.offsets[at], self.panel.offsets[at + 1], places)


class RecentPrices:
    """About fifteen months of each market's prices in force, up to its own newest date.

    A market is loaded when it is first asked for, so a command loads only the few that it needs.
    After that only its changed days are read. Threads need no lock: if one replaces another's
    block, the revisions say what is out of date.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._blocks: dict[int, _Block] = {}
        self._is_loaded = False
        widest = max(settings.method(key).model.window for key in ("", *settings.named_markets))
        self.days = round((dates_needed(widest) + _SPARE_DATES) * _DAYS_A_DATE)

    def since(self, markets: Sequence[Market]) -> Indexes:
        """Each market's first day here. Whole periods keep the queries few."""
        last_days = np.array([market.last_day or 0 for market in markets], np.int64)
        return (last_days - self.days) // PERIOD_DAYS * PERIOD_DAYS

    def panel(self, connection: Connection, markets: Sequence[Market]) -> Panel:
        """The prices of one or more markets, given in order of their ids, as of their revisions."""
        parts, begin = [], 0
        for group in in_blocks(markets):
            block = self._current(connection, group)
            if len(group) == len(markets) == len(block.ids):
                return block.panel
            at = block.ids.searchsorted([market.id for market in group])
            parts.append(block.runs(at, begin + np.arange(len(group))))
            begin += len(group)
        return gather(parts, len(markets))

    def load_all(self, store: Store, keep_going: Callable[[], bool]) -> None:
        """Load every market once, so that a daemon's first new day does not wait for that."""
        if not self._is_loaded:
            with store.read() as connection:
                for group in takewhile(lambda _: keep_going(), in_blocks(all_markets(connection))):
                    self._current(connection, group)
            self._is_loaded = True

    def _current(self, connection: Connection, markets: Sequence[Market]) -> _Block:
        number = markets[0].id // BLOCK
        block = self._blocks.get(number)
        if block is not None:
            at, is_held = locate(block.ids, np.array([market.id for market in markets]))
            is_held &= block.revisions[at] == [market.revision for market in markets]
            markets = [markets[place] for place in np.flatnonzero(~is_held).tolist()]
            if not markets:
                return block
        block = self._updated(connection, block, markets)
        if not may_roll_back(connection, markets):
            self._blocks[number] = block
        return block

    def _updated(
        self, connection: Connection, old: _Block | None, changed: Sequence[Market]
    ) -> _Block:
        ids = np.array([market.id for market in changed])
        revisions, since = np.array([market.revision for market in changed]), self.since(changed)
        starts = since if old is None else _first_unheld_days(old, changed, since)
        from_days = dict(
            zip(ids[starts < LAST_DAY].tolist(), starts[starts < LAST_DAY].tolist(), strict=True)
        )
        fresh = _Block(
            ids, revisions, since, read_panel(connection, self._settings, changed, from_days)
        )
        return fresh if old is None else _merged(old, fresh, starts)


def recent_prices(context: Context) -> RecentPrices:
    return context.keep(RecentPrices, lambda: RecentPrices(context.settings))


def dates_needed(window: int) -> int:
    """How many earlier dates of its series a date's figures can depend on."""
    return HISTORY + window


def in_blocks(markets: Sequence[Market]) -> Iterator[list[Market]]:
    return (list(group) for _, group in groupby(markets, lambda market: market.id // BLOCK))


def may_roll_back(connection: Connection, markets: Sequence[Market]) -> bool:
    """Might these revisions be the uncommitted work of this very transaction?"""
    is_writing = connection.get_execution_options().get("writes", False)
    return is_writing and any(market.pending_from is not None for market in markets)


def _first_unheld_days(old: _Block, changed: Sequence[Market], since: Indexes) -> Indexes:
    """`pending_from` tells of changes since the last assessment, and of no earlier ones."""
    at, is_held = locate(old.ids, np.array([market.id for market in changed]))
    assessed = np.array([market.assessed_revision for market in changed])
    revisions = np.array([market.revision for market in changed])
    is_held &= (assessed <= old.revisions[at]) & (old.revisions[at] < revisions)
    pending = np.array([market.pending_from or 0 for market in changed])
    return np.where(is_held & (old.since[at] <= since), np.maximum(pending, since), since)


def _merged(old: _Block, fresh: _Block, starts: Indexes) -> _Block:
    """Each fresh market keeps its old rows from its new first day up to its day in `starts`."""
    ids = np.union1d(old.ids, fresh.ids)
    old_places, places = ids.searchsorted(old.ids), ids.searchsorted(fresh.ids)
    revisions, since, ends = np.full((3, len(ids)), LAST_DAY)
    revisions[old_places], since[old_places] = old.revisions, old.since
    revisions[places], since[places], ends[places] = fresh.revisions, fresh.since, starts
    every = np.arange(len(old.ids))
    edges = (old.panel.first_rows(every, days[old_places]) for days in (since, ends))
    kept = Runs(old.panel, next(edges), next(edges), old_places)
    panel = gather([kept, fresh.runs(np.arange(len(places)), places)], len(ids))
    return _Block(ids, revisions, since, panel)

"""Which series and dates a change reaches, and whether the prices at hand go back far enough."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from settlewatch.columns import UNKNOWN, Flags, Indexes
from settlewatch.days import FIRST_DAY
from settlewatch.portfolio.history import PriceHistory
from settlewatch.prices.keys import contract_keys, locate
from settlewatch.series.panel import FRONT
from settlewatch.series.runs import offsets_of, spans
from settlewatch.store.markets import StoredSeries

LIVE_DAYS = 10
"""The newest window of a series that is this close to its market's newest date is kept current."""


@dataclass(frozen=True)
class Scope:
    """What is to be assessed in a batch of markets."""

    history: PriceHistory
    stored: StoredSeries
    """The series that these markets had before."""
    changed_from: Indexes
    since: Indexes
    """For each market, its first changed day, and the first day that `history` covers."""
    figures_from: Indexes
    """For each market, the day before which no date is assessed but a series' newest."""

    @cached_property
    def series(self) -> Indexes:
        """The track's series whose figures are redone."""
        track = self.history.track
        newest = np.full(len(self.since), UNKNOWN)
        np.maximum.at(newest, self._stored_markets, self.stored.last_day)
        reached = np.minimum(self.changed_from, newest - LIVE_DAYS)[track.market]
        last_days = np.maximum(self._last_days, self._before.last_day)
        return np.flatnonzero((track.follows == FRONT) | (last_days >= reached))

    @cached_property
    def before(self) -> StoredSeries:
        """What the store had of each of those series; all UNKNOWN for a new one."""
        return self._before[self.series]

    @cached_property
    def markets(self) -> Indexes:
        """For each of those series, the place of its market in the batch."""
        return np.asarray(self.history.track.market[self.series])

    @cached_property
    def starts(self) -> Indexes:
        """Their figures are replaced from these days on, which always takes in the newest date."""
        return np.minimum(self.changed_from[self.markets], self._last_days[self.series])

    @cached_property
    def first_entries(self) -> Indexes:
        days = np.maximum(self.starts, self.figures_from[self.markets])
        return np.minimum(self.history.track.first_entries(self.series, days), self.last_entries)

    @cached_property
    def last_entries(self) -> Indexes:
        return np.asarray(self.history.track.offsets[self.series + 1] - 1)

    @cached_property
    def entries(self) -> Indexes:
        """The track entries to assess. `offsets` parts them by series."""
        return spans(self.first_entries, self.last_entries + 1)

    @cached_property
    def offsets(self) -> Indexes:
        return offsets_of(self.last_entries + 1 - self.first_entries)

    @cached_property
    def first_days(self) -> Indexes:
        """Each series' first trade date, which may lie before the history."""
        track = self.history.track
        seen = track.day[track.offsets[self.series]]
        return np.where(self._is_cut_off(self.before, self.markets), self.before.first_day, seen)

    @cached_property
    def is_live(self) -> Flags:
        """Which of those series end near their market's newest date, and so have evidence."""
        panel = self.history.panel
        newest = panel.day[panel.offsets[self.markets + 1] - 1]
        return np.asarray(self._last_days[self.series] >= newest - LIVE_DAYS)

    @cached_property
    def gone(self) -> StoredSeries:
        """The series that were watched, and are no longer."""
        return self.stored[self._is_gone]

    def needs_more(self, dates: int) -> Flags:
        """Which markets have a series with fewer than so many dates at hand before its change."""
        earlier = self.first_entries - self.history.track.offsets[self.series]
        is_short = (earlier < dates) & self._is_cut_off(self.before, self.markets)
        needs = np.zeros(len(self.since), np.bool_)
        needs[self.markets[is_short]] = True
        is_cut_off = self._is_cut_off(self.stored, self._stored_markets)
        needs[self._stored_markets[self._is_gone & is_cut_off]] = True
        return needs

    def needs_restart(self) -> Flags:
        """Which markets have gained a front series, whose whole history is then to be assessed."""
        is_new = (self.history.track.follows[self.series] == FRONT) & ~self.before.is_watched
        needs = np.zeros(len(self.since), np.bool_)
        needs[self.markets[is_new]] = True
        return np.asarray(needs & (self.changed_from > FIRST_DAY))

    def _is_cut_off(self, series: StoredSeries, markets: Indexes) -> Flags:
        since = self.since[markets]
        return np.asarray(series.is_watched & (series.first_day < since) & (since > FIRST_DAY))

    @cached_property
    def _is_gone(self) -> Flags:
        is_missing = ~locate(self._keys, self._stored_keys)[1] & self.stored.is_watched
        # One that ended before the history begins is merely out of sight.
        return np.asarray(is_missing & (self.stored.last_day >= self.since[self._stored_markets]))

    @cached_property
    def _before(self) -> StoredSeries:
        at, is_known = locate(self._stored_keys, self._keys)
        padded = StoredSeries.joined((self.stored, StoredSeries.unknown(1)))
        return padded[np.where(is_known, at, -1)]

    @cached_property
    def _last_days(self) -> Indexes:
        track = self.history.track
        return track.day[track.offsets[1:] - 1].astype(np.int64)

    @cached_property
    def _keys(self) -> Indexes:
        return contract_keys(self.history.market_ids, self.history.track.follows)

    @cached_property
    def _stored_keys(self) -> Indexes:
        return contract_keys(self.stored.market_id, self.stored.follows)

    @cached_property
    def _stored_markets(self) -> Indexes:
        return np.searchsorted(self.history.ids, self.stored.market_id)

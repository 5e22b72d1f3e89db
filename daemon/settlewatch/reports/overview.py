"""The state of all markets and of the list, as an analyst needs it in the morning."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from settlewatch.alerts.limits import over_limit
from settlewatch.checks.open_matters import OpenMatters, find_open_matters
from settlewatch.context import Context
from settlewatch.portfolio.reading import read_watchlist
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.reports.daylist import DayList, residual_after, stored_list
from settlewatch.reports.pipeline import Pipeline, read_pipeline
from settlewatch.store import markets

_SPIKES_NAMED = 3


@dataclass(frozen=True)
class Overview:
    """All that the Today page and the API's summary show."""

    watchlist: Watchlist
    pipeline: Pipeline
    day_list: DayList | None
    matters: OpenMatters
    once_done: float | None
    is_catching_up: bool
    """Prices have arrived that the figures do not allow for yet."""

    @property
    def statuses(self) -> Counter[str]:
        return self.watchlist.count_statuses()

    @property
    def open_items(self) -> int:
        return len(self.day_list.open_items) if self.day_list else 0

    @property
    def spike_count(self) -> int:
        return int(self.watchlist.spike_active.sum())

    @property
    def largest_spikes(self) -> list[tuple[str, float]]:
        """Each series' name, and its worst case as a multiple of its recent median."""
        places, ratios = np.flatnonzero(self.watchlist.spike_active), self.watchlist.spike_ratio
        largest = places[np.argsort(-ratios[places], kind="stable")[:_SPIKES_NAMED]]
        return [(self.watchlist.names[at], float(ratios[at])) for at in largest]

    @property
    def over_limit(self) -> set[int | None]:
        return over_limit(self.watchlist)


def read_overview(context: Context) -> Overview:
    with context.store.read() as connection:
        watchlist = read_watchlist(context, connection)
        pipeline = read_pipeline(context, connection, watchlist)
        day_list = stored_list(context, connection, overflow=False)
        is_catching_up = markets.any_pending(connection)
        listed = day_list.states if day_list else []
        matters = find_open_matters(context, connection, listed)
        once_done = residual_after(context, connection, listed)
    return Overview(watchlist, pipeline, day_list, matters, once_done, is_catching_up)

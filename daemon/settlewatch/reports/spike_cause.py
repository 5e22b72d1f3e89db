"""When a series' open spike began, and which moves are behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from settlewatch.analysis.history import series_window
from settlewatch.context import Context
from settlewatch.days import to_date
from settlewatch.errors import NotFound, TooLittleEvidence
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.reports.window_prices import SeriesPrice, series_moves, window_prices
from settlewatch.store.episodes import SPIKE


@dataclass(frozen=True)
class SpikeCause:
    """The account of a spike that alerts."""

    opened: date
    closed: date | None
    """Set for a spike that came and went between two cycles."""
    opening_move: SeriesPrice | None
    """None if that day's window can no longer be made."""
    larger_move: SeriesPrice | None
    """The largest move in today's window since the spike opened, if it is larger still."""

    @property
    def moves(self) -> list[SeriesPrice]:
        """The largest first."""
        return [move for move in (self.larger_move, self.opening_move) if move]


def spike_cause(
    context: Context, watchlist: Watchlist, place: int, window: Sequence[SeriesPrice]
) -> SpikeCause | None:
    """Explain the spike of the series at `place`, whose window now holds these prices."""
    own = [
        episode
        for episode in watchlist.alerting
        if (episode.kind, episode.series_id) == (SPIKE, watchlist.ids[place])
    ]
    if not own or not watchlist.spike_active[place]:
        return None
    episode = max(own, key=lambda episode: episode.opened)
    opened = to_date(episode.opened)
    opening = _opening_move(context, watchlist.names[place], opened)
    later = max((m for m in series_moves(window) if m.date > opened), key=_size, default=None)
    is_larger = later is not None and (opening is None or _size(later) > _size(opening))
    closed = None if episode.closed is None else to_date(episode.closed)
    return SpikeCause(opened, closed, opening, later if is_larger else None)


def _opening_move(context: Context, series: str, opened: date) -> SeriesPrice | None:
    """A spike mostly opens on the day of its move, but the worst case can build up after one."""
    try:
        prices = window_prices(context, series_window(context, series, opened))
    except (NotFound, TooLittleEvidence):
        return None
    moves = series_moves(list(filter(None, prices)))
    if not moves:
        return None
    largest = max(moves, key=_size)
    return moves[-1] if 2 * _size(moves[-1]) >= _size(largest) else largest


def _size(move: SeriesPrice) -> float:
    return abs(move.change or 0.0)

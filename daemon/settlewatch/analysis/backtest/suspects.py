"""The suspects of each past morning, screened as they would have been then."""

from collections.abc import Container

import numpy as np

from settlewatch.analysis.backtest.past import Past
from settlewatch.evidence.history import History
from settlewatch.evidence.impact import impact
from settlewatch.evidence.selection import may_be_listed, select
from settlewatch.plan.choice.book import Price
from settlewatch.series.figures import has_window, mean_moves
from settlewatch.series.windows import build_windows


class PastSuspects:
    """All prices count as one feed's, and the most common model judges their impact."""

    def __init__(self, past: Past, flag_rate: float, secret: bytes) -> None:
        self._past, self._flag_rate, self._secret = past, flag_rate, secret
        self._model = past.usual_method.model
        self._history = History.of(
            past.panel, past.track, self._model.window, past.first_day, past.last_day
        )
        self._day: int | None = None

    def on(self, day: int, answered: Container[Price]) -> list[list[Price]]:
        """Worst first: the price that each suspect names, then the others that it stands for."""
        if day != self._day:
            self._screen(day)
        at = np.flatnonzero([price not in answered for price in self._prices])
        prices = [self._prices[each] for each in at.tolist()]
        markets = [str(price.market) for price in prices]
        suspects = select(
            self._found[at], self._band, self._secret, markets, [""] * len(at), self._watched,
            self._values[at],
        )  # fmt: skip
        return [[prices[each] for each in (one.index, *one.members)] for one in suspects]

    def _screen(self, day: int) -> None:
        past, width = self._past, self._model.window
        latest = past.latest(np.arange(len(past.method_of)), day)
        is_live = (latest >= 0) & past.is_live(np.maximum(latest, 0), np.full(len(latest), day))
        self._day, self._watched = day, int(is_live.sum())
        self._band = self._history.band(day, self._flag_rate)
        found = self._history.candidates(day)
        is_held = past.is_held is None or past.is_held[found["series"]]
        can_flag = may_be_listed(found, self._band, is_held)
        self._found = found = found[is_live[found["series"]] & can_flag]

        series = found["series"]
        entries = np.unique(latest[series])
        entries = entries[has_window(past.track, entries, width)]
        windows = build_windows(past.panel, past.track, entries, width)
        found["impact"] = impact(found, past.panel, past.track, windows, self._model)
        self._values = past.value_per_point(series, mean_moves(past.track, latest[series]))
        keys = np.column_stack((past.track.market[series], found["contract"], found["day"]))
        self._prices = [Price(*key) for key in keys.tolist()]

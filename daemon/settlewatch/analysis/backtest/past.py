"""A history as a sequence of mornings, each of which shows only the prices up to its date."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from settlewatch.columns import Codes, Columns, Flags, Floats, Indexes
from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.plan.choice.exposures import WindowStack
from settlewatch.portfolio.money import equal_risk_values
from settlewatch.risk import OK
from settlewatch.series.figures import fit_windows, has_window, mean_moves
from settlewatch.series.panel import Panel, Track
from settlewatch.settings.schema import Method

_VALUES_AT_ONCE = 2_000_000
_DAYS = LAST_DAY - FIRST_DAY + 1


@dataclass(frozen=True)
class LiveSeries(Columns):
    """Series as they stood on past mornings."""

    series: Indexes
    market: Indexes
    latest_row: Indexes
    """The panel row of the newest price, which the next two columns describe."""
    contract: Indexes
    day: Indexes
    change: Floats
    mean_move: Floats
    is_held: Flags
    value: Floats
    move: Floats
    """The worst move of the forecast with no evidence and no checks; NaN with no usable window."""


@dataclass(frozen=True)
class PastWindows:
    """A stack of windows with nothing verified, and the panel row of each column, or -1."""

    stack: WindowStack
    rows: Codes


@dataclass(frozen=True)
class Morning:
    """The series that are watched after one trade date. The stacks' places index them."""

    day: int
    live: LiveSeries
    windows: list[PastWindows]


@dataclass(frozen=True)
class Past:
    """The prices, settings and positions for a replay from `first_day` to `last_day`."""

    panel: Panel
    track: Track
    methods: Sequence[Method]
    method_of: Indexes
    """Each series' place in `methods`."""
    values: Floats | None
    """Each series' money per point, or None for equal risk."""
    is_live: Callable[[Indexes, Indexes], Flags]
    """Given track entries and days: is a series that ends on that entry watched on that day?"""
    first_day: int
    last_day: int
    is_held: Flags | None = None
    """Which series have a position other than zero; None if all count."""

    @cached_property
    def days(self) -> Indexes:
        days = np.unique(self.track.day).astype(np.int64)
        return days[(days >= self.first_day) & (days <= self.last_day)]

    @cached_property
    def common_method(self) -> Method:
        """The method that most series have."""
        return self.methods[int(np.bincount(self.method_of).argmax())]

    def latest(self, series: Indexes, days: Indexes | int) -> Indexes:
        """Each series' last entry up to each day; -1 where it has none."""
        entries = self._keys.searchsorted(series * _DAYS + days, "right") - 1
        return np.where(entries >= self.track.offsets[series], entries, -1)

    def value_per_point(self, series: Indexes, mean_moves: Floats) -> Floats:
        if self.values is None:
            return equal_risk_values(mean_moves)
        return self.values[series]

    def mornings(self) -> Iterator[Morning]:
        """Windows are built for a few dates at a time, so memory does not grow with the range."""
        largest = max(each.model.window * each.model.horizon for each in self.methods)
        step = max(1, _VALUES_AT_ONCE // (largest * len(self.method_of)))
        for begin in range(0, len(self.days), step):
            yield from self._mornings(self.days[begin : begin + step])

    @cached_property
    def _keys(self) -> Indexes:
        series = np.repeat(np.arange(len(self.method_of)), self.track.lengths)
        return np.asarray(series * _DAYS + self.track.day)

    def _mornings(self, days: Indexes) -> Iterator[Morning]:
        grid = self.latest(np.arange(len(self.method_of)), days[:, None])
        when, series = np.nonzero(grid >= 0)
        is_live = self.is_live(grid[when, series], days[when])
        when, series = when[is_live], series[is_live]
        entries = grid[when, series]
        live = self._live_series(series, entries)
        batches = [
            self._assess(live, np.flatnonzero(self.method_of[series] == place), entries, method)
            for place, method in enumerate(self.methods)
            if place in self.method_of[series]
        ]
        edges = when.searchsorted(np.arange(len(days) + 1)).tolist()
        for day, begin, end in zip(days.tolist(), edges, edges[1:], strict=False):
            if not np.isnan(live.move[begin:end]).all():
                parts = (_cut(batch, begin, end) for batch in batches if batch)
                yield Morning(day, live[begin:end], [part for part in parts if len(part.rows)])

    def _live_series(self, series: Indexes, entries: Indexes) -> LiveSeries:
        track, mean_move = self.track, mean_moves(self.panel, self.track, entries)
        return LiveSeries.unknown(
            len(series),
            series=series,
            market=track.market[series],
            latest_row=track.row[entries],
            contract=self.panel.contract[track.row[entries]],
            day=track.day[entries],
            change=track.change[entries],
            mean_move=mean_move,
            is_held=self.is_held is None or self.is_held[series],
            value=self.value_per_point(series, mean_move),
        )

    def _assess(
        self, live: LiveSeries, places: Indexes, entries: Indexes, method: Method
    ) -> PastWindows | None:
        """Fill in `live.move` at these places, and return the windows that are usable."""
        model, threat = method.model, method.threat
        places = places[has_window(self.track, entries[places], model.window)]
        if not len(places):
            return None
        fits = fit_windows(self.panel, self.track, entries[places], model, threat, whole=True)
        windows = fits.assessed_windows(np.broadcast_to(False, len(self.panel.day)))
        is_usable = fits.found.status == OK
        live.move[places[is_usable]] = threat.move(fits.found.loss[is_usable], model.horizon)
        stack = WindowStack(places, live.market[places], windows, model, threat)
        return PastWindows(stack.rows(is_usable), fits.windows.rows[is_usable])


def _cut(batch: PastWindows, begin: int, end: int) -> PastWindows:
    """The part of a batch that belongs to one morning."""
    stack = batch.stack
    at = slice(*stack.series.searchsorted((begin, end)))
    own = stack.series[at] - begin, stack.market[at], stack.windows[at]
    return PastWindows(WindowStack(*own, stack.model, stack.threat), batch.rows[at])

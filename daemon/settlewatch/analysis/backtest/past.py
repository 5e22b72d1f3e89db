"""A history as a sequence of mornings, each of which shows only the prices up to its date."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.plan.choice.book import Stack
from settlewatch.portfolio.money import equal_risk_values
from settlewatch.risk import OK
from settlewatch.series.figures import compute_figures, describe_windows
from settlewatch.series.panel import Flags, Floats, Indexes, Panel, Track
from settlewatch.series.runs import offsets_of, spans
from settlewatch.series.spikes import find_spikes
from settlewatch.series.windows import build_windows
from settlewatch.settings.schema import Method

_VALUES_AT_ONCE = 2_000_000
_FIGURES_AT_ONCE = 100_000
_DAYS = LAST_DAY - FIRST_DAY + 1
_MOVES = np.dtype([("move", "<f8"), ("usual", "<f8"), ("mean_move", "<f8")])


@dataclass(frozen=True)
class Morning:
    """The series that are in the plan on one date. Their stacks' places index these arrays."""

    day: int
    series: Indexes
    market: Indexes
    value: Floats
    move: Floats
    usual: Floats
    mean_move: Floats
    change: Floats
    latest_row: Indexes
    stacks: list[Stack]
    """With nothing verified."""
    rows: list[NDArray[np.int32]]
    """For each stack, the panel row of each column, or -1 for padding."""


@dataclass(frozen=True)
class Past:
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
    def usual_method(self) -> Method:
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

    @cached_property
    def _moves(self) -> NDArray[np.void]:
        """For each entry that a morning can show; `move` is NaN unless its status is ok."""
        moves = np.full(3 * len(self.track.day), np.nan).view(_MOVES)
        step = max(1, _FIGURES_AT_ONCE // int(self.track.lengths.max(initial=1)))
        for place, method in enumerate(self.methods):
            series = np.flatnonzero(self.method_of == place)
            for begin in range(0, len(series), step):
                self._fill_moves(moves, series[begin : begin + step], method)
        return moves

    def _fill_moves(self, moves: NDArray[np.void], series: Indexes, method: Method) -> None:
        begins = self.latest(series, self.first_day) - method.spikes.baseline
        begins = np.maximum(begins, self.track.offsets[series])
        ends = np.maximum(begins, self.latest(series, self.last_day) + 1)
        entries, horizon = spans(begins, ends), method.model.horizon
        figures = compute_figures(self.panel, self.track, entries, method.model, method.threat)
        unused = np.zeros(len(entries))
        baseline = find_spikes(
            offsets_of(ends - begins), np.zeros_like(series), np.sqrt(figures["window_loss"]),
            unused, unused, np.zeros(len(series), np.bool_), method.spikes,
        ).baseline  # fmt: skip
        loss = np.where(figures["status"] == OK, figures["loss"], np.nan)
        moves["move"][entries] = method.threat.move(loss, horizon)
        moves["usual"][entries] = method.threat.move(baseline**2, horizon)
        moves["mean_move"][entries] = figures["mean_move"]

    def _mornings(self, days: Indexes) -> Iterator[Morning]:
        grid = self.latest(np.arange(len(self.method_of)), days[:, None])
        when, series = np.nonzero(grid >= 0)
        entries = grid[when, series]
        moves = self._moves[entries]
        value = self.value_per_point(series, moves["mean_move"])
        kept = ~np.isnan(moves["move"]) & self.is_live(entries, days[when])
        when, series, entries, moves, value = (
            each[kept] for each in (when, series, entries, moves, value)
        )
        batches = [
            self._batch(np.flatnonzero(self.method_of[series] == place), entries, method)
            for place, method in enumerate(self.methods)
            if place in self.method_of[series]
        ]
        edges = when.searchsorted(np.arange(len(days) + 1)).tolist()
        for day, begin, end in zip(days.tolist(), edges, edges[1:], strict=False):
            if begin < end:
                at, own = slice(begin, end), entries[begin:end]
                yield Morning(
                    day, series[at], self.track.market[series[at]], value[at], moves["move"][at],
                    moves["usual"][at], moves["mean_move"][at], self.track.change[own],
                    self.track.row[own], *_cut(batches, begin, end),
                )  # fmt: skip

    def _batch(
        self, places: Indexes, entries: Indexes, method: Method
    ) -> tuple[Stack, NDArray[np.int32]]:
        unverified = np.broadcast_to(False, len(self.panel.day))
        source = self.panel, self.track, entries[places]
        windows = describe_windows(*source, unverified, method.model, method.threat)
        rows = build_windows(*source, method.model.window).rows
        return Stack(places, windows, method.model, method.threat), rows


def _cut(
    batches: list[tuple[Stack, NDArray[np.int32]]], begin: int, end: int
) -> tuple[list[Stack], list[NDArray[np.int32]]]:
    """The part of each batch that belongs to one morning."""
    stacks, rows = [], []
    for batch, all_rows in batches:
        at = slice(*batch.series.searchsorted((begin, end)))
        if at.start < at.stop:
            series, windows = batch.series[at] - begin, batch.windows[at]
            stacks.append(Stack(series, windows, batch.model, batch.threat, compiled=True))
            rows.append(all_rows[at])
    return stacks, rows

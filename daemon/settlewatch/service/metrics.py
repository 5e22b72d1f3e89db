"""The metrics that describe a store, built afresh from its state so that nothing lingers."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from settlewatch.monitor import items
from settlewatch.monitor.alerts import over_limit
from settlewatch.monitor.board import STATUSES, Board, read_board
from settlewatch.monitor.daylist import DayList, stored_list
from settlewatch.monitor.desk import Desk
from settlewatch.monitor.pipeline import Pipeline, read_pipeline
from settlewatch.series.panel import Indexes
from settlewatch.service.schedule import next_run

_DAY = 86_400
_REASONS = ("suspect", "exposure", "spot")


class _Families:
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def exposition(families: Iterable[Metric]) -> bytes:
    return generate_latest(_Families(families))


def gauge(
    name: str, meaning: str, labels: Sequence[str], samples: Iterable[Sequence[Any]]
) -> Metric:
    """Each sample is its label values and then its value. An unknown value is left out."""
    family = GaugeMetricFamily(f"settlewatch_{name}", meaning, labels=labels)
    for *values, value in samples:
        if isinstance(value, datetime):
            family.add_metric(values, value.timestamp())
        elif value is not None and math.isfinite(value):
            family.add_metric(values, value)
    return family


def single(name: str, meaning: str, value: Any) -> Metric:
    return gauge(name, meaning, (), [(value,)])


class StoreMetrics:
    """Keeps the rendering of the markets, which is most of the work, until they change."""

    def __init__(self) -> None:
        self._board: Board | None = None
        self._rendered = b""

    def render(self, desk: Desk) -> bytes:
        with desk.store.read() as connection:
            board = read_board(desk, connection)
            pipeline = read_pipeline(desk, connection, board)
            if board is not self._board:
                listed = _list_families(desk, stored_list(desk, connection))
                self._rendered = exposition([*_market_families(board), *_totals(board), *listed])
                self._board = board
        return self._rendered + exposition(_pipeline_families(desk, pipeline))


def _exported(board: Board) -> Indexes:
    is_alerting = board.spike_active | (board.status == "failed")
    is_alerting |= np.isin(board.ids, [series for series in over_limit(board) if series])
    order = board.by_exposure
    return order[(np.arange(len(order)) < board.settings.metrics.market_limit) | is_alerting[order]]


def _market_families(board: Board) -> Iterator[Metric]:
    places, figures = _exported(board), board.figures
    names = [board.names[place] for place in places]
    # A stopped market's last figures are not today's risk.
    current = np.where(board.is_live, 1, np.nan)
    for name, meaning, values in (
        ("worst_case_loss", "Worst-case loss with the refit counted, in price squared.", figures["loss"] * current),
        ("exposure", "Worst forecast move, in the unit of settlewatch_unit_info.", board.exposure * current),
        ("residual_exposure", "Exposure with verified prices beyond attack.", board.residual_exposure * current),
        ("residual_exposure_limit", "The limit set on residual exposure.", board.residual_limit),
        ("spike_ratio", "Worst forecast move over its usual level.", board.spike_ratio * current),
        ("spike_active", "1 while a spike alerts.", board.spike_active),
        ("best_date_timestamp_seconds", "Trade date whose check leaves the least loss.", figures["best_day"] * _DAY * current),
        ("last_trade_timestamp_seconds", "Newest trade date, at midnight UTC.", figures["day"] * _DAY),
    ):  # fmt: skip
        yield gauge(name, meaning, ["market"], zip(names, values[places].tolist(), strict=True))
    statuses = zip(names, board.status[places].tolist(), [1] * len(names), strict=True)
    yield gauge("market_status", "1 for the market's status.", ["market", "status"], statuses)
    omitted = int(board.is_watched.sum()) - len(places)
    yield single("markets_not_exported", "Markets beyond metrics.market_limit.", omitted)


def _totals(board: Board) -> Iterator[Metric]:
    totals, holdings = board.totals, board.holdings
    counts = [(status, int((board.status == status).sum())) for status in STATUSES]
    limit = board.settings.total_residual_limit
    yield gauge("unit_info", "The unit of every exposure.", ["unit"], [(holdings.unit, 1)])
    yield gauge("markets", "Watched markets by status.", ["status"], counts)
    yield single("markets_left_out", "Watched markets that the totals leave out.", totals.left_out)
    yield single("total_exposure", "Exposure of all counted markets.", totals.exposure)
    yield single("total_residual_exposure", "Their residual exposure.", totals.residual_exposure)
    yield single("total_residual_exposure_limit", "The limit set on that total.", limit)
    yield single("spikes_active", "Markets whose spike alerts.", int(board.spike_active.sum()))
    yield single(
        "holdings_faults", "Unreadable position or point value files.", len(holdings.faults)
    )


def _list_families(desk: Desk, found: DayList | None) -> Iterator[Metric]:
    if found is None:
        return
    waiting = [row for row in found.items if row["state"] == items.OPEN]
    by_reason = Counter(row["reason"] for row in waiting)
    each = [(str(row["rank"]), row["series"], row["reason"], 1) for row in waiting]
    oldest = min((row["first_listed"] for row in waiting), default=None)
    since = found.issued_at if oldest else None
    if oldest and oldest < found.day:
        since = datetime.combine(oldest, desk.settings.plan.issue_at, desk.settings.zone)
    counts = [(reason, by_reason[reason]) for reason in _REASONS]
    yield gauge("plan_open_items", "Open items on the newest list.", ["reason"], counts)
    yield gauge("plan_item_open", "1 for each open item.", ["rank", "market", "reason"], each)
    yield single("plan_overflow", "Suspect prices beyond the budget.", found.overflow_count)
    yield single("plan_issued_timestamp_seconds", "When the list was issued.", found.issued_at)
    yield single(
        "plan_oldest_open_timestamp_seconds", "When the oldest open item was first listed.", since
    )


def _pipeline_families(desk: Desk, pipeline: Pipeline) -> Iterator[Metric]:
    polled = [source for source in pipeline.sources if source.is_polled and source.polled_at]
    for name, meaning, values in (
        ("up", "1 if the last poll worked.", [source.error is None for source in polled]),
        ("last_success_timestamp_seconds", "Its last good poll.", [source.succeeded_at for source in polled]),
        ("duration_seconds", "How long the last poll took.", [source.seconds for source in polled]),
        ("refused_files", "Files on offer that were refused.", [len(source.refused) for source in polled]),
    ):  # fmt: skip
        samples = zip((source.name for source in polled), values, strict=True)
        yield gauge(f"source_{name}", meaning, ["source"], samples)
    counts = [(s.name, status, s.statuses[status]) for s in pipeline.sources for status in STATUSES]
    yield gauge(
        "source_markets",
        "Markets by the source of their newest price.",
        ["source", "status"],
        counts,
    )
    if cycle := pipeline.last_success:
        finished = cycle.started_at + timedelta(seconds=cycle.seconds)
        due = next_run(desk.settings.schedule, desk.settings.zone, finished)
        stages = json.loads(cycle.stages).items()
        yield single(
            "cycle_last_success_timestamp_seconds", "When a cycle last succeeded.", finished
        )
        yield single("cycle_due_timestamp_seconds", "When the one after it was or is due.", due)
        yield gauge("cycle_duration_seconds", "Its stages' durations.", ["stage"], stages)
        yield single("cycle_prices", "New and revised prices that it read.", cycle.prices)
        yield single("cycle_windows", "Windows that it assessed.", cycle.windows)

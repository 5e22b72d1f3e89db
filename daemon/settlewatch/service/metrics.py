"""The metrics that describe a store, built afresh from its state so that nothing lingers."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import partial
from typing import Any

import numpy as np
from prometheus_client.core import Metric
from sqlalchemy import Connection

from settlewatch.alerts.limits import over_limit
from settlewatch.columns import UNKNOWN
from settlewatch.context import Context
from settlewatch.days import to_day
from settlewatch.portfolio.reading import read_watchlist
from settlewatch.portfolio.watchlist import STATUSES, Watchlist
from settlewatch.reports.daylist import DayList, stored_list
from settlewatch.reports.pipeline import Pipeline, read_pipeline
from settlewatch.risk import FAILED
from settlewatch.series.panel import Flags, Indexes
from settlewatch.service.families import exposition, gauge, label, long_gauge, single
from settlewatch.service.schedule import next_run
from settlewatch.settings.plan import WEEKDAYS
from settlewatch.store import prices, sources

_DAY = 86_400
_REASONS = ("suspect", "exposure", "spot")
_ARCHIVE_DAYS = 31


class StoreMetrics:
    """Keeps the rendering of the markets, which is most of the work, until they change."""

    def __init__(self) -> None:
        self._board: Watchlist | None = None
        self._list: DayList | None = None
        self._rendered = b""

    def render(self, context: Context) -> bytes:
        with context.store.read() as connection:
            watchlist = read_watchlist(context, connection)
            pipeline = read_pipeline(context, connection, watchlist)
            if watchlist is not self._board:
                self._list = stored_list(context, connection, overflow=False)
                is_expected = watchlist.is_watched & ~_is_archived(connection, watchlist)
                # Not by status, which turns to `stopped` although nothing was repaired.
                is_failed = is_expected & (watchlist.figures["status"] == FAILED)
                places = _exported(watchlist, self._list, is_failed)
                markets = _market_lines(watchlist, places, is_failed)
                late = _late_markets(connection, watchlist, is_expected)
                self._rendered = b"".join([*markets, exposition([*_totals(watchlist), late])])
                self._board = watchlist
        listed = _list_families(context, self._list) if self._list else ()
        return self._rendered + exposition(
            [*listed, *_source_families(pipeline), *_cycle_families(context, pipeline)]
        )


def _exported(watchlist: Watchlist, found: DayList | None, is_failed: Flags) -> Indexes:
    is_alerting = watchlist.spike_active | is_failed
    is_alerting |= np.isin(watchlist.ids, [series for series in over_limit(watchlist) if series])
    for row in found.open_items if found else ():
        if row["reason"] == "suspect":
            is_alerting[watchlist.series_names.places.get(row["series"].casefold(), [])] = True
    order = watchlist.by_exposure
    return order[
        (np.arange(len(order)) < watchlist.settings.metrics.market_limit) | is_alerting[order]
    ]


def _market_lines(watchlist: Watchlist, places: Indexes, is_failed: Flags) -> Iterator[bytes]:
    figures, labels = (
        watchlist.figures,
        [label("market", watchlist.names[place]) for place in places],
    )

    def family(name: str, meaning: str, values: Any) -> bytes:
        return long_gauge(name, meaning, labels, values[places].astype(float).tolist())

    def while_live(name: str, meaning: str, values: Any) -> bytes:
        """A stopped market's last figures are not today's risk."""
        return family(name, meaning, np.where(watchlist.is_live, values, np.nan))

    best_date, last_date = (
        np.where(figures.best_day == UNKNOWN, np.nan, figures.best_day * _DAY),
        figures["day"] * _DAY,
    )
    yield while_live("worst_case_loss", "Worst-case loss, in price squared.", figures["loss"])
    yield while_live("exposure", "Worst forecast move, in the desk's unit.", watchlist.exposure)
    yield while_live(
        "residual_exposure", "Exposure that checks leave.", watchlist.residual_exposure
    )
    yield while_live(
        "spike_ratio", "Worst forecast move over its usual level.", watchlist.spike_ratio
    )
    yield while_live("best_date_timestamp_seconds", "The best trade date to verify.", best_date)
    yield family(
        "residual_exposure_limit", "The limit on residual exposure.", watchlist.residual_limit
    )
    yield family("spike_active", "1 while a spike alerts.", watchlist.spike_active)
    yield family("market_failed", "1 while it cannot be assessed.", is_failed)
    yield family("last_trade_timestamp_seconds", "Newest trade date, at midnight UTC.", last_date)
    statuses = map(partial(label, "status"), watchlist.status[places].tolist())
    labelled = list(map(",".join, zip(labels, statuses, strict=True)))
    yield long_gauge("market_status", "1 for the market's status.", labelled, [1.0] * len(labels))
    omitted = int(watchlist.is_watched.sum()) - len(places)
    yield exposition(
        [single("markets_not_exported", "Markets beyond metrics.market_limit.", omitted)]
    )


def _totals(watchlist: Watchlist) -> Iterator[Metric]:
    totals, holdings, counts = watchlist.totals, watchlist.holdings, watchlist.count_statuses()
    limit = watchlist.settings.total_residual_limit
    yield gauge("unit_info", "The unit of every exposure.", ["unit"], [(holdings.unit, 1)])
    yield gauge("markets", "Markets by status.", ["status"], [(s, counts[s]) for s in STATUSES])
    yield single("markets_left_out", "Watched markets that the totals leave out.", totals.left_out)
    yield single("total_exposure", "Exposure of all counted markets.", totals.exposure)
    yield single("total_residual_exposure", "Their residual exposure.", totals.residual_exposure)
    yield single("total_residual_exposure_limit", "The limit on that total.", limit)
    yield single("spikes_active", "Markets whose spike alerts.", int(watchlist.spike_active.sum()))
    yield single("holdings_faults", "Unreadable holdings files.", len(holdings.faults))


def _is_archived(connection: Connection, watchlist: Watchlist) -> Flags:
    """Markets that had ended long before the store was first loaded, beside others that had not."""
    is_stopped = watchlist.has_status("stopped")
    if is_stopped.any() and (began := prices.first_arrival(connection)):
        archived_before = to_day(began.date()) - _ARCHIVE_DAYS
        if watchlist.newest_day >= archived_before:
            return np.asarray(is_stopped & (watchlist.figures["day"] < archived_before))
    return np.zeros_like(is_stopped)


def _late_markets(connection: Connection, watchlist: Watchlist, is_expected: Flags) -> Metric:
    is_late = is_expected & watchlist.has_status("stale", "stopped")
    late = Counter(watchlist.figures["source_id"][is_late].tolist())
    counts = [(source.name, late[source.id]) for source in sources.all_sources(connection)]
    return gauge("source_late_markets", "Markets whose next settle is late.", ["source"], counts)


def _list_families(context: Context, found: DayList) -> Iterator[Metric]:
    waiting = found.open_items
    by_reason = Counter(row["reason"] for row in waiting)
    counts = [(reason, by_reason[reason]) for reason in _REASONS]
    # Padded, since templates and dashboards sort labels as text.
    digits = max(2, len(str(len(found.items))))
    each = [
        (f"{row['rank']:0{digits}}", row["series"], row["reason"], to_day(row["date"]) * _DAY)
        for row in waiting
    ]
    yield gauge("plan_open_items", "Open items on the newest list.", ["reason"], counts)
    yield gauge(
        "plan_open_item_timestamp_seconds",
        "Each open item's trade date.",
        ["rank", "market", "reason"],
        each,
    )
    yield single("plan_overflow", "Suspect prices beyond the budget.", found.overflow_count)
    yield single("plan_issued_timestamp_seconds", "When the list was issued.", found.issued_at)
    yield single(
        "plan_wait_seconds", "Longest wait of an open item.", _longest_wait(context, found)
    )


def _longest_wait(context: Context, found: DayList) -> float:
    """The clock stops at the end of the list's day, so nothing becomes overdue on a day off.

    A suspect may have joined the list at any hour, so it counts only once it is carried over.
    """
    zone, own = context.settings.zone, context.settings.plan
    is_day_off = WEEKDAYS[found.day.weekday()] not in own.working_days
    end = datetime.combine(found.day, time.min if is_day_off else time.max, zone)
    until = min(context.clock().timestamp(), end.timestamp())
    listed = [
        datetime.combine(row["first_listed"], own.issue_at, zone) if is_carried else found.issued_at
        for row in found.open_items
        if (is_carried := row["first_listed"] < found.day) or row["reason"] != "suspect"
    ]
    return int(until - min([until, *(moment.timestamp() for moment in listed)]))


def _source_families(pipeline: Pipeline) -> Iterator[Metric]:
    polled = [source for source in pipeline.sources if source.is_polled and source.polled_at]

    def family(name: str, meaning: str, values: list[Any]) -> Metric:
        samples = zip((source.name for source in polled), values, strict=True)
        return gauge(f"source_{name}", meaning, ["source"], samples)

    succeeded = [source.succeeded_at for source in polled]
    yield family("up", "1 if the last poll worked.", [s.error is None for s in polled])
    yield family("last_success_timestamp_seconds", "When a poll last worked.", succeeded)
    yield family("duration_seconds", "How long the last poll took.", [s.seconds for s in polled])
    yield family("refused_files", "Refused files on offer.", [len(s.refused) for s in polled])
    counts = [(s.name, status, s.statuses[status]) for s in pipeline.sources for status in STATUSES]
    meaning = "Markets by the source of their newest price."
    yield gauge("source_markets", meaning, ["source", "status"], counts)


def _cycle_families(context: Context, pipeline: Pipeline) -> Iterator[Metric]:
    if (cycle := pipeline.last_success) is None:
        return
    finished = cycle.started_at + timedelta(seconds=cycle.seconds)
    due = next_run(context.settings.schedule, context.settings.zone, finished)
    stages = json.loads(cycle.stages).items()
    yield single("cycle_last_success_timestamp_seconds", "When a cycle last succeeded.", finished)
    yield single("cycle_due_timestamp_seconds", "When the one after it was or is due.", due)
    yield gauge("cycle_duration_seconds", "How long each of its stages took.", ["stage"], stages)
    yield single("cycle_prices", "New and revised prices that it read.", cycle.prices)
    yield single("cycle_windows", "Windows that it assessed.", cycle.windows)

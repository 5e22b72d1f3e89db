"""The metrics that describe a store, built afresh from its state so that nothing lingers."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import Any

import numpy as np
from prometheus_client.core import Metric
from sqlalchemy import Connection

from settlewatch.columns import Flags
from settlewatch.context import Context
from settlewatch.contracts import contract_label
from settlewatch.days import to_day
from settlewatch.plan.choice.reasons import REASONS
from settlewatch.portfolio.reading import read_watchlist
from settlewatch.portfolio.watchlist import STATUSES, Watchlist
from settlewatch.reports.daylist import DayList, stored_list
from settlewatch.reports.late_sources import (
    FORGOTTEN_AFTER_DAYS,
    count_late_markets,
    expected_series,
)
from settlewatch.reports.pipeline import Pipeline, read_pipeline
from settlewatch.service.families import DAY_SECONDS, exposition, gauge, single
from settlewatch.service.market_metrics import render_markets
from settlewatch.service.schedule import next_run
from settlewatch.store import sources, supply, tokens
from settlewatch.store.deliveries import undecided_deliveries
from settlewatch.store.suspects import FlaggedPrice, flagged_now


class StoreMetrics:
    """Keeps the rendering of the markets, which is most of the work, until they change."""

    def __init__(self) -> None:
        self._watchlist: Watchlist | None = None
        self._list: DayList | None = None
        self._flagged: list[FlaggedPrice] = []
        self._rendered = b""

    def render(self, context: Context) -> bytes:
        with context.store.read() as connection:
            watchlist = read_watchlist(context, connection)
            pipeline = read_pipeline(context, connection, watchlist)
            others = [_held_deliveries(connection), _token_expiries(connection)]
            flagged = flagged_now(connection)
            if watchlist is not self._watchlist or flagged != self._flagged:
                self._list = stored_list(context, connection, overflow=False)
                is_expected = expected_series(connection, watchlist)
                late = _late_markets(context, connection, watchlist, is_expected)
                markets = render_markets(watchlist, is_expected, _undecided(flagged, self._list))
                self._rendered = markets + exposition([late])
                self._watchlist, self._flagged = watchlist, flagged
        listed = _list_families(context, self._list) if self._list else ()
        return self._rendered + exposition(
            [*listed, *_source_families(pipeline), *_cycle_families(context, pipeline), *others]
        )


def _undecided(flagged: list[FlaggedPrice], found: DayList | None) -> list[FlaggedPrice]:
    """Leave out what analysts have dealt with or deferred, without waiting for the next cycle."""
    if found is None:
        return flagged
    waiting = {row["id"] for row in found.open_items}
    decided = {
        (row["market"], row["contract"], to_day(row["date"]))
        for row in found.items
        if row["id"] not in waiting
    }
    return [f for f in flagged if (f.market, contract_label(f.contract), f.day) not in decided]


def _late_markets(
    context: Context, connection: Connection, watchlist: Watchlist, is_expected: Flags
) -> Metric:
    since = int(np.max(watchlist.newest_day)) - FORGOTTEN_AFTER_DAYS
    supplied = context.keep(
        supply.Supply,
        lambda: supply.read_supply(connection, since),
        (since, supply.deliveries_version(connection)),
    )
    counts = count_late_markets(connection, watchlist, is_expected, supplied).items()
    return gauge("source_late_markets", "Markets whose next settle is late.", ["source"], counts)


def _held_deliveries(connection: Connection) -> Metric:
    held = Counter(delivery.source_id for delivery in undecided_deliveries(connection))
    counts = [(source.name, held[source.id]) for source in sources.all_sources(connection)]
    return gauge("source_held_deliveries", "Deliveries that await a decision.", ["source"], counts)


def _token_expiries(connection: Connection) -> Metric:
    each = [(t.name, t.role, t.expires_at) for t in tokens.unrevoked_tokens(connection)]
    return gauge("token_expiry_timestamp_seconds", "When a token expires.", ["name", "role"], each)


def _list_families(context: Context, found: DayList) -> Iterator[Metric]:
    waiting = found.open_items
    by_reason = Counter(row["reason"] for row in waiting)
    counts = [(reason, by_reason[reason]) for reason in REASONS]
    # Padded, since templates and dashboards sort labels as text.
    digits = max(2, len(str(len(found.items))))
    each = [
        (
            f"{row['rank']:0{digits}}",
            row["series"],
            row["reason"],
            to_day(row["date"]) * DAY_SECONDS,
        )
        for row in waiting
        if row["reason"] != "spot"  # Naming these would tell an attacker which prices are safe.
    ]
    yield gauge("plan_open_items", "Open items on the newest list.", ["reason"], counts)
    yield gauge(
        "plan_open_item_timestamp_seconds",
        "Each open item's trade date, except for spot checks.",
        ["rank", "market", "reason"],
        each,
    )
    yield single("plan_overflow", "Suspect prices beyond the budget.", found.overflow_count)
    yield single("plan_issued_timestamp_seconds", "When the list was issued.", found.issued_at)
    yield single(
        "plan_wait_seconds", "Longest wait of an open item.", _longest_wait(context, found)
    )


def _longest_wait(context: Context, found: DayList) -> float:
    """Return the seconds that the oldest open item has waited, up to the end of the list's day.

    So nothing becomes overdue on a day off. A doubtful price may have joined the list at any hour,
    so it counts only once it is carried over.
    """
    zone, own = context.settings.zone, context.settings.plan
    is_day_off = not own.is_working_day(found.day)
    end = datetime.combine(found.day, time.min if is_day_off else time.max, zone)
    until = min(context.clock().timestamp(), end.timestamp())
    listed = [
        datetime.combine(row["first_listed"], own.issue_at, zone) if is_carried else found.issued_at
        for row in found.open_items
        if (is_carried := row["first_listed"] < found.day) or row["reason"] in ("exposure", "spot")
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

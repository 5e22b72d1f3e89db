"""Keep the stored spike episodes in step with the figures."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
from sqlalchemy import Connection

from settlewatch.series.panel import Indexes
from settlewatch.store import episodes, figures
from settlewatch.store.episodes import SPIKE

if TYPE_CHECKING:
    from settlewatch.assessment.compute import Outcome

_MISSED_ALERT = timedelta(days=1)
_MISSED_DAYS = 31  # an episode older than this, loaded late, is history and not news

Spans = dict[tuple[int, int], int | None]
"""The closing day of each (series id, opening day)."""


def reconcile_spikes(
    connection: Connection, ids: Indexes, outcome: "Outcome", now: datetime
) -> None:
    """Call this before the outcome is stored, while the store still shows what had been seen."""
    from_days = dict(zip(ids.tolist(), outcome.from_days.tolist(), strict=True))
    stored = episodes.episodes_reaching(connection, SPIKE, from_days)
    running = {
        row.series_id: row.opened
        for row in stored
        if row.opened < from_days[row.series_id] and not row.retracted_at
    }
    spans = _spans(ids, outcome, running)
    changes = []
    for row in stored:
        key = (row.series_id, row.opened)
        if key in spans:
            wanted: dict[str, Any] = {"closed": spans.pop(key), "retracted_at": None}
        else:
            wanted = {"closed": row.closed, "retracted_at": row.retracted_at or now}
        if wanted != {"closed": row.closed, "retracted_at": row.retracted_at}:
            changes.append(wanted | {"episode": row.id})
    episodes.change_episodes(connection, changes)
    episodes.add_episodes(connection, _new_rows(connection, spans, ids, outcome, now))


def _spans(ids: Indexes, outcome: "Outcome", running: Mapping[int, int]) -> Spans:
    is_open = outcome.figures["spike_open"] > 0
    before = np.roll(is_open, 1)
    before[outcome.offsets[:-1]] = outcome.was_open
    turns = np.flatnonzero(is_open != before)
    owners = ids[np.searchsorted(outcome.offsets, turns, side="right") - 1].tolist()
    days = outcome.figures["day"][turns].astype(np.int64).tolist()

    opened = {series: running[series] for series in ids[outcome.was_open].tolist()}
    spans: Spans = dict.fromkeys(opened.items())
    for series, day, opens in zip(owners, days, is_open[turns], strict=True):
        if opens:
            opened[series] = day
        spans[series, opened[series]] = None if opens else day
    return spans


def _new_rows(
    connection: Connection, spans: Spans, ids: Indexes, outcome: "Outcome", now: datetime
) -> list[dict[str, Any]]:
    """A spike that came and went since the series was last assessed still alerts for a while."""
    if not spans:
        return []
    with_spans = np.isin(ids, [series for series, _ in spans])
    before = figures.read_latest(connection, outcome.market_ids[with_spans])
    seen_until = dict(zip(before["series_id"].tolist(), before["day"].tolist(), strict=True))
    newest = dict(zip(ids.tolist(), outcome.latest["day"].tolist(), strict=True))

    def was_missed(series: int, opened: int, closed: int | None) -> bool:
        is_recent = closed is not None and closed > newest[series] - _MISSED_DAYS
        return is_recent and opened > seen_until.get(series, np.inf)

    return [
        {
            "kind": SPIKE,
            "series_id": series,
            "opened": opened,
            "closed": closed,
            "alert_until": now + _MISSED_ALERT if was_missed(series, opened, closed) else None,
        }
        for (series, opened), closed in spans.items()
    ]

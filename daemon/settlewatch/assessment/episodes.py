"""Keep the stored spike episodes in step with the figures."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.compute import Assessed
from settlewatch.columns import Indexes
from settlewatch.days import FIRST_DAY
from settlewatch.store import episodes
from settlewatch.store.episodes import SPIKE

_MISSED_ALERT = timedelta(days=1)
_MISSED_DAYS = 31  # an episode older than this, loaded late, is history and not news

Spans = dict[tuple[int, int], int | None]
"""The closing day of each (series id, opening day)."""


def reconcile_spikes(
    connection: Connection, ids: Indexes, assessed: Assessed, now: datetime
) -> None:
    """`ids` are those of the assessed series."""
    from_days = dict(zip(ids.tolist(), assessed.scope.starts.tolist(), strict=True))
    stored = episodes.episodes_reaching(connection, SPIKE, from_days)
    running = {
        row.series_id: row.opened
        for row in stored
        if row.series_id and row.opened < from_days[row.series_id] and not row.retracted_at
    }
    spans = _spans(ids, assessed, running)
    changes = []
    for row in stored:
        key = (row.series_id or 0, row.opened)
        if key in spans:
            wanted: dict[str, Any] = {"closed": spans.pop(key), "retracted_at": None}
        else:
            wanted = {"closed": row.closed, "retracted_at": row.retracted_at or now}
        if wanted != {"closed": row.closed, "retracted_at": row.retracted_at}:
            changes.append(wanted | {"episode": row.id})
    episodes.change_episodes(connection, changes)
    episodes.add_episodes(connection, _new_rows(spans, ids, assessed, now))


def retract_spikes(connection: Connection, ids: Sequence[int], now: datetime) -> None:
    """All those of series that turn out never to have had a price."""
    if ids:
        stored = episodes.episodes_reaching(connection, SPIKE, dict.fromkeys(ids, FIRST_DAY))
        changes = [{"episode": row.id, "retracted_at": row.retracted_at or now} for row in stored]
        episodes.change_episodes(connection, changes)


def _spans(ids: Indexes, assessed: Assessed, running: Mapping[int, int]) -> Spans:
    is_open = assessed.figures.spike_open
    before = np.roll(is_open, 1)
    before[assessed.scope.offsets[:-1]] = assessed.was_open
    turns = np.flatnonzero(is_open != before)
    owners = ids[np.searchsorted(assessed.scope.offsets, turns, side="right") - 1].tolist()
    days = assessed.figures.day[turns].tolist()

    opened = {series: running[series] for series in ids[assessed.was_open].tolist()}
    spans: Spans = dict.fromkeys(opened.items())
    for series, day, opens in zip(owners, days, is_open[turns], strict=True):
        if opens:
            opened[series] = day
        spans[series, opened[series]] = None if opens else day
    return spans


def _new_rows(
    spans: Spans, ids: Indexes, assessed: Assessed, now: datetime
) -> list[dict[str, Any]]:
    """A spike that came and went since the series was last assessed still alerts for a while."""
    if not spans:
        return []
    before = assessed.scope.before
    seen = before[before.is_watched]
    seen_until = dict(zip(seen.id.tolist(), seen.last_day.tolist(), strict=True))
    newest = dict(zip(ids.tolist(), assessed.latest.day.tolist(), strict=True))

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

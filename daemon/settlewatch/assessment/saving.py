"""Store what an assessment found."""

from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.compute import Assessed
from settlewatch.assessment.doubts import publish_doubts
from settlewatch.assessment.episodes import reconcile_spikes, retract_spikes
from settlewatch.assessment.scope import Scope
from settlewatch.columns import UNKNOWN, Indexes
from settlewatch.days import FIRST_DAY
from settlewatch.evidence.doubts import Doubts
from settlewatch.figures import LatestFigures
from settlewatch.risk import FAILED
from settlewatch.series.panel import FRONT, NO_SOURCE
from settlewatch.store import figures, markets
from settlewatch.store.markets import Market, StoredSeries


def save(connection: Connection, assessed: Assessed, now: datetime) -> None:
    scope = assessed.scope
    history = scope.history
    market_ids, follows = history.market_ids[scope.series], history.track.follows[scope.series]
    ids = _with_ids(connection, scope.before.id.copy(), market_ids, follows.astype(np.int64))
    reconcile_spikes(connection, ids, assessed, now)
    erased = _without_prices(scope)
    retract_spikes(connection, erased, now)

    # On a new day, a watched series has no figures yet to replace.
    has_later = (scope.before.last_day >= scope.starts) | ~scope.before.is_watched
    starts = dict(zip(ids[has_later].tolist(), scope.starts[has_later].tolist(), strict=True))
    figures.drop_assessments(connection, starts | dict.fromkeys(erased, FIRST_DAY))
    figures.add_assessments(connection, np.repeat(ids, np.diff(scope.offsets)), assessed.figures)
    assessed.latest.series_id[:] = ids
    stale = [*ids.tolist(), *scope.gone.id.tolist()]
    figures.replace_latest(connection, stale, assessed.latest)
    publish_doubts(connection, history.ids.tolist(), assessed.doubts)


def save_failure(connection: Connection, market: Market, source_id: int = NO_SOURCE) -> None:
    """The market is left with one series that has no figures."""
    stored = markets.series_of(connection, [market.id])
    known = np.append(stored.id[stored.follows == FRONT], UNKNOWN)[:1]
    ids = _with_ids(connection, known, np.array([market.id]), np.array([FRONT]))
    figures.drop_assessments(connection, dict.fromkeys(stored.id.tolist(), FIRST_DAY))
    day = market.last_day or 0
    row = LatestFigures.unknown(
        1, series_id=ids, day=day, first_day=day, contract=0, status=FAILED, source_id=source_id
    )
    figures.replace_latest(connection, stored.id.tolist(), row)
    publish_doubts(connection, [market.id], Doubts.of(0))


def _with_ids(
    connection: Connection, ids: Indexes, market_ids: Indexes, follows: Indexes
) -> Indexes:
    """Add the series whose ids are UNKNOWN."""
    if (new := ids == UNKNOWN).any():
        ids[new] = markets.add_series(connection, market_ids[new], follows[new])
    return ids


def _without_prices(scope: Scope) -> list[int]:
    """The series whose prices were all taken back. One that is merely unwatched keeps its past."""
    gone: StoredSeries = scope.gone
    panel, ids = scope.history.panel, scope.history.ids
    erased = []
    for at, series, follows in zip(
        np.searchsorted(ids, gone.market_id), gone.id.tolist(), gone.follows, strict=True
    ):
        traded = panel.contract[panel.offsets[at] : panel.offsets[at + 1]]
        if not (len(traded) if follows == FRONT else follows in traded):
            erased.append(series)
    return erased

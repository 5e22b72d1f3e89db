"""The state of the sources and the cycles: whether data arrives, and is worked on."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.days import to_date
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.store import cycles, sources
from settlewatch.store.cycles import CycleRecord
from settlewatch.store.sources import StoredSource


@dataclass(frozen=True)
class SourceState:
    """How a source's last poll went, and how current its markets are."""

    name: str
    is_polled: bool
    """It is in the settings. Other sources only name prices that were loaded or pushed."""
    polled_at: datetime | None
    succeeded_at: datetime | None
    seconds: float | None
    error: str | None
    refused: list[str]
    """Why each file that it still offers was refused."""
    statuses: Counter[str]
    """The count by status of the watched series whose newest price is from this source."""
    newest_date: date | None


@dataclass(frozen=True)
class Pipeline:
    sources: list[SourceState]
    last_cycle: CycleRecord | None
    last_success: CycleRecord | None


def read_pipeline(context: Context, connection: Connection, watchlist: Watchlist) -> Pipeline:
    polled = {source.name.casefold() for source in context.settings.polled_sources}
    refused = defaultdict(list)
    for file in sources.refused_files(connection):
        refused[file.source_id].append(file.error)
    states = [
        _state(watchlist, row, row.name.casefold() in polled, refused[row.id])
        for row in sources.all_sources(connection)
    ]
    return Pipeline(
        [state for state in states if state.is_polled or state.statuses],
        cycles.last_cycle(connection),
        cycles.last_cycle(connection, succeeded=True),
    )


def _state(
    watchlist: Watchlist, source: StoredSource, is_polled: bool, refused: list[str]
) -> SourceState:
    own = watchlist.is_watched & (watchlist.figures.source_id == source.id)
    return SourceState(
        source.name,
        is_polled,
        source.polled_at,
        source.succeeded_at,
        source.seconds,
        source.error if is_polled else None,
        refused if is_polled else [],
        watchlist.count_statuses(own),
        to_date(watchlist.figures.day[own].max()) if own.any() else None,
    )

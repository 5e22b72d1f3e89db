"""Gather all that the report of a period says."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from sqlalchemy import Connection

from settlewatch.analysis.source_records import SourceRecord, read_source_records
from settlewatch.context import Context
from settlewatch.days import to_date, to_day
from settlewatch.errors import InvalidInput
from settlewatch.reports.period.corrections import Correction, read_corrections
from settlewatch.reports.period.days import ReviewedDay, read_days
from settlewatch.store import checks, day_totals, deliveries, review
from settlewatch.store.checks import AuditEntry, AuditFilter
from settlewatch.store.deliveries import Delivery, StateChange
from settlewatch.store.review import PastEpisode

# The calendar's very ends overflow when moved to UTC.
_EARLIEST, _LATEST = date(1000, 1, 1), date(9000, 1, 1)


class Incident(NamedTuple):
    """A delivery that was held or rejected, with its changes of state up to the period's end."""

    delivery: Delivery
    changes: list[StateChange]


class LateData(NamedTuple):
    """Markets whose settles were overdue for the same time."""

    noticed_at: datetime
    last_date: date
    ended_at: datetime | None
    """None if they were still late when the period ended."""
    markets: list[str]


@dataclass(frozen=True)
class PeriodReview:
    """What happened from `first` to `last`, in the desk's time zone. Lists are oldest first."""

    first: date
    last: date
    made_at: datetime
    days: list[ReviewedDay]
    corrections: list[Correction]
    incidents: list[Incident]
    late: list[LateData]
    episodes: list[PastEpisode]
    sources: list[SourceRecord]
    trail: list[AuditEntry]

    @property
    def unsigned_days(self) -> list[ReviewedDay]:
        return [day for day in self.days if day.signature is None]

    @property
    def actions(self) -> dict[str, Counter[str]]:
        """How often each person did each thing that the trail records."""
        counts = defaultdict[str, Counter[str]](Counter)
        for entry in self.trail:
            counts[entry.action][entry.actor] += 1
        return dict(sorted(counts.items()))


def read_review(context: Context, first: date, last: date) -> PeriodReview:
    if first > last:
        raise InvalidInput(f"the period ends on {last}, before it begins on {first}")
    begin, end = (min(max(day, _EARLIEST), _LATEST) for day in (first, last))
    since, until = (
        datetime.combine(day, time.min, context.settings.zone)
        for day in (begin, end + timedelta(1))
    )
    days = to_day(begin), to_day(end)
    with context.store.read() as connection:
        trail = checks.audit_entries(connection, AuditFilter(since=since, until=until))[::-1]
        return PeriodReview(
            first=first,
            last=last,
            made_at=context.local_now(),
            days=read_days(context, connection, *days),
            corrections=read_corrections(context, connection, trail),
            incidents=_incidents(connection, since, until),
            late=_late_data(day_totals.spells_during(connection, since, until), until),
            episodes=review.episodes_opened(connection, *days),
            sources=read_source_records(connection, context.settings, *days),
            trail=trail,
        )


def _incidents(connection: Connection, since: datetime, until: datetime) -> list[Incident]:
    """A delivery that was held earlier counts too, until somebody decides on it."""
    still_held = [
        each for each in deliveries.held_deliveries(connection) if each.arrived_at < until
    ]
    return [
        Incident(each, [c for c in deliveries.state_changes(connection, each.id) if c.at < until])
        for each in sorted({*still_held, *deliveries.incidents(connection, since, until)})
    ]


def _late_data(spells: Sequence[day_totals.LateSpell], until: datetime) -> list[LateData]:
    groups = defaultdict(list)
    for spell in spells:
        ended_at = spell.ended_at if spell.ended_at and spell.ended_at < until else None
        groups[spell.noticed_at, to_date(spell.last_day), ended_at].append(spell.market)
    late = [LateData(*key, sorted(names)) for key, names in groups.items()]
    return sorted(late, key=lambda each: (each.noticed_at, each.markets[0]))

"""Each working day of a period: its signature, its totals and its verified share."""

from dataclasses import dataclass
from datetime import date, datetime, time

import numpy as np
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import NO_CONTRACT
from settlewatch.days import to_date, to_day
from settlewatch.portfolio.holdings import EQUAL_RISK_UNIT
from settlewatch.reports.period.marks import Coverage, read_coverage
from settlewatch.store import checks, day_totals, review, versions
from settlewatch.store.checks import AuditEntry
from settlewatch.store.day_totals import DayTotals
from settlewatch.store.versions import PastPositions


@dataclass(frozen=True)
class ReviewedDay:
    """A working day as it stood at its last signature, or else at its end."""

    date: date
    has_list: bool
    signature: AuditEntry | None
    totals: DayTotals | None = None
    """This and the rest are unknown for a day with no list, or from before they were recorded."""
    unit: str | None = None
    coverage: Coverage | None = None


def read_days(context: Context, connection: Connection, first: int, last: int) -> list[ReviewedDay]:
    """Read the days that had a list or should have had one, from the first list up to today."""
    listed, began = review.list_days(connection, first, last), review.first_list_day(connection)
    if began is None:
        return []
    now, plan = context.local_now(), context.settings.plan
    due = range(max(first, began), min(last, to_day(now.date()) - (now.time() < plan.issue_at)) + 1)
    days = sorted(listed | {day for day in due if plan.is_working_day(to_date(day))})
    recorded = day_totals.totals_of_days(connection, first, last)
    used = [totals.position_version for totals in recorded.values()] or [0]
    positions = versions.read_positions(connection, min(used), max(used))
    return [
        _day(context, connection, day, recorded.get(day), positions)
        if day in listed
        else ReviewedDay(to_date(day), False, None)
        for day in days
    ]


def _day(
    context: Context,
    connection: Connection,
    day: int,
    totals: DayTotals | None,
    positions: PastPositions,
) -> ReviewedDay:
    signature = next(reversed(checks.sign_offs(connection, day)), None)
    if totals is None:
        return ReviewedDay(to_date(day), True, signature)
    end = max(datetime.combine(to_date(day), time.max, context.settings.zone), totals.at)
    moment, unit = signature.at if signature else end, day_totals.unit_of(connection, totals)
    is_equal_risk = unit == EQUAL_RISK_UNIT
    held = (
        _every_market(connection)
        if is_equal_risk
        else positions.of_version(totals.position_version)
    )
    coverage = read_coverage(context, connection, totals, held, moment, is_equal_risk=is_equal_risk)
    return ReviewedDay(to_date(day), True, signature, totals, unit, coverage)


def _every_market(connection: Connection) -> PastPositions:
    ids = np.arange(1, review.last_market_id(connection) + 1)
    return PastPositions.unknown(len(ids), market=ids, contract=NO_CONTRACT)

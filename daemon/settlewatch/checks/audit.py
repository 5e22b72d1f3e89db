"""Write an entry about a price into the audit trail, and read the trail as rows."""

from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import contract_label
from settlewatch.days import to_date, to_day
from settlewatch.prices.lookup import find_market
from settlewatch.signatures import Signature
from settlewatch.store import checks
from settlewatch.store.checks import AuditEntry, AuditFilter, PriceKey
from settlewatch.store.database import raise_version

# The calendar's very ends overflow when moved to UTC.
_EARLIEST, _LATEST = date(2, 1, 1), date(9998, 1, 1)


@dataclass(frozen=True)
class DateRange:
    """The dates from `first` to `last`, both included. None leaves that end open."""

    first: date | None = None
    last: date | None = None


ALL_DATES = DateRange()


class AuditRow(TypedDict):
    """An entry of the trail as the page, the API and `audit` show it."""

    id: int
    at: datetime
    by: str
    action: str
    market: str | None
    contract: str | None
    date: date | None
    old_value: float | None
    new_value: float | None
    note: str | None
    check_id: int | None
    check_state: str | None


def audit_rows(
    context: Context,
    market: str | None = None,
    recorded: DateRange = ALL_DATES,
    traded: DateRange = ALL_DATES,
    *,
    before_id: int | None = None,
    limit: int | None = None,
) -> list[AuditRow]:
    """Read the trail, newest first, by the local day of recording or by the price's trade date."""
    zone = context.settings.zone
    with context.store.read() as connection:
        wanted = AuditFilter(
            market_id=None if market is None else find_market(connection, market).id,
            since=_moment(recorded.first, time.min, zone),
            until=_moment(recorded.last, time.max, zone),
            first_day=None if traded.first is None else to_day(traded.first),
            last_day=None if traded.last is None else to_day(traded.last),
            before_id=before_id,
        )
        return [_row(entry, zone) for entry in checks.audit_entries(connection, wanted, limit)]


def write_audit(
    context: Context,
    connection: Connection,
    signature: Signature,
    action: str,
    price: PriceKey,
    **values: Any,
) -> None:
    """Add an entry about one price. `values` are its old and new value and its check's id."""
    details = price._asdict() | values | {"note": signature.note}
    checks.add_audit_entry(connection, context.clock(), signature.by, action, **details)
    raise_version(connection)


def _moment(day: date | None, at: time, zone: ZoneInfo) -> datetime | None:
    return datetime.combine(min(max(day, _EARLIEST), _LATEST), at, zone) if day else None


def _row(entry: AuditEntry, zone: ZoneInfo) -> AuditRow:
    return {
        "id": entry.id,
        "at": entry.at.astimezone(zone),
        "by": entry.actor,
        "action": entry.action,
        "market": entry.market,
        "contract": contract_label(entry.contract or 0),
        "date": None if entry.day is None else to_date(entry.day),
        "old_value": entry.old_value,
        "new_value": entry.new_value,
        "note": entry.note,
        "check_id": entry.check_id,
        "check_state": entry.check_state,
    }

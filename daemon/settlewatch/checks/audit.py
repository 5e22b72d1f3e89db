"""The audit trail: writing an entry about a price, and reading entries as rows."""

from datetime import date, datetime, time
from typing import Any

from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.contracts import contract_label
from settlewatch.days import to_date
from settlewatch.prices.lookup import find_market
from settlewatch.signatures import Signature
from settlewatch.store import checks
from settlewatch.store.database import raise_version

# The calendar's very ends overflow when moved to UTC.
_EARLIEST, _LATEST = date(2, 1, 1), date(9998, 1, 1)


def audit_rows(
    context: Context,
    market: str | None = None,
    first: date | None = None,
    last: date | None = None,
    *,
    before_id: int | None = None,
    limit: int | None = None,
) -> list[dict[str, Any]]:
    """Newest first. `first` and `last` are days at the desk on which something was recorded."""
    zone = context.settings.zone
    with context.store.read() as connection:
        entries = checks.audit_entries(
            connection,
            market_id=None if market is None else find_market(connection, market).id,
            since=None
            if first is None
            else datetime.combine(max(first, _EARLIEST), time.min, zone),
            until=None if last is None else datetime.combine(min(last, _LATEST), time.max, zone),
            before_id=before_id,
            limit=limit,
        )
    return [
        {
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
        for entry in entries
    ]


def write_audit(
    context: Context,
    connection: Connection,
    signature: Signature,
    action: str,
    price: Any,
    **values: Any,
) -> None:
    """`price` is a check or an item."""
    about = {name: getattr(price, name) for name in ("market_id", "contract", "day")}
    checks.add_audit_entry(
        connection, context.clock(), signature.by, action, note=signature.note, **about, **values
    )
    raise_version(connection)

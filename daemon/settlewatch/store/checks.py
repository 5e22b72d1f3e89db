"""Analysts' checks, and the append-only trail of what they did."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Integer, Table, cast, func, insert, select, update

from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.store.bulk import Records, among, read_records
from settlewatch.store.tables.checks import audit, checks
from settlewatch.store.tables.figures import markets

ACTIVE, PROPOSED, REJECTED, WITHDRAWN = "active", "proposed", "rejected", "withdrawn"
CONFIRMED, CORRECTED, APPROVED, DEFERRED = "confirmed", "corrected", "approved", "deferred"
SIGNED_OFF = "signed off"

_ACTIVATING = (CONFIRMED, CORRECTED, APPROVED)
_DECISIONS = (*_ACTIVATING, PROPOSED, REJECTED, WITHDRAWN, DEFERRED)


class PriceKey(NamedTuple):
    """One contract of one market on one trade date."""

    market_id: int
    contract: int
    day: int


class Check(NamedTuple):
    """A person's confirmation or correction of one price. A value of None is a missing settle."""

    id: int
    market_id: int
    contract: int
    day: int
    settle: float | None
    """The value that the person vouches for."""
    vendor_settle: float | None
    """The sources' value at that time."""
    corrects: bool
    state: str
    made_by: str
    made_at: datetime
    note: str | None
    source_id: int | None
    item_id: int | None
    market: str

    @property
    def key(self) -> PriceKey:
        return PriceKey(self.market_id, self.contract, self.day)


class AuditEntry(NamedTuple):
    """One line of the audit trail, with the present state of the check that it is about."""

    id: int
    at: datetime
    actor: str
    action: str
    market_id: int | None
    contract: int | None
    day: int | None
    """A trade date, or for a sign-off the list's working day."""
    old_value: float | None
    new_value: float | None
    note: str | None
    check_id: int | None
    market: str | None
    check_state: str | None


class AuditFilter(NamedTuple):
    """Which entries of the trail to read. None leaves a field free."""

    market_id: int | None = None
    since: datetime | None = None
    until: datetime | None = None
    first_day: int | None = None
    last_day: int | None = None
    before_id: int | None = None


_CHECKS = select(checks, markets.c.name).join(markets).order_by(checks.c.id)
_ENTRIES = select(audit, markets.c.name, checks.c.state).select_from(
    audit.outerjoin(markets).outerjoin(checks, audit.c.check_id == checks.c.id)
)


def active_checks(
    connection: Connection,
    market_ids: Iterable[int],
    as_of: datetime | None = None,
    *,
    first_day: int = FIRST_DAY,
    last_day: int = LAST_DAY,
) -> Records:
    """Read the checks that count now, or that counted at the time `as_of`, oldest first."""
    if as_of is None:
        # Wrapped, so that SQLite seeks by market and does not walk the index of all active checks.
        counts = func.lower(checks.c.state) == ACTIVE
    else:
        counts = _was_recorded(_ACTIVATING, as_of) & ~_was_recorded([WITHDRAWN], as_of)
    query = select(
        checks.c.market_id, checks.c.day, checks.c.contract, checks.c.settle,
        checks.c.vendor_settle, cast(checks.c.corrects, Integer).label("corrects"),
    ).where(among(connection, checks.c.market_id, market_ids), counts)  # fmt: skip
    query = query.where(checks.c.day.between(first_day, last_day))
    return read_records(connection, query.order_by(checks.c.id))


def checks_of_prices(
    connection: Connection, keys: Collection[PriceKey]
) -> dict[PriceKey, list[Check]]:
    """Read each price's checks in any state, oldest first."""
    found: dict[PriceKey, list[Check]] = {key: [] for key in keys}
    for check in _checks(connection, _is_near(connection, checks, keys)):
        if check.key in found:
            found[check.key].append(check)
    return found


def proposed_checks(connection: Connection) -> list[Check]:
    return _checks(connection, checks.c.state == PROPOSED)


def find_check(connection: Connection, check_id: int) -> Check | None:
    return next(iter(_checks(connection, checks.c.id == check_id)), None)


def add_check(connection: Connection, **values: Any) -> Check:
    added: Any = connection.execute(insert(checks).values(**values)).inserted_primary_key
    return _checks(connection, checks.c.id == added.id)[0]


def set_check_state(connection: Connection, check_id: int, state: str) -> None:
    """The caller adds the audit entry, from which `active_checks` knows the past states."""
    connection.execute(update(checks).where(checks.c.id == check_id).values(state=state))


def add_audit_entry(
    connection: Connection, at: datetime, actor: str, action: str, **details: Any
) -> None:
    connection.execute(insert(audit).values(at=at, actor=actor, action=action, **details))


def audit_entries(
    connection: Connection, wanted: AuditFilter | None = None, limit: int | None = None
) -> list[AuditEntry]:
    """Read the trail, newest first."""
    query, wanted = _ENTRIES.order_by(audit.c.id.desc()).limit(limit), wanted or AuditFilter()
    if wanted.market_id is not None:
        query = query.where(audit.c.market_id == wanted.market_id)
    if wanted.since is not None:
        query = query.where(audit.c.at >= wanted.since)
    if wanted.until is not None:
        query = query.where(audit.c.at < wanted.until)
    if wanted.first_day is not None:
        query = query.where(audit.c.day >= wanted.first_day, audit.c.market_id.is_not(None))
    if wanted.last_day is not None:
        query = query.where(audit.c.day <= wanted.last_day, audit.c.market_id.is_not(None))
    if wanted.before_id is not None:
        query = query.where(audit.c.id < wanted.before_id)
    return list(map(AuditEntry._make, connection.execute(query)))


def decisions_on_prices(
    connection: Connection, keys: Collection[PriceKey]
) -> dict[PriceKey, list[AuditEntry]]:
    """Read what analysts have recorded about each price, oldest first."""
    query = _ENTRIES.where(_is_near(connection, audit, keys), audit.c.action.in_(_DECISIONS))
    found: dict[PriceKey, list[AuditEntry]] = {key: [] for key in keys}
    for row in connection.execute(query.order_by(audit.c.id)):
        if (key := PriceKey(row.market_id, row.contract, row.day)) in found:
            found[key].append(AuditEntry._make(row))
    return found


def sign_offs(connection: Connection, plan_day: int) -> list[AuditEntry]:
    """Read every signature that a working day's list has had, oldest first."""
    own = audit.c.market_id.is_(None), audit.c.day == plan_day, audit.c.action == SIGNED_OFF
    rows = connection.execute(_ENTRIES.where(*own).order_by(audit.c.id))
    return list(map(AuditEntry._make, rows))


def _checks(connection: Connection, condition: ColumnElement[bool]) -> list[Check]:
    return list(map(Check._make, connection.execute(_CHECKS.where(condition))))


def _is_near(
    connection: Connection, table: Table, keys: Collection[PriceKey]
) -> ColumnElement[bool]:
    """Select by the index on market and day, which also lets a few other prices through."""
    market_ids, days = {key.market_id for key in keys}, {key.day for key in keys}
    return among(connection, table.c.market_id, market_ids) & among(connection, table.c.day, days)


def _was_recorded(actions: Collection[str], by: datetime) -> ColumnElement[bool]:
    own = audit.c.check_id == checks.c.id, audit.c.action.in_(actions), audit.c.at <= by
    return select(audit.c.id).where(*own).exists()

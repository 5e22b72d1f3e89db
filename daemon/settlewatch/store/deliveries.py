"""Deliveries, their origins, and every change of their state."""

import zlib
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, func, insert, or_, select, update

from settlewatch.columns import Indexes
from settlewatch.store.bulk import among
from settlewatch.store.tables.checks import audit
from settlewatch.store.tables.prices import deliveries, delivery_changes
from settlewatch.store.tables.state import sources

State = Literal["accepted", "held", "rejected"]
ACCEPTED: Literal["accepted"] = "accepted"
HELD: Literal["held"] = "held"
REJECTED: Literal["rejected"] = "rejected"


class Delivery(NamedTuple):
    """One file, reply, query result or push, or a faulty part that was split off from one."""

    id: int
    source: str
    file: str
    arrived_at: datetime
    prices: int
    state: State
    reason: str | None
    """Why it was kept out of force on arrival, as a sentence."""
    fault: str | None
    """The same in a word."""
    factor: float | None
    part_of: int | None
    first_day: int | None
    last_day: int | None
    proposed_state: State | None
    proposed_by: str | None
    source_id: int
    digest: str
    is_questioned: bool
    """It is in force in spite of its fault, and nobody has decided on it yet."""


class Origin(NamedTuple):
    """What a stored value points to: its delivery, and whether it is final and a settle."""

    id: int
    number: int
    """The delivery's id, which is that of its first origin."""
    final: bool
    is_settle: bool
    first_day: int | None
    last_day: int | None
    markets: bytes | None
    repeats: bytes | None
    expiries: bytes | None
    awaited: bytes | None


class StateChange(NamedTuple):
    delivery_id: int
    at: datetime
    state: State
    actor: str
    note: str | None
    cause_id: int | None


_IS_QUESTIONED = deliveries.c.state.not_in((HELD, REJECTED)) & deliveries.c.awaited.is_not(None)
_RENAMED: dict[str, Any] = {
    "source": sources.c.name,
    "prices": deliveries.c.price_count,
    "is_questioned": _IS_QUESTIONED,
}
_DELIVERIES = (
    select(*(_RENAMED[n] if n in _RENAMED else deliveries.c[n] for n in Delivery._fields))
    .join_from(deliveries, sources)
    .where(deliveries.c.id == deliveries.c.number)
)
_ORIGINS = select(*(deliveries.c[name] for name in Origin._fields)).order_by(deliveries.c.id)


def pack(numbers: Indexes) -> bytes:
    """Compress a list of integers. Sorted keys differ by much the same steps, and shrink most."""
    if not len(numbers):
        return b""
    return zlib.compress(np.diff(numbers, prepend=0).astype("<i8").tobytes(), 1)


def unpack(data: bytes | None) -> Indexes:
    return np.frombuffer(zlib.decompress(data) if data else b"", "<i8").cumsum()


def add_origins(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        connection.execute(insert(deliveries), rows)


def last_origin(connection: Connection) -> int:
    return connection.execute(select(func.max(deliveries.c.id))).scalar() or 0


def change_origin(connection: Connection, origin_id: int, **values: Any) -> None:
    connection.execute(update(deliveries).where(deliveries.c.id == origin_id).values(**values))


def change_delivery(connection: Connection, delivery_id: int, **values: Any) -> None:
    query = update(deliveries).where(deliveries.c.number == delivery_id)
    connection.execute(query.values(**values))


def set_state(connection: Connection, change: StateChange) -> None:
    """Change a delivery's state, which ends any proposal about it, and any question."""
    values: dict[str, Any] = {"state": change.state, "proposed_state": None, "proposed_by": None}
    if change.state == ACCEPTED:
        values["awaited"] = None
    change_delivery(connection, change.delivery_id, **values)
    connection.execute(insert(delivery_changes).values(change._asdict()))


def add_audit_entries(connection: Connection, entries: Sequence[dict[str, Any]]) -> None:
    if entries:
        connection.execute(insert(audit), entries)


def state_changes(connection: Connection, delivery_id: int) -> list[StateChange]:
    """Oldest first."""
    query = select(*(delivery_changes.c[name] for name in StateChange._fields))
    query = query.where(delivery_changes.c.delivery_id == delivery_id)
    return list(map(StateChange._make, connection.execute(query.order_by(delivery_changes.c.id))))


def find_delivery(connection: Connection, delivery_id: int) -> Delivery | None:
    return next(iter(_deliveries(connection, deliveries.c.id == delivery_id)), None)


def newest_deliveries(
    connection: Connection,
    *,
    state: str | None = None,
    source: str | None = None,
    before_id: int | None = None,
    limit: int | None = None,
) -> list[Delivery]:
    """Newest first."""
    query = _DELIVERIES.order_by(deliveries.c.id.desc()).limit(limit)
    if state is not None:
        query = query.where(deliveries.c.state == state)
    if source is not None:
        query = query.where(sources.c.name == source)
    if before_id is not None:
        query = query.where(deliveries.c.id < before_id)
    return list(map(Delivery._make, connection.execute(query)))


def held_deliveries(connection: Connection) -> list[Delivery]:
    """Oldest first."""
    return _deliveries(connection, deliveries.c.state == HELD)


def undecided_deliveries(connection: Connection) -> list[Delivery]:
    """The open incidents, oldest first: those held, and those in force but questioned."""
    questioned = _deliveries(connection, deliveries.c.fault == "shifted", _IS_QUESTIONED)
    return sorted(held_deliveries(connection) + questioned)


def incidents(connection: Connection, since: datetime, until: datetime) -> list[Delivery]:
    """The deliveries whose state changed in this time, on arrival or later, oldest first."""
    ids = select(delivery_changes.c.delivery_id).where(delivery_changes.c.at.between(since, until))
    return _deliveries(connection, deliveries.c.id.in_(ids))


def parts_of(connection: Connection, delivery_id: int) -> list[Delivery]:
    return _deliveries(connection, deliveries.c.part_of == delivery_id)


def with_digests(connection: Connection, source_id: int, digests: Iterable[str]) -> list[Delivery]:
    """The source's deliveries that said these things, oldest first."""
    wanted = among(connection, deliveries.c.digest, digests)
    return _deliveries(connection, deliveries.c.source_id == source_id, wanted)


def with_origins(connection: Connection, origin_ids: Iterable[int]) -> list[Delivery]:
    origin = deliveries.alias()
    numbers = select(origin.c.number).where(among(connection, origin.c.id, origin_ids))
    return _deliveries(connection, deliveries.c.id.in_(numbers))


def kept_out(
    connection: Connection, source_id: int, first_day: int, last_day: int
) -> list[Delivery]:
    """The source's deliveries for these days that had a fault and have not been accepted."""
    return _deliveries(
        connection,
        deliveries.c.state.in_((HELD, REJECTED)),
        deliveries.c.source_id == source_id,
        deliveries.c.fault.is_not(None),
        _overlaps(first_day, last_day),
    )


def last_digests(connection: Connection, source_id: int, files: Iterable[str]) -> dict[str, str]:
    """What each of these files held when it last came from this source."""
    newest = (
        select(func.max(deliveries.c.id))
        .where(deliveries.c.source_id == source_id, among(connection, deliveries.c.file, files))
        .group_by(deliveries.c.file)
    )
    query = select(deliveries.c.file, deliveries.c.digest).where(deliveries.c.id.in_(newest))
    return {row.file: row.digest for row in connection.execute(query)}


def origins_of(connection: Connection, delivery_id: int) -> list[Origin]:
    query = _ORIGINS.where(deliveries.c.number == delivery_id)
    return list(map(Origin._make, connection.execute(query)))


def later_repeaters(
    connection: Connection, delivery: Delivery, first_day: int, last_day: int
) -> list[Origin]:
    """The same source's later accepted origins that may repeat a price of these days."""
    return _later(
        connection,
        delivery,
        deliveries.c.source_id == delivery.source_id,
        func.length(deliveries.c.repeats) > 0,
        _overlaps(first_day, last_day),
    )


def later_with_expiries(connection: Connection, delivery: Delivery) -> list[Origin]:
    return _later(connection, delivery, func.length(deliveries.c.expiries) > 0)


def undescribed_since(connection: Connection, delivery: Delivery) -> list[Delivery]:
    """This and the source's later deliveries, where an older release did not note their repeats."""
    return _deliveries(
        connection,
        deliveries.c.id >= delivery.id,
        deliveries.c.source_id == delivery.source_id,
        deliveries.c.repeats.is_(None),
    )


def excluded_origins(connection: Connection, as_of: datetime | None = None) -> list[int]:
    """The origins that supply no prices now, or that did not at an earlier time."""
    query = select(deliveries.c.id)
    if as_of is None:
        query = query.where(deliveries.c.state.in_((HELD, REJECTED)))
    else:
        changes = delivery_changes.c
        newest = select(func.max(changes.id)).where(changes.at <= as_of)
        out = select(changes.delivery_id).where(
            changes.id.in_(newest.group_by(changes.delivery_id)), changes.state != ACCEPTED
        )
        query = query.where(or_(deliveries.c.arrived_at > as_of, deliveries.c.number.in_(out)))
    return list(connection.execute(query).scalars())


def _overlaps(first_day: int, last_day: int) -> ColumnElement[bool]:
    return (deliveries.c.first_day <= last_day) & (deliveries.c.last_day >= first_day)


def _deliveries(connection: Connection, *conditions: ColumnElement[bool]) -> list[Delivery]:
    query: Select[*tuple[Any, ...]] = _DELIVERIES.where(*conditions).order_by(deliveries.c.id)
    return list(map(Delivery._make, connection.execute(query)))


def _later(
    connection: Connection, delivery: Delivery, *conditions: ColumnElement[bool]
) -> list[Origin]:
    # The bound on the id lets the database skip all older rows.
    later = deliveries.c.id > delivery.id, deliveries.c.number != delivery.id
    query = _ORIGINS.where(*later, deliveries.c.state.not_in((HELD, REJECTED)), *conditions)
    return list(map(Origin._make, connection.execute(query)))

"""Audit entries about deliveries, and about the prices in force that they change."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Codes, Columns, Floats, Indexes
from settlewatch.days import to_date
from settlewatch.prices.in_force import Prices
from settlewatch.prices.keys import look_up
from settlewatch.prices.values import Values
from settlewatch.series.runs import first_of_each
from settlewatch.store import checks, deliveries
from settlewatch.store.deliveries import Delivery, StateChange

PROGRAM = "settlewatch"
"""The name under which what nobody decided is recorded."""

# More changes than this in one market are summed up in one entry.
_MOST_ENTRIES = 30


@dataclass(frozen=True)
class PriceChanges(Columns):
    """Changes to prices in force, sorted by price. NaN means that there is no price."""

    market: Indexes
    day: Codes
    contract: Codes
    old: Floats
    new: Floats
    origin: Indexes


def changes_between(before: Prices, after: Prices, causes: Values) -> PriceChanges:
    """What changed among the prices of `causes`, which has each price once."""
    old, new = (look_up(each.key, each.settle, causes.key, np.nan) for each in (before, after))
    changes = PriceChanges(causes.market, causes.day, causes.contract, old, new, causes.origin)
    return changes[np.flatnonzero((old != new) & ~(np.isnan(old) & np.isnan(new)))]


def note_changes(
    connection: Connection,
    changes: PriceChanges,
    at: datetime,
    actor: str,
    action: str,
    note_for: Callable[[int], str],
) -> None:
    """Put the changes into their markets' trails. `note_for` describes a change's origin."""
    rows = list(zip(*(column.tolist() for column in changes.by_name().values()), strict=True))
    blank = dict.fromkeys(("contract", "day", "old_value", "new_value"))
    entries: list[dict[str, Any]] = []
    for begin, end in pairwise([*first_of_each(changes.market).tolist(), len(rows)]):
        common = {"at": at, "actor": actor, "action": action, "market_id": rows[begin][0]}
        if end - begin > _MOST_ENTRIES:
            first, last = (to_date(changes.day[row]) for row in (begin, end - 1))
            note = f"{note_for(rows[begin][-1])}: {end - begin:,} prices from {first} to {last}"
            entries.append(common | blank | {"note": note})
            continue
        for _, day, contract, old, new, origin in rows[begin:end]:
            values = {"old_value": _or_none(old), "new_value": _or_none(new)}
            entries.append(
                common | values | {"contract": contract, "day": day, "note": note_for(origin)}
            )
    deliveries.add_audit_entries(connection, entries)


def set_state(connection: Connection, delivery: Delivery, change: StateChange) -> None:
    """Record a delivery's new state, with its entry in the trail."""
    deliveries.set_state(connection, change)
    note_decision(connection, delivery, change.at, change.actor, change.state, change.note)


def note_decision(
    connection: Connection, delivery: Delivery, at: datetime, by: str, verb: str, note: str | None
) -> None:
    text = title(delivery.id, delivery.file, delivery.source) + (f": {note}" if note else "")
    checks.add_audit_entry(connection, at, by, f"{verb} delivery", note=text)


def title(delivery_id: int | None, file: str, source: str) -> str:
    return f"Delivery {delivery_id}, {file} from {source}"


def _or_none(value: float) -> float | None:
    return None if value != value else value

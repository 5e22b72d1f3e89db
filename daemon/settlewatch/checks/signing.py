"""Sign a day's list off, and tell whether a signature still covers it."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date

from sqlalchemy import Connection

from settlewatch.checks.open_matters import find_open_matters
from settlewatch.context import Context
from settlewatch.days import to_date, to_day
from settlewatch.errors import Conflict, NeedsConfirmation, NotFound
from settlewatch.plan import items
from settlewatch.plan.items import ItemState
from settlewatch.signatures import Signature
from settlewatch.snapshots.days import record_signed_day
from settlewatch.store import checks, plans
from settlewatch.store.checks import PROPOSED, SIGNED_OFF, AuditEntry
from settlewatch.store.database import raise_version

LEFT_OPEN = "left open"


def sign_off(context: Context, day: date | None, signature: Signature) -> date:
    """Declare a day's list finished, by default the current one, and return its day.

    No item may be open. If trouble is open beside the list, the signature needs a note.
    """
    with context.store.write() as connection:
        plan = plans.find_plan(connection, None if day is None else to_day(day))
        if plan is None:
            raise NotFound(f"there is no list for {day}" if day else "no list has been issued yet")
        is_past = plan != plans.find_plan(connection)
        states = items.list_states(connection, context.settings, plan.day, is_past=is_past)
        signed = covering_signature(checks.sign_offs(connection, plan.day), states, is_past=is_past)
        if signed and not signature.is_by(signed.actor):
            raise Conflict(f"{signed.actor} has signed this list off already.")
        if not signed:
            _require_finished(states)
            still_open = ""
            if not is_past:
                still_open = find_open_matters(context, connection, states).summary
                record_signed_day(context, connection, plan.day)
            _record(context, connection, plan.day, still_open, signature)
    return to_date(plan.day)


def covering_signature(
    signatures: Sequence[AuditEntry], states: Collection[ItemState], *, is_past: bool
) -> AuditEntry | None:
    """Return the last signature, unless the current list has changed since and needs another."""
    if not signatures:
        return None
    last = signatures[-1]
    return last if is_past or not any(has_changed(state, last) for state in states) else None


def has_changed(state: ItemState, signature: AuditEntry) -> bool:
    """Tell whether an item has opened, or has been worked on, since the list was signed."""
    is_undone = state.state in (items.OPEN, items.REVISED)
    return is_undone or state.price.last_decision_id > signature.id


def _require_finished(states: Collection[ItemState]) -> None:
    counts = Counter(state.state for state in states)
    if counts[PROPOSED]:
        raise Conflict("A correction on the list still waits for approval.")
    if waiting := counts[items.OPEN]:
        raise Conflict(f"The list still has {waiting} open. Check or defer each first.")


def _record(
    context: Context, connection: Connection, day: int, still_open: str, signature: Signature
) -> None:
    now = context.clock()
    if still_open and not signature.note:
        raise NeedsConfirmation(
            f"Still open: {still_open}. To sign off all the same, say why in a note."
        )
    if still_open:
        checks.add_audit_entry(connection, now, signature.by, LEFT_OPEN, day=day, note=still_open)
    checks.add_audit_entry(connection, now, signature.by, SIGNED_OFF, day=day, note=signature.note)
    raise_version(connection)

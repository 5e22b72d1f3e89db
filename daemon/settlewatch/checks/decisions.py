"""What else an analyst can record: approving, rejecting, withdrawing, deferring and signing off."""

from collections import Counter
from datetime import date
from typing import Any

from sqlalchemy import Connection

from settlewatch.checks.audit import write_audit
from settlewatch.checks.refresh import put_in_force, reassess, reopen_from
from settlewatch.checks.verdicts import Verdict, repeat_of, verdict_of
from settlewatch.context import Context
from settlewatch.contracts import contract_label
from settlewatch.days import FIRST_DAY, to_date, to_day
from settlewatch.errors import Conflict, InvalidInput, NotFound
from settlewatch.plan import items
from settlewatch.prices.quotes import Quote, quotes_on
from settlewatch.signatures import Signature
from settlewatch.store import checks, plans
from settlewatch.store.database import raise_version
from settlewatch.store.markets import AnyRow
from settlewatch.store.tables.columns import LARGEST_ID
from settlewatch.wording import price_text


def proposal_rows(context: Context) -> list[dict[str, Any]]:
    """The corrections that wait for a second person, oldest first."""
    with context.store.read() as connection:
        proposed = checks.proposed_checks(connection)
    return [
        {
            "market": check.market,
            "contract": contract_label(check.contract),
            "date": to_date(check.day),
            "check_id": check.id,
            "old_value": check.vendor_settle,
            "new_value": check.settle,
            "by": check.made_by,
            "at": check.made_at.astimezone(context.settings.zone),
            "note": check.note,
        }
        for check in proposed
    ]


def approve(context: Context, check_id: int, signature: Signature) -> Verdict:
    """Put a proposed correction in force."""
    with context.store.write() as connection:
        check = _check(connection, check_id)
        if check.state == "active":
            return repeat_of(check, "approved")
        _require_state(check, "proposed")
        if signature.is_by(check.made_by):
            raise Conflict("A correction must be approved by someone other than its author.")
        vendor = _settle(context, connection, check, corrected=False)
        if vendor not in (check.vendor_settle, check.settle):
            raise Conflict(
                f"The source changed this price to {price_text(vendor)} after the correction was"
                " proposed. Reject it and look again. Nothing was recorded."
            )
        verdict = _decide(context, connection, check, "active", "approved", signature)
        put_in_force(context, connection, check)
        if check.item_id is not None:
            plans.change_item(connection, check.item_id, approved_by=signature.by)
    reassess(context, check.market_id)
    return verdict


def reject(context: Context, check_id: int, signature: Signature) -> Verdict:
    """Turn a proposed correction down. Its item opens again."""
    with context.store.write() as connection:
        check = _check(connection, check_id)
        if check.state == "rejected":
            return repeat_of(check, "rejected")
        _require_state(check, "proposed")
        items.reopen(connection, check)
        return _decide(context, connection, check, "rejected", "rejected", signature)


def withdraw(context: Context, check_id: int, signature: Signature) -> Verdict:
    """Undo a confirmation or a correction, by a new entry in the trail."""
    with context.store.write() as connection:
        check = _check(connection, check_id)
        if check.state == "withdrawn":
            return repeat_of(check, "withdrawn")
        _require_state(check, *checks.STANDING)
        # Undoing a correction changes the price too, so it must not be one person's work either.
        needs_second = context.settings.checks.second_approval and check.corrects
        if needs_second and check.state == "active" and signature.is_by(check.made_by):
            raise Conflict("An approved correction must be withdrawn by someone else.")
        verdict = _decide(context, connection, check, "withdrawn", "withdrawn", signature)
        items.reopen(connection, check)
        # Without a supplied settle a whole date may be gone, and with it the series' newest.
        reopen_from(
            connection, check.market_id, FIRST_DAY if check.vendor_settle is None else check.day
        )
    reassess(context, check.market_id)
    return verdict


ON_A_CHECK = {"approve": approve, "reject": reject, "withdraw": withdraw}


def defer(context: Context, item_id: int, signature: Signature) -> None:
    """Set an item aside for today. It comes back tomorrow if it still matters."""
    if not signature.note:
        raise InvalidInput("say in a note why the item is deferred")
    with context.store.write() as connection:
        item = items.require_item(connection, item_id)
        if item.state == items.DEFERRED and signature.is_by(item.done_by):
            return
        if item.state != items.OPEN:
            who = f" by {item.done_by}" if item.done_by else ""
            raise Conflict(f"This item is already {item.state}{who}. Nothing was recorded.")
        done = {"done_by": signature.by, "done_at": context.clock(), "note": signature.note}
        plans.change_item(connection, item_id, state=items.DEFERRED, **done)
        write_audit(context, connection, signature, "deferred", item, old_value=item.settle)


def sign_off(context: Context, day: date | None, signature: Signature) -> date:
    """Declare a day's list finished, by default the newest. No item may be open."""
    with context.store.write() as connection:
        plan = plans.find_plan(connection, None if day is None else to_day(day))
        if plan is None:
            raise NotFound(f"there is no list for {day}" if day else "no list has been issued yet")
        if plan.signed_by and not signature.is_by(plan.signed_by):
            raise Conflict(f"{plan.signed_by} has signed this list off already.")
        states = Counter(item.state for item in plans.items_of(connection, plan.day))
        if states["proposed"]:
            raise Conflict("A correction on the list still waits for approval.")
        if waiting := states[items.OPEN]:
            raise Conflict(f"The list still has {waiting} open. Check or defer each first.")
        if not plan.signed_by:
            plans.change_plan(
                connection, plan.day, signed_by=signature.by, signed_at=context.clock()
            )
            checks.add_audit_entry(
                connection,
                context.clock(),
                signature.by,
                "signed off",
                day=plan.day,
                note=signature.note,
            )
            raise_version(connection)
    return to_date(plan.day)


def _check(connection: Connection, check_id: int) -> AnyRow:
    check = checks.find_check(connection, check_id) if 0 < check_id <= LARGEST_ID else None
    if check is None:
        raise NotFound(f"there is no check {check_id}")
    return check


def _require_state(check: AnyRow, *states: str) -> None:
    if check.state not in states:
        state = "in force" if check.state == "active" else check.state
        raise Conflict(f"Check {check.id} is already {state}. Nothing was recorded.")


def _settle(
    context: Context, connection: Connection, check: AnyRow, *, corrected: bool
) -> float | None:
    quotes = quotes_on(
        connection, context.settings, check.market_id, check.day, corrected=corrected
    )
    return quotes.get(check.contract, Quote(check.contract)).settle


def _decide(
    context: Context,
    connection: Connection,
    check: AnyRow,
    state: str,
    action: str,
    signature: Signature,
) -> Verdict:
    before = _settle(context, connection, check, corrected=True)
    checks.set_check_state(connection, check.id, state)
    after = _settle(context, connection, check, corrected=True)
    values = {"old_value": before, "new_value": after, "check_id": check.id}
    write_audit(context, connection, signature, action, check, **values)
    return verdict_of(check, action, before)

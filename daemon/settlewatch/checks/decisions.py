"""Approve, reject or withdraw a check, and defer an item."""

from datetime import date, datetime
from typing import TypedDict

from sqlalchemy import Connection

from settlewatch.checks.audit import write_audit
from settlewatch.checks.record import vendor_quote
from settlewatch.checks.refresh import reassess, reopen_from
from settlewatch.checks.sentences import NOT_RECORDED, decision_sentence, value_text
from settlewatch.checks.staleness import NOTHING_SEEN, Seen, require_current
from settlewatch.checks.verdicts import Verdict, repeat_of, verdict_of
from settlewatch.checks.verification import require_item
from settlewatch.context import Context
from settlewatch.contracts import contract_label
from settlewatch.days import FIRST_DAY, to_date
from settlewatch.errors import Conflict, InvalidInput, NotFound
from settlewatch.plan import items
from settlewatch.plan.items import PriceRecord
from settlewatch.signatures import Signature
from settlewatch.store import checks, plans
from settlewatch.store.checks import ACTIVE, APPROVED, PROPOSED, REJECTED, WITHDRAWN, Check
from settlewatch.store.tables.columns import LARGEST_ID


class ProposalRow(TypedDict):
    """A correction that waits for a second person. Its old value is the one now in force."""

    market: str
    contract: str | None
    date: date
    check_id: int
    old_value: float | None
    new_value: float | None
    by: str
    at: datetime
    note: str | None


def proposal_rows(context: Context) -> list[ProposalRow]:
    """Read the corrections that wait for a second person, oldest first."""
    with context.store.read() as connection:
        proposed = checks.proposed_checks(connection)
        prices = items.price_records(connection, context.settings, {c.key for c in proposed})
    return [
        {
            "market": check.market,
            "contract": contract_label(check.contract),
            "date": to_date(check.day),
            "check_id": check.id,
            "old_value": prices[check.key].quote.settle,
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
        check, price = _find(context, connection, check_id)
        if check.state == ACTIVE:
            return repeat_of(check, price.last_decision_on(check))
        _require_state(context, check, price, PROPOSED)
        if signature.is_by(check.made_by):
            raise Conflict("A correction must be approved by someone other than its author.")
        vendor = vendor_quote(context, connection, check.key).settle
        if vendor not in (check.vendor_settle, check.settle):
            raise Conflict(
                f"The source changed this price to {value_text(vendor)} after the correction was"
                f" proposed. Reject it and look again. {NOT_RECORDED}"
            )
        verdict = _decide(context, connection, check, price, APPROVED, signature)
        reopen_from(connection, check.market_id, check.day)
    reassess(context, check.market_id)
    return verdict


def reject(context: Context, check_id: int, signature: Signature) -> Verdict:
    """Turn a proposed correction down. Its item opens again."""
    with context.store.write() as connection:
        check, price = _find(context, connection, check_id)
        if check.state == REJECTED:
            return repeat_of(check, price.last_decision_on(check))
        _require_state(context, check, price, PROPOSED)
        return _decide(context, connection, check, price, REJECTED, signature)


def withdraw(context: Context, check_id: int, signature: Signature) -> Verdict:
    """Undo a confirmation or a correction, by a new entry in the trail."""
    with context.store.write() as connection:
        check, price = _find(context, connection, check_id)
        if check.state == WITHDRAWN:
            return repeat_of(check, price.last_decision_on(check))
        _require_state(context, check, price, ACTIVE, PROPOSED)
        # Undoing a correction changes the price too, so it must not be one person's work either.
        needs_second = context.settings.checks.second_approval and check.corrects
        if needs_second and check.state == ACTIVE and signature.is_by(check.made_by):
            raise Conflict("An approved correction must be withdrawn by someone else.")
        verdict = _decide(context, connection, check, price, WITHDRAWN, signature)
        # Without a supplied settle a whole date may be gone, and with it the series' newest.
        reopen_from(
            connection, check.market_id, FIRST_DAY if check.vendor_settle is None else check.day
        )
    reassess(context, check.market_id)
    return verdict


ON_A_CHECK = {"approve": approve, "reject": reject, "withdraw": withdraw}


def defer(context: Context, item_id: int, signature: Signature, seen: Seen = NOTHING_SEEN) -> None:
    """Set an item aside for today. It comes back tomorrow if it still matters."""
    if not signature.note:
        raise InvalidInput("say in a note why the item is deferred")
    with context.store.write() as connection:
        item, current = require_item(connection, item_id), plans.find_plan(connection)
        if current is None or item.plan_day != current.day:
            raise Conflict(f"A new list has been issued since you loaded this one. {NOT_RECORDED}")
        now = items.states_of(connection, context.settings, [item])[item.id]
        if now.state == items.DEFERRED and signature.is_by(item.done_by):
            return
        require_current(context, now.price, seen, signature)
        if now.state != items.OPEN:
            person = now.check.made_by if now.check else item.done_by
            who = f" by {person}" if person else ""
            raise Conflict(f"This item is already {now.state}{who}. {NOT_RECORDED}")
        done = {"done_by": signature.by, "done_at": context.clock(), "note": signature.note}
        plans.change_item(connection, item_id, state=items.DEFERRED, **done)
        key = items.key_of(item)
        write_audit(context, connection, signature, checks.DEFERRED, key, old_value=now.settle)


def _find(context: Context, connection: Connection, check_id: int) -> tuple[Check, PriceRecord]:
    check = checks.find_check(connection, check_id) if 0 < check_id <= LARGEST_ID else None
    if check is None:
        raise NotFound(f"there is no check {check_id}")
    return check, items.price_record(connection, context.settings, check.key)


def _require_state(context: Context, check: Check, price: PriceRecord, *states: str) -> None:
    if check.state not in states:
        state = "in force" if check.state == ACTIVE else check.state
        why = decision_sentence(context, price, price.last_decision_on(check))
        raise Conflict(f"Check {check.id} is already {state}: {why} {NOT_RECORDED}")


def _decide(
    context: Context,
    connection: Connection,
    check: Check,
    price: PriceRecord,
    action: str,
    signature: Signature,
) -> Verdict:
    checks.set_check_state(connection, check.id, ACTIVE if action == APPROVED else action)
    after = items.price_record(connection, context.settings, check.key).quote.settle
    values = {"old_value": price.quote.settle, "new_value": after, "check_id": check.id}
    write_audit(context, connection, signature, action, check.key, **values)
    return verdict_of(check, action, price.quote.settle, signature.by)

"""An item of a list as a row: what was listed and why, and what has become of the price."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple, TypedDict

from sqlalchemy import Connection

from settlewatch.checks.record import vendor_quote
from settlewatch.checks.sentences import decision_sentence, overtaken_sentence, value_text
from settlewatch.context import Context
from settlewatch.contracts import contract_label, series_name
from settlewatch.days import to_date
from settlewatch.plan import items
from settlewatch.plan.items import ItemState
from settlewatch.prices.in_force import source_names
from settlewatch.store.checks import CORRECTED, DEFERRED, PROPOSED, REJECTED, WITHDRAWN, AuditEntry
from settlewatch.store.plans import Item, Plan


class ItemRow(TypedDict):
    """The fields of `plan --format json`, which `service.api.models.Item` describes."""

    rank: int
    market: str
    contract: str | None
    date: date
    settle: float | None
    reason: str
    detail: str
    state: str
    stake: float | None
    removes: float | None
    unit: str
    id: int
    series: str
    source: str | None
    previous_settle: float | None
    second_source: str | None
    second_settle: float | None
    fault: str | None
    expected: float | None
    probability: float | None
    exposure: float | None
    residual_exposure: float | None
    list_date: date
    first_listed: date
    check_id: int | None
    checked_settle: float | None
    done_by: str | None
    approved_by: str | None
    done_at: datetime | None
    note: str | None
    signed_by: str | None
    signed_at: datetime | None
    chance_wrong: float | None
    mark_error: float | None
    witnesses: list[str]
    settle_in_force: float | None
    remark: str | None
    last_decision: int


def is_suspect(row: ItemRow) -> bool:
    """Tell whether the row's price is flagged, and nobody has settled the matter yet."""
    is_flagged = row["reason"] == "suspect" or row["fault"] is not None
    return is_flagged and row["state"] in (*items.WAITING, PROPOSED)


class _Outcome(NamedTuple):
    by: str | None = None
    at: datetime | None = None
    note: str | None = None


@dataclass(frozen=True)
class RowWriter:
    """Makes the rows of one list."""

    context: Context
    connection: Connection
    plan: Plan
    signature: AuditEntry | None = None
    is_past: bool = False

    def row(self, item: Item, now: ItemState) -> ItemRow:
        zone, check, signed = self.context.settings.zone, now.check, self.signature
        outcome = self._outcome(item, now)
        return {
            "rank": item.rank,
            "market": item.market,
            "contract": contract_label(item.contract),
            "date": to_date(item.day),
            "settle": self._settle(item, now),
            "reason": item.reason,
            "detail": item.detail,
            "state": now.state,
            "stake": item.stake,
            "removes": item.removes,
            "unit": self.plan.unit,
            "id": item.id,
            "series": series_name(item.market, item.follows),
            "source": item.source,
            "previous_settle": item.previous_settle,
            "second_source": item.second_source,
            "second_settle": item.second_settle,
            "fault": item.fault,
            "expected": item.expected,
            "probability": item.probability,
            "exposure": item.exposure,
            "residual_exposure": item.residual_exposure,
            "list_date": to_date(self.plan.day),
            "first_listed": to_date(item.first_listed),
            "check_id": check.id if check else None,
            "checked_settle": check.settle if check else None,
            "done_by": outcome.by,
            "approved_by": now.price.approver_of(check) if check else None,
            "done_at": outcome.at.astimezone(zone) if outcome.at else None,
            "note": outcome.note,
            "signed_by": signed.actor if signed else None,
            "signed_at": signed.at.astimezone(zone) if signed else None,
            "chance_wrong": item.chance_wrong,
            "mark_error": item.mark_error,
            "witnesses": item.witnesses or [],
            "settle_in_force": now.settle,
            "remark": self._remark(item, now),
            "last_decision": now.price.last_decision_id,
        }

    def _settle(self, item: Item, now: ItemState) -> float | None:
        """A corrected row keeps the value that was wrong, and a past one the value of its day."""
        is_history = now.state == CORRECTED or (self.is_past and now.check is None)
        return item.settle if is_history else now.settle

    def _outcome(self, item: Item, now: ItemState) -> _Outcome:
        if check := now.check:
            return _Outcome(check.made_by, now.price.last_decision_on(check).at, check.note)
        if now.state == items.DEFERRED:
            return _Outcome(item.done_by, item.done_at, item.note)
        if now.state == items.VERIFIED:
            return _Outcome(source_names(self.connection)[now.price.quote.source_id or 0])
        last = now.price.decisions[-1] if now.price.decisions else None
        if last and last.action == DEFERRED and now.is_waiting:
            on = last.at.astimezone(self.context.settings.zone).date()
            return _Outcome(note=f"Deferred by {last.actor} on {on}: {last.note}")
        return _Outcome()

    def _remark(self, item: Item, now: ItemState) -> str | None:
        """Say what the state alone does not: why a row is open again, or what came later."""
        price, remarks = now.price, []
        if price.is_overtaken:
            vendor = vendor_quote(self.context, self.connection, items.key_of(item))
            remarks.append(overtaken_sentence(price, vendor.settle))
        elif now.settle != item.settle and not price.quote.is_corrected:
            remarks.append(f"Changed since it was listed at {value_text(item.settle)}.")
        last = price.decisions[-1] if price.decisions else None
        came_later = self.is_past and now.check is None and last and last.action != DEFERRED
        if last and (came_later or last.action in (REJECTED, WITHDRAWN)):
            remarks.append(decision_sentence(self.context, price, last))
        return " ".join(remarks) or None

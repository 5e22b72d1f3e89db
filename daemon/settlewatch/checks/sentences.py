"""Say in words what has happened to a price, for a list's rows and for refusals."""

from datetime import datetime

from settlewatch.context import Context
from settlewatch.plan.items import PriceRecord
from settlewatch.store.checks import (
    APPROVED,
    CONFIRMED,
    CORRECTED,
    DEFERRED,
    PROPOSED,
    REJECTED,
    WITHDRAWN,
    AuditEntry,
)
from settlewatch.wording import price_text

NOT_RECORDED = "Nothing was recorded."

_DEEDS = {
    CONFIRMED: "confirmed {value}",
    CORRECTED: "corrected this price to {value}",
    PROPOSED: "proposed {value}",
    APPROVED: "approved {author}'s correction to {value}",
    REJECTED: "rejected {author}'s correction to {value}",
    WITHDRAWN: "withdrew {author}'s {kind} {value}",
    DEFERRED: "deferred this price",
}


def value_text(value: float | None) -> str:
    return "no settle" if value is None else price_text(value)


def decision_sentence(context: Context, price: PriceRecord, entry: AuditEntry) -> str:
    """Say who did what to the price, when, and with which note."""
    check = next((check for check in price.checks if check.id == entry.check_id), None)
    deed = _DEEDS[entry.action].format(
        value=check and value_text(check.settle),
        author=check and check.made_by,
        kind="correction to" if check and check.corrects else "confirmation of",
    )
    reason = f": “{entry.note}”" if entry.note else ""
    return f"{entry.actor} {deed} {_when(context, entry.at)}{reason}."


def overtaken_sentence(price: PriceRecord, vendor_settle: float | None) -> str:
    """Say why the newest check of an overtaken price no longer covers it."""
    check = price.active_checks[-1]
    deed = "corrected it to" if check.corrects else "confirmed"
    change = "has none now" if vendor_settle is None else f"now says {price_text(vendor_settle)}"
    return f"{check.made_by} {deed} {value_text(check.settle)}, but the source {change}."


def _when(context: Context, at: datetime) -> str:
    local = at.astimezone(context.settings.zone)
    is_today = local.date() == context.local_now().date()
    return f"at {local:%H:%M}" if is_today else f"on {local:%Y-%m-%d} at {local:%H:%M}"

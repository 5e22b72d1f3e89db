"""Refuse to record something for a person whose view of the price is out of date."""

from dataclasses import dataclass
from enum import Enum

from settlewatch.checks.sentences import NOT_RECORDED, decision_sentence, value_text
from settlewatch.context import Context
from settlewatch.errors import Conflict
from settlewatch.plan.items import PriceRecord
from settlewatch.signatures import Signature


class Unseen(Enum):
    PRICE = "The user was not shown the price."


@dataclass(frozen=True)
class Seen:
    """What a person had in front of them when they acted."""

    settle: float | Unseen | None = Unseen.PRICE
    """None stands for a missing settle."""
    last_decision: int | None = None
    """The id of the price's newest audit entry, 0 if it had none, or None if that is not known."""


NOTHING_SEEN = Seen()


def require_current(context: Context, price: PriceRecord, seen: Seen, signature: Signature) -> None:
    """Raise Conflict, with the news, if the value has changed or a colleague has acted since."""
    missed = [
        entry
        for entry in price.decisions
        if seen.last_decision is not None
        and entry.id > seen.last_decision
        and not signature.is_by(entry.actor)
    ]
    news = [decision_sentence(context, price, entry) for entry in missed[-3:]]
    now = price.quote.settle
    if seen.settle not in (Unseen.PRICE, now) and not (missed and missed[-1].new_value == now):
        is_corrected = price.quote.is_corrected and price.active_checks
        who = (
            f"{price.active_checks[-1].made_by} corrected" if is_corrected else "The source changed"
        )
        news.append(f"{who} this price to {value_text(now)} after you loaded it.")
    if news:
        raise Conflict(" ".join([*news, NOT_RECORDED]))

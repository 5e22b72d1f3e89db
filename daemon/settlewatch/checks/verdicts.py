"""What became of a check, and the sentence that says so."""

from dataclasses import dataclass
from datetime import date

from settlewatch.contracts import contract_label
from settlewatch.days import to_date
from settlewatch.store.checks import CONFIRMED, CORRECTED, PROPOSED, AuditEntry, Check
from settlewatch.wording import price_text


@dataclass(frozen=True)
class Verdict:
    """The answer to a person who made a check or decided on one."""

    market: str
    contract: str | None
    date: date
    action: str
    """confirmed, corrected, proposed, approved, rejected or withdrawn."""
    old_value: float | None
    new_value: float | None
    check_id: int
    by: str
    """Who took the action."""
    is_repeat: bool = False
    """It had been recorded before, so nothing was added."""

    @property
    def sentence(self) -> str:
        name = " ".join(filter(None, (self.market, self.contract, "on", str(self.date))))
        old, new = (
            "none" if v is None else price_text(v) for v in (self.old_value, self.new_value)
        )
        if self.is_repeat:
            return f"{name} was already {self.action} at {new} by {self.by}."
        if self.action == CONFIRMED:
            value = "as having no settle" if self.new_value is None else f"at {new}"
            return f"Confirmed {name} {value}."
        if self.action == PROPOSED:
            return f"Proposed {new} for {name}, now {old}. A second person must approve it."
        if self.action == CORRECTED:
            return f"Corrected {name} from {old} to {new}."
        return f"{self.action.capitalize()} the check of {name} at {new}."


def verdict_of(
    check: Check, action: str, old_value: float | None, by: str, *, is_repeat: bool = False
) -> Verdict:
    label, day = contract_label(check.contract), to_date(check.day)
    return Verdict(
        check.market, label, day, action, old_value, check.settle, check.id, by, is_repeat
    )


def repeat_of(check: Check, entry: AuditEntry) -> Verdict:
    """Answer a request that `entry` has already met, in the name of the person who made that."""
    return verdict_of(check, entry.action, entry.old_value, entry.actor, is_repeat=True)

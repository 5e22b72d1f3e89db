"""What became of a check, and the sentence that says so."""

from dataclasses import dataclass, replace
from datetime import date

from settlewatch.contracts import contract_label
from settlewatch.days import to_date
from settlewatch.store.markets import AnyRow
from settlewatch.wording import price_text


@dataclass(frozen=True)
class Verdict:
    market: str
    contract: str | None
    date: date
    action: str
    """confirmed, corrected, proposed, approved, rejected or withdrawn."""
    old_value: float | None
    new_value: float | None
    check_id: int
    by: str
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
        if self.action == "confirmed":
            return f"Confirmed {name} " + (
                f"at {new}." if new != "none" else "as having no settle."
            )
        if self.action == "proposed":
            return f"Proposed {new} for {name}, now {old}. A second person must approve it."
        if self.action == "corrected":
            return f"Corrected {name} from {old} to {new}."
        return f"{self.action.capitalize()} the check of {name} at {new}."


def verdict_of(check: AnyRow, action: str, old_value: float | None) -> Verdict:
    label, day = contract_label(check.contract), to_date(check.day)
    return Verdict(
        check.market, label, day, action, old_value, check.settle, check.id, check.made_by
    )


def repeat_of(check: AnyRow, action: str) -> Verdict:
    return replace(verdict_of(check, action, check.vendor_settle), is_repeat=True)

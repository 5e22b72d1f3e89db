"""What the API takes and gives. Listings have the keys of the commands' `--format json`."""

import datetime as dt
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from settlewatch.store.tables.columns import LARGEST_ID

Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]
Number = Annotated[FiniteFloat, Field(strict=True)]


class _Body(BaseModel):
    # With a limit on its length, text is also checked to be valid Unicode.
    model_config = ConfigDict(extra="forbid", str_max_length=2000, use_attribute_docstrings=True)


class _Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Problem(_Answer):
    code: Literal[
        "unauthenticated", "forbidden", "not_found", "conflict", "needs_confirmation", "too_large",
        "invalid", "internal", "unavailable",
    ]  # fmt: skip
    detail: str


class Note(_Body):
    note: str | None = None
    """Why, for the audit trail."""


class SignOff(Note):
    date: dt.date | None = None
    """The working day. By default that of the newest list."""


class Look(Note):
    seen: Number | None = None
    """The price that you looked at, or null if it was missing. Refused if it has since changed."""
    last_decision: Annotated[int, Field(ge=0, le=LARGEST_ID)] | None = None
    """The item's `last_decision`. Refused if a colleague has recorded something since."""


class Check(Look):
    market: str
    date: dt.date
    contract: str | None = None
    """By default the one on the list for that date, else the one that the forecast uses."""
    price: Number | None = None
    """The right price. Without one, the price in force is confirmed."""
    item_id: Id | None = None
    """The item of the list. Refused if a colleague has finished it."""
    insists: bool = False
    """Record a correction although it is far from the current price."""


class PushedPrice(_Body):
    market: str
    contract: str | None = None
    date: dt.date
    settle: Number


class Verdict(_Answer):
    market: str
    contract: str | None
    date: dt.date
    action: str
    """confirmed, corrected, proposed, approved, rejected or withdrawn."""
    old_value: float | None
    new_value: float | None
    check_id: int
    by: str
    """Who took the action."""
    is_repeat: bool
    """It had been recorded before, so nothing was added."""
    sentence: str


class Receipt(_Answer):
    markets: int
    new: int
    unchanged: int
    revised: int
    skipped: dict[str, int]
    """Rows left out, by reason."""
    delivery: int | None
    state: str | None
    """The delivery's: only an accepted one supplies prices."""
    not_in_force: int
    """The new and revised prices that another value outranks."""
    notices: list[str]
    is_refused: bool
    """The push did not do what it was meant to, and a notice says what would."""


class SignedOff(_Answer):
    date: dt.date


class Summary(_Answer):
    unit: str
    exposure: float | None
    residual_exposure: float | None
    residual_once_done: float | None
    """What is left if every open item of the list is confirmed."""
    markets_counted: int
    markets_left_out: int
    statuses: dict[str, int]
    spikes: int
    list_date: dt.date | None
    open_items: int
    signed_by: str | None


class _AboutAPrice(_Answer):
    model_config = ConfigDict(extra="allow")

    market: str
    contract: str | None
    date: dt.date


class Item(_AboutAPrice):
    id: int
    rank: int
    """Its number on the list, which stays while people work on it."""
    settle: float | None
    """The value in force. A corrected item keeps the old one, and a past one that of its day."""
    settle_in_force: float | None
    previous_settle: float | None
    second_source: str | None
    second_settle: float | None
    reason: Literal["suspect", "unusual", "exposure", "spot"]
    detail: str
    expected: float | None
    """What the price's witnesses say that it should be."""
    chance_wrong: float | None
    mark_error: float | None
    """The size of the settle less the expected value, in money."""
    witnesses: list[str]
    state: Literal[
        "open", "deferred", "overflow", "proposed", "confirmed", "corrected", "verified",
        "carried", "lapsed", "withdrawn", "rejected", "revised",
    ]  # fmt: skip
    remark: str | None
    """Why the item is open again, or what happened to its price later."""
    last_decision: int
    """The id of the newest audit entry by an analyst about its price, or 0."""
    stake: float | None
    unit: str
    check_id: int | None
    checked_settle: float | None
    """The value that the analyst vouched for."""
    done_by: str | None
    approved_by: str | None
    note: str | None
    signed_by: str | None
    """Null while the list is unsigned, or has changed and needs a new signature."""


class Exposure(_AboutAPrice):
    series: str
    status: str
    unit: str
    exposure: float | None
    residual_exposure: float | None
    attack_size: float | None
    loss: float | None
    residual_loss: float | None
    best_date: dt.date | None
    next_check_date: dt.date | None
    """The date of a doubtful price, or else `best_date`."""
    spike_active: bool
    unknown_because: str | None


class Revision(_AboutAPrice):
    settle: float
    source: str
    file: str
    arrived_at: dt.datetime
    final: bool
    delivery: int
    delivery_state: str


class Proposal(_AboutAPrice):
    check_id: int
    old_value: float | None
    new_value: float
    by: str
    at: dt.datetime
    note: str | None


class Alert(_Answer):
    kind: str
    market: str | None
    series: str | None
    opened: dt.date
    closed: dt.date | None
    state: str
    retracted: bool
    spike_ratio: float | None


class AuditEntry(_Answer):
    id: int
    at: dt.datetime
    by: str
    action: str
    market: str | None
    contract: str | None
    date: dt.date | None
    old_value: float | None
    new_value: float | None
    note: str | None
    check_id: int | None
    check_state: str | None

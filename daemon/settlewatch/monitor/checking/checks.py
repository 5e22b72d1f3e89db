"""Confirm and correct prices. The page, the API and the command line all come here."""

import math
from dataclasses import dataclass, replace
from datetime import date
from enum import Enum
from itertools import chain
from typing import Any

from sqlalchemy import Connection

from settlewatch.contracts import NO_CONTRACT, contract_code, contract_label
from settlewatch.days import to_date, to_day
from settlewatch.errors import Conflict, InvalidInput, NeedsConfirmation, NotFound
from settlewatch.monitor.checking.refresh import count_confirmation, reassess, reopen_from
from settlewatch.monitor.desk import Desk
from settlewatch.monitor.listing import items
from settlewatch.monitor.lookup import find_market
from settlewatch.monitor.pricing.quotes import Quote, known, previous_settle, quotes_on
from settlewatch.series.records import unpack_window
from settlewatch.store import checks, figures, plans, prices
from settlewatch.store.database import raise_version
from settlewatch.store.markets import AnyRow, Market
from settlewatch.wording import price_text

MOST_NAME, MOST_NOTE = 100, 2000
LARGEST_PRICE = 1e15


class Unseen(Enum):
    PRICE = "The user was not shown the price."


@dataclass(frozen=True)
class Signature:
    """Who acts, and why."""

    by: str
    note: str | None = None

    def __post_init__(self) -> None:
        if not (self.by.strip() and self.by.isprintable() and len(self.by) <= MOST_NAME):
            raise InvalidInput(f"a name is 1 to {MOST_NAME} printable characters")
        if self.note and (len(self.note) > MOST_NOTE or not _is_text(self.note)):
            raise InvalidInput(f"a note is plain text of at most {MOST_NOTE:,} characters")
        object.__setattr__(self, "by", self.by.strip())
        object.__setattr__(self, "note", (self.note or "").strip() or None)

    def is_by(self, name: str | None) -> bool:
        return name is not None and name.casefold() == self.by.casefold()


@dataclass(frozen=True)
class Verification:
    """An analyst's word on one price: a confirmation, or with `price` a correction."""

    market: str
    date: date
    contract: str | None = None
    """By default the one on the list for that date, else the one that the forecast uses."""
    price: float | None = None
    seen: float | Unseen | None = Unseen.PRICE
    """The value that the analyst had in front of them; None for a missing settle."""
    item_id: int | None = None
    """The item of the list that they acted on."""
    insists: bool = False
    """They were told that the correction is far from the current price, and stand by it."""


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


class FarCorrection(NeedsConfirmation):
    def __init__(self, message: str, *, is_plausible: bool) -> None:
        super().__init__(message)
        self.is_plausible = is_plausible
        """The new value is near the previous settle, as when it undoes a gross fault."""


def verify(desk: Desk, word: Verification, signature: Signature) -> Verdict:
    if word.price is not None and not abs(word.price) <= LARGEST_PRICE:
        raise InvalidInput(f"a price is a number of at most {LARGEST_PRICE:.0e}, not {word.price}")
    with desk.store.write() as connection:
        market = find_market(connection, word.market)
        if word.price == 0 and not desk.settings.market(market.key).allow_zero:
            raise InvalidInput(f"zero is not a price in {market.name} unless allow_zero is set")
        quote = _chosen_quote(desk, connection, market, word)
        verdict = _record(desk, connection, market, quote, word, signature)
    if verdict.action == "corrected" or quote.is_corrected:
        reassess(desk, market.id)
    return verdict


def verdict_of(check: AnyRow, action: str, old_value: float | None) -> Verdict:
    label, day = contract_label(check.contract), to_date(check.day)
    return Verdict(
        check.market, label, day, action, old_value, check.settle, check.id, check.made_by
    )


def put_in_force(desk: Desk, connection: Connection, check: AnyRow) -> None:
    """Tick the price off the list. Figures follow at once, or are marked for `reassess`."""
    state = "corrected" if check.corrects else "confirmed"
    items.finish(connection, check, state, desk.clock())
    if check.corrects or check.settle != check.vendor_settle:
        reopen_from(connection, check.market_id, check.day)
    else:
        count_confirmation(desk, connection, check)


def write_audit(
    desk: Desk,
    connection: Connection,
    signature: Signature,
    action: str,
    price: Any,
    **values: Any,
) -> None:
    """`price` is a check or an item."""
    about = {name: getattr(price, name) for name in ("market_id", "contract", "day")}
    checks.add_audit_entry(
        connection, desk.clock(), signature.by, action, note=signature.note, **about, **values
    )
    raise_version(connection)


def _is_text(note: str) -> bool:
    return not any(c == "\0" or "\ud800" <= c <= "\udfff" for c in note)


def _chosen_quote(desk: Desk, connection: Connection, market: Market, word: Verification) -> Quote:
    day = to_day(word.date)
    quotes = quotes_on(connection, desk.settings, market.id, day)
    listed = {item.contract for item in items.on_current_list(connection, market.id, day)}
    if word.item_id is not None:
        contract = _listed_item(connection, market, word).contract
    elif word.contract is not None:
        contract = contract_code(word.contract)
    elif len(listed) > 1:
        choices = " and ".join(str(contract_label(code)) for code in sorted(listed))
        raise InvalidInput(f"{choices} are both on the list for {word.date}: name the contract")
    else:
        contract = next(iter(listed or _in_use(connection, market, day) or quotes), NO_CONTRACT)
    if contract in quotes:
        return quotes[contract]
    # A missing settle can be supplied, but a mistyped date must not add a day to the history.
    is_gap = (
        prices.previous_day(connection, market.id, contract, day) is not None
        and word.date.weekday() < 5
        and day <= (figures.newest_day(connection) or day)
    )
    if contract in listed or (is_gap and word.price is not None):
        return Quote(contract)
    others = ", ".join(contract_label(code) or "no contract" for code in list(quotes)[:12])
    name = " ".join(filter(None, (market.name, contract_label(contract))))
    raise NotFound(
        f"{name} has no price on {word.date}" + (f"; there is {others}" if others else "")
    )


def _in_use(connection: Connection, market: Market, day: int) -> list[int]:
    """The contracts whose price of this day is in a window, with any best check first."""
    newest = figures.read_latest(connection, [market.id])
    newest = newest[newest["day"] == newest["day"].max(initial=-math.inf)]
    windows = figures.read_windows(connection, newest["series_id"].astype(int)).values()
    used = [w["contract"][w["day"] == day].tolist() for w in map(unpack_window, windows)]
    best: list[int] = newest["best_contract"][newest["best_day"] == day].astype(int).tolist()
    return best * (len(newest) == 1) + sorted(chain(*used))


def _listed_item(connection: Connection, market: Market, word: Verification) -> AnyRow:
    item = plans.find_item(connection, word.item_id or 0)
    if item is None:
        raise Conflict("This item has left the list since you loaded it. Nothing was recorded.")
    is_other = word.contract is not None and contract_code(word.contract) != item.contract
    if is_other or (item.market_id, item.day) != (market.id, to_day(word.date)):
        raise InvalidInput("the item is about another price")
    return item


def _record(
    desk: Desk,
    connection: Connection,
    market: Market,
    quote: Quote,
    word: Verification,
    signature: Signature,
) -> Verdict:
    day = to_day(word.date)
    value = quote.settle if word.price is None else word.price
    corrects = value != quote.settle
    standing = [
        check
        for check in checks.checks_between(connection, market.id, day, day)
        if check.contract == quote.contract and check.state in ("active", "proposed")
    ]
    if repeat := _repeat(standing, quote, value, word, signature):
        return repeat
    _require_unchanged(standing, quote, word)
    if corrects and not word.insists:
        _require_near(desk, connection, market, quote, day, word.price or 0.0)

    needs_approval = corrects and desk.settings.checks.second_approval
    vendors = quotes_on(connection, desk.settings, market.id, day, corrected=False)
    vendor = vendors.get(quote.contract, Quote(quote.contract))
    listed = items.on_current_list(connection, market.id, day)
    check_id = checks.add_check(
        connection,
        market_id=market.id,
        contract=quote.contract,
        day=day,
        settle=value,
        vendor_settle=vendor.settle,
        source_id=vendor.source_id,
        corrects=corrects,
        state="proposed" if needs_approval else "active",
        made_by=signature.by,
        made_at=desk.clock(),
        note=signature.note,
        item_id=next((item.id for item in listed if item.contract == quote.contract), None),
    )
    check = checks.find_check(connection, check_id)
    assert check is not None
    action = "proposed" if needs_approval else "corrected" if corrects else "confirmed"
    values = {"old_value": quote.settle, "new_value": value, "check_id": check_id}
    write_audit(desk, connection, signature, action, check, **values)
    if needs_approval:
        items.finish(connection, check, action, desk.clock())
    else:
        put_in_force(desk, connection, check)
    return verdict_of(check, action, quote.settle)


def _repeat(
    standing: list[AnyRow],
    quote: Quote,
    value: float | None,
    word: Verification,
    signature: Signature,
) -> Verdict | None:
    """The same word again, as from a double click or a rerun script, is recorded once."""
    is_settled = value == quote.settle and (quote.is_verified or value is None)
    for check in reversed(standing):
        is_waiting = check.state == "proposed"
        if check.settle != value or not (is_waiting or is_settled):
            continue
        is_own = signature.is_by(check.made_by)
        saw_another = word.price is None and word.seen not in (Unseen.PRICE, value)
        if saw_another or not (is_own or word.seen is Unseen.PRICE):
            return None
        action = "proposed" if is_waiting else "corrected" if check.corrects else "confirmed"
        return replace(verdict_of(check, action, check.vendor_settle), is_repeat=True)
    return None


def _require_unchanged(standing: list[AnyRow], quote: Quote, word: Verification) -> None:
    last = standing[-1] if standing else None
    if last and last.state == "proposed":
        raise Conflict(
            f"{last.made_by} has proposed {price_text(last.settle)} for this price. Approve or"
            f" reject that first (check {last.id}). Nothing was recorded."
        )
    if word.seen is Unseen.PRICE:
        return
    is_checked = last is not None and (quote.is_verified or quote.settle is None)
    if word.seen != quote.settle:
        who = f"{last.made_by} corrected" if last and quote.is_corrected else "The source changed"
        now = "none" if quote.settle is None else price_text(quote.settle)
        raise Conflict(f"{who} this price to {now} after you loaded it. Nothing was recorded.")
    if last and is_checked and (word.item_id is not None or word.price in (None, quote.settle)):
        raise Conflict(f"{last.made_by} has checked this price already. Nothing was recorded.")


def _require_near(
    desk: Desk, connection: Connection, market: Market, quote: Quote, day: int, price: float
) -> None:
    previous = previous_settle(connection, desk.settings, market.id, quote.contract, day)
    current = previous if quote.settle is None else quote.settle
    if current is None:
        return
    reach = desk.settings.checks.far_moves * _usual_move(connection, market, day, current)
    if abs(price - current) > reach:
        which = "previous" if quote.settle is None else "current"
        raise FarCorrection(
            f"{price_text(price)} is far from the {which} price of {price_text(current)}: more"
            f" than {desk.settings.checks.far_moves:g} usual daily moves.",
            is_plausible=previous is not None and abs(price - previous) <= reach,
        )


def _usual_move(connection: Connection, market: Market, day: int, price: float) -> float:
    """As it was before the day in question, whose own price may be wild. Else 1% of the price."""
    ids = figures.read_latest(connection, [market.id])["series_id"].astype(int)
    before = figures.read_as_of(connection, ids, day - 1)
    newest = before["mean_move"][before["day"] == before["day"].max(initial=-math.inf)]
    return next((move for move in newest.tolist() if known(move)), abs(price) / 100)

"""The state of a list's items, worked out from their prices' values and checks.

The store says only where an item is: on the list, set aside, beyond the budget, or left unfinished
when the next list came. Whether it is done is never stored, so it cannot go out of date.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from sqlalchemy import Connection

from settlewatch.prices.in_force import prices_in_force
from settlewatch.prices.quotes import Quote
from settlewatch.settings.schema import Settings
from settlewatch.store import checks, plans
from settlewatch.store.checks import (
    ACTIVE,
    APPROVED,
    CONFIRMED,
    CORRECTED,
    PROPOSED,
    REJECTED,
    WITHDRAWN,
    AuditEntry,
    Check,
    PriceKey,
)
from settlewatch.store.plans import Item

OPEN, DEFERRED, OVERFLOW = "open", "deferred", "overflow"
CARRIED, LAPSED = "carried", "lapsed"
"""It was unfinished when the next list was issued, and is on that one or not."""
VERIFIED = "verified"
"""The reference source has supplied the price, so nobody needs to check it."""
REVISED = "revised"
"""On a past list: it was done, but a source has changed the price since."""

WAITING = (OPEN, DEFERRED, OVERFLOW)
CHECKED = (CONFIRMED, CORRECTED)


@dataclass(frozen=True)
class PriceRecord:
    """One price's value in force, with all that analysts have recorded about it, oldest first."""

    quote: Quote
    checks: list[Check]
    decisions: list[AuditEntry]

    @property
    def proposal(self) -> Check | None:
        """The correction that waits for a second person."""
        return next((check for check in self.checks if check.state == PROPOSED), None)

    @property
    def active_checks(self) -> list[Check]:
        return [check for check in self.checks if check.state == ACTIVE]

    @property
    def covering_check(self) -> Check | None:
        """The newest check that vouches for the value in force, or for there being none."""
        if self.quote.settle is not None and not self.quote.is_verified:
            return None
        same = (check for check in self.active_checks[::-1] if check.settle == self.quote.settle)
        return next(same, None)

    @property
    def is_verified_by_source(self) -> bool:
        return self.quote.is_verified and self.covering_check is None

    @property
    def is_overtaken(self) -> bool:
        """It has been checked, but a source has given another value since."""
        return bool(self.active_checks) and not (self.covering_check or self.quote.is_verified)

    @property
    def last_decision_id(self) -> int:
        """A page sends this back, so that it can be told what colleagues recorded meanwhile."""
        return self.decisions[-1].id if self.decisions else 0

    def last_decision_on(self, check: Check) -> AuditEntry:
        return next(entry for entry in self.decisions[::-1] if entry.check_id == check.id)

    def approver_of(self, check: Check) -> str | None:
        own = (entry for entry in self.decisions if entry.check_id == check.id)
        return next((entry.actor for entry in own if entry.action == APPROVED), None)


@dataclass(frozen=True)
class ItemState:
    """A stored item with its present state, and the price that decides it."""

    item: Item
    state: str
    price: PriceRecord

    @property
    def settle(self) -> float | None:
        """The value in force."""
        return self.price.quote.settle

    @property
    def check(self) -> Check | None:
        """The check that finished the item, or that waits for approval."""
        if self.state == PROPOSED:
            return self.price.proposal
        return self.price.covering_check if self.state in CHECKED else None

    @property
    def is_waiting(self) -> bool:
        return self.state in WAITING

    @property
    def is_touched(self) -> bool:
        """Someone has worked on it, so it must stay on its list."""
        own = (check.item_id == self.item.id for check in self.price.checks)
        return self.state in (DEFERRED, PROPOSED, *CHECKED) or any(own)


def key_of(item: Item) -> PriceKey:
    return PriceKey(item.market_id, item.contract, item.day)


def states_of(
    connection: Connection, settings: Settings, stored: Iterable[Item], *, is_past: bool = False
) -> dict[int, ItemState]:
    """Work out each item's state, by its id. With `is_past` their list has been replaced."""
    stored = list(stored)
    prices = price_records(connection, settings, {key_of(item) for item in stored})
    state_of = _past_state if is_past else _current_state
    return {
        item.id: ItemState(item, state_of(item, prices[key_of(item)]), prices[key_of(item)])
        for item in stored
    }


def list_states(
    connection: Connection, settings: Settings, plan_day: int, *, is_past: bool = False
) -> list[ItemState]:
    """Work out the states of a whole list, in its order and without its overflow."""
    listed = plans.items_of(connection, plan_day, but=OVERFLOW)
    return list(states_of(connection, settings, listed, is_past=is_past).values())


def price_record(connection: Connection, settings: Settings, key: PriceKey) -> PriceRecord:
    return price_records(connection, settings, {key})[key]


def price_records(
    connection: Connection, settings: Settings, keys: Collection[PriceKey]
) -> dict[PriceKey, PriceRecord]:
    """Read the values, checks and decisions of any number of prices in a few queries."""
    if not keys:
        return {}
    quotes, made = _quotes(connection, settings, keys), checks.checks_of_prices(connection, keys)
    decisions = checks.decisions_on_prices(connection, keys)
    return {
        key: PriceRecord(quotes.get(key, Quote(key.contract)), made[key], decisions[key])
        for key in keys
    }


def _current_state(item: Item, price: PriceRecord) -> str:
    if item.state in (OVERFLOW, CARRIED, LAPSED):
        return item.state
    if price.proposal:
        return PROPOSED
    if check := price.covering_check:
        return CORRECTED if check.corrects else CONFIRMED
    # The reference source does not vouch for its own gross faults.
    is_doubted = item.fault is not None and item.settle == price.quote.settle
    if price.is_verified_by_source and not is_doubted:
        return VERIFIED
    return DEFERRED if item.state == DEFERRED else OPEN


def _past_state(item: Item, price: PriceRecord) -> str:
    """An item that was left unfinished stays so. One that was done says how it came undone."""
    state = item.state if item.state == DEFERRED else _current_state(item, price)
    if state != OPEN:
        return state
    undoing = (entry.action for entry in price.decisions[::-1] if entry.check_id is not None)
    return action if (action := next(undoing, REVISED)) in (WITHDRAWN, REJECTED) else REVISED


def _quotes(
    connection: Connection, settings: Settings, keys: Collection[PriceKey]
) -> dict[PriceKey, Quote]:
    days = [key.day for key in keys]
    # The same first day for all markets makes it one query.
    from_days = dict.fromkeys((key.market_id for key in keys), min(days))
    found = prices_in_force(connection, settings, from_days, max(days)).prices
    columns = found.market, found.contract, found.day, found.source, found.settle, found.verified
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return {
        PriceKey(market, contract, day): Quote(contract, settle, source, is_verified)
        for market, contract, day, source, settle, is_verified in rows
        if (market, contract, day) in keys
    }

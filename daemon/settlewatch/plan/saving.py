"""Read a list's stored items, and change them to match a revised list."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from settlewatch.plan import items
from settlewatch.plan.choice.exposures import Price
from settlewatch.plan.entries import Entry
from settlewatch.plan.price_facts import price_facts
from settlewatch.settings.schema import Settings
from settlewatch.store import plans
from settlewatch.store.plans import Item, Plan
from settlewatch.store.suspects import Flag

HANDED_OVER = (items.CARRIED, items.LAPSED)


def price_of(item: Item) -> Price:
    return Price(item.market_id, item.contract, item.day)


@dataclass(frozen=True)
class StoredList:
    """A list's items as they stand, in their order."""

    day: int
    last_rank: int
    listed: dict[Price, Item]
    overflow: dict[Price, Item]
    touched: set[Price]
    """The listed prices that someone has worked on."""
    waiting: set[Price]
    """The listed prices that are open or deferred."""

    @classmethod
    def read(cls, connection: Connection, settings: Settings, plan: Plan) -> "StoredList":
        """Read a list as if it were current, so that what it left unfinished is open again."""
        stored = [
            item._replace(state=items.OPEN) if item.state in HANDED_OVER else item
            for item in plans.items_of(connection, plan.day)
        ]
        listed = {price_of(item): item for item in stored if item.state != items.OVERFLOW}
        overflow = {price_of(item): item for item in stored if item.state == items.OVERFLOW}
        states = items.states_of(connection, settings, listed.values())
        touched = {price for price, item in listed.items() if states[item.id].is_touched}
        waiting = {price for price, item in listed.items() if states[item.id].is_waiting}
        return cls(plan.day, plan.last_rank, listed, overflow, touched, waiting)

    @property
    def is_started(self) -> bool:
        return bool(self.touched)

    @property
    def is_finished(self) -> bool:
        return self.is_started and len(self.touched) == len(self.listed)


@dataclass(frozen=True)
class RevisedList:
    """What a list's items should be, in their order."""

    listed: dict[Price, Entry]
    overflow: dict[Price, Entry]
    unstored: int
    """The number of suspects beyond those in `overflow`."""
    flags: list[Flag]


def save_items(
    connection: Connection,
    settings: Settings,
    stored: StoredList,
    revised: RevisedList,
    first_listed: Mapping[Price, int],
) -> None:
    """Items keep their ids, so that a page that is already open still works.

    `first_listed` dates the prices that an earlier list left unfinished.
    """
    listed, overflow = revised.listed, revised.overflow
    entries, last_rank = _numbered(stored, listed, overflow)
    old = stored.overflow | stored.listed
    plans.remove_items(connection, [item.id for price, item in old.items() if price not in entries])
    # A finished item keeps the value that it was listed with, which its check refers to.
    waiting = [p for p in listed if p not in stored.touched or p in stored.waiting]
    waiting += [price for price, entry in overflow.items() if _differs(old.get(price), entry)]
    facts, added = price_facts(connection, settings, waiting), []
    for price, own in entries.items():
        entry = own | facts.get(price, {})
        if price not in old:
            key = {"market_id": price.market, "contract": price.contract, "day": price.day}
            since = min(stored.day, first_listed.get(price, stored.day))
            added.append(entry | key | {"plan_day": stored.day, "first_listed": since})
        elif _differs(old[price], entry):
            plans.change_item(connection, old[price].id, **entry)
    plans.add_items(connection, added)
    plans.change_plan(connection, stored.day, last_rank=last_rank, overflow=revised.unstored)


def _numbered(
    stored: StoredList, listed: Mapping[Price, Entry], overflow: Mapping[Price, Entry]
) -> tuple[dict[Price, Entry], int]:
    """Once work has begun, an item keeps its number and no number is given twice."""
    last_rank, entries = stored.last_rank if stored.is_started else 0, {}
    for position, (price, entry) in enumerate(listed.items(), 1):
        item = stored.listed.get(price)
        if item and stored.is_started:
            rank = item.rank
        else:
            rank = last_rank = last_rank + 1
        state = item.state if item else items.OPEN
        entries[price] = entry | {"rank": rank, "position": position, "state": state}
    for number, (price, entry) in enumerate(overflow.items(), 1):
        place = {"rank": last_rank + number, "position": len(listed) + number}
        entries[price] = entry | place | {"state": items.OVERFLOW}
    return entries, last_rank


def _differs(item: Item | None, entry: Entry) -> bool:
    return item is None or any(getattr(item, name) != value for name, value in entry.items())

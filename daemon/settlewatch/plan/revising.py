"""Work out a list's unfinished items, and make the stored ones match."""

import hmac
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from settlewatch.context import Context
from settlewatch.games import Band
from settlewatch.plan import items
from settlewatch.plan.choice.book import Price
from settlewatch.plan.choice.worklist import EXPOSURE, SPOT, SUSPECT, Budget, plan_day, usual_budget
from settlewatch.plan.entries import (
    Entry,
    picked_entry,
    price_facts,
    suspect_entry,
    suspicion,
)
from settlewatch.plan.inputs import Flagged, open_book, ranked_suspects
from settlewatch.portfolio.watchlist import Watchlist
from settlewatch.store import plans
from settlewatch.store.database import secret
from settlewatch.store.plans import Item
from settlewatch.store.suspects import record_flags

MOST_OVERFLOW = 1000

_ORDER = {SUSPECT: 0, EXPOSURE: 1, SPOT: 2}
_UNTOUCHED = (items.OPEN, items.OVERFLOW)


def price_of(item: Item) -> Price:
    return Price(item.market_id, item.contract, item.day)


def draft(
    context: Context,
    connection: Connection,
    watchlist: Watchlist,
    day: int,
    band: Band,
    now: datetime,
    *,
    afresh: bool,
    kept_draws: Container[int],
    first_listed: Mapping[Price, int],
) -> int:
    """Choose the untouched items `afresh`, or else only make room for suspects that are new.

    Either way, the spot checks with the ids `kept_draws` stay.
    Returns how many suspects there are beyond those stored as the overflow.
    """
    suspects = {each.price: each for each in ranked_suspects(connection, watchlist, band, day)}
    record_flags(connection, [flag for each in suspects.values() for flag in each.flags], now)
    stored = _by_price(plans.items_of(connection, day), suspects)
    budget = usual_budget(watchlist.settings.plan)
    standing = _standing(stored, suspects, budget, kept_draws, afresh)
    if not afresh and any(item.reason != SUSPECT for item in stored.values()):
        budget = replace(budget, spot_share=0)  # the day's draw has been made

    entries = {price: _kept_entry(item, suspects.get(price)) for price, item in standing.items()}
    entries |= _new_entries(context, connection, watchlist, day, suspects, standing, budget)
    ranked = sorted(entries, key=lambda price: _ORDER[entries[price]["reason"]])
    overflow = [price for price in suspects if price not in entries]
    for price in overflow[:MOST_OVERFLOW]:
        entries[price] = suspect_entry(watchlist, suspects[price]) | {"state": items.OVERFLOW}
    _store(
        connection, watchlist, day, stored, entries, ranked + overflow[:MOST_OVERFLOW], first_listed
    )
    return max(0, len(overflow) - MOST_OVERFLOW)


def _new_entries(
    context: Context,
    connection: Connection,
    watchlist: Watchlist,
    day: int,
    suspects: Mapping[Price, Flagged],
    standing: Mapping[Price, Item],
    budget: Budget,
) -> dict[Price, Entry]:
    places, book, load = open_book(context, connection, watchlist)
    seed = hmac.digest(secret(connection), f"spot checks of day {day}".encode(), "sha256")
    chosen = plan_day(
        book,
        load,
        list(suspects),
        {price: item.reason for price, item in standing.items()},
        budget,
        np.random.default_rng(int.from_bytes(seed)),
    )
    entries = {}
    for pick in chosen.picks:
        suspect = suspects.get(pick.price)
        if suspect and pick.reason == SUSPECT:
            entry = suspect_entry(watchlist, suspect, pick.removes)
        else:
            entry = picked_entry(watchlist, int(places[pick.series or 0]), pick)
        entries[pick.price] = (
            entry | (suspicion(suspect) if suspect else {}) | {"state": items.OPEN}
        )
    return entries


def _by_price(stored: Sequence[Item], suspects: Mapping[Price, Flagged]) -> dict[Price, Item]:
    """A finished item whose price has come into doubt again makes way for a new one.

    It stays on the list and uses budget, under a key that matches no price.
    """
    newest = {price_of(item): item.id for item in sorted(stored, key=lambda item: item.id)}

    def key(item: Item) -> Price:
        price = price_of(item)
        is_past = price in suspects or newest[price] != item.id
        return (
            price._replace(contract=-item.id) if is_past and item.state in items.CHECKED else price
        )

    return {key(item): item for item in stored}


def _standing(
    stored: Mapping[Price, Item],
    suspects: Mapping[Price, Flagged],
    budget: Budget,
    kept_draws: Container[int],
    afresh: bool,
) -> dict[Price, Item]:
    """The items that stay whatever the planner says. Open suspects compete again each time."""

    def stays(item: Item) -> bool:
        if item.state not in _UNTOUCHED:
            return True
        return item.id in kept_draws or (item.reason != SUSPECT and not afresh)

    standing = {price: item for price, item in stored.items() if stays(item)}
    wanted = sum(price not in standing for price in suspects) - (budget.checks - len(standing))
    exposure = [price for price, item in standing.items() if item.reason == EXPOSURE]
    spare = min(wanted, len(exposure) - budget.exposure_items)
    untouched = [p for p in exposure if standing[p].state == items.OPEN and p not in suspects]
    for price in untouched[::-1][: max(0, spare)]:
        del standing[price]
    return standing


def _kept_entry(item: Item, suspect: Flagged | None) -> Entry:
    """An open item whose price has come to look wrong says so. A spot check remains one."""
    entry = {"reason": item.reason, "state": item.state}
    if suspect is None or item.state != items.OPEN:
        return entry
    return entry | suspicion(suspect) | {"reason": SPOT if item.reason == SPOT else SUSPECT}


def _store(
    connection: Connection,
    watchlist: Watchlist,
    day: int,
    stored: Mapping[Price, Item],
    entries: Mapping[Price, Entry],
    ranked: Sequence[Price],
    first_listed: Mapping[Price, int],
) -> None:
    """Items keep their ids, so that a page that is already open still works."""
    plans.remove_items(connection, [item.id for p, item in stored.items() if p not in entries])
    unfinished = [
        price
        for price, entry in entries.items()
        if entry["state"] in (items.OPEN, items.DEFERRED)
        or (entry["state"] == items.OVERFLOW and _differs(stored.get(price), entry))
    ]
    facts, added = price_facts(connection, watchlist.settings, unfinished), []
    for rank, price in enumerate(ranked, 1):
        entry = entries[price] | facts.get(price, {}) | {"rank": rank, "position": rank}
        if price not in stored:
            key = {"market_id": price.market, "contract": price.contract, "day": price.day}
            added.append(
                entry | key | {"plan_day": day, "first_listed": first_listed.get(price, day)}
            )
        elif _differs(stored[price], entry):
            plans.change_item(connection, stored[price].id, **entry)
    plans.add_items(connection, added)
    listed = sum(entry["state"] != items.OVERFLOW for entry in entries.values())
    plans.change_plan(connection, day, last_rank=listed)


def _differs(item: Item | None, entry: Entry) -> bool:
    return item is None or any(getattr(item, name) != value for name, value in entry.items())

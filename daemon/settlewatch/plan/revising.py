"""Bring a list's items up to date with the evidence, disturbing its readers as little as may be."""

import hmac
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from settlewatch.plan.choice.effects import effects_in_turn
from settlewatch.plan.choice.exposures import Price
from settlewatch.plan.choice.reasons import EXPOSURE, REASONS, SPOT, SUSPECT, UNUSUAL
from settlewatch.plan.choice.worklist import Budget, Worklist, plan_day
from settlewatch.plan.entries import Entries, Entry
from settlewatch.plan.inputs import PlanInputs
from settlewatch.plan.saving import RevisedList, StoredList
from settlewatch.store.database import secret
from settlewatch.store.plans import Item

MOST_OVERFLOW = 1000


@dataclass(frozen=True)
class Renewal:
    """Asks for a list's untouched items to be chosen afresh."""

    kept_draws: Container[int]
    """The ids of the spot checks that stay, as long as their prices can still be checked."""


def revise_items(
    connection: Connection, inputs: PlanInputs, stored: StoredList, renewal: Renewal | None
) -> RevisedList:
    """With no `renewal`, items leave only if they are settled or a new suspect needs the place."""
    entries = Entries(connection, inputs)
    revision = _Revision(inputs, entries, stored, renewal)
    seed = hmac.digest(secret(connection), f"spot checks of day {stored.day}".encode(), "sha256")
    listed = revision.listed(np.random.default_rng(int.from_bytes(seed)))
    beyond = [(price, lead) for price, lead in revision.suspects.items() if price not in listed]
    overflow = {price: entries.of_doubt(lead) for price, lead in beyond[:MOST_OVERFLOW]}
    return RevisedList(listed, overflow, len(beyond) - len(overflow), entries.flags())


@dataclass(frozen=True)
class _Revision:
    inputs: PlanInputs
    entries: Entries
    stored: StoredList
    renewal: Renewal | None

    @cached_property
    def budget(self) -> Budget:
        return Budget.of(self.inputs.watchlist.settings.plan)

    @cached_property
    def suspects(self) -> dict[Price, int]:
        """The doubt that names each suspect fault, worst first."""
        ranking = self.inputs.ranking
        suspects: dict[Price, int] = {}
        for lead in ranking.leads[ranking.is_suspect[ranking.leads]].tolist():
            suspects.setdefault(ranking.price(lead), lead)
        return suspects

    def listed(self, rng: np.random.Generator) -> dict[Price, Entry]:
        """The entries of the revised list, in its order."""
        kept = self._make_room(self._kept())
        found = {price: self._kept_entry(price, item) for price, item in kept.items()}
        reasons = {price: entry["reason"] for price, entry in found.items()}
        ranking = self.inputs.ranking
        exposures = self.inputs.exposures.without(ranking.distorted_markets)
        worklist = plan_day(exposures, ranking, reasons, self.budget, rng, self._draws(kept))
        found |= self._new_entries(worklist, reasons)
        return {price: found[price] for price in sorted(found, key=self._order(found).__getitem__)}

    def _kept(self) -> dict[Price, Item]:
        """The items that stay whatever the planner says. Untouched suspects compete each time."""
        stored, renewal = self.stored, self.renewal
        if renewal:
            wanted = [p for p, item in stored.listed.items() if item.id in renewal.kept_draws]
        else:
            wanted = [p for p, item in stored.listed.items() if item.reason in (EXPOSURE, SPOT)]
        staying = self.inputs.exposures.unverified(wanted)
        if stored.is_started and not renewal:
            unusual = (price for price, item in stored.listed.items() if item.reason == UNUSUAL)
            staying |= {
                price for price in unusual if self.inputs.ranking.lead_of(price) is not None
            }
        return {p: item for p, item in stored.listed.items() if p in staying or p in stored.touched}

    def _make_room(self, kept: dict[Price, Item]) -> dict[Price, Item]:
        """Drop the last untouched unusual and spare exposure items, one for each new suspect."""
        budget, used = self.budget, Counter(item.reason for item in kept.values())
        spare_exposure = used[EXPOSURE] - budget.exposure_items
        free = budget.checks - len(kept) + min(0, spare_exposure)
        needed = sum(price not in kept for price in self.suspects) - max(0, free)
        loose = [p for p in kept if p not in self.stored.touched and p not in self.suspects][::-1]
        yielding = [price for price in loose if kept[price].reason == EXPOSURE]
        yielding = yielding[: max(0, spare_exposure)]
        yielding += [price for price in loose if kept[price].reason == UNUSUAL]
        dropped = set(yielding[: max(0, needed)])
        return {price: item for price, item in kept.items() if price not in dropped}

    def _draws(self, kept: Mapping[Price, Item]) -> int | None:
        """Once the day's draw is made, only a spot check that has left the list is drawn again."""
        listed = self.stored.listed
        if self.renewal or all(item.reason == SUSPECT for item in listed.values()):
            return None
        return sum(item.reason == SPOT and price not in kept for price, item in listed.items())

    def _kept_entry(self, price: Price, item: Item) -> Entry:
        """An open item shows the present evidence against its price. A spot check remains one."""
        entry, ranking = {"reason": item.reason}, self.inputs.ranking
        lead = ranking.lead_of(price) if item.reason == UNUSUAL else self.suspects.get(price)
        if lead is None or price not in self.stored.waiting:
            return entry
        keeps_reason = item.reason == SPOT or item.fault is not None
        return self.entries.evidence(lead) | (entry if keeps_reason else {})

    def _new_entries(self, worklist: Worklist, kept: Mapping[Price, str]) -> dict[Price, Entry]:
        chosen = worklist.reasons
        if self.stored.is_finished and not self.renewal:
            # Only a price that looks wrong is reason enough to call the analysts back.
            chosen = {price: reason for price, reason in chosen.items() if reason == SUSPECT}
        reasons = {**kept, **chosen}
        in_turn = sorted(reasons, key=lambda price: REASONS.index(reasons[price]))
        effects = effects_in_turn(self.inputs.exposures, in_turn if chosen else [])
        found = {}
        for price, reason in chosen.items():
            lead = self.inputs.ranking.lead_of(price)
            if lead is not None and reason in (SUSPECT, UNUSUAL):
                found[price] = self.entries.of_doubt(lead, effects.get(price))
                continue
            if reason == SPOT:
                entry = self.entries.of_spot_check(effects[price], worklist.chances[price])
            else:
                entry = self.entries.of_exposure_item(effects[price])
            doubt = self.entries.evidence(self.suspects[price]) if price in self.suspects else {}
            found[price] = entry | doubt | {"reason": reason}
        return found

    def _order(self, found: Mapping[Price, Entry]) -> dict[Price, tuple[int, int, int]]:
        """Sort keys. Once work has begun, rows keep their order and a new suspect goes on top."""
        earlier = self.stored.listed if self.stored.is_started else {}
        keys = {}
        for at, (price, entry) in enumerate(found.items()):
            reason, item = entry["reason"], earlier.get(price)
            if item and item.reason == reason:
                position = item.position
            else:
                position = -1 if earlier and reason == SUSPECT else len(earlier) + 1
            if reason in (SUSPECT, UNUSUAL):
                keys[price] = 0, position, self.inputs.ranking.turn_of(price) or 0
            else:
                keys[price] = REASONS.index(reason), position, at
        return keys

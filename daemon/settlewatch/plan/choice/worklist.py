"""Share a day's checks between doubts, exposure items and spot checks. The backtest uses it too."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from settlewatch.plan.choice.exposure_items import choose_exposure_items
from settlewatch.plan.choice.exposures import Exposures, Price
from settlewatch.plan.choice.reasons import EXPOSURE, REASONS, SPOT, SUSPECT, UNUSUAL
from settlewatch.plan.choice.spot_checks import draw_spot_checks
from settlewatch.settings.plan import PlanSettings

_MOST_IN_MARKET = 3


@dataclass(frozen=True)
class Budget:
    """The most checks that a list may hold, and how they are shared."""

    checks: int
    spot_share: float = PlanSettings().spot_share
    exposure_share: float = PlanSettings().exposure_share

    @classmethod
    def of(cls, plan: PlanSettings, checks: int | None = None) -> "Budget":
        return cls(plan.budget if checks is None else checks, plan.spot_share, plan.exposure_share)

    @property
    def spot_checks(self) -> float:
        """The mean number of spot checks: a fraction of a check is the chance of one."""
        return round(self.spot_share * self.checks, 9)

    @property
    def exposure_items(self) -> int:
        """The places that are kept for exposure items."""
        return math.floor(round(self.exposure_share * self.checks, 9))

    @property
    def replayed_doubts(self) -> int:
        """How many doubts are worth a refit of the forecast: all that could win a place."""
        return 3 * self.checks + 20

    def most_in_market(self, exposures: Exposures) -> int:
        """The places that a market may take, suspects apart. It is more where markets are few."""
        return max(_MOST_IN_MARKET, math.ceil(self.checks / max(1, exposures.held_markets)))


class Candidate(NamedTuple):
    """A doubtful price that competes for a place, as `suspect` or as `unusual`."""

    price: Price
    reason: str
    is_long_shot: bool = False
    """It is most probably right, and competes only for the money that an error would hide."""


@dataclass(frozen=True)
class Worklist:
    """The items chosen for a list."""

    reasons: dict[Price, str]
    """Why each price is listed, in the list's order."""
    chances: dict[Price, float]
    """For each spot check, the chance that this very price had of being drawn."""
    listed_before_draw: list[Price]
    spot_checks: float
    """How many were to be drawn, on average."""


def plan_day(
    exposures: Exposures,
    candidates: Iterable[Candidate],
    kept: Mapping[Price, str],
    budget: Budget,
    rng: np.random.Generator,
    spot_checks: float | None = None,
) -> Worklist:
    """Choose the items to add to those `kept`, which map to their reasons and count as verified.

    `candidates` are ranked, and are gone through more than once. `spot_checks` overrules the
    budget's number. Exposure items are chosen before the long shots: a price that would do as
    either then frees a place. The draw comes last, so that the others give nothing of it away.
    """
    used, most = Counter(kept.values()), budget.most_in_market(exposures)
    free = max(0, budget.checks - len(kept))
    shared = max(0, free - max(0, budget.exposure_items - used[EXPOSURE]))
    if spot_checks is None:
        # A fraction of a spot check that has had its draw gets no second one.
        whole = math.floor(budget.spot_checks) if used[SPOT] else budget.spot_checks
        spot_checks = max(0, whole - used[SPOT])
    # Even a list of one has a place for a price that looks wrong.
    sure = min(shared, max(shared - math.ceil(spot_checks), 1 - used[SUSPECT] - used[UNUSUAL]))
    leaders = leading(candidates, sure, kept, most)
    spot_checks = min(spot_checks, shared - len(leaders))
    chosen = {each.price: each.reason for each in leaders if not each.is_long_shot}

    def add_doubts(places: int) -> None:
        best = leading(candidates, places - len(chosen), [*kept, *chosen], most)
        chosen.update((each.price, each.reason) for each in best)

    def add_exposure_items(places: int, favoured: Sequence[Price] = ()) -> None:
        listed = [*kept, *chosen]
        best = choose_exposure_items(exposures, places - len(chosen), listed, most, favoured)
        chosen.update(dict.fromkeys(best, EXPOSURE))

    if long_shots := [each.price for each in leaders if each.is_long_shot]:
        add_exposure_items(len(chosen) + free - shared, long_shots)
        add_doubts(len(chosen) + len(long_shots))
    add_exposure_items(free - math.ceil(spot_checks))
    before_draw = [*kept, *chosen]
    chances = draw_spot_checks(exposures, spot_checks, before_draw, most, rng)
    chosen.update(dict.fromkeys(chances, SPOT))
    add_doubts(free)
    if len(chances) < math.ceil(spot_checks):
        add_exposure_items(free)
    in_order = sorted(chosen, key=lambda price: REASONS.index(chosen[price]))
    return Worklist({price: chosen[price] for price in in_order}, chances, before_draw, spot_checks)


def leading(
    candidates: Iterable[Candidate], count: int, listed: Iterable[Price], most_in_market: int
) -> list[Candidate]:
    """The first `count` candidates that are not listed and, unless suspect, fit their market."""
    seen, chosen = set(listed), list[Candidate]()
    taken = Counter(price.market for price in seen)
    for candidate in candidates:
        if len(chosen) >= count:
            break
        price, reason = candidate.price, candidate.reason
        if price not in seen and (reason == SUSPECT or taken[price.market] < most_in_market):
            seen.add(price)
            taken[price.market] += 1
            chosen.append(candidate)
    return chosen

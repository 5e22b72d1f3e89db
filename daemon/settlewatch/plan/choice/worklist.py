"""The day's list: suspects, then exposure items, then spot checks. Daemon and backtest share it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from settlewatch.plan.choice.book import Book, Loader, Price, load_unlisted
from settlewatch.plan.choice.calming import calmed
from settlewatch.plan.choice.exposure_items import choose_exposure_items
from settlewatch.plan.choice.spot_checks import draw_spot_checks
from settlewatch.settings.plan import PlanSettings

SUSPECT, EXPOSURE, SPOT = "suspect", "exposure", "spot"


@dataclass(frozen=True)
class Budget:
    checks: int
    spot_share: float = 0.2
    exposure_share: float = 0.3

    @property
    def spot_checks(self) -> float:
        """On average: a fraction of a check is the chance of one."""
        return round(self.spot_share * self.checks, 9)

    @property
    def exposure_items(self) -> int:
        """The least number. A list of one still has room for a price that looks wrong."""
        kept = math.ceil(round(self.exposure_share * self.checks, 9))
        return kept if self.exposure_share == 1 else min(kept, max(0, self.checks - 1))

    @property
    def suspects(self) -> int:
        """Their places on a new list, where there is enough else to check."""
        shared = self.checks - self.exposure_items
        return max(shared - math.ceil(self.spot_checks), min(1, shared))


def usual_budget(plan: PlanSettings, checks: int | None = None) -> Budget:
    return Budget(plan.budget if checks is None else checks, plan.spot_share, plan.exposure_share)


@dataclass(frozen=True)
class Pick:
    reason: str
    price: Price
    series: int | None
    """The place in the book of the series that it helps most; None if no window holds it."""
    removes: float | None
    """Today's residual exposure that it removes once the items above it are done, if known."""
    removes_from: float | None
    """The residual exposure, by then, of the series that use the price."""
    is_joint: bool
    """It links two contracts at a roll."""
    probability: float | None
    """For a spot check, the chance that this very price had of being drawn."""
    suspect: int | None
    """Its place among the suspects. One that overflowed may still be picked for another reason."""


class _Use(NamedTuple):
    """What checking a price does for one series, in money."""

    removes: float
    residual: float
    series: int
    is_joint: bool


_Effect = tuple[int | None, float | None, float | None, bool]


@dataclass(frozen=True)
class Worklist:
    picks: list[Pick]
    overflow: list[int]
    """The places of the suspects that found no room."""
    spot_checks: float
    """How many were to be drawn, on average."""


def plan_day(
    book: Book,
    load: Loader,
    suspects: Sequence[Price],
    standing: Mapping[Price, str],
    budget: Budget,
    rng: np.random.Generator,
) -> Worklist:
    """The items to add to those `standing`, which map to their reasons and count as verified.

    `suspects` are ranked, worst first. Spot checks are drawn after the suspects are placed and
    before the exposure items are, so that no later choice alters a stated probability.
    """
    waiting: dict[Price, int] = {}
    for place, price in enumerate(suspects):
        if price not in standing:
            waiting.setdefault(price, place)
    room, used = max(0, budget.checks - len(standing)), Counter(standing.values())
    shared = max(0, room - max(0, budget.exposure_items - used[EXPOSURE]))
    # A fraction of a spot check that has had its draw gets no second one.
    spots = (
        max(0, math.floor(budget.spot_checks) - used[SPOT]) if used[SPOT] else budget.spot_checks
    )

    flagged = list(waiting)[: min(shared, max(0, budget.suspects - used[SUSPECT]))]
    spots = min(spots, shared - len(flagged))
    calm = calmed(book, load)
    drawn = draw_spot_checks(calm, load, spots, [*standing, *flagged], rng)
    chosen = choose_exposure_items(
        calm, load, room - len(flagged) - len(drawn), [*standing, *flagged, *drawn]
    )
    others = dict.fromkeys(chosen, EXPOSURE) | dict.fromkeys(drawn, SPOT)
    flagged = [price for price in waiting if price not in others][: room - len(others)]
    reasons = dict.fromkeys(flagged, SUSPECT) | others

    # Spot checks come last on a list, so even those that stand count after the other items.
    listed = {**standing, **reasons}
    in_turn = sorted(listed, key=lambda price: listed[price] == SPOT)
    effects = dict(zip(in_turn, _effects(book, load, in_turn), strict=True))
    picks = [
        Pick(reason, price, *effects[price], drawn.get(price), waiting.get(price))
        for price, reason in reasons.items()
    ]
    overflow = [place for price, place in waiting.items() if price not in reasons]
    return Worklist(picks, overflow, spots)


def _effects(book: Book, load: Loader, prices: list[Price]) -> list[_Effect]:
    """For each price in turn, the fields of its `Pick` from `series` to `is_joint`."""
    uses: list[list[_Use]] = [[] for _ in prices]
    series = np.flatnonzero(np.isin(book.market, [price.market for price in prices]))
    for stack in load_unlisted(book, load, series):
        place, row, column = stack.locate(book, prices)
        turn = np.where(stack.verified, -1, len(prices))
        np.minimum.at(turn, (row, column), place)
        residual, gains = stack.gains(row, turn[row] < place[:, None])
        owners, gains = stack.series[row], np.nan_to_num(gains[np.arange(len(row)), column])
        value = book.value[owners]
        fields = place, value * gains, value * residual, owners, stack.is_joint(row, column)
        for at, *use in zip(*(each.tolist() for each in fields), strict=True):
            uses[at].append(_Use(*use))
    return [_summed(each) for each in uses]


def _summed(uses: list[_Use]) -> _Effect:
    if known := [use for use in uses if not math.isnan(use.removes)]:
        removes, residual = sum(use.removes for use in known), sum(use.residual for use in known)
        return max(known).series, removes, residual, max(known).is_joint
    return (uses[0].series if uses else None), None, None, False

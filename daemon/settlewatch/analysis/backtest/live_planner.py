"""The daemon's own way of choosing a list, as a policy for past mornings."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from settlewatch.analysis.backtest.attacker import attacker_gain
from settlewatch.analysis.backtest.checked import CheckedMorning
from settlewatch.analysis.backtest.policies import Turn, latest_among
from settlewatch.analysis.backtest.weighing import PastEvidence
from settlewatch.analysis.backtest.wrong_money import LARGEST, PlantedErrors
from settlewatch.columns import Flags, Floats, Indexes
from settlewatch.evidence.doubts import Doubts, Fault
from settlewatch.evidence.planting import WHOLE_CURVE, Errors, plant
from settlewatch.evidence.suspects import flagged
from settlewatch.plan.choice.appraisal import appraise
from settlewatch.plan.choice.ranking import Ranking, rank_doubts
from settlewatch.plan.choice.reasons import EXPOSURE, SPOT
from settlewatch.plan.choice.worklist import Budget, Worklist, leading, plan_day
from settlewatch.prices.keys import locate

_WEAK_SPOTS = 24
_APART = 2**32  # above every market's and source's number


@dataclass
class LivePlanner:
    """Lists what the daemon would. With no `evidence` it lists no suspect or unusual price."""

    budget: Budget
    evidence: PastEvidence | None
    rng: np.random.Generator
    is_attacked: bool = True
    """Without this the attacker's gain, which takes time, is NaN."""
    moves_whole_curve: bool = False
    """A planted error moves all of its market's contracts."""

    def __call__(self, morning: CheckedMorning) -> Turn:
        doubted = _DoubtedMorning(self, self.evidence, morning) if self.evidence else None
        ranking = doubted.ranking if doubted else ()
        exposures = morning.exposures
        if doubted:
            exposures = doubted.exposures.without(doubted.ranking.distorted_markets)
        worklist = plan_day(exposures, ranking, {}, self.budget, self.rng)
        gain = attacker_gain(exposures, worklist, self.budget) if self.is_attacked else np.nan
        morning.check(list(worklist.reasons))

        def chosen_as(reason: str) -> Flags:
            return latest_among(
                morning, [p for p, why in worklist.reasons.items() if why == reason]
            )

        is_certain, is_drawn = chosen_as(EXPOSURE), chosen_as(SPOT)

        def is_foreseen(errors: PlantedErrors) -> Flags:
            is_doubted = doubted.would_list(errors, worklist) if doubted else False
            return is_certain[errors.series] | is_doubted

        def is_listed(errors: PlantedErrors) -> Flags:
            return is_drawn[errors.series] | is_foreseen(errors)

        if doubted is None:
            return Turn(is_listed, is_foreseen, morning.live.change, None, gain)
        return Turn(is_listed, is_foreseen, doubted.surprise, doubted.weak_spots(~is_certain), gain)


class _DoubtedMorning:
    """A morning's ranked doubts, as they are and as they would be with planted errors."""

    def __init__(
        self, planner: LivePlanner, evidence: PastEvidence, morning: CheckedMorning
    ) -> None:
        self._planner, self._morning, self._secret = planner, morning, evidence.secret
        self._weighed = evidence.weigh(morning.day, morning.verified)
        self._settles = evidence.past.panel.settle
        self._band, live = evidence.band(morning.day), morning.live
        _, firsts = np.unique(live.market, return_index=True)
        self._source_sizes = Counter(evidence.past.panel.source[live.latest_row[firsts]].tolist())
        doubts = self._weighed.evidence.doubts
        doubts = doubts[np.isin(doubts.market, live.market)]
        # Planting judges only the newest moves, so the other doubts are those of the real morning.
        is_move = np.isin(doubts.kind, (Fault.CONTRACT, Fault.MARKET))
        self._lasting = doubts[(doubts.age > 0) | ~is_move]
        self.exposures = morning.exposures.ignoring_breaks(doubts)
        self.ranking = self._rank(doubts, np.zeros(len(doubts), np.int64))

    @cached_property
    def surprise(self) -> Floats:
        """Each series' newest price less the value expected of it; zero where that is unknown."""
        evidence, rows = self._weighed.evidence, self._morning.live.latest_row
        at, is_known = locate(evidence.rows, rows)
        surprise = np.zeros(len(rows))
        surprise[is_known] = self._settles[rows[is_known]] - evidence.expected[at[is_known]]
        return np.nan_to_num(surprise)

    def weak_spots(self, is_open: Flags) -> Indexes:
        """The series where the evidence leaves room for the most money."""
        live = self._morning.live
        room = np.abs(self.surprise) + self._weighed.evidence.room_at(live.latest_row)
        hidden = self._morning.exposures.money(np.fmin(room, LARGEST * live.mean_move))
        return np.argsort(-hidden * is_open * (live.day == self._morning.day))[:_WEAK_SPOTS]

    def would_list(self, errors: PlantedErrors, worklist: Worklist) -> Flags:
        """Which errors win one of the places that the morning's exposure items and draw leave."""
        if not len(errors):
            return np.zeros(0, np.bool_)
        budget, morning = self._planner.budget, self._morning
        places = budget.checks - budget.exposure_items - len(worklist.chances)
        most = budget.most_in_market(morning.exposures)
        exposure_items = [price for price, why in worklist.reasons.items() if why == EXPOSURE]
        trial, doubts = self._plant(errors)
        ranking, lists = self._rank(doubts, trial), []
        for number in range(errors.trial.max() + 1):
            own = replace(ranking, leads=ranking.leads[trial[ranking.leads] == number])
            first = [each.price for each in leading(own, places, (), most) if not each.is_long_shot]
            listed = first + exposure_items[: budget.exposure_items]
            rest = leading(own, places - len(first), listed, most)
            lists.append(first + [each.price for each in rest])
        pairs = zip(morning.latest_prices(errors.series), errors.trial.tolist(), strict=True)
        return np.array([price in lists[number] for price, number in pairs], np.bool_)

    def _plant(self, errors: PlantedErrors) -> tuple[Indexes, Doubts]:
        """The doubts of all trials, and the trial of each."""
        live, weighed = self._morning.live[errors.series], self._weighed
        contract = np.where(self._planner.moves_whole_curve, WHOLE_CURVE, live.contract)
        trial, newest = plant(
            weighed.examined, weighed.examined.summaries, weighed.witnesses,
            Errors(errors.trial, live.market, contract, errors.size),
        )  # fmt: skip
        is_watched = np.isin(newest.market, self._morning.live.market)
        repeated, lasting = np.indices((errors.trial.max() + 1, len(self._lasting))).reshape(2, -1)
        doubts = Doubts.joined([newest[is_watched], self._lasting[lasting]])
        return np.append(trial[is_watched], repeated), doubts

    def _rank(self, doubts: Doubts, trial: Indexes) -> Ranking:
        """Rank many trials in one call, by giving each its own numbers for markets and sources."""
        exposures, trials = self.exposures, int(trial.max(initial=0)) + 1
        appraisal = appraise(doubts, exposures, trials * self._planner.budget.replayed_doubts)
        apart = replace(
            doubts, market=doubts.market + trial * _APART, source=doubts.source + trial * _APART
        )
        sizes = {
            source + number * _APART: size
            for source, size in self._source_sizes.items()
            for number in range(trials)
        }
        is_flagged = flagged(doubts, self._band, self._secret)
        ranking = rank_doubts(apart, appraisal, is_flagged, sizes, exposures.daily_money)
        return replace(ranking, doubts=doubts)

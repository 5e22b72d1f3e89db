"""Turn doubts into ranked questions for an analyst, one for each fault."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from settlewatch.columns import Flags, Floats, Indexes
from settlewatch.evidence.doubts import CERTAIN, Doubts, Fault
from settlewatch.evidence.suspects import group_faults, is_doubtful
from settlewatch.plan.choice.appraisal import Appraisal
from settlewatch.plan.choice.exposures import WRONG_SIZE, Price
from settlewatch.plan.choice.reasons import SUSPECT, UNUSUAL
from settlewatch.plan.choice.worklist import Candidate

# Below either share of `Exposures.daily_money`, a price that is not flagged is not worth a check.
_LEAST_ERROR = 0.1
_LEAST_EXPECTED_MONEY = 1e-5
# A suspect that is in no mark of today, and has less expected money than this, ranks as an unusual
# price with this much would: behind those that matter, and ahead of the long shots.
_SLIGHT_SUSPECT = 0.1


@dataclass(frozen=True)
class Ranking:
    """The faults that are worth a check, in the order in which they get a place."""

    doubts: Doubts
    appraisal: Appraisal
    fault_of: Indexes
    """For each doubt, a label that the doubts of one fault share."""
    markets: Indexes
    """For each doubt, the number of markets that its fault covers."""
    is_suspect: Flags
    """For each doubt, whether it is part of a suspect fault."""
    leads: Indexes
    """For each fault in turn, the doubt that names it: the one with the most money."""

    def price(self, doubt: int) -> Price:
        own = self.doubts
        return Price(int(own.market[doubt]), int(own.contract[doubt]), int(own.day[doubt]))

    def turn_of(self, price: Price) -> int | None:
        """The place in `leads` of the fault that this price names, if it names one."""
        turns = np.flatnonzero(self._lead_markets == price.market).tolist()
        return next((turn for turn in turns if self.price(self.leads[turn]) == price), None)

    def lead_of(self, price: Price) -> int | None:
        """The doubt about this price, if it names one of the ranked faults."""
        turn = self.turn_of(price)
        return None if turn is None else int(self.leads[turn])

    @property
    def distorted_markets(self) -> list[int]:
        """Those in a feed's wrong unit or sign. Until that is settled, their figures are void."""
        is_distorted = self.is_suspect & (self.markets > 1) & np.isin(self.doubts.kind, WRONG_SIZE)
        return sorted(set(self.doubts.market[is_distorted].tolist()))

    def __iter__(self) -> Iterator[Candidate]:
        is_long_shot = ~self.is_suspect & ~is_doubtful(self.doubts)
        for lead in self.leads:
            reason = SUSPECT if self.is_suspect[lead] else UNUSUAL
            yield Candidate(self.price(lead), reason, bool(is_long_shot[lead]))

    @cached_property
    def _lead_markets(self) -> Indexes:
        return self.doubts.market[self.leads]


def rank_doubts(
    doubts: Doubts,
    appraisal: Appraisal,
    is_flagged: Flags,
    source_sizes: Mapping[int, int],
    daily_money: float,
) -> Ranking:
    """Missing prices of held contracts lead. Then come suspects, then the rest, by expected money.

    `source_sizes` counts the markets that each source supplies.
    """
    # Where nothing is held, only a gross fault is worth one of the day's few checks.
    is_gross = doubts.score >= CERTAIN
    faults = group_faults(doubts, is_flagged & (appraisal.is_held | is_gross), source_sizes)
    labels, fault_of = np.unique(faults.group, return_inverse=True)

    def total(values: Floats | Flags) -> Floats:
        return np.asarray(np.bincount(fault_of, values, len(labels)), np.float64)

    is_unmarked = (doubts.kind == Fault.MISSING) & (doubts.age == 0) & appraisal.is_held
    expected, is_suspect = total(appraisal.expected_money), total(faults.is_suspect) > 0

    by_fault = np.lexsort((-doubts.score, -appraisal.expected_money, ~is_unmarked, fault_of))
    leads = by_fault[fault_of[by_fault].searchsorted(np.arange(len(labels)))]
    is_worthwhile = appraisal.weighed_error[leads] >= _LEAST_ERROR * daily_money
    is_worthwhile &= expected >= _LEAST_EXPECTED_MONEY * daily_money
    is_in_mark = total((doubts.age == 0) & appraisal.is_held) > 0
    is_slight = is_suspect & ~is_in_mark & (expected < _SLIGHT_SUSPECT * daily_money)
    claim = np.where(is_slight, _SLIGHT_SUSPECT * daily_money, expected)
    tiers = total(is_unmarked) == 0, ~is_suspect | is_slight
    order = np.lexsort((-doubts.score[leads], -expected, -claim, *tiers))
    order = order[(is_suspect | is_worthwhile)[order]]
    return Ranking(doubts, appraisal, fault_of, faults.markets, is_suspect[fault_of], leads[order])

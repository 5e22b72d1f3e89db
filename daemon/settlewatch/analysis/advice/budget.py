"""What each number of checks a day leaves, found by replaying the live planner with it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from settlewatch.analysis.backtest.policies import Policy
from settlewatch.analysis.backtest.replay import PolicyFigures, replay
from settlewatch.analysis.backtest.weighing import PastEvidence
from settlewatch.columns import Indexes
from settlewatch.progress import Progress

MOST_CHECKS = 10_000
_ROUND_NUMBERS = (0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
_RUNGS = 6


@dataclass
class BudgetCurve:
    """The results of the budgets tried so far. All of them meet the same planted errors."""

    evidence: PastEvidence
    planner: Callable[[int], Policy]
    """Makes a new planner with this many checks a day."""
    seed: int
    progress: Progress
    tried: dict[int, PolicyFigures] = field(default_factory=dict)
    """The figures on each of `days`, by budget."""
    days: Indexes = field(init=False)
    series: int = field(init=False)
    planted_money: float = field(init=False)
    """The mean money in one planted error."""
    is_settled: bool = field(init=False)
    """The replay was long enough to leave out the whole of its first window."""

    def survey(self, current: int) -> None:
        """Try no checks, today's budget, one more, and round numbers up to one check a series."""
        most = max(len(self.evidence.past.method_of), 2 * current)
        near = sorted(
            (budget for budget in _ROUND_NUMBERS[1:] if budget <= most),
            key=lambda budget: max(budget / (current + 1), (current + 1) / budget),
        )
        self._try({0, current, current + 1, *near[:_RUNGS]})

    def residual(self, budget: int) -> float:
        """The total residual exposure on an average day."""
        if budget not in self.tried:
            self._try([budget])
        return float(self.tried[budget].residual.mean())

    def wrong_money(self, budget: int) -> float:
        """The money that a budget, which must have been tried, leaves of an average error."""
        return float(self.tried[budget].wrong_money.mean())

    def least_budget(self, limit: float) -> int | None:
        """A budget whose residual meets the limit while one check fewer does not, if any does."""
        while not (enough := [each for each in self.tried if self.residual(each) <= limit]):
            if max(self.tried) >= MOST_CHECKS:
                return None
            self._try([min(MOST_CHECKS, 2 * max(self.tried))])
        high = min(enough)
        low = max((each for each in self.tried if each < high), default=-1)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self.residual(middle) <= limit else (middle, high)
        return high

    def _try(self, budgets: Iterable[int]) -> None:
        planners = {each: self.planner(each) for each in budgets}
        rng = np.random.default_rng(self.seed)
        found = replay(self.evidence, planners, rng, self.progress, seeks_largest=False)
        # A replay starts with nothing verified, and takes a window to reach a steady state.
        window, half = self.evidence.past.common_method.model.window, len(found.days) // 2
        settled, self.is_settled = slice(min(window, half), None), window <= half
        self.days, self.series = found.days[settled], round(found.series[settled].mean())
        self.planted_money = float(found.planted_money[settled].mean())
        for budget, figures in found.policies.items():
            self.tried[budget] = PolicyFigures(*(column[settled] for column in figures))

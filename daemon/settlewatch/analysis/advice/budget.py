"""Residual exposure against the number of checks, by replaying the live planner at each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from settlewatch.analysis.backtest.past import Past
from settlewatch.analysis.backtest.policies import Policy
from settlewatch.analysis.backtest.replay import replay
from settlewatch.progress import Progress
from settlewatch.series.panel import Floats, Indexes

MOST_CHECKS = 10_000
_ROUND_NUMBERS = (0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
_RUNGS = 6


@dataclass
class BudgetCurve:
    past: Past
    planner: Callable[[int], Policy]
    """A new planner with this many checks a day."""
    progress: Progress
    residual: dict[int, Floats] = field(default_factory=dict)
    """The total on each of `days`, for each budget tried so far."""
    days: Indexes = field(init=False)
    series: int = field(init=False)
    is_settled: bool = field(init=False)
    """The replay was long enough to leave out the whole of its first window."""

    def survey(self, current: int) -> None:
        """No checks, today's budget, one more, and round numbers up to one check a series."""
        most = max(len(self.past.method_of), 2 * current)
        near = sorted(
            (budget for budget in _ROUND_NUMBERS[1:] if budget <= most),
            key=lambda budget: max(budget / (current + 1), (current + 1) / budget),
        )
        self._try({0, current, current + 1, *near[:_RUNGS]})

    def mean(self, budget: int) -> float:
        if budget not in self.residual:
            self._try([budget])
        return float(self.residual[budget].mean())

    def least_budget(self, limit: float) -> int | None:
        """One whose mean meets the limit while one check fewer does not. None if none does."""
        while not (enough := [each for each in self.residual if self.mean(each) <= limit]):
            if max(self.residual) >= MOST_CHECKS:
                return None
            self._try([min(MOST_CHECKS, 2 * max(self.residual))])
        high = min(enough)
        low = max((each for each in self.residual if each < high), default=-1)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self.mean(middle) <= limit else (middle, high)
        return high

    def _try(self, budgets: Iterable[int]) -> None:
        found = replay(self.past, {each: self.planner(each) for each in budgets}, self.progress)
        # A replay starts with nothing verified, and takes a window to reach its usual state.
        window, half = self.past.usual_method.model.window, len(found.days) // 2
        settled, self.is_settled = slice(min(window, half), None), window <= half
        self.days, self.series = found.days[settled], round(found.series[settled].mean())
        self.residual |= {each: left.residual[settled] for each, left in found.outcomes.items()}

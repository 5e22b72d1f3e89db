"""Ways to spend a morning's checks. Each makes its checks, and returns an attacker's gain."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from settlewatch.analysis.backtest.attacker import attacker_gain
from settlewatch.analysis.backtest.suspects import PastSuspects
from settlewatch.analysis.backtest.view import View
from settlewatch.plan.choice.book import Price
from settlewatch.plan.choice.worklist import Budget, plan_day
from settlewatch.series.panel import Floats, Indexes

Policy = Callable[[View], float]

OURS = "settlewatch"


@dataclass
class LivePlanner:
    budget: Budget
    suspects: PastSuspects | None
    rng: np.random.Generator
    is_attacked: bool = True
    """Without this the attacker's gain, which takes time, is NaN."""
    _answered: set[Price] = field(default_factory=set)

    def __call__(self, view: View) -> float:
        faults = self.suspects.on(view.morning.day, self._answered) if self.suspects else []
        named = [fault[0] for fault in faults]
        worklist = plan_day(view.book, view.load, named, {}, self.budget, self.rng)
        gain = attacker_gain(view, worklist) if self.is_attacked else np.nan
        view.check([pick.price for pick in worklist.picks])
        for pick in worklist.picks:
            self._answered.update([pick.price] if pick.suspect is None else faults[pick.suspect])
        return gain


def rules_of_thumb(checks: int, series: int) -> dict[str, Policy]:
    """For one replay of a history with this many series."""
    return {
        "none": _largest_left,
        "rotation": _Rotation(checks, np.zeros(series)),
        "biggest-move": lambda view: _biggest_move(view, checks),
        "largest-position": lambda view: _by_rank(view, checks, _position(view)),
        "largest-exposure": lambda view: _by_rank(view, checks, view.book.money(view.book.move)),
    }


def _largest_left(view: View) -> float:
    """With nothing left to chance, an attacker takes the largest residual exposure."""
    return float(view.book.money(view.book.residual).max())


def _position(view: View) -> Floats:
    """In money per usual daily move. Rounded, so that equal risks are equal."""
    return (view.morning.value * view.morning.mean_move).astype(np.float32).astype(np.float64)


def _ranked(view: View, rank: Floats) -> Indexes:
    """The series that have money at risk, highest rank first."""
    order = np.argsort(-rank, kind="stable")
    return order[view.book.money(view.book.residual)[order] > 0]


def _by_rank(view: View, checks: int, rank: Floats) -> float:
    """The best price of each leading series, going round again if checks are left."""
    while checks > 0 and len(series := _ranked(view, rank)):
        prices = list(dict.fromkeys(view.best_prices(series[:checks])))
        view.check(prices)
        checks -= len(prices)
    return _largest_left(view)


def _biggest_move(view: View, checks: int) -> float:
    """The latest price of the series whose latest change is the most usual moves."""
    size = np.abs(view.morning.change) / view.morning.mean_move
    series = _ranked(view, size)
    series = series[~view.is_latest_verified()[series]][:checks]
    prices = list(dict.fromkeys(view.latest_prices(series)))
    view.check(prices)
    return _by_rank(view, checks - len(prices), size)


@dataclass
class _Rotation:
    checks: int
    last_turn: Floats

    def __call__(self, view: View) -> float:
        rank = -self.last_turn[view.morning.series]
        chosen = view.morning.series[_ranked(view, rank)[: self.checks]]
        self.last_turn[chosen] = self.last_turn.max() + 1 + np.arange(len(chosen))
        return _by_rank(view, self.checks, rank)

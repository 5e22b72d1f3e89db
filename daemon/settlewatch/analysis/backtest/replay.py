"""Run policies side by side through the same mornings, each with its own verified prices."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from settlewatch.analysis.backtest.past import Past
from settlewatch.analysis.backtest.policies import OURS, LivePlanner, Policy, rules_of_thumb
from settlewatch.analysis.backtest.view import View
from settlewatch.days import to_date
from settlewatch.errors import TooLittleEvidence
from settlewatch.progress import Progress, no_progress
from settlewatch.series.panel import Floats, Indexes

Name = TypeVar("Name")


@dataclass(frozen=True)
class Outcome:
    """For each morning, in money, once its checks are made."""

    residual: Floats
    largest: Floats
    attacker_gain: Floats


@dataclass(frozen=True)
class Replay(Generic[Name]):
    days: Indexes
    series: Indexes
    """How many were in the totals each morning."""
    unknown_money: Indexes
    """How many were left out of them, for want of a position, point value or rate."""
    exposure: Floats
    """The total with nothing verified."""
    outcomes: dict[Name, Outcome]

    def cut(self, name: Name) -> float:
        """The share of all mornings' exposure that a policy removed."""
        left = float(self.outcomes[name].residual.sum() / self.exposure.sum())
        return max(0.0, round(1 - left, 12))


def replay(
    past: Past, policies: Mapping[Name, Policy], progress: Progress = no_progress
) -> Replay[Name]:
    verified = {name: np.zeros(len(past.panel.day), np.bool_) for name in policies}
    results: dict[Name, list[tuple[float, float, float]]] = {name: [] for name in policies}
    days, counts, exposure = [], [], []
    for done, morning in enumerate(past.mornings()):
        progress(done, len(past.days))
        days.append(morning.day)
        counts.append(np.bincount(np.isnan(morning.value), minlength=2))
        exposure.append(float(np.nansum(morning.value * morning.move)))
        for name, policy in policies.items():
            view = View(morning, verified[name])
            gain = policy(view)
            left = view.book.money(view.book.residual)
            results[name].append((left.sum(), left.max(), gain))
    progress(len(past.days), len(past.days))
    if not any(exposure):
        raise TooLittleEvidence(
            f"No market has an exposure from {to_date(past.first_day)} to {to_date(past.last_day)}."
            " That takes a full window of prices that move and, once positions are set, a position"
            " and a point value."
        )
    outcomes = {name: Outcome(*np.array(rows).T) for name, rows in results.items()}
    known, unknown = np.array(counts).T
    return Replay(np.array(days), known, unknown, np.array(exposure), outcomes)


def compare(past: Past, planner: LivePlanner, progress: Progress = no_progress) -> Replay[str]:
    """The live planner beside every rule of thumb, on the same budget."""
    rules = rules_of_thumb(planner.budget.checks, len(past.method_of))
    return replay(past, {OURS: planner, **rules}, progress)

"""The defender's best action out of a finite set."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Generic, TypeVar

import numpy as np

from settlewatch.errors import InvalidInput
from settlewatch.risk.arrays import Floats, require_count
from settlewatch.risk.losses import TIE, Inputs, best_check, plain_downdates, unit_losses
from settlewatch.risk.scenario import Scenario
from settlewatch.risk.worst import WorstCase, worst_case

Action = TypeVar("Action", bound=Hashable)
Days = tuple[int, ...]

MOST_SUBSETS = 10_000
_LARGEST_DOWNDATE = 20_000_000
"""Values in the `k` downdated `h × h` matrices. Beyond it, each check is solved on its own."""


@dataclass(frozen=True)
class Defence(Generic[Action]):
    """The defender's chosen action, and the worst case that it leaves."""

    action: Action
    worst: WorstCase
    """What the attacker can still do."""
    optimal: bool
    """False if there were too many actions to try them all, so that a better one may exist."""


def best_defence(actions: Mapping[Action, Scenario]) -> Defence[Action]:
    """The action whose scenario has the least worst-case loss; ties go to the last."""
    if not actions:
        raise InvalidInput("actions is empty")
    defences = [Defence(name, worst_case(each), optimal=True) for name, each in actions.items()]
    least = min(defence.worst.loss for defence in defences)
    return [defence for defence in defences if defence.worst.loss <= least * (1 + TIE)][-1]


def loss_after_each(scenario: Scenario) -> Floats:
    """The worst-case loss with each column verified in turn; NaN where it is already."""
    after = np.full(scenario.matrix.shape[1], np.nan)
    free, root = scenario.free, scenario.inverse_root
    if not 0 < len(free) * len(scenario.matrix) ** 2 <= _LARGEST_DOWNDATE:
        after[free] = [worst_case(scenario.verifying(day)).loss for day in free]
        return after
    matrix = scenario.whiten(scenario.matrix)
    # A check confines the unit ball to the plane at right angles to that day's row of G⁻¹.
    removed = matrix if root is None else matrix @ root.T / np.linalg.norm(root, axis=1)
    inputs = Inputs(matrix[None], removed[None])
    after[free] = unit_losses(inputs, scenario.attack_norm, scenario.loss_norm, plain_downdates)[1][
        0
    ]
    return after


def best_days(
    scenario: Scenario, count: int = 1, most_subsets: int = MOST_SUBSETS
) -> Defence[Days]:
    """The `count` further columns to verify; ties go to the later ones.

    Every subset is tried if there are at most `most_subsets`. Otherwise days are added greedily
    and then swapped while that helps, and the result is not marked optimal.
    """
    free = scenario.free.tolist()
    if not free:
        raise InvalidInput("every column is verified already")
    require_count("count", count, 1, len(free))
    optimal = count == 1 or comb(len(free), count) <= most_subsets
    tie = TIE * worst_case(scenario).loss
    if optimal:
        options = [_completed(scenario, rest) for rest in combinations(free[1:], count - 1)]
        least = min(loss for loss, _ in options)
        days = max((days for loss, days in options if loss <= least + tie), key=lambda d: d[::-1])
    else:
        days = _greedy_with_swaps(scenario, count, tie)
    return Defence(days, worst_case(scenario.verifying(*days)), optimal)


def _completed(scenario: Scenario, days: Days) -> tuple[float, Days]:
    """`days` with the best one added, and the loss that they leave."""
    after = loss_after_each(scenario.verifying(*days))
    best, left = best_check(np.nanmax(after, keepdims=True), after[None])
    return float(left[0]), tuple(sorted((*days, int(best[0]))))


def _greedy_with_swaps(scenario: Scenario, count: int, tie: float) -> Days:
    days: Days = ()
    for _ in range(count):
        loss, days = _completed(scenario, days)
    while True:
        swapped = min(_completed(scenario, rest) for rest in combinations(days, count - 1))
        if swapped[0] >= loss - tie:
            return days
        loss, days = swapped

from itertools import combinations

import numpy as np
import pytest

from benchmarks.ceiling import ceilings
from settlewatch.analysis.backtest.policies import LivePlanner
from settlewatch.analysis.backtest.replay import replay
from settlewatch.plan.choice.worklist import Budget
from settlewatch.risk import Model, Threat
from tests.plan.books import past_of, walks


@pytest.mark.parametrize("seed", range(4))
def test_no_set_of_checks_beats_the_ceiling_and_the_best_comes_near(seed):
    panel, values = walks(2, 7, seed, roll_every=5), np.array([1.0, 1.5])
    past = past_of(panel, values=values, methods=[(Model(2, 5, 2), Threat())])
    chosen = np.array(list(combinations(range(len(panel.day)), 3)))
    left, whole = np.zeros(len(chosen)), 0
    for morning in past.mornings():
        for value, window, rows in zip(
            values, morning.stacks[0].windows, morning.rows[0], strict=True
        ):
            matrix = value * window["attack_size"] * window["sensitivity"]
            is_open = (rows != chosen[:, :, None]).all(axis=1)
            left += np.linalg.norm(matrix * is_open[:, None], 2, axis=(1, 2))
            whole += np.linalg.norm(matrix, 2)
    best, (most,) = 1 - left.min() / whole, ceilings(past, [1])
    assert best <= most < 1.3 * best


def test_the_planner_comes_within_a_fifth_of_the_ceiling_on_random_walks():
    values = np.random.default_rng(0).lognormal(size=20)
    past = past_of(walks(20, 200, roll_every=60, overlap=30), values=values)
    planners = {n: LivePlanner(Budget(n, 0, 1), None, None, is_attacked=False) for n in (2, 5)}
    found = replay(past, planners)
    for checks, most in zip(planners, ceilings(past, list(planners)), strict=True):
        assert 0.8 * most < found.cut(checks) <= most

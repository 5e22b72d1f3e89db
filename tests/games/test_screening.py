import numpy as np
import pytest
from scipy.optimize import linprog

from settlewatch.errors import InvalidInput
from settlewatch.games import flag_band, solve_screening


def games(count):
    rng = np.random.default_rng(1)
    for _ in range(count):
        size = rng.integers(1, 12)
        rewards = np.cumsum(rng.choice([0.5, 1, rng.uniform(0.1, 3)], size)) - 2
        ordinary = rng.integers(0, 4, size) + (np.arange(size) == 0)
        yield (
            rewards,
            ordinary / ordinary.sum(),
            rng.choice([0.01, 0.2, 0.5, 1]),
            rng.choice([0.3, 1, 4, 30]),
            rng.choice([0, 0.2, 1, 10]),
        )


def test_neither_player_gains_by_deviating():
    tops = set()
    for rewards, ordinary, prior, caught, alarm in games(1000):
        found = solve_screening(rewards, ordinary, prior, caught, alarm)
        assert found.attack.sum() == pytest.approx(1) and found.attack.min() >= 0
        payoffs = rewards - caught * found.flag
        assert found.attack @ payoffs == pytest.approx(payoffs.max(), abs=1e-9)
        assert found.attacker_payoff == pytest.approx(payoffs.max(), abs=1e-9)
        # The best classifier of all, not only of thresholds, flags wherever a flag pays.
        flag_gain = caught * found.attack - (1 - prior) / prior * alarm * ordinary
        best = -found.attack @ rewards + np.maximum(flag_gain, 0).sum()
        assert found.defender_payoff == pytest.approx(best, abs=1e-9)
        tops.add(round(found.flag[-1], 9) if found.flag[-1] in (0, 1) else "mixed")
    assert tops == {0, 1, "mixed"}


def test_the_defender_gets_the_value_of_the_lectures_linear_program():
    for rewards, ordinary, prior, caught, alarm in games(100):
        size = len(rewards)
        flags = np.tril(np.ones((size, size + 1)))  # reward i against threshold j
        alarms = (1 - prior) / prior * alarm * ordinary @ flags
        program = linprog(
            np.append(alarms, -1),
            A_ub=np.column_stack((rewards[:, None] - caught * flags, np.ones(size))),
            b_ub=np.zeros(size),
            A_eq=[np.append(np.ones(size + 1), 0)],
            b_eq=[1],
            bounds=[(0, None)] * (size + 1) + [(None, None)],
        )
        found = solve_screening(rewards, ordinary, prior, caught, alarm)
        assert found.defender_payoff == pytest.approx(-program.fun, abs=1e-7)


def test_the_attacker_mimics_ordinary_prices_inside_the_band():
    ordinary = 0.7 ** np.arange(12)
    found = solve_screening(np.arange(12), ordinary, 0.05, 20, 4)
    inside = (found.flag > 0) & (found.flag < 1)
    assert inside.sum() > 3
    assert found.attack[inside] == pytest.approx(19 * 4 / 20 * ordinary[inside] / ordinary.sum())
    assert np.diff(found.flag[inside]) == pytest.approx(1 / 20)


@pytest.mark.parametrize("rate", [0, 0.002, 0.1, 0.5, 1])
@pytest.mark.parametrize("width", [1e-3, 1, 50])
def test_the_band_meets_the_tolerated_rate(rate, width):
    rng = np.random.default_rng(2)
    scores = np.abs(rng.standard_t(3, 5000)).round(1)
    band = flag_band(scores, None, rate, width)
    assert band.probability(scores).mean() == pytest.approx(rate, abs=1e-9)
    levels, counts = np.unique(scores, return_counts=True)
    binned = flag_band(levels, counts, rate, width)
    assert binned.probability(scores).mean() == pytest.approx(rate, abs=1e-9)


@pytest.mark.parametrize(
    "call",
    [
        lambda: solve_screening([], [], 0.1, 1, 1),
        lambda: solve_screening([2, 1], [1, 1], 0.1, 1, 1),
        lambda: solve_screening([1, 2], [1], 0.1, 1, 1),
        lambda: solve_screening([1, 2], [0, 0], 0.1, 1, 1),
        lambda: solve_screening([1, 2], [1, 1], 0, 1, 1),
        lambda: solve_screening([1, 2], [1, 1], 0.1, np.nan, 1),
        lambda: flag_band([], None, 0.1, 1),
        lambda: flag_band([np.nan], None, 0.1, 1),
        lambda: flag_band(["high"], None, 0.1, 1),
        lambda: flag_band([1], None, 2, 1),
        lambda: flag_band([1], None, 0.1, 0),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(InvalidInput):
        call()

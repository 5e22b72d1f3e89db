from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh, null_space

from settlewatch.errors import InvalidInput
from settlewatch.risk import (
    Scenario,
    best_days,
    best_defence,
    forecast_matrix,
    loss_after_each,
    targeted_attack,
    worst_case,
)
from tests.risk import plain

EXAMPLE = [[-1, 1.5], [-1.5, 1.25]]
every_pair = pytest.mark.parametrize(("attack", "loss"), plain.PAIRS)


def scenarios(seed, attack, loss, count=25, scale=1):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        rows, columns = rng.integers(1, 8, 2)
        yield Scenario(
            rng.normal(size=(rows, columns)) * 10 ** rng.uniform(-3, 3),
            scale * 10 ** rng.uniform(-6, 6),
            weights=plain.positive_definite(rng, rows) if loss == "l2" else rng.random(rows),
            ellipsoid=plain.positive_definite(rng, columns) if attack == "l2" else None,
            attack_norm=attack,
            loss_norm=loss,
            verified=np.flatnonzero(rng.random(columns - 1) < 0.2),
        )


def on_the_boundary(scenario, rng, count):
    attacks = rng.normal(size=(count, scenario.matrix.shape[1])) ** rng.choice([1, 5], (count, 1))
    attacks[::3] = np.sign(attacks[::3])
    attacks[:, scenario.verified] = 0
    return [attack * scenario.size / scenario.size_of(attack) for attack in attacks]


def test_the_papers_running_example():
    assert_allclose(forecast_matrix([1.5, -1], 2), EXAMPLE)
    assert_allclose(loss_after_each(Scenario(EXAMPLE)), [3.8125, 3.25])
    thursday = best_days(Scenario(EXAMPLE))
    assert (thursday.action, thursday.optimal) == ((1,), True)
    assert thursday.worst.loss == pytest.approx(3.25)
    assert_allclose(thursday.worst.attack, [-1, 0])


@every_pair
def test_every_pair_of_norms_matches_brute_force(attack, loss):
    rng = np.random.default_rng(1)
    for _ in range(40):
        matrix = rng.normal(size=rng.integers(1, 9, 2))
        weights = rng.random(len(matrix))
        scales = np.sqrt(weights) if loss == "l2" else weights
        truth = 9 * plain.induced_loss(scales[:, None] * matrix, attack, loss)
        found = worst_case(Scenario(matrix, 3, weights=weights, attack_norm=attack, loss_norm=loss))
        assert found.exact == ((attack, loss) != ("linf", "l2"))
        if found.exact:
            assert found.loss == found.lower_bound == pytest.approx(truth, rel=1e-11)
        else:
            assert 0.9 * truth <= found.lower_bound <= truth * (1 + 1e-12)
            assert truth * (1 - 1e-12) <= found.loss <= 2 * truth


def test_weights_ellipsoid_and_checks_match_a_generalised_eigenproblem():
    rng = np.random.default_rng(2)
    matrix = rng.normal(size=(4, 6))
    weights, ellipsoid = plain.positive_definite(rng, 4), plain.positive_definite(rng, 6)
    scenario = Scenario(matrix, 2, weights=weights, ellipsoid=ellipsoid)
    for day, found in enumerate(loss_after_each(scenario)):
        plane = null_space(np.eye(6)[[day]])
        gain = plane.T @ matrix.T @ weights @ matrix @ plane
        assert found == pytest.approx(4 * eigh(gain, plane.T @ ellipsoid @ plane)[0][-1])


@every_pair
def test_the_attack_attains_the_loss_and_none_beats_it(attack, loss):
    rng = np.random.default_rng(3)
    for scenario in scenarios(4, attack, loss):
        worst = worst_case(scenario)
        assert scenario.size_of(worst.attack) == pytest.approx(scenario.size, rel=1e-9, abs=0)
        assert not worst.attack[list(scenario.verified)].any()
        assert scenario.loss(worst.attack) == pytest.approx(worst.lower_bound, rel=1e-9, abs=0)
        sampled = max(map(scenario.loss, on_the_boundary(scenario, rng, 60)))
        assert sampled <= worst.loss * (1 + 1e-9)


@every_pair
def test_loss_scales_with_the_size_squared_and_no_check_raises_it(attack, loss):
    both = zip(scenarios(5, attack, loss), scenarios(5, attack, loss, scale=3), strict=True)
    for scenario, tripled in both:
        before = worst_case(scenario).loss
        assert worst_case(tripled).loss == pytest.approx(9 * before, rel=1e-9, abs=0)
        after = np.array([worst_case(scenario.verifying(day)).loss for day in scenario.free])
        assert (after <= before * (1 + 1e-12)).all()
        assert_allclose(loss_after_each(scenario)[scenario.free], after, atol=1e-11 * before)


@every_pair
def test_a_targeted_attack_is_the_attackers_best_and_within_the_worst_case(attack, loss):
    rng = np.random.default_rng(6)
    for scenario in scenarios(7, attack, loss):
        matrix, worst = scenario.matrix, worst_case(scenario).loss
        inputs = rng.normal(size=matrix.shape[1]) * scenario.size
        shift = rng.normal(size=len(matrix)) * np.sqrt(worst) * 10 ** rng.uniform(-3, 3)
        effort = rng.choice([0, 0.01, 1]) * worst / scenario.size**2
        found = targeted_attack(scenario, inputs, matrix @ inputs + shift, effort)
        assert found.loss <= worst * (1 + 1e-9)
        assert scenario.size_of(found.attack) <= scenario.size * (1 + 1e-9)
        assert not found.attack[list(scenario.verified)].any()

        others = np.array(on_the_boundary(scenario, rng, 20))
        rivals = np.vstack(
            [found.attack + step * (others - found.attack) for step in (1, 1e-2, 1e-4)]
        )
        costs = scenario.shift_losses(matrix @ rivals.T - shift[:, None])
        costs += [effort * scenario.size_of(rival) ** 2 for rival in rivals]
        cost = found.miss + effort * scenario.size_of(found.attack) ** 2
        assert cost <= costs.min() + 1e-7 * scenario.shift_losses(shift[:, None])[0]


def test_a_targeted_attack_with_room_to_spare_is_ridge_regression():
    matrix = np.array(EXAMPLE)
    ridge = np.linalg.solve(
        matrix.T @ matrix + 0.5 * np.eye(2), matrix.T @ ([3, 3] - matrix @ [1, 2])
    )
    assert_allclose(targeted_attack(Scenario(matrix, 100), [1, 2], 3, effort=0.5).attack, ridge)


@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_a_large_matrix_is_solved_iteratively_to_the_same_answer(scale):
    matrix = scale * np.random.default_rng(8).normal(size=(150, 220))
    expected = np.linalg.norm(matrix, 2) ** 2
    assert worst_case(Scenario(matrix)).loss == pytest.approx(expected, rel=1e-10, abs=0)


@every_pair
def test_the_best_days_beat_every_other_subset(attack, loss):
    for scenario in scenarios(9, attack, loss, count=6):
        for count in range(1, len(scenario.free) + 1):
            subsets = combinations(scenario.free, count)
            least = min(worst_case(scenario.verifying(*days)).loss for days in subsets)
            found = best_days(scenario, count)
            assert found.optimal
            assert len(found.action) == count
            assert found.worst.loss == pytest.approx(least, rel=1e-9, abs=0)


def test_too_many_subsets_give_a_good_answer_that_says_it_may_not_be_the_best():
    scenario = Scenario(np.random.default_rng(10).normal(size=(7, 12)))
    exact, quick = best_days(scenario, 4), best_days(scenario, 4, most_subsets=10)
    assert (exact.optimal, quick.optimal) == (True, False)
    assert exact.worst.loss <= quick.worst.loss <= 1.1 * exact.worst.loss


def test_tied_days_go_to_the_later_ones():
    assert best_days(Scenario(np.ones((2, 5))), 2).action == (3, 4)


def test_checks_tighter_limits_and_other_models_compete():
    scenario = Scenario([[3.0, 4.0]])
    actions = {
        "nothing": scenario,
        "verify": scenario.verifying(1),
        "tighten": scenario.tightened([3, 3]),
        "other model": scenario.predicting_with([[2, 2]]),
    }
    assert_allclose([worst_case(each).loss for each in actions.values()], [25, 9, 6.25, 8])
    assert best_defence(actions).action == "tighten"


def test_with_everything_verified_nothing_is_lost():
    scenario = Scenario(EXAMPLE, ellipsoid=[[2, 1], [1, 2]], verified=[0, 1])
    assert worst_case(scenario).loss == targeted_attack(scenario, [0, 0], 5).loss == 0
    assert np.isnan(loss_after_each(scenario)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"matrix": [1, 2]}, r"matrix must have 2 dimensions, but has shape \(2,\)"),
        ({"matrix": [[1, 2], [3]]}, "matrix must be a rectangular array"),
        ({"matrix": [[1j]]}, "real numbers"),
        ({"matrix": [[]]}, "matrix is empty"),
        ({"matrix": [[1, np.nan]]}, r"matrix\[0, 1\] is NaN"),
        ({"size": 1e300}, "size must be from"),
        ({"size": -1}, "size must be above zero"),
        ({"weights": [[1, 2], [2, 1]]}, "weights is not positive definite"),
        ({"weights": np.eye(3)}, r"weights must have shape \(2, 2\)"),
        ({"weights": [1, -1]}, "weights must not be negative"),
        ({"weights": np.eye(2), "loss_norm": "l1"}, "needs the loss norm l2"),
        ({"ellipsoid": [[1, 1], [1, 1]]}, "ellipsoid is not positive definite"),
        ({"ellipsoid": [[2, 2], [2, 2]]}, "ellipsoid is not positive definite"),
        ({"ellipsoid": [[2, 1], [0, 2]]}, "ellipsoid is not symmetric"),
        ({"ellipsoid": [1, np.inf]}, r"ellipsoid\[1\] is infinite"),
        ({"ellipsoid": np.eye(2), "attack_norm": "l1"}, "needs the attack norm l2"),
        ({"verified": [2]}, "verified column must be a whole number from 0 to 1"),
        ({"verified": [True, False]}, "verified column"),
        ({"attack_norm": "l3"}, "attack_norm must be one of"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InvalidInput, match=message):
        Scenario(**{"matrix": EXAMPLE, **options})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0], 1), r"inputs must have shape \(2,\)"),
        (([0, 0], [1, 2, 3]), r"target must have shape \(2,\)"),
        (([0, 0], np.nan), "target is NaN"),
        (([0, 0], 1e300), "target must be from"),
        (([0, 0], 1, -1), "effort must be from 0"),
    ],
)
def test_a_bad_target_is_named(arguments, message):
    with pytest.raises(InvalidInput, match=message):
        targeted_attack(Scenario(EXAMPLE), *arguments)


def test_a_targeted_attack_too_large_to_solve_is_refused():
    with pytest.raises(InvalidInput, match="at most 150"):
        targeted_attack(Scenario(np.ones((1, 150)), attack_norm="l1"), np.zeros(150), 1)


def test_a_penalty_that_widens_the_attack_is_refused():
    with pytest.raises(InvalidInput, match="not positive semidefinite"):
        Scenario(EXAMPLE).tightened([1, -0.5])

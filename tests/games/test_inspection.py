import numpy as np
import pytest

from settlewatch.errors import InvalidInput
from settlewatch.games import InspectionRules, coverage, draw, solve_inspection


def best_reply(gains, budget):
    """The most that probabilities of at most 1, with this sum at most, can earn."""
    ranked = np.sort(np.maximum(gains, 0))[::-1]
    return ranked @ np.clip(budget - np.arange(len(ranked)), 0, 1)


def test_neither_player_gains_by_deviating_in_any_regime():
    rng = np.random.default_rng(1)
    regimes = set()
    for _ in range(250):
        size = rng.integers(1, 9)
        values = rng.choice([rng.lognormal(0, 2, size), rng.integers(0, 3, size)]) * 1e4
        attacks, checks = rng.choice([0, 0.3, 1, 2.5, 4, 20], 2)
        a, b = rng.choice([0.1, 0.5, 0.9, 1]), rng.choice([0, 0.2])
        c_a, c_m, c_f = rng.choice([0, 0, 0.1, 0.5, 1.2], 3)
        found = solve_inspection(values, checks, InspectionRules(attacks, a, b, c_a, c_m, c_f))
        p, q = found.attack, found.check
        assert p.sum() <= attacks + 1e-9 and q.sum() <= checks + 1e-9
        assert min(p.min(), q.min()) >= 0 and max(p.max(), q.max()) <= 1

        close = {"abs": 1e-9 * values.sum()}
        attack_gains = values * (1 - 2 * a * q - c_a)
        check_gains = values * (p * (2 * a + b * c_f) - (b * c_f + c_m))
        assert p @ attack_gains == pytest.approx(best_reply(attack_gains, attacks), **close)
        assert q @ check_gains == pytest.approx(best_reply(check_gains, checks), **close)
        assert found.attacker_payoff == pytest.approx(p @ attack_gains, **close)
        assert found.defender_payoff == pytest.approx(q @ check_gains - p @ values, **close)
        if attacks and checks:
            binds = (p.sum() > attacks - 1e-9, q.sum() > checks - 1e-9)
            regimes |= {(*binds, "caps" if max(p.max(), q.max()) > 1 - 1e-9 else "no caps")}
    assert len(regimes) == 8


@pytest.mark.parametrize("a, b, c_a, c_m, c_f", [(0.9, 0.1, 0.2, 0.1, 2), (0.6, 0, 0, 0.5, 0)])
def test_one_market_is_the_lectures_monitoring_game(a, b, c_a, c_m, c_f):
    caught, succeeded = 2 * a + c_a - 1, 1 - c_a  # the attacker's loss and gain
    catch, missed, wasted = 2 * a - 1 - c_m, 1, b * c_f + c_m  # the defender's
    found = solve_inspection([7], 1, InspectionRules(1, a, b, c_a, c_m, c_f))
    assert found.attack == pytest.approx([wasted / (wasted + catch + missed)])
    assert found.check == pytest.approx([succeeded / (caught + succeeded)])


def test_the_closed_form_is_the_equilibrium_under_the_default_rules():
    rng = np.random.default_rng(2)
    for checks in (0, 0.4, 1, 3, 10.5, 11, 40):
        values = np.append(rng.lognormal(0, 1, 11), 0)
        assert coverage(values, checks) == pytest.approx(
            solve_inspection(values, checks).check, abs=1e-7
        )
        assert coverage(values, checks).sum() == pytest.approx(min(checks, 11))


def test_draws_have_the_stated_frequencies_and_a_fixed_size():
    rng = np.random.default_rng(3)
    chances = np.append(coverage([9, 7, 7, 4, 3, 0.1], 2), 1)
    counts, draws = np.zeros(len(chances)), 10_000
    for _ in range(draws):
        drawn = draw(chances, rng)
        assert len(set(drawn)) == 3
        counts[drawn] += 1
    error = np.sqrt(chances * (1 - chances) / draws)
    assert (np.abs(counts / draws - chances) <= 4 * error).all()


def test_a_fractional_budget_is_met_on_average():
    rng = np.random.default_rng(4)
    sizes = [len(draw([0.1, 0.5, 0.7], rng)) for _ in range(3000)]
    assert set(sizes) == {1, 2}
    assert np.mean(sizes) == pytest.approx(1.3, abs=0.03)


def test_nothing_to_protect_gives_no_checks():
    assert solve_inspection([], 2).check.size == 0
    assert not coverage([0, 0], 1).any()
    assert draw([0, 0], np.random.default_rng(0)).size == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda: solve_inspection([1, -1], 1),
        lambda: solve_inspection([[1, 2]], 1),
        lambda: solve_inspection([1], -1),
        lambda: coverage([np.inf], 1),
        lambda: InspectionRules(detection_rate=0),
        lambda: InspectionRules(check_cost=np.nan),
        lambda: draw([1.5], np.random.default_rng(0)),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(InvalidInput):
        call()

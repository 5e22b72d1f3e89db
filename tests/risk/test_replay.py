import numpy as np
import pytest
from numpy.testing import assert_allclose

from settlewatch.errors import InvalidInput
from settlewatch.risk import Model, Scenario, Threat, assess, forecast, strongest_attack
from tests.risk import plain

WINDOW = plain.walks(1, 1)[0]


@pytest.mark.parametrize(("attack", "loss"), plain.PAIRS)
def test_the_attack_is_allowed_and_beats_random_ones_through_the_refit(attack, loss):
    splice = plain.random_splice(4, 1).matrix(0)
    found = strongest_attack(
        WINDOW, threat=Threat(attack, loss), splice_matrix=splice, verified=[3, 19]
    )
    assert np.linalg.norm(found.attack, plain.NORMS[attack]) <= found.attack_size * (1 + 1e-12)
    assert not found.attack[[3, 19]].any()
    shift = plain.forecast(WINDOW + splice @ found.attack, Model()) - plain.forecast(
        WINDOW, Model()
    )
    assert found.replayed_loss == pytest.approx(np.linalg.norm(shift, plain.NORMS[loss]) ** 2)

    rivals = found.attack + np.random.default_rng(2).normal(size=(500, splice.shape[1])) / 20
    rivals[:, [3, 19]] = 0
    rivals *= found.attack_size / np.linalg.norm(rivals, plain.NORMS[attack], axis=1)[:, None]
    shifts = forecast(WINDOW + rivals @ splice.T) - found.forecast
    assert np.linalg.norm(shifts, plain.NORMS[loss], axis=1).max() ** 2 <= found.replayed_loss


@pytest.mark.parametrize("model", [Model(), Model(basis="changes"), Model(estimator="robust")])
def test_a_tiny_attack_does_what_the_first_order_figure_says(model):
    threat = Threat(size=1e-5, correlation=0.5)
    found = strongest_attack(1e9 + WINDOW, model, threat)
    assert found.loss == pytest.approx(
        assess([1e9 + WINDOW], model, threat).loss[0], rel=1e-9, abs=0
    )
    assert found.replayed_loss == pytest.approx(found.loss, rel=1e-3, abs=0)
    used = Scenario.under(threat, np.ones((7, 21)), 1).size_of(found.attack)
    assert used == pytest.approx(found.attack_size)


def test_fixed_coefficients_are_linear_at_any_size():
    model = Model(order=2, estimator="fixed", coefficients=(0.9, -0.3))
    found = strongest_attack(WINDOW, model, Threat(size=50))
    assert found.replayed_loss == pytest.approx(found.loss, rel=1e-9)


@pytest.mark.parametrize("attack", plain.NORMS)
def test_a_target_within_reach_is_met_and_effort_holds_the_attacker_back(attack):
    target = forecast([WINDOW + 0.1 * (np.arange(21) > 17)])[0]
    eager, lazy = (
        strongest_attack(WINDOW, threat=Threat(attack), target=target, effort=effort)
        for effort in (0, 10)
    )
    assert_allclose(eager.attacked_forecast, target, atol=1e-4)
    assert 0 < lazy.replayed_loss < eager.replayed_loss


def test_an_attack_that_rounding_would_swallow_is_refused():
    assert strongest_attack(WINDOW, threat=Threat(size=1e-9)).replayed_loss == pytest.approx(
        assess([WINDOW]).loss[0] * 1e-18, rel=1e-3, abs=0
    )
    with pytest.raises(InvalidInput, match="too small to replay"):
        strongest_attack(WINDOW, threat=Threat(size=1e-20))


def test_verified_prices_leave_no_attack():
    assert strongest_attack(WINDOW, verified=range(21)).replayed_loss == 0


def test_a_flat_window_is_refused():
    with pytest.raises(InvalidInput, match="flat"):
        strongest_attack(np.ones(21))

import numpy as np
import pytest

from settlewatch.errors import InvalidInput
from settlewatch.games import RiskCurve, solve_investment

HYPERBOLA = RiskCurve(lambda y: 1 / (1 + y), lambda y: -1 / (1 + y) ** 2)


def games(count):
    """Half have many ties, and in many a desk gains more from another's check than its own."""
    rng = np.random.default_rng(1)
    for index in range(count):
        size = rng.integers(1, 8)
        if index % 2:
            spillover = rng.integers(0, 3, (size, size)).astype(float)
            exposure, price = rng.choice([0.0, 20, 20], size), np.ones(size)
        else:
            spillover = rng.uniform(0, 1.5, (size, size))
            exposure, price = rng.lognormal(12, 2, size), rng.lognormal(7, 1, size)
        np.fill_diagonal(spillover, 1)
        yield exposure, spillover * rng.choice([0.1, 1]), price


@pytest.mark.parametrize("curve", [RiskCurve(), HYPERBOLA])
def test_no_desk_gains_by_deviating_and_anarchy_costs_no_more_than_its_bound(curve):
    for exposure, spillover, price in games(150):
        found = solve_investment(exposure, spillover, price, curve)

        def costs(checks):
            return exposure * curve.share(checks @ spillover) + price * checks  # noqa: B023

        assert found.cost_alone == pytest.approx(costs(found.alone))
        for context in range(len(price)):
            for step in (-100, -1, -0.01, 0.01, 1, 100):
                change = step * (np.arange(len(price)) == context)
                selfish = costs(np.maximum(found.alone + change, 0))[context]
                assert selfish >= found.cost_alone[context] * (1 - 1e-9)
                joint = costs(np.maximum(found.together + change, 0)).sum()
                assert joint >= found.cost_together.sum() * (1 - 1e-9)
        assert 1 - 1e-12 <= found.price_of_anarchy <= found.bound + 1e-9


def test_equal_desks_that_share_everything_match_the_closed_form():
    found = solve_investment([50] * 4, np.ones((4, 4)), [2] * 4)
    assert found.alone.sum() == pytest.approx(np.log(25))
    assert found.together.sum() == pytest.approx(np.log(100))
    assert found.price_of_anarchy == pytest.approx((4 + np.log(25)) / (1 + np.log(100)))
    assert found.bound == 4


def test_the_bound_weighs_spillover_by_prices():
    assert solve_investment([9, 9], [[2, 1], [0.2, 4]], [1, 3]).bound == 1 + 1 / 4 * 3


def test_a_ring_of_free_riders_has_an_equilibrium_that_turn_taking_would_miss():
    found = solve_investment([np.e] * 3, [[1, 2, 0], [0, 1, 2], [2, 0, 1]], [1] * 3)
    assert found.alone == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize(
    "arguments",
    [
        ([], [], []),
        ([1, 1], [[1, 0]], [1, 1]),
        ([1, 1], [[1, 0], [1]], [1, 1]),
        ([1], [[0]], [1]),
        ([1], [[1]], [0]),
        ([-1], [[1]], [1]),
    ],
)
def test_bad_input_is_refused(arguments):
    with pytest.raises(InvalidInput):
        solve_investment(*arguments)

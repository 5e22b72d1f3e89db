import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from settlewatch.errors import InvalidInput
from settlewatch.risk import Model, Threat, check, fit, forecast, forecast_matrix
from tests.risk import plain

FIXED = {"estimator": "fixed", "order": 3, "coefficients": (0.7, -0.2, 0.3)}
PLAIN_MODELS = [
    Model(),
    Model(order=1, window=3, horizon=1),
    Model(order=9, horizon=2),
    Model(order=20, window=120, horizon=30),
    Model(basis="changes"),
    Model(**FIXED),
    Model(basis="changes", **FIXED),
]
ROBUST_MODELS = [Model(estimator="robust"), Model(estimator="robust", basis="changes")]


@pytest.mark.parametrize("model", PLAIN_MODELS, ids=str)
def test_forecast_matches_a_recursion_on_the_statsmodels_fit(model):
    windows = plain.walks(1, 5, model.window)
    expected = [plain.forecast(window, model) for window in windows]
    assert_allclose(forecast(windows, model), expected, rtol=1e-11)


def test_coefficients_match_statsmodels():
    windows = plain.walks(2, 70)
    expected = [plain.coefficients(window, 5) for window in windows]
    assert_allclose(fit(windows).coefficients, expected, atol=1e-11)


@pytest.mark.parametrize("model", PLAIN_MODELS + ROBUST_MODELS, ids=str)
def test_sensitivity_matches_central_differences(model):
    windows = plain.walks(3, 42, model.window)
    # Wild prices at every position, of sizes that the filter keeps, fades and replaces.
    windows[np.arange(42), np.arange(42) % model.window] += np.linspace(-12, 12, 42)
    nudges = 1e-5 * np.eye(model.window)
    for window, found in zip(windows, fit(windows, model).sensitivity, strict=True):
        slopes = (forecast(window + nudges, model) - forecast(window - nudges, model)) / 2e-5
        assert_allclose(found, slopes.T, atol=2e-6)


@pytest.mark.parametrize("model", ROBUST_MODELS, ids=str)
@pytest.mark.parametrize("day", [0, 1, 10, 19, 20])
def test_one_wild_price_cannot_drag_the_robust_fit(model, day):
    clean = plain.walks(4, 200)
    wild, wilder = (clean + size * (np.arange(21) == day) for size in (1e3, 1e8))
    ordinary = Model(basis=model.basis)

    def drag(fitted_by):
        moved = fit(wild, fitted_by).coefficients - fit(clean, fitted_by).coefficients
        return np.median(np.abs(moved).max(axis=1))

    assert drag(model) < 0.2
    assert drag(model) < drag(ordinary) / 2
    assert_allclose(fit(wilder, model).coefficients, fit(wild, model).coefficients, atol=1e-5)


@pytest.mark.parametrize("model", ROBUST_MODELS, ids=str)
def test_the_robust_forecast_is_the_plain_one_of_the_filtered_window(model):
    windows = plain.walks(8, 42)
    windows[np.arange(42), np.arange(42) % 21] += np.linspace(-12, 12, 42)
    fitted = fit(windows, model)
    assert_allclose(windows + fitted.filter_shift, [plain.filtered(each) for each in windows])
    assert_allclose(fitted.forecast, [plain.forecast(each, model) for each in windows], rtol=1e-11)


@pytest.mark.parametrize("model", ROBUST_MODELS, ids=str)
@pytest.mark.parametrize("day", [0, 10, 17, 18, 19, 20])
def test_the_size_of_a_wild_price_reaches_neither_the_robust_forecast_nor_its_slope(model, day):
    clean = plain.walks(9, 50)
    wild, wilder = (fit(clean + size * (np.arange(21) == day), model) for size in (1e2, 1e6))
    assert_allclose(wilder.forecast, wild.forecast, atol=1e-6)
    assert_allclose(wilder.sensitivity, wild.sensitivity, atol=1e-6)
    assert np.abs(wilder.forecast - forecast(clean, model)).max() < 10


def test_the_robust_fit_leaves_ordinary_prices_alone():
    windows = plain.walks(5, 300)
    same = (forecast(windows, ROBUST_MODELS[0]) == forecast(windows)).all(axis=1)
    assert same.mean() > 0.9


@pytest.mark.parametrize("horizon", [1, 3, 5, 9])
def test_forecast_matrix_is_the_companion_matrix_powers(horizon):
    theta = np.random.default_rng(6).normal(size=5)
    companion = np.vstack([np.eye(5)[1:], theta[::-1]])
    rows = [np.linalg.matrix_power(companion, step + 1)[-1] for step in range(horizon)]
    assert_allclose(forecast_matrix(theta, horizon), rows, rtol=1e-12)


def test_a_random_walk_on_changes_keeps_the_last_price_in_its_fixed_sensitivity():
    model = Model(order=1, horizon=2, basis="changes", estimator="fixed", coefficients=(0.5,))
    found = fit(plain.walks(7, 1), model).fixed_sensitivity[0]
    assert_allclose(found, [[-0.5, 1.5], [-0.75, 1.75]])


def test_a_flat_window_forecasts_its_price_and_a_line_its_continuation():
    assert_array_equal(forecast(np.full((1, 21), 0.1)), np.full((1, 7), 0.1))
    line = 50 + 0.1 * np.arange(28)
    fitted = fit(line[None, :21], Model(basis="changes"))
    assert fitted.flat[0]
    assert_allclose(fitted.forecast[0], line[21:])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Model(order=0), "order must be"),
        (lambda: Model(order=2.5), "order must be"),
        (lambda: Model(order=21), "window .for order 21. must be a whole number from 22"),
        (lambda: Model(horizon=10**9), "horizon must be"),
        (lambda: Model(basis="logs"), "basis must be one of"),
        (lambda: Model(estimator="fixed"), "coefficients"),
        (lambda: Model(estimator="fixed", coefficients=(1.0,)), "needs 5 coefficients"),
        (lambda: Model(order=1, estimator="fixed", coefficients=(np.nan,)), r"\[0\] is NaN"),
        (lambda: Threat(size=0), "size must be above zero"),
        (lambda: Threat(size=np.inf), "size is infinite"),
        (lambda: Threat(correlation=1), "correlation"),
        (lambda: Threat(correlation=0.5, attack_norm="l1"), "needs the attack norm l2"),
        (lambda: Threat(horizon_weights=(0, 0)), "horizon_weights"),
        (lambda: check(Model(), Threat(horizon_weights=(1, 2))), "needs 7 horizon_weights"),
        (lambda: check(Model(horizon=17), Threat(loss_norm="l1")), "at most 16"),
        (lambda: forecast(np.ones((2, 20))), r"windows must have shape \(2, 21\)"),
        (lambda: forecast([[1.0] * 20 + [np.nan]]), r"windows\[0, 20\] is NaN"),
        (lambda: forecast([["a"] * 21]), "real numbers"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(InvalidInput, match=message):
        build()


def test_settings_given_as_lists_can_be_keys():
    assert {Threat(horizon_weights=[1, 2]), Threat(horizon_weights=(1.0, 2.0))} == {
        Threat(horizon_weights=(1, 2))
    }


@pytest.mark.parametrize("norm", plain.NORMS)
@pytest.mark.parametrize("weights", [None, (3, 0, 0.5)])
def test_move_is_the_even_shift_with_that_loss(norm, weights):
    given = np.ones(3) if weights is None else np.array(weights)
    loss = {"l2": given.sum() * 4, "l1": (given.sum() * 2) ** 2, "linf": (given.max() * 2) ** 2}
    assert Threat(loss_norm=norm, horizon_weights=weights).move(loss[norm], 3) == pytest.approx(2)

"""`estimator: ols` and `mean: false`, against statsmodels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.regression.linear_model import yule_walker
from statsmodels.tsa.ar_model import AutoReg
from statsmodels.tsa.arima.model import ARIMA

from benchmarks.method import read_windows
from settlewatch.errors import InvalidInput
from settlewatch.risk import EXPLOSIVE, FAILED, FLAT, OK, Model, assess, fit, forecast
from tests.risk import plain

OLS = Model(estimator="ols")
KINDS = [(basis, mean) for basis in ("levels", "changes") for mean in (True, False)]


def autoreg(window, model):
    series = np.diff(window) if model.basis == "changes" else window
    fitted = AutoReg(series, model.order, trend="c" if model.mean else "n").fit()
    ahead = fitted.forecast(model.horizon)
    return window[-1] + ahead.cumsum() if model.basis == "changes" else ahead


@pytest.mark.parametrize(("basis", "mean"), KINDS)
@pytest.mark.parametrize("shape", [(5, 21, 7), (1, 6, 1), (12, 80, 20)])
def test_forecasts_equal_autoreg(basis, mean, shape):
    model = Model(*shape, basis, "ols", mean=mean)
    windows = plain.walks(1, 10, model.window) + np.repeat([[0], [1e4]], 5, axis=0)
    assert_allclose(forecast(windows, model), [autoreg(w, model) for w in windows], rtol=1e-9)


def test_forecasts_equal_autoreg_on_real_windows(shared):
    windows = read_windows(shared / "data/futures/generics.csv").values[::500]
    windows = windows[~fit(windows, OLS).flat]
    assert len(windows) > 200
    assert_allclose(forecast(windows, OLS), [autoreg(w, OLS) for w in windows], rtol=1e-8)


@pytest.mark.parametrize(("basis", "mean"), KINDS)
@pytest.mark.parametrize("estimator", ["ols", "yule-walker", "robust"])
def test_the_sensitivity_is_the_forecasts_slope(basis, mean, estimator):
    model, nudges = Model(basis=basis, estimator=estimator, mean=mean), 1e-5 * np.eye(21)
    windows = plain.walks(2, 10)
    for window, found in zip(windows, fit(windows, model).sensitivity, strict=True):
        slopes = (forecast(window + nudges, model) - forecast(window - nudges, model)) / 2e-5
        assert_allclose(found, slopes.T, atol=1e-5, rtol=1e-6)


def test_a_fit_is_explosive_where_a_root_doubles_a_deviation_within_the_horizon():
    windows = plain.walks(3, 80)
    roots = np.array([1 / np.abs(AutoReg(w, 5).fit().roots).min() for w in windows])
    found = assess(windows, OLS, keep_forecast=True)
    assert_array_equal(found.status, np.where(roots**7 > 2, EXPLOSIVE, OK))
    explosive = np.flatnonzero(found.status == EXPLOSIVE)
    assert 0 < len(explosive) < (roots > 1).sum()
    assert np.isnan(found.loss[explosive]).all() and np.isnan(found.forecast[explosive]).all()
    assert sorted(found.reasons) == explosive.tolist()
    assert "explosive" in found.reasons[explosive[0]]


def test_collinear_lags_are_flat_and_spare_the_other_windows():
    windows = plain.walks(4, 5)[[0, 1, 2, 4]]
    windows[0], windows[1], windows[2, 3] = 0.1 * np.arange(21), [7.3] * 19 + [7.4, 7.2], np.nan
    found = assess(windows, OLS)
    assert found.status.tolist() == [FLAT, FLAT, FAILED, OK]
    assert found.loss[3] == assess(windows[3:], OLS).loss[0]


def test_least_squares_needs_more_equations_than_unknowns():
    with pytest.raises(InvalidInput, match="from 12"):
        Model(window=11, estimator="ols")


def test_fixed_coefficients_without_a_mean_are_an_arima_without_drift():
    window = plain.walks(5, 1)[0] + 0.5 * np.arange(21)
    model = Model(2, basis="changes", estimator="fixed", coefficients=(0.3, -0.1), mean=False)
    expected = ARIMA(window, order=(2, 1, 0)).filter([0.3, -0.1, 1.0]).forecast(7)
    assert_allclose(forecast([window], model)[0], expected, rtol=1e-9)


def test_yule_walker_without_a_mean_does_not_centre():
    window = plain.walks(6, 1)[0]
    expected = yule_walker(window, 5, method="mle", demean=False, result_object=True).rho
    fitted = fit([window], Model(mean=False))
    assert_allclose(fitted.coefficients[0], expected, atol=1e-10)
    assert fitted.forecast[0, 0] == pytest.approx(expected @ window[:-6:-1])

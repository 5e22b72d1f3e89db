"""The refit of any `Model` on a batch of windows, with or without the sensitivity."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.risk.arrays import Floats, as_finite, require_shape
from settlewatch.risk.autoregression import Fit, autoregress
from settlewatch.risk.differences import with_sensitivity
from settlewatch.risk.forecaster import Forecaster, ask
from settlewatch.risk.model import DEFAULT_MODEL, Model
from settlewatch.risk.python_function import PythonFunction

_VALUES_AT_ONCE = 280_000
_LEAST_WINDOWS = 32


def fit(windows: ArrayLike, model: Model = DEFAULT_MODEL) -> Fit:
    """Fit `model` to each row of `windows[n, w]`, oldest price first."""
    return refit(_checked(windows, model), model)


def forecast(windows: ArrayLike, model: Model = DEFAULT_MODEL) -> Floats:
    """The forecast `[n, h]` of a fresh fit to each row of `windows[n, w]`; NaN where it fails."""
    prices, forecaster = _checked(windows, model), _forecaster(model)
    result = np.empty((len(prices), model.horizon))
    step = windows_at_once(model)
    for begin in range(0, len(prices), step):
        part = slice(begin, begin + step)
        result[part] = ask(forecaster, prices[part], model.horizon).forecast
    return result


def refit(windows: Floats, model: Model) -> Fit:
    """`fit` without the checks: a window that holds a NaN gets NaNs."""
    if model.forecaster is None:
        return autoregress(model, windows, model.horizon)
    if isinstance(model.forecaster, PythonFunction):
        found = model.forecaster.with_sensitivity(windows, model.horizon)
    else:
        found = with_sensitivity(model.forecaster, windows, model.horizon)
    assert found.sensitivity is not None
    return Fit(
        forecast=found.forecast,
        sensitivity=found.sensitivity,
        reasons=found.reasons,
        filter_shift=np.zeros_like(windows),
        coefficients=windows[:, :0],
        fixed_sensitivity=found.sensitivity[:, :, :0],
        flat=np.asarray((windows == windows[:, -1:]).all(axis=1)),
        explosive=np.zeros(len(windows), bool),
    )


def windows_at_once(model: Model) -> int:
    """Enough to spread the cost of a call, and few enough to stay in the processor's cache."""
    return max(_LEAST_WINDOWS, _VALUES_AT_ONCE // (model.window * max(model.horizon, model.order)))


def _forecaster(model: Model) -> Forecaster:
    return partial(autoregress, model) if model.forecaster is None else model.forecaster


def _checked(windows: ArrayLike, model: Model) -> Floats:
    prices = as_finite("windows", windows, 2)
    require_shape("windows", prices, len(prices), model.window)
    return prices

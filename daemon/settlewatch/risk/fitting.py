"""The refit of any `Model`: coefficients, forecast and sensitivities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.risk.arrays import Flags, Floats, as_finite, require_shape
from settlewatch.risk.model import DEFAULT_MODEL, Model
from settlewatch.risk.robust import clean

_VALUES_AT_ONCE = 600_000


@dataclass(frozen=True)
class Fit:
    """The model on each of `n` windows of `w` prices, for a horizon `h`."""

    filter_shift: Floats
    """`[n, w]`: what the robust filter added to each price. Zeros under other estimators."""
    coefficients: Floats
    """`θ[n, order]`, yesterday's weight first."""
    forecast: Floats
    """`f[n, h]`, as prices."""
    sensitivity: Floats
    """`J[n, h, w] = ∂f/∂x`, through the latest prices, the mean and the coefficients."""
    fixed_sensitivity: Floats
    """The paper's `M[n, h, inputs]`: through the latest prices alone, oldest first."""
    flat: Flags
    """Nothing varies to fit on. The mean is the forecast; θ, `J` and `M` are NaN."""


def fit(windows: ArrayLike, model: Model = DEFAULT_MODEL) -> Fit:
    """Fit `model` to each row of `windows[n, w]`, oldest price first."""
    return refit(_checked(windows, model), model)


def forecast(windows: ArrayLike, model: Model = DEFAULT_MODEL) -> Floats:
    """The forecast `[n, h]` of a fresh fit to each row of `windows[n, w]`."""
    prices = _checked(windows, model)
    result = np.empty((len(prices), model.horizon))
    step = windows_at_once(model)
    for begin in range(0, len(prices), step):
        result[begin : begin + step] = refit(prices[begin : begin + step], model).forecast
    return result


def forecast_matrix(coefficients: ArrayLike, horizon: int) -> Floats:
    """The paper's `M[h, d]` for `θ[d]`, or a stack of them for `θ[n, d]`.

    Coefficients start with yesterday's, and the columns of `M` with the oldest day.
    """
    theta = as_finite("coefficients", coefficients, 1, 2)
    order = theta.shape[-1]
    Model(order, order + 2, horizon)
    stack = theta.reshape(-1, order)
    zeros = np.zeros_like(stack)
    matrices = _autoregress(zeros, zeros, stack, horizon)[3]
    return matrices.reshape(*theta.shape[:-1], horizon, order)


def rms_changes(windows: Floats) -> Floats:
    return np.asarray(np.sqrt((np.diff(windows) ** 2).mean(axis=1)))


def windows_at_once(model: Model) -> int:
    """Enough to spread the cost of a call, and few enough to stay in the processor's cache."""
    return max(16, _VALUES_AT_ONCE // (model.window * model.horizon))


def refit(windows: Floats, model: Model) -> Fit:
    """`fit` without the checks: a window that holds a NaN gets NaNs."""
    # Measured from the last price, small moves on a large price lose no digits.
    prices = windows - windows[:, -1:]
    cleaned = clean(prices) if model.estimator == "robust" else None
    # The forecast starts from the filtered prices too. From a wild one it would swing with every
    # small change in coefficients that were fitted on the calm rest.
    levels = cleaned.values if cleaned else prices
    series = np.diff(levels) if model.basis == "changes" else levels
    recent = series[:, -model.order :]
    given = None if model.coefficients is None else np.tile(model.coefficients, (len(prices), 1))
    theta, path, by_series, by_recent = _autoregress(series, recent, given, model.horizon)

    flat = _is_flat(series, windows, model)
    path[flat] = series[flat, -1:]
    theta[flat] = by_series[flat] = by_recent[flat] = np.nan
    if model.basis == "changes":
        path, by_series, by_recent = (
            path.cumsum(axis=1) + levels[:, -1:],
            _as_levels(by_series),
            _as_levels(by_recent),
        )
        by_recent[:, :, -1] += 1
    by_series[:, :, -model.inputs :] += by_recent
    sensitivity = cleaned.pull_back(by_series) if cleaned else by_series
    return Fit(levels - prices, theta, path + windows[:, -1:], sensitivity, by_recent, flat)


def _checked(windows: ArrayLike, model: Model) -> Floats:
    prices = as_finite("windows", windows, 2)
    require_shape("windows", prices, len(prices), model.window)
    return prices


def _autoregress(
    series: Floats, recent: Floats, given: Floats | None, horizon: int
) -> tuple[Floats, Floats, Floats, Floats]:
    from settlewatch.risk.ar_kernel import fit_and_forecast

    (count, width), order = series.shape, recent.shape[1]
    theta = np.empty((count, order)) if given is None else np.array(given)
    path = np.empty((count, horizon))
    by_series, by_recent = np.empty((count, horizon, width)), np.empty((count, horizon, order))
    fit_and_forecast(
        series[:, None].copy(), recent[:, None].copy(), given is None,
        theta[:, None], path[:, None], by_series, by_recent,
    )  # fmt: skip
    return theta, path, by_series, by_recent


def _is_flat(series: Floats, windows: Floats, model: Model) -> Flags:
    if model.estimator == "fixed":
        return np.zeros(len(series), bool)
    if model.basis == "levels":
        return np.asarray((series == series[:, -1:]).all(axis=1))
    # The changes of a straight line differ by rounding, which is nothing to fit a model to.
    return np.asarray(np.ptp(series, axis=1) <= 2 * np.spacing(np.abs(windows).max(axis=1)))


def _as_levels(derivative: Floats) -> Floats:
    """From forecast changes by past changes to forecast prices by past prices."""
    return np.ascontiguousarray(-np.diff(derivative.cumsum(axis=1), prepend=0, append=0))

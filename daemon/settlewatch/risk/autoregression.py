"""The built-in forecaster: an autoregression that is refitted on every window."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.risk.arrays import Flags, Floats, as_finite
from settlewatch.risk.forecaster import Forecasts
from settlewatch.risk.model import Model
from settlewatch.risk.robust import clean

MOST_GROWTH = 2.0
"""A least-squares fit is explosive if a root would multiply a deviation by this over the horizon.

A root just above one is no fault: prices have a unit root, so estimates fall on both sides of it.
"""


@dataclass(frozen=True, kw_only=True)
class Fit(Forecasts):
    """The forecasts of a model with their sensitivity, and what an autoregression adds to them."""

    sensitivity: Floats
    """`J[n, h, w] = ∂f/∂x`, through the latest prices, the mean and the coefficients."""
    filter_shift: Floats
    """`[n, w]`: what the robust filter added to each price. Zeros under other estimators."""
    coefficients: Floats
    """`θ[n, order]`, yesterday's weight first. A user's own forecaster has no columns."""
    fixed_sensitivity: Floats
    """The paper's `M[n, h, inputs]`: through the latest prices alone. Likewise."""
    flat: Flags
    """Too little varies to fit on. The last value is carried forward; θ, `J` and `M` are NaN."""
    explosive: Flags
    """The coefficients make deviations grow, so that the forecast and `J` mean little."""


def autoregress(model: Model, windows: Floats, horizon: int) -> Fit:
    """Fit and forecast each window. With `model` bound, this is a `Forecaster`."""
    # Measured from the last price, small moves on a large price lose no digits.
    origin = windows[:, -1:] * ignores_level(model)
    prices = windows - origin
    cleaned = clean(prices) if model.estimator == "robust" else None
    # The forecast starts from the filtered prices too. From a wild one it would swing with every
    # small change in coefficients that were fitted on the other prices.
    levels = cleaned.values if cleaned else prices
    series = np.diff(levels) if model.basis == "changes" else levels
    with np.errstate(all="ignore"):  # A flat window divides by zero, and is dealt with below.
        theta, path, by_series, by_recent = _fit_series(series, model, horizon)

    flat = _is_flat(series, windows, theta, model)
    path[flat] = series[flat, -1:]
    theta[flat] = by_series[flat] = by_recent[flat] = np.nan
    if model.basis == "changes":
        path = path.cumsum(axis=1) + levels[:, -1:]
        by_series, by_recent = _as_levels(by_series), _as_levels(by_recent)
        by_series[:, :, -1] += 1
        by_recent[:, :, -1] += 1
    return Fit(
        forecast=path + origin,
        sensitivity=cleaned.pull_back(by_series) if cleaned else by_series,
        filter_shift=levels - prices,
        coefficients=theta,
        fixed_sensitivity=by_recent,
        flat=flat,
        explosive=_is_explosive(theta, model, horizon),
    )


def ignores_level(model: Model) -> bool:
    """Whether adding one number to every price is known to add it to the forecast too."""
    return model.forecaster is None and (model.mean or model.basis == "changes")


def forecast_matrix(coefficients: ArrayLike, horizon: int) -> Floats:
    """The paper's `M[h, d]` for `θ[d]`, or a stack of them for `θ[n, d]`.

    Coefficients start with yesterday's, and the columns of `M` with the oldest day.
    """
    from settlewatch.risk.ar_kernel import recurse
    from settlewatch.risk.tiles import stacked, tiled

    theta = as_finite("coefficients", coefficients, 1, 2)
    order = theta.shape[-1]
    Model(order, order + 2, horizon)
    stack = theta.reshape(-1, order, 1)
    tiles = tiled(stack)
    matrices = stacked(recurse(tiles, np.zeros_like(tiles), horizon).by_start, len(stack))
    return matrices.reshape(*theta.shape[:-1], horizon, order)


def is_stationary(coefficients: Floats) -> Flags:
    """Levinson's recursion run backwards: every partial autocorrelation must be inside ±1."""
    stationary = np.ones(len(coefficients), bool)
    while coefficients.shape[1]:
        stationary &= np.abs(coefficients[:, -1]) < 1
        partial, rest = coefficients[:, -1:] * stationary[:, None], coefficients[:, :-1]
        coefficients = (rest + partial * rest[:, ::-1]) / (1 - partial**2)
    return stationary


def _fit_series(
    series: Floats, model: Model, horizon: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """θ, the forecast, and its derivatives by the whole series and by its latest values alone."""
    from settlewatch.risk.ar_kernel import least_squares, recurse, yule_walker
    from settlewatch.risk.tiles import blank, stacked, tiled

    (count, width), order = series.shape, model.order
    y = tiled(series[:, :, None])
    mean = y.mean(axis=1, keepdims=True) * model.mean
    y -= mean
    if model.coefficients is not None:
        theta = tiled(np.tile(np.array(model.coefficients)[:, None], (count, 1, 1)))
        pull_back = None
    elif model.estimator == "ols":
        theta, pull_back = least_squares(y, order, model.mean)
    else:
        theta, pull_back = yule_walker(y, order)
    path, by_start, by_theta = recurse(theta, y[:, -order:], horizon)
    by_y = pull_back(by_theta) if pull_back else blank(y, horizon, width)
    by_y[:, :, -order:] += by_start
    if model.mean:  # The path through the mean makes each row sum to one.
        by_y += (1 - by_y.sum(axis=2, keepdims=True)) / width
    return (
        stacked(theta[:, :order], count)[:, :, 0],
        stacked(path + mean, count)[:, :, 0],
        stacked(by_y, count),
        stacked(by_start, count),
    )


def _is_flat(series: Floats, windows: Floats, theta: Floats, model: Model) -> Flags:
    if model.estimator == "fixed":
        return np.zeros(len(series), bool)
    if not model.mean:
        flat = ~series.any(axis=1)
    elif model.basis == "levels":
        flat = (series == series[:, -1:]).all(axis=1)
    else:  # The changes of a straight line differ by rounding, which is nothing to fit a model to.
        flat = np.ptp(series, axis=1) <= 2 * np.spacing(np.abs(windows).max(axis=1))
    if model.estimator == "ols":
        flat |= np.isnan(theta[:, 0]) & np.isfinite(series).all(axis=1)
    return np.asarray(flat)


def _is_explosive(theta: Floats, model: Model, horizon: int) -> Flags:
    """Yule-Walker fits are always stationary, and fixed coefficients are the user's choice."""
    if model.estimator != "ols":
        return np.zeros(len(theta), bool)
    # Dividing the weight of lag k by ρᵏ divides every root by ρ.
    shrunk = theta / MOST_GROWTH ** (np.arange(1, model.order + 1) / horizon)
    return np.asarray(~is_stationary(shrunk) & ~np.isnan(theta[:, 0]))


def _as_levels(derivative: Floats) -> Floats:
    """From forecast changes by past changes to forecast prices by past prices."""
    return np.ascontiguousarray(-np.diff(derivative.cumsum(axis=1), prepend=0, append=0))

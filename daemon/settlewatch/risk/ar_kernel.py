"""Compiled: the Yule-Walker fit, its forecast, and the forecast's derivatives in closed form.

With `y` the centred series, `r[k] = Σ y[t] y[t + k]` and `R θ = r[1:]`, the chain is
`∂f/∂y = ∂f/∂θ · R⁻¹ · ∂(r[1:] - R θ)/∂r · ∂r/∂y`. Arrays are tiles: see `tiles`.
"""

import numpy as np

from settlewatch.compiled import compiled
from settlewatch.risk.arrays import Floats
from settlewatch.risk.splice import Columns
from settlewatch.risk.tiles import LANES, clear, load, multiply, store


@compiled
def fit_and_forecast(
    series: Floats,
    recent: Floats,
    refit: bool,
    coefficients: Floats,
    forecasts: Floats,
    through_fit: Floats,
    through_recent: Floats,
) -> None:
    """Fit on `series[n, 1, w]` and forecast from `recent[n, 1, d]`.

    Fills `coefficients[n, 1, d]` (or reads it, unless `refit`), `forecasts[n, 1, h]`, and the
    forecast's derivatives by `series` and by `recent`, `[n, h, w]` and `[n, h, d]`.
    """
    count, horizon, order = through_recent.shape
    width, lanes = series.shape[2], min(LANES, count)
    y, mean = np.empty((1, width, lanes)), np.empty((1, 1, lanes))
    theta, start = np.empty((1, order, lanes)), np.empty((1, order, lanes))
    path, inverse = np.empty((1, horizon, lanes)), np.empty((order, order, lanes))
    lagged = np.empty((1, order + 1, lanes))
    by_start, by_theta = np.empty((horizon, order, lanes)), np.empty((horizon, order, lanes))
    imbalance, theta_by_lag = (
        np.empty((order, order + 1, lanes)),
        np.empty((order, order + 1, lanes)),
    )
    by_lag, lag_by_y = np.empty((horizon, order + 1, lanes)), np.empty((order + 1, width, lanes))
    by_y, shift = np.empty((horizon, width, lanes)), np.empty((1, 1, lanes))
    for first in range(0, count, LANES):
        load(y, series, first)
        load(start, recent, first)
        _centre(y, start, mean)
        if refit:
            _autocovariances(y, lagged, lag_by_y)
            _yule_walker(lagged, inverse, theta, imbalance)
            store(theta, coefficients, first)
        else:
            load(theta, coefficients, first)
        _recurse(theta, start, mean, path, by_start, by_theta)
        if refit:
            multiply(theta_by_lag, inverse, imbalance)
            multiply(by_lag, by_theta, theta_by_lag)
            multiply(by_y, by_lag, lag_by_y)
        else:
            clear(by_y)
        _count_mean(by_y, by_start, shift)
        store(path, forecasts, first)
        store(by_y, through_fit, first)
        store(by_start, through_recent, first)


@compiled
def _centre(y: Floats, start: Floats, mean: Floats) -> None:
    _, width, lanes = y.shape
    clear(mean)
    for t in range(width):
        for lane in range(lanes):
            mean[0, 0, lane] += y[0, t, lane]
    for lane in range(lanes):
        mean[0, 0, lane] /= width
    for t in range(width):
        for lane in range(lanes):
            y[0, t, lane] -= mean[0, 0, lane]
    for t in range(start.shape[1]):
        for lane in range(lanes):
            start[0, t, lane] -= mean[0, 0, lane]


@compiled
def _autocovariances(y: Floats, lagged: Floats, lag_by_y: Floats) -> None:
    """Left as sums: dividing them all by the window's length would not change θ."""
    _, width, lanes = y.shape
    clear(lagged)
    clear(lag_by_y)
    for lag in range(lagged.shape[1]):
        for t in range(width - lag):
            for lane in range(lanes):
                lagged[0, lag, lane] += y[0, t, lane] * y[0, t + lag, lane]
                lag_by_y[lag, t, lane] += y[0, t + lag, lane]
            for lane in range(lanes):
                lag_by_y[lag, t + lag, lane] += y[0, t, lane]


@compiled
def _yule_walker(lagged: Floats, inverse: Floats, theta: Floats, imbalance: Floats) -> None:
    """Fill `R⁻¹`, `θ` and `∂(r[1:] - R θ)/∂r`."""
    order, _, lanes = inverse.shape
    for i in range(order):
        for j in range(order):
            for lane in range(lanes):
                inverse[i, j, lane] = lagged[0, abs(i - j), lane]
    _invert(inverse)
    clear(theta)
    clear(imbalance)
    for i in range(order):
        for j in range(order):
            for lane in range(lanes):
                theta[0, i, lane] += inverse[i, j, lane] * lagged[0, j + 1, lane]
    for i in range(order):
        for lane in range(lanes):
            imbalance[i, i + 1, lane] = 1.0
        for j in range(order):
            for lane in range(lanes):
                imbalance[i, abs(i - j), lane] -= theta[0, j, lane]


@compiled
def _invert(matrix: Floats) -> None:
    """Gauss-Jordan in place, which needs no pivoting on a positive definite matrix."""
    size, _, lanes = matrix.shape
    factor = np.empty(lanes)
    for pivot in range(size):
        for lane in range(lanes):
            factor[lane] = 1.0 / matrix[pivot, pivot, lane]
            matrix[pivot, pivot, lane] = 1.0
        for column in range(size):
            for lane in range(lanes):
                matrix[pivot, column, lane] *= factor[lane]
        for row in range(size):
            if row == pivot:
                continue
            for lane in range(lanes):
                factor[lane] = matrix[row, pivot, lane]
                matrix[row, pivot, lane] = 0.0
            for column in range(size):
                for lane in range(lanes):
                    matrix[row, column, lane] -= factor[lane] * matrix[pivot, column, lane]


@compiled
def _recurse(
    theta: Floats, start: Floats, mean: Floats, path: Floats, by_start: Floats, by_theta: Floats
) -> None:
    """The forecast, and its derivatives by the starting values and by θ, which recurse alike."""
    horizon, order, lanes = by_start.shape
    clear(path)
    clear(by_start)
    clear(by_theta)
    for step in range(horizon):
        for lag in range(order):
            source = step - 1 - lag
            if source < 0:
                for lane in range(lanes):
                    path[0, step, lane] += theta[0, lag, lane] * start[0, order + source, lane]
                for lane in range(lanes):
                    by_theta[step, lag, lane] += start[0, order + source, lane]
                    by_start[step, order + source, lane] += theta[0, lag, lane]
                continue
            for lane in range(lanes):
                by_theta[step, lag, lane] += path[0, source, lane]
                path[0, step, lane] += theta[0, lag, lane] * path[0, source, lane]
            for j in range(order):
                for lane in range(lanes):
                    by_start[step, j, lane] += theta[0, lag, lane] * by_start[source, j, lane]
                    by_theta[step, j, lane] += theta[0, lag, lane] * by_theta[source, j, lane]
    for step in range(horizon):
        for lane in range(lanes):
            path[0, step, lane] += mean[0, 0, lane]


@compiled
def _count_mean(by_y: Floats, by_start: Floats, shift: Floats) -> None:
    """Add the path through the mean, which makes each row of both derivatives sum to one."""
    horizon, width, lanes = by_y.shape
    for step in range(horizon):
        clear(shift)
        for t in range(width):
            for lane in range(lanes):
                shift[0, 0, lane] += by_y[step, t, lane]
        for t in range(by_start.shape[1]):
            for lane in range(lanes):
                shift[0, 0, lane] += by_start[step, t, lane]
        for lane in range(lanes):
            shift[0, 0, lane] = (1.0 - shift[0, 0, lane]) / width
        for t in range(width):
            for lane in range(lanes):
                by_y[step, t, lane] += shift[0, 0, lane]


@compiled
def through_splice(
    by_window: Floats, starts: Columns, ends: Columns, anchor: Columns, by_price: Floats
) -> None:
    """Add `J S` to `by_price`. A daily change shifts every earlier point of its window."""
    count, horizon, width = by_window.shape
    for item in range(count):
        for row in range(horizon):
            earlier = 0.0
            for t in range(width - 1):
                earlier += by_window[item, row, t]
                if starts[item, t] >= 0:
                    by_price[item, row, starts[item, t]] += earlier
                    by_price[item, row, ends[item, t]] -= earlier
            by_price[item, row, anchor[item]] += earlier + by_window[item, row, width - 1]

"""The fit of an autoregression, its forecast, and the forecast's derivatives in closed form.

With `y` the centred series, a fit solves equations `e(θ, y) = 0` that are linear in `θ` with the
matrix `-R`, so the chain is `∂f/∂y = ∂f/∂θ · R⁻¹ · ∂e/∂y`. Arrays are tiles: see `tiles`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from settlewatch.compiled import compiled
from settlewatch.risk.arrays import Floats
from settlewatch.risk.splice import PriceColumns
from settlewatch.risk.tiles import blank, product

_MOST_INFLATION = 1e12
"""A regressor whose variance inflation is larger is a sum of the others, but for rounding."""


class Estimate(NamedTuple):
    """Fitted coefficients, and how they depend on the series."""

    theta: Floats
    """A column: yesterday's weight first, and the constant last if there is one."""
    pull_back: Callable[[Floats], Floats]
    """Turns a derivative by `theta` into one by the series."""


class Recursion(NamedTuple):
    """A forecast with a row for each step, and its derivatives."""

    path: Floats
    by_start: Floats
    by_theta: Floats


def yule_walker(y: Floats, order: int) -> Estimate:
    """Solve `R θ = r[1:]` for the column `y`, where `r[k] = Σ y[t] y[t + k]`."""
    padded, sums = blank(y, y.shape[1] + 2 * order, 1), blank(y, order + 1, 1)
    padded[:, order:-order] = y
    _add_lagged_products(sums, padded)
    at, lags = np.arange(order)[:, None], np.arange(order + 1)
    inverse = _inverse(sums[:, :, 0].take(abs(at - at.T), axis=1))
    theta = product(inverse, sums[:, 1:])

    def pull_back(by_theta: Floats) -> Floats:
        # r[k] stands in row i of R at the columns i - k and i + k, which for k = 0 are one.
        negated = blank(y, 1, 3 * order)[:, 0]
        negated[:, order:-order] = -theta[:, :, 0]
        by_sum = negated.take(order + at - lags, axis=1) + negated.take(order + at + lags, axis=1)
        by_sum[:, :, 0] /= 2
        by_sum[:, at, at + 1] += 1
        # shifted[k, t] is y[t + k - order], so this is ∂r[k]/∂y[t] = y[t + k] + y[t - k].
        shifted = sliding_window_view(padded[:, :, 0], y.shape[1], axis=1).swapaxes(2, 3)
        sum_by_y = shifted[:, order:] + shifted[:, order::-1]
        return product(product(product(by_theta, inverse), by_sum), sum_by_y)

    return Estimate(theta, pull_back)


def least_squares(y: Floats, order: int, constant: bool) -> Estimate:
    """Regress the column `y` on its lags. `theta` is NaN where they do not determine it."""
    width, terms = y.shape[1], order + constant
    spans = [slice(order - lag, width - lag) for lag in range(1, order + 1)]
    regressors = blank(y, terms, width - order)
    regressors[:, order:] = 1
    for term, span in enumerate(spans):
        regressors[:, term] = y[:, span, 0]
    design = regressors.swapaxes(1, 2).copy()
    gram = product(regressors, design)
    inverse = _inverse(gram.copy())
    theta, errors = blank(y, terms, 1), y[:, order:]
    for _ in range(2):  # The second pass wins back the digits that the normal equations lose.
        theta += product(inverse, product(regressors, errors))
        errors = y[:, order:] - product(design, theta)
    inflation = np.abs(gram.diagonal(0, 1, 2) * inverse.diagonal(0, 1, 2)).max(axis=2)
    theta = np.where(inflation[:, None, None] < _MOST_INFLATION, theta, np.nan)

    def pull_back(by_theta: Floats) -> Floats:
        by_y = blank(y, terms, width)
        by_y[:, :, order:] = regressors
        for term, span in enumerate(spans):
            by_y[:, :, span] -= theta[:, term, None] * regressors
            by_y[:, term, span] += errors[:, :, 0]
        return product(product(by_theta, inverse), by_y)

    return Estimate(theta, pull_back)


def recurse(theta: Floats, start: Floats, horizon: int) -> Recursion:
    """Forecast from the column `start`, which has the latest values, oldest first."""
    order, terms = start.shape[1], theta.shape[1]
    # A row holds a value, its derivatives by `start`, and those by `theta`: all recurse alike.
    rows = blank(start, horizon, 1 + order + terms)
    if terms > order:
        rows[:, :, 0], rows[:, :, -1] = theta[:, order], 1
    _recurse(rows, theta, np.ascontiguousarray(start))
    return Recursion(rows[:, :, :1], rows[:, :, 1 : 1 + order], rows[:, :, 1 + order :])


def _inverse(matrices: Floats) -> Floats:
    _invert(matrices, np.empty(matrices.shape[3]))
    return matrices


@compiled
def _add_lagged_products(sums: Floats, padded: Floats) -> None:
    tiles, lags, _, lanes = sums.shape
    for tile in range(tiles):
        for lag in range(lags):
            for t in range(lags - 1, padded.shape[1] - lags + 1 - lag):
                for lane in range(lanes):
                    sums[tile, lag, 0, lane] += (
                        padded[tile, t, 0, lane] * padded[tile, t + lag, 0, lane]
                    )


@compiled
def _invert(matrix: Floats, factor: Floats) -> None:
    """Gauss-Jordan in place, which needs no pivoting on a positive definite matrix."""
    tiles, size, _, lanes = matrix.shape
    for tile in range(tiles):
        for pivot in range(size):
            for offset in range(size):
                row = (pivot + offset) % size
                for lane in range(lanes):
                    factor[lane] = matrix[tile, row, pivot, lane]
                    matrix[tile, row, pivot, lane] = row == pivot
                for column in range(size):
                    if row == pivot:
                        for lane in range(lanes):
                            matrix[tile, row, column, lane] /= factor[lane]
                    else:
                        for lane in range(lanes):
                            matrix[tile, row, column, lane] -= (
                                factor[lane] * matrix[tile, pivot, column, lane]
                            )


@compiled
def _recurse(rows: Floats, theta: Floats, start: Floats) -> None:
    tiles, horizon, columns, lanes = rows.shape
    order = start.shape[1]
    for tile in range(tiles):
        for step in range(horizon):
            for lag in range(order):
                source, by_weight = step - 1 - lag, 1 + order + lag
                if source < 0:
                    for lane in range(lanes):
                        weight, value = theta[tile, lag, 0, lane], start[tile, source, 0, lane]
                        rows[tile, step, 0, lane] += weight * value
                        rows[tile, step, 1 + order + source, lane] += weight
                        rows[tile, step, by_weight, lane] += value
                    continue
                for lane in range(lanes):
                    rows[tile, step, by_weight, lane] += rows[tile, source, 0, lane]
                for column in range(columns):
                    for lane in range(lanes):
                        rows[tile, step, column, lane] += (
                            theta[tile, lag, 0, lane] * rows[tile, source, column, lane]
                        )


@compiled
def through_splice(
    by_window: Floats,
    starts: PriceColumns,
    ends: PriceColumns,
    anchor: PriceColumns,
    by_price: Floats,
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

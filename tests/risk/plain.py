"""Slow, obvious versions of the numerics, built on other libraries."""

from itertools import product

import numpy as np
from statsmodels.regression.linear_model import yule_walker

from settlewatch.risk import Splice

NORMS = {"l1": 1, "l2": 2, "linf": np.inf}
PAIRS = list(product(NORMS, NORMS))


def walks(seed, count, width=21):
    return 100 + np.random.default_rng(seed).normal(size=(count, width)).cumsum(axis=1)


def coefficients(series, order):
    return yule_walker(series, order, method="mle", result_object=True).rho


def filtered(window):
    scale = np.sqrt(np.mean(np.sort(np.diff(window) ** 2)[:-2]))
    medians = np.pad([np.median(window[t : t + 3]) for t in range(len(window) - 2)], 1, "edge")
    surprise = window - medians
    return (
        medians + np.sign(surprise) * np.interp(abs(surprise) / scale, [0, 4, 8], [0, 4, 0]) * scale
    )


def forecast(window, model):
    window = filtered(window) if model.estimator == "robust" else window
    series = np.diff(window) if model.basis == "changes" else window
    theta = model.coefficients or coefficients(series, model.order)
    path = list(series - series.mean())
    for _ in range(model.horizon):
        path.append(np.dot(theta, path[: -model.order - 1 : -1]))
    ahead = np.array(path[len(series) :]) + series.mean()
    return window[-1] + ahead.cumsum() if model.basis == "changes" else ahead


def positive_definite(rng, size):
    root = rng.normal(size=(size, size))
    return root @ root.T + 0.3 * np.eye(size)


def signs(size):
    return np.array(list(product([-1.0, 1.0], repeat=size)))


def induced_loss(matrix, attack, loss):
    """By the ball's vertices, which for l2 are those of the loss's dual ball on the transpose."""
    if not matrix.size:
        return 0.0
    if attack == loss == "l2":
        return np.linalg.norm(matrix, 2) ** 2
    if attack == "l2":
        return induced_loss(matrix.T, {"l1": "linf", "linf": "l1"}[loss], "l2")
    vertices = np.eye(matrix.shape[1]) if attack == "l1" else signs(matrix.shape[1])
    return np.linalg.norm(vertices @ matrix.T, NORMS[loss], axis=1).max() ** 2


def random_splice(seed, count, width=21):
    """Windows with rolls, where a date has two prices, and gaps, where a change has none."""
    rng = np.random.default_rng(seed)
    starts, ends = np.full((2, count, width - 1), -1, np.int16)
    columns = np.empty(count, np.int16)
    for item in range(count):
        column = 0
        for step in range(width - 1):
            column += step > 0 and rng.random() < 0.05
            if rng.random() > 0.02:
                starts[item, step], ends[item, step] = column, column + 1
            column += 1
        columns[item] = column + 1
    return Splice(starts, ends, columns - 1, columns)

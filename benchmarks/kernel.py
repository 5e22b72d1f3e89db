"""Time `settlewatch.risk.assess` against batched NumPy and a statsmodels loop.

All three are checked to agree before they are timed.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.harness import Result, timed
from benchmarks.script import paper_figures
from settlewatch.risk import Model, assess

MODELS = (Model(), Model(2, 21), Model(10, 63), Model(20, 250), Model(20, 500))
TARGETS = {"numpy": 1 / 20, "statsmodels": 1 / 50}
REPEATS = 5
BATCH = 500
"""Windows a NumPy call, which keeps its arrays in the processor's cache."""


def batched_numpy(windows: np.ndarray, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The fit, its sensitivity, the worst case, and the least loss after verifying one day."""
    order, (count, width) = model.order, windows.shape
    y = windows - windows.mean(axis=1, keepdims=True)
    lag_by_y = np.zeros((count, order + 1, width))
    for lag in range(order + 1):
        lag_by_y[:, lag, : width - lag] += y[:, lag:]
        lag_by_y[:, lag, lag:] += y[:, : width - lag]
    lagged = (lag_by_y @ y[:, :, None])[..., 0] / 2
    distance = np.abs(np.subtract.outer(np.arange(order), np.arange(order)))
    inverse = np.linalg.inv(lagged[:, distance])
    theta = (inverse @ lagged[:, 1:, None]).mT
    at_lag = 1.0 * (distance[..., None] == np.arange(order + 1))
    imbalance = np.eye(order, order + 1, 1) - np.tensordot(theta[:, 0], at_lag, (1, 1))

    # Each row holds a value, its derivative by the starting values, and its derivative by θ.
    path = np.zeros((count, order + model.horizon, 1 + 2 * order))
    path[:, :order, 0], path[:, :order, 1 : order + 1] = y[:, -order:], np.eye(order)
    for step in range(model.horizon):
        previous = path[:, step : step + order][:, ::-1]
        path[:, order + step] = (theta @ previous)[:, 0]
        path[:, order + step, order + 1 :] += previous[..., 0]
    jacobian = path[:, order:, order + 1 :] @ inverse @ imbalance @ lag_by_y
    jacobian[..., -order:] += path[:, order:, 1 : order + 1]
    jacobian += (1 - jacobian.sum(axis=2, keepdims=True)) / width

    gram, days = jacobian @ jacobian.mT, jacobian.mT
    after = np.linalg.eigvalsh(gram[:, None] - days[..., None] * days[..., None, :])[..., -1]
    size = (np.diff(windows) ** 2).mean(axis=1)
    return size * np.linalg.eigvalsh(gram)[:, -1], size * after.min(axis=1)


def statsmodels_loop(windows: np.ndarray, model: Model) -> np.ndarray:
    """Only the paper's smaller job: a fixed model, and a check on one of its `order` days."""
    figures = [paper_figures(window, model.order, model.horizon) for window in windows]
    return np.array(figures).T[[0, 2]]


def measure(model: Model = MODELS[0], prices: int = 4_000_000) -> dict[str, float]:
    """Time each method on random walks; the slower ones get a share of the windows."""
    count = prices // model.window
    windows = 100 + np.random.default_rng(0).normal(size=(count, model.window)).cumsum(axis=1)
    _check_agreement(windows[:50], model)
    some, few = windows[: max(2 * BATCH, count // 40)], windows[:500]
    batches = np.array_split(some, 2 * -(-len(some) // (2 * BATCH)))
    with ThreadPoolExecutor(2) as pool:
        methods = {
            "settlewatch": (lambda: assess(windows, model), count),
            "numpy": (lambda: [batched_numpy(each, model) for each in batches], len(some)),
            "numpy, two threads": (
                lambda: list(pool.map(lambda each: batched_numpy(each, model), batches)),
                len(some),
            ),
            "statsmodels": (lambda: statsmodels_loop(few, model), len(few)),
        }
        return {name: _time(*method) for name, method in methods.items()}


def _check_agreement(windows: np.ndarray, model: Model) -> None:
    ours = assess(windows, model)
    np.testing.assert_allclose(batched_numpy(windows, model), [ours.loss, ours.loss_after_best])
    fixed = [ours.fixed_loss, ours.fixed_loss_after_best]
    np.testing.assert_allclose(statsmodels_loop(windows, model), fixed)


def _time(work: Callable[[], object], count: int) -> float:
    return timed(work, REPEATS) * 1e6 / count


def results() -> Iterator[Result]:
    for model in MODELS:
        timings, targets = measure(model), TARGETS if model == Model() else {}
        ours = timings.pop("settlewatch")
        for name, other in timings.items():
            work = f"kernel, order {model.order}, window {model.window} / {name}"
            yield Result(work, ours, other, targets.get(name), "µs")

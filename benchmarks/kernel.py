"""Time `settlewatch.risk.assess` against batched NumPy and a statsmodels loop.

Run `python benchmarks/kernel.py`. All three are checked to agree before they are timed.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from rich.console import Console
from rich.table import Table
from statsmodels.regression.linear_model import yule_walker

from settlewatch.risk import Model, assess

MODELS = (Model(), Model(2, 21), Model(10, 63), Model(20, 250), Model(20, 500))
REPEATS = 5
BATCH = 500
"""Windows a NumPy call, which keeps its arrays in the processor's cache."""


@dataclass(frozen=True)
class Timing:
    """Microseconds a window, the best of several runs."""

    wall: float
    cpu: float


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
    figures = []
    for window in windows:
        theta = yule_walker(window, model.order, method="mle", result_object=True).rho
        rows = np.eye(model.order + model.horizon, model.order)
        for step in range(model.horizon):
            rows[model.order + step] = theta[::-1] @ rows[step : step + model.order]
        matrix = rows[model.order :]
        checked = [matrix, *(matrix * free for free in 1 - np.eye(model.order))]
        before, *after = (np.linalg.svd(each, compute_uv=False)[0] ** 2 for each in checked)
        figures.append(np.mean(np.diff(window) ** 2) * np.array([before, min(after)]))
    return np.array(figures).T


def measure(model: Model = MODELS[0], prices: int = 4_000_000) -> dict[str, Timing]:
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


def _time(work: Callable[[], object], count: int) -> Timing:
    runs = []
    for _ in range(REPEATS):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return Timing(*(np.min(runs, axis=0) * 1e6 / count).tolist())


def main() -> None:
    table = Table("order", "window", "method", "wall µs", "CPU µs", "× wall", "× CPU")
    for model in MODELS:
        timings = measure(model)
        ours = timings["settlewatch"]
        for name, took in timings.items():
            figures = took.wall, took.cpu, took.wall / ours.wall, took.cpu / ours.cpu
            table.add_row(str(model.order), str(model.window), name, *(f"{x:.1f}" for x in figures))
        table.add_section()
    Console().print(table)


if __name__ == "__main__":
    main()

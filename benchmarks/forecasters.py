"""`python -m benchmarks.forecasters PRICES`: least squares and ARIMA against statsmodels."""

import argparse
import re
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from statsmodels.tsa.ar_model import AutoReg
from statsmodels.tsa.arima.model import ARIMA

from benchmarks.method import read_windows
from settlewatch import risk

MANUAL = Path(__file__).parent.parent / "docs" / "forecasters.md"
UNSCALED = """
def unscaled(prices, horizon):
    return ARIMA(prices, order=(1, 1, 1)).fit().forecast(horizon)
"""
SMALL_ATTACK = 0.005
"""In daily moves."""
BOUND = 1 - 1e-6

Findings = Iterator[tuple[str, str]]


def manual_examples() -> str:
    """The source of the manual's `models.py`."""
    return re.findall(r"^```python\n(.*?)^```", MANUAL.read_text("utf-8"), re.S | re.M)[0]


def tight_arima(window: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The forecast and parameters at the likelihood's peak near `start`, without derivatives."""
    model, scales = ARIMA(window, order=(1, 1, 1)), np.array([1, 1, start[2]])
    found = minimize(
        lambda point: -model.loglike(point * scales),
        np.clip(start / scales, -BOUND, BOUND),
        method="Nelder-Mead",
        bounds=[(-BOUND, BOUND), (-BOUND, BOUND), (1e-3, 1e3)],
        options={"xatol": 1e-8, "fatol": 1e-13, "maxfev": 1_500},
    )
    return model.filter(found.x * scales, cov_type="none").forecast(7), found.x * scales


class TightReplay(NamedTuple):
    share: float
    """The refit's move under a small attack in the reported direction, over the reported move."""
    peak: np.ndarray
    """The AR and MA coefficients of the tight fit."""
    shortfall: float
    """How far the ordinary fit's forecast is from the tight one's, in daily moves."""


def replay_tightly(window: np.ndarray, sensitivity: np.ndarray, *, in_moves: bool) -> TightReplay:
    move = np.sqrt(np.mean(np.diff(window) ** 2))
    if in_moves:
        window, move = (window - window[-1]) / move, 1.0
    _, gains, directions = np.linalg.svd(sensitivity)
    ordinary = ARIMA(window, order=(1, 1, 1)).fit(cov_type="none")
    clean, peak = tight_arima(window, ordinary.params)
    attacked, _ = tight_arima(window + SMALL_ATTACK * move * directions[0], peak)
    share = np.linalg.norm(attacked - clean) / (SMALL_ATTACK * move * gains[0])
    return TightReplay(share, peak[:2], np.abs(ordinary.forecast(7) - clean).max() / move)


def least_squares(windows: np.ndarray) -> Findings:
    model, some = risk.Model(estimator="ols"), windows[:2_000]
    risk.assess(some, model)
    found, ours = _timed(lambda: risk.assess(windows, model))
    expected, theirs = _timed(lambda: [AutoReg(each, 5).fit().forecast(7) for each in some])
    gaps = np.abs(risk.forecast(some, model) / expected - 1)[found.status[: len(some)] != risk.FLAT]
    yield "ols: largest relative gap to AutoReg", f"{gaps.max():.1e}"
    yield "ols: times as fast, in CPU time", f"{theirs / len(some) / (ours / len(windows)):.0f}"
    gains = np.nanquantile(np.sqrt(found.loss) / found.attack_size, [0.5, 0.999])
    yield "ols: move over attack, median and 99.9%", f"{gains.round(1)}"
    yield "ols: explosive windows", f"{(found.status == risk.EXPLOSIVE).mean():.1%}"


def arima(windows: np.ndarray, file: Path, name: str) -> Findings:
    model, began = risk.Model(forecaster=risk.PythonFunction(f"{file}:{name}")), time.monotonic()
    found = risk.assess(windows, model, keep_sensitivity=True)
    yield f"{name}: seconds for {len(windows)} windows", f"{time.monotonic() - began:.0f}"
    rows = np.flatnonzero(found.status == risk.OK)
    for in_moves in (True, False) if name == "unscaled" else (True,):
        replays = [
            replay_tightly(windows[row], found.sensitivity[row], in_moves=in_moves) for row in rows
        ]
        misses = [each for each in replays if abs(each.share - 1) > 0.05]
        label = f"{name}: replays within 5%, {'in moves' if in_moves else 'on raw prices'}"
        yield label, f"{len(replays) - len(misses)} of {len(windows)}"
        for share, peak, off in misses:
            yield f"  {share:.2f} times the figure", f"peak {peak.round(3)}, {off:.1g} moves off"


def _timed(work: Callable[[], object]) -> tuple[object, float]:
    began = time.process_time()
    return work(), time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices", type=Path)
    parser.add_argument("--windows", type=int, default=100, help="how many get an ARIMA")
    parser.add_argument("--function", choices=("arima", "unscaled"), default="arima")
    arguments = parser.parse_args()
    windows = read_windows(arguments.prices).values
    windows = np.random.default_rng(1).permutation(windows[np.ptp(windows, axis=1) > 0])
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        file = Path(folder, "models.py")
        file.write_text(manual_examples() + UNSCALED, "utf-8")
        some = windows[: arguments.windows]
        for findings in (least_squares(windows[:100_000]), arima(some, file, arguments.function)):
            for name, value in findings:
                print(f"{name:48}{value}", flush=True)


if __name__ == "__main__":
    main()

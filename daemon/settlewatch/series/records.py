"""The records of one series on one date. Importing this module compiles nothing."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from settlewatch.risk import Threat, residual

SHORT = 3
"""Too little history for a window. It extends the statuses of `settlewatch.risk`."""

# All floats, so that NaN is "unknown" in every field and a batch is also a plain matrix.
FIGURES = np.dtype(
    [
        (name, "<f8")
        for name in (
            "day", "contract", "status", "mean_move", "filled_changes", "rms_change",
            "attack_size", "loss", "window_loss", "best_day", "best_contract", "loss_after_best",
            "fixed_loss", "fixed_best_day", "fixed_loss_after_best", "spike_baseline", "spike_open",
        )
    ]
)  # fmt: skip


def known(value: float) -> float | None:
    """None in place of NaN, for a figure that leaves the arrays."""
    return float(value) if math.isfinite(value) else None


def equal_risk_values(mean_move: NDArray[np.float64]) -> NDArray[np.float64]:
    """The value per point at which a mean daily move is worth one."""
    return np.asarray(1 / np.where(mean_move > 0, mean_move, np.nan))


def blank_figures(count: int) -> NDArray[np.void]:
    return np.full(count * len(FIGURES.names or ()), np.nan).view(FIGURES)


@cache
def window_type(horizon: int, columns: int) -> np.dtype[np.void]:
    """A series' newest window, with all that is needed to work out what a check would leave.

    There is an entry for each column of `p`. Columns past `count` are padding, and are verified.
    """
    return np.dtype(
        [
            ("shape", "<i4", 2),
            ("count", "<i4"),
            ("attack_size", "<f8"),
            ("sensitivity", "<f8", (horizon, columns)),
            ("settle", "<f8", columns),
            ("day", "<i4", columns),
            ("contract", "<i4", columns),
            ("position", "<i2", columns),  # of its date in the window, 0 for the oldest
            ("verified", "?", columns),
            ("arrives", "?", columns),  # it ends the change from the date before
            ("leaves", "?", columns),  # it starts the change to the next date, or is the last point
            ("roll_wait", "<i4"),  # these two are those of `rolls.foresee_rolls`
            ("roll_overlap", "<i4"),
        ]
    )


def window_points(windows: NDArray[np.void], width: int) -> NDArray[np.float64]:
    """`x = S p` for each record of `window_type`.

    A price that a change leaves lifts every point up to its own, and one at which a change arrives
    lowers every point before. Away from a splice a price is both, and so moves one point alone.
    """
    lag = windows["position"][:, None] - np.arange(width)[:, None]
    splice = windows["leaves"][:, None] * (lag >= 0) - 1.0 * windows["arrives"][:, None] * (lag > 0)
    return np.asarray(np.einsum("nwk,nk->nw", splice, windows["settle"]))


def unpack_window(data: bytes) -> NDArray[np.void]:
    """One record of `window_type`, from its bytes."""
    horizon, columns = np.frombuffer(data, "<i4", 2).tolist()
    return np.frombuffer(data, window_type(horizon, columns))


def is_price(window: NDArray[np.void] | np.void, contract: int, day: int) -> NDArray[np.bool_]:
    """Which of a window's columns holds this price."""
    return np.asarray((window["day"] == day) & (window["contract"] == contract))


def after_checks(windows: NDArray[np.void], threat: Threat) -> dict[str, NDArray[np.float64]]:
    """The figures that depend on which prices are verified."""
    left = residual(windows["sensitivity"], windows["verified"], windows["attack_size"], threat)
    best = np.arange(len(windows)), left.best
    return {
        "residual_loss": np.asarray(left.loss),
        "loss_after_best": np.asarray(left.loss_after_best),
        "best_day": np.where(left.best >= 0, windows["day"][best], np.nan),
        "best_contract": np.where(left.best >= 0, windows["contract"][best], np.nan),
    }


def count_checks(
    figures: NDArray[np.void], places: NDArray[np.int64], windows: NDArray[np.void], threat: Threat
) -> None:
    """Amend the figures at `places` for the verified prices in their windows."""
    padding = windows["shape"][:, 1] - windows["count"]
    has_checks = (windows["verified"].sum(axis=1) > padding) & (windows["attack_size"] > 0)
    if has_checks.any():
        for name, values in after_checks(windows[has_checks], threat).items():
            figures[name][places[has_checks]] = values

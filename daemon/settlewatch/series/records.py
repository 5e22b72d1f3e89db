"""The record of one series on one date. Importing this module compiles nothing."""

import numpy as np
from numpy.typing import NDArray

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


def blank_figures(count: int) -> NDArray[np.void]:
    return np.full(count * len(FIGURES), np.nan).view(FIGURES)

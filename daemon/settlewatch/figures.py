"""The figures of series on trade dates. docs/method.md defines them."""

import math
from dataclasses import dataclass

from settlewatch.columns import Columns, Flags, Floats, Indexes

SHORT = 3
"""Too little history for a window. It extends the statuses of `settlewatch.risk`."""


@dataclass(frozen=True)
class Figures(Columns):
    """What depends on prices and model settings alone, with a row for each series and date."""

    day: Indexes
    contract: Indexes
    status: Indexes
    mean_move: Floats
    filled_changes: Indexes
    rms_change: Floats
    attack_size: Floats
    loss: Floats
    window_loss: Floats
    best_day: Indexes
    best_contract: Indexes
    loss_after_best: Floats
    fixed_loss: Floats
    fixed_best_day: Indexes
    fixed_loss_after_best: Floats
    spike_baseline: Floats
    spike_open: Flags


@dataclass(frozen=True)
class StoredFigures(Figures):
    series_id: Indexes


@dataclass(frozen=True)
class LatestFigures(StoredFigures):
    """Each series' newest figures. The best check and what it leaves allow for earlier checks."""

    first_day: Indexes
    """The series' first trade date."""
    settle: Floats
    residual_loss: Floats
    """What the checks and the evidence leave of the loss."""
    residual_after_best: Floats
    """What the check that cuts that most would leave; NaN where no price is left to check."""
    unit_move: Floats
    """The forecast move that a loss of 1 stands for."""
    source_id: Indexes
    expiry: Indexes
    next_day: Indexes
    next_contract: Indexes
    next_is_doubtful: Flags
    """The price to check next: a doubtful one, else the one that cuts the residual most."""


@dataclass(frozen=True)
class WatchedFigures(LatestFigures):
    market_id: Indexes
    follows: Indexes
    last_day: Indexes
    """The market's newest trade date."""


def known(value: float) -> float | None:
    """None in place of NaN, for a figure that leaves the arrays."""
    return float(value) if math.isfinite(value) else None

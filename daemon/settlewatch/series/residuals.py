"""Assessed windows, and what checks and evidence leave of their loss. This compiles nothing."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from settlewatch.columns import UNKNOWN, Codes, Columns, Flags, Floats, Indexes
from settlewatch.figures import LatestFigures
from settlewatch.risk import Residual, Threat, residual


@dataclass(frozen=True)
class AssessedWindows(Columns):
    """Windows with all that is needed to work out what a check would leave.

    Most fields are `[n, columns]`, with a column for each stored price in `p`. Columns past
    `count` are padding, and are verified.
    """

    count: Indexes
    attack_size: Floats
    sensitivity: Floats
    """`[n, horizon, columns]`, scaled by the evidence once `within` has been called."""
    settle: Floats
    day: Codes
    contract: Codes
    position: NDArray[np.int16]
    """Of each price's date in the window, 0 for the oldest."""
    verified: Flags
    room: Floats
    """The largest error that would not stand out, in price units; NaN where nothing limits it."""
    arrives: Flags
    """The price ends the change from the date before."""
    leaves: Flags
    """It starts the change to the next date, or is the last point."""

    def copy(self) -> Self:
        """The same windows, whose verified flags can be changed apart."""
        return replace(self, verified=self.verified.copy())

    def within(self, room: Floats) -> Self:
        """With each price's error limited to its room, `[n, columns]`. NaN sets no limit."""
        scales = room_scales(room, self.attack_size[:, None])
        return replace(self, room=room, sensitivity=self.sensitivity * scales[:, None, :])

    def holds(self, contract: int, day: int) -> Flags:
        """Which columns hold this price."""
        return np.asarray((self.day == day) & (self.contract == contract))

    def residual(
        self, threat: Threat, verified: Flags | None = None, *, compiled: bool = True
    ) -> Residual:
        """The loss that is left, with the prices that are `verified` in place of those that are."""
        flags = self.verified if verified is None else verified
        return residual(self.sensitivity, flags, self.attack_size, threat, compiled=compiled)

    def named(self, columns: Indexes, rows: Indexes | None = None) -> tuple[Indexes, Indexes]:
        """The day and contract of one column in each window, or in `rows`; UNKNOWN for -1."""
        at = np.arange(len(self)) if rows is None else rows, columns
        day, contract = (np.where(columns >= 0, c[at], UNKNOWN) for c in (self.day, self.contract))
        return day.astype(np.int64), contract.astype(np.int64)


def count_checks(
    figures: LatestFigures, places: Indexes, windows: AssessedWindows, threat: Threat
) -> None:
    """Amend the figures at `places` for the verified prices in their windows."""
    padding = windows.day.shape[1] - windows.count
    has_checks = (windows.verified.sum(axis=1) > padding) & (windows.attack_size > 0)
    if has_checks.any():
        places, windows = places[has_checks], windows[has_checks]
        left = windows.residual(threat)
        figures.residual_loss[places] = left.loss
        figures.loss_after_best[places] = left.loss_after_best
        figures.best_day[places], figures.best_contract[places] = windows.named(left.best)


def room_scales(room: Floats, attack_size: Floats | float) -> Floats:
    """`min(1, room / c)`: the share of the attack that a price can take without standing out."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.fmin(1.0, room / attack_size))


def window_points(windows: AssessedWindows, width: int) -> Floats:
    """`x = S p` for each window.

    A price that a change leaves lifts every point up to its own, and one at which a change arrives
    lowers every point before. Away from a splice a price is both, and so moves one point alone.
    """
    lag = windows.position[:, None] - np.arange(width)[:, None]
    splice: Floats = windows.leaves[:, None] * (lag >= 0) - 1.0 * windows.arrives[:, None] * (
        lag > 0
    )
    return np.asarray(np.einsum("nwk,nk->nw", splice, windows.settle))

"""The daemon's figures for many windows at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from settlewatch.risk.arrays import Floats, Indexes, as_floats, require_shape, rms_changes
from settlewatch.risk.autoregression import Fit
from settlewatch.risk.fitting import refit, windows_at_once
from settlewatch.risk.losses import (
    Losses,
    best_check,
    compiled_downdates,
    threat_losses,
    unit_half_widths,
)
from settlewatch.risk.model import DEFAULT_MODEL, DEFAULT_THREAT, Model, Threat, check
from settlewatch.risk.splice import Splice

OK, FLAT, FAILED, EXPLOSIVE = 0, 1, 2, 4
"""These are stored. 3 stands there for a series that is too short for a window."""

_SMALLEST_MOVE = 1e-100
"""Far below it a loss, which is a square, would round to a false zero."""
_FIGURES = (
    "rms_change", "attack_size", "loss", "window_loss", "loss_after_best",
    "fixed_loss", "fixed_loss_after_best",
)  # fmt: skip
_EXPLOSIVE_REASON = (
    "the least-squares fit is explosive: a deviation would more than double over the horizon"
)
_FAILED_REASON = "a price is missing, or the moves are too large or too small to square"


@dataclass(frozen=True)
class Assessments:
    """A batch's figures, by window. Unless its status is OK, figures are NaN and indexes -1."""

    status: NDArray[np.int8]
    rms_change: Floats
    attack_size: Floats
    loss: Floats
    """The worst first-order loss of an attack on the stored prices, with the refit counted."""
    window_loss: Floats
    """The same for an attack on the window's own points, which a roll does not disturb."""
    best: Indexes
    """The column of `p` whose check leaves the least; ties go to the highest."""
    loss_after_best: Floats
    fixed_loss: Floats
    """The paper's figure, with the mean and the coefficients held fixed.

    A user's own forecaster has no such figures, so these three are then NaN and -1.
    """
    fixed_best: Indexes
    """A position in the window."""
    fixed_loss_after_best: Floats
    sensitivity: Floats | None
    """`J S` as `[n, h, most columns]`, padded with zeros, and all zeros unless OK."""
    forecast: Floats | None
    """`[n, h]`, as prices. A flat window has one too."""
    half_width: Floats | None
    """`[n, h]`: how far the attack that is worst for each step can move it, to first order."""
    reasons: dict[int, str]
    """Why each FAILED or EXPLOSIVE window has no figures, by its row."""


def assess(
    windows: ArrayLike,
    model: Model = DEFAULT_MODEL,
    threat: Threat = DEFAULT_THREAT,
    splice: Splice | None = None,
    *,
    keep_sensitivity: bool = False,
    keep_forecast: bool = False,
) -> Assessments:
    """Refit each row of `windows[n, w]` and find its worst case and its best check.

    A window's figures are the same to the last bit in any batch, and a bad one spares the rest.
    """
    from settlewatch.compiled import on_all_cores

    check(model, threat)
    prices = as_floats("windows", windows, 2)
    count = len(prices)
    require_shape("windows", prices, count, model.window)
    splice = splice or Splice.identity(count, model.window)
    splice.check(count, model.window)
    widest = int(splice.columns.max()) if count else model.window
    found = Assessments(
        status=np.empty(count, np.int8),
        best=np.empty(count, np.intp),
        fixed_best=np.empty(count, np.intp),
        sensitivity=np.zeros((count, model.horizon, widest)) if keep_sensitivity else None,
        forecast=np.empty((count, model.horizon)) if keep_forecast else None,
        half_width=np.empty((count, model.horizon)) if keep_forecast else None,
        reasons={},
        **{name: np.empty(count) for name in _FIGURES},
    )
    assessor = _Assessor(prices, model, threat, splice, found)
    if model.is_slow:  # Its workers fill the cores, and want all the windows at once.
        assessor.assess(0, count)
    else:
        on_all_cores(assessor.assess, count, smallest_share=windows_at_once(model) // 2)
    return found


@dataclass(frozen=True)
class _Assessor:
    """The arguments of `assess`, and the result that its threads fill in."""

    prices: Floats
    model: Model
    threat: Threat
    splice: Splice
    found: Assessments

    def assess(self, begin: int, end: int) -> None:
        step = windows_at_once(self.model)
        for first in range(begin, end, step):
            rows = np.arange(first, min(first + step, end))
            with np.errstate(all="ignore"):  # Overflow shows as FAILED.
                self._fill(rows)

    def _fill(self, rows: Indexes) -> None:
        found, model, windows = self.found, self.model, self.prices[rows]
        fitted, rms_change = refit(windows, model), rms_changes(windows)
        size = self.threat.attack_size(rms_change)
        loss, window_loss, left = self._attack_prices(rows, fitted.sensitivity, size)
        fixed_loss, fixed_left = self._attack_fixed_model(rows, fitted)
        unit_losses = np.array([loss, window_loss, left, fixed_loss, fixed_left])
        figures = np.vstack([rms_change, size, unit_losses * size**2])

        flat = np.isfinite(rms_change) & (fitted.flat | (windows == windows[:, -1:]).all(axis=1))
        required = figures[:-2] if model.is_slow else figures
        finite = (rms_change >= _SMALLEST_MOVE) & np.isfinite(required).all(axis=0)
        status = np.select([flat, fitted.explosive, finite], [FLAT, EXPLOSIVE, OK], FAILED)
        found.status[rows] = status
        for name, values in zip(_FIGURES, np.where(status == OK, figures, np.nan), strict=True):
            getattr(found, name)[rows] = values
        for at in np.flatnonzero(status >= FAILED).tolist():
            reason = _EXPLOSIVE_REASON if status[at] == EXPLOSIVE else _FAILED_REASON
            found.reasons[int(rows[at])] = fitted.reasons.get(at, reason)
        without = rows[status != OK]
        found.best[without] = found.fixed_best[without] = -1
        if found.sensitivity is not None:
            found.sensitivity[without] = 0
        if found.forecast is not None and found.half_width is not None:
            found.forecast[rows] = np.where((status < FAILED)[:, None], fitted.forecast, np.nan)
            found.half_width[without] = np.nan

    def _attack_prices(self, rows: Indexes, by_window: Floats, size: Floats) -> Floats:
        """A unit attack's loss on the stored prices, on the window, and after the best check."""
        found, splice, threat = self.found, self.splice.take(rows), self.threat
        losses = np.empty((3, len(rows)))
        # Zero stands for "not spliced". Batching by shape keeps padding out of the arithmetic.
        shapes = np.where(splice.is_identity(), 0, splice.columns)
        for shape in np.unique(shapes):
            alike = shapes == shape
            own = by_window if alike.all() else by_window[alike]
            by_price = _by_price(own, splice.take(alike)) if shape else own
            loss, after = threat_losses(by_price, threat, compiled_downdates)
            found.best[rows[alike]], left = best_check(loss, after)
            window_loss = threat_losses(own, threat, _without_downdates)[0] if shape else loss
            losses[:, alike] = loss, window_loss, left
            if found.sensitivity is not None:
                found.sensitivity[rows[alike], :, : by_price.shape[2]] = by_price
            if found.half_width is not None:
                widths = unit_half_widths(by_price, threat)
                found.half_width[rows[alike]] = widths * size[alike, None]
        return losses

    def _attack_fixed_model(self, rows: Indexes, fitted: Fit) -> Floats:
        """The paper's loss for a unit attack, before and after its best check."""
        if self.model.is_slow:
            self.found.fixed_best[rows] = -1
            return np.full((2, len(rows)), np.nan)
        loss, after = threat_losses(fitted.fixed_sensitivity, self.threat, compiled_downdates)
        best, left = best_check(loss, after)
        self.found.fixed_best[rows] = best + self.model.window - self.model.inputs
        return np.array([loss, left])


def _without_downdates(factors: Floats, vectors: Floats) -> Losses:
    largest = compiled_downdates(factors, vectors[:, :, :0])[0]
    return largest, largest[:, None]


def _by_price(by_window: Floats, splice: Splice) -> Floats:
    from settlewatch.risk.ar_kernel import through_splice

    by_price = np.zeros((*by_window.shape[:2], splice.columns[0]))
    through_splice(by_window, splice.starts, splice.ends, splice.anchor, by_price)
    return by_price

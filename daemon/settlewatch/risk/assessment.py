"""The daemon's figures for many windows at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from settlewatch.risk.arrays import Floats, Indexes, as_floats, require_shape
from settlewatch.risk.fitting import refit, rms_changes, windows_at_once
from settlewatch.risk.losses import Losses, best_check, compiled_downdates, threat_losses
from settlewatch.risk.model import DEFAULT_MODEL, DEFAULT_THREAT, Model, Threat, check
from settlewatch.risk.splice import Splice

OK, FLAT, FAILED = 0, 1, 2

_SMALLEST_MOVE = 1e-100
"""Far below it a loss, which is a square, would round to a false zero."""
_FIGURES = (
    "rms_change", "attack_size", "loss", "window_loss", "loss_after_best",
    "fixed_loss", "fixed_loss_after_best",
)  # fmt: skip


@dataclass(frozen=True)
class Assessments:
    """One entry a window. Unless its status is OK, figures are NaN and indexes are -1."""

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
    """The paper's figure, with the mean and the coefficients held fixed."""
    fixed_best: Indexes
    """A position in the window."""
    fixed_loss_after_best: Floats
    sensitivity: Floats | None
    """`J S` as `[n, h, most columns]`, padded with zeros, and all zeros unless OK."""


def assess(
    windows: ArrayLike,
    model: Model = DEFAULT_MODEL,
    threat: Threat = DEFAULT_THREAT,
    splice: Splice | None = None,
    *,
    keep_sensitivity: bool = False,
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
        **{name: np.empty(count) for name in _FIGURES},
    )
    step = windows_at_once(model)
    # Zero stands for "not spliced". Batching by shape keeps padding out of the arithmetic.
    shapes = np.where(splice.is_identity(), 0, splice.columns)

    def work(begin: int, end: int) -> None:
        for shape in np.unique(shapes[begin:end]):
            alike = begin + np.flatnonzero(shapes[begin:end] == shape)
            for at in range(0, len(alike), step):
                with np.errstate(all="ignore"):  # Overflow shows as FAILED.
                    _fill(
                        found,
                        alike[at : at + step],
                        prices,
                        model,
                        threat,
                        splice if shape else None,
                    )

    on_all_cores(work, count, smallest_share=step // 2)
    return found


def _fill(
    found: Assessments,
    rows: Indexes,
    prices: Floats,
    model: Model,
    threat: Threat,
    splice: Splice | None,
) -> None:
    windows = prices[rows]
    fitted = refit(windows, model)
    rms_change = rms_changes(windows)
    size = threat.attack_size(rms_change)

    def losses(matrices: Floats, *, each: bool = True) -> Losses:
        downdates = compiled_downdates if each else _without_downdates
        return threat_losses(matrices, threat, downdates)

    by_price = _by_price(fitted.sensitivity, splice, rows) if splice else fitted.sensitivity
    loss, after = losses(by_price)
    best, left = best_check(loss, after)
    window_loss = losses(fitted.sensitivity, each=False)[0] if splice else loss
    fixed_loss, fixed_after = losses(fitted.fixed_sensitivity)
    fixed_best, fixed_left = best_check(fixed_loss, fixed_after)
    unit_losses = np.array([loss, window_loss, left, fixed_loss, fixed_left])
    figures = np.vstack([rms_change, size, unit_losses * size**2])

    flat = np.isfinite(rms_change) & (fitted.flat | (windows == windows[:, -1:]).all(axis=1))
    ok = ~flat & (rms_change >= _SMALLEST_MOVE) & np.isfinite(figures).all(axis=0)
    found.status[rows] = np.select([ok, flat], [OK, FLAT], FAILED)
    for name, values in zip(_FIGURES, np.where(ok, figures, np.nan), strict=True):
        getattr(found, name)[rows] = values
    found.best[rows] = np.where(ok, best, -1)
    found.fixed_best[rows] = np.where(ok, fixed_best + model.window - model.inputs, -1)
    if found.sensitivity is not None:
        found.sensitivity[rows[ok], :, : by_price.shape[2]] = by_price[ok]


def _without_downdates(factors: Floats, vectors: Floats) -> Losses:
    largest = compiled_downdates(factors, vectors[:, :, :0])[0]
    return largest, largest[:, None]


def _by_price(by_window: Floats, splice: Splice, rows: Indexes) -> Floats:
    from settlewatch.risk.ar_kernel import through_splice

    by_price = np.zeros((*by_window.shape[:2], splice.columns[rows[0]]))
    through_splice(by_window, splice.starts[rows], splice.ends[rows], splice.anchor[rows], by_price)
    return by_price

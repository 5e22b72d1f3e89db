"""The worst loss of a unit attack on a stack of matrices, before and after each single check.

Every loss is a squared induced norm, `max ‖A α‖²` over `‖α‖ ≤ 1`. Each function returns it as
`[n]`, and as `[n, k]` with each column verified in turn.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from settlewatch.risk.arrays import Flags, Floats, Indexes
from settlewatch.risk.model import DUALS, POWERS, Norm, Threat

Losses = tuple[Floats, Floats]
Downdates = Callable[[Floats, Floats], Losses]

TIE = 1e-12
"""Losses that differ by less than this share of the undefended loss count as equal."""
_ROUNDING = 2e-14
_VALUES_AT_ONCE = 500_000


@dataclass(frozen=True)
class Inputs:
    """The attacked columns as a unit ball sees them, each `[n, h, k]`."""

    matrices: Floats
    removed: Floats
    """What a check takes out of `A Aᵀ`: the column itself, unless errors are correlated."""


def plain_downdates(factors: Floats, vectors: Floats) -> Losses:
    """The largest eigenvalue of `B Bᵀ`, and of `B Bᵀ - u uᵀ` for each column `u` of `vectors`."""
    gram = factors @ factors.mT
    outer = vectors.mT[..., None] * vectors.mT[..., None, :]
    before, after = np.linalg.eigvalsh(gram), np.linalg.eigvalsh(gram[:, None] - outer)
    return before[:, -1].astype(float), after[..., -1].astype(float)


def compiled_downdates(factors: Floats, vectors: Floats) -> Losses:
    """The same as `plain_downdates`, many times faster on a stack, but it loads Numba."""
    from settlewatch.risk.spectral_kernel import downdate

    with np.errstate(all="ignore"):  # A matrix of zeros has no gaps, and loses nothing.
        return downdate(factors, vectors)


def threat_losses(
    sensitivity: Floats, threat: Threat, downdates: Downdates, verified: Flags | None = None
) -> Losses:
    """Weigh the horizon, drop verified prices and allow for correlation, then take the norms."""
    matrices = sensitivity
    if threat.horizon_weights is not None:
        matrices = matrices * threat.row_scales(matrices.shape[1])[:, None]
    if verified is not None:
        matrices = matrices * ~verified[:, None]
    inputs = Inputs(matrices, matrices)
    if threat.correlation:
        verified = np.zeros_like(matrices[:, 0], bool) if verified is None else verified
        blank = verified & ~sensitivity.any(axis=1)
        padding = np.logical_and.accumulate(blank[:, ::-1], axis=1)[:, ::-1]
        inputs = _decorrelate(matrices, threat.correlation, ~verified, ~padding)
    return unit_losses(inputs, threat.attack_norm, threat.loss_norm, downdates)


def unit_half_widths(sensitivity: Floats, threat: Threat) -> Floats:
    """How far a unit attack can move each row of `sensitivity[n, h, k]`: the row's dual norm."""
    if threat.correlation:
        free = np.ones((len(sensitivity), sensitivity.shape[2]), bool)
        sensitivity = _decorrelate(sensitivity, threat.correlation, free, free).matrices
    return np.asarray(np.linalg.norm(sensitivity, POWERS[DUALS[threat.attack_norm]], axis=2))


def unit_losses(inputs: Inputs, attack: Norm, loss: Norm, downdates: Downdates) -> Losses:
    if attack == "l1":
        before, after = _largest_column(inputs.matrices, loss)
    elif loss != "l2":
        before, after = _largest_direction(inputs, attack, loss)
    elif attack == "l2":
        before, after = downdates(inputs.matrices, inputs.removed)
    else:
        before, after = _box_bound(inputs.matrices, downdates)
    # A subtraction that should leave nothing leaves rounding error of either sign.
    whole = before[:, None]
    return before, np.where(after <= _ROUNDING * whole, 0.0, np.minimum(after, whole))


def best_check(loss: Floats, after: Floats) -> tuple[Indexes, Floats]:
    """The last of the columns that leave the least, and what it leaves. NaNs are passed over."""
    least = np.fmin.reduce(after, axis=1)
    tied = after <= (least + TIE * loss)[:, None]
    best = after.shape[1] - 1 - tied[:, ::-1].argmax(axis=1)
    return np.where(np.isnan(least), -1, best), after[np.arange(len(after)), best]


def directions(horizon: int, loss: Norm) -> Floats:
    """Rows `s` such that an l1 or l∞ norm of `e` is the largest `|s · e|`."""
    if loss == "linf":
        return np.eye(horizon)
    return 1.0 - 2.0 * (np.arange(2 ** (horizon - 1))[:, None] >> np.arange(horizon) & 1)


def column_losses(matrices: Floats, loss: Norm) -> Floats:
    if loss == "l2":
        return np.asarray((matrices**2).sum(axis=-2))
    return np.asarray((np.sum if loss == "l1" else np.max)(np.abs(matrices), axis=-2) ** 2)


def box_factors(matrices: Floats) -> tuple[Floats, Floats]:
    """Column lengths `d` and `B = A / √d`: if no `|αⱼ| > 1`, then `‖A α‖² ≤ Σd · σ_max(B)²`.

    That is because `‖√d α‖² ≤ Σd`. Both factors fall when a column is removed.
    """
    lengths = np.sqrt(column_losses(matrices, "l2"))
    return lengths, matrices / np.sqrt(np.where(lengths > 0, lengths, 1.0))[..., None, :]


def _box_bound(matrices: Floats, downdates: Downdates) -> Losses:
    lengths, factors = box_factors(matrices)
    before, after = downdates(factors, factors)
    total = lengths.sum(axis=1)
    return total * before, (total[:, None] - lengths) * after


def _largest_column(matrices: Floats, loss: Norm) -> Losses:
    """An l1 attack spends everything on one price, and after its check on the runner-up."""
    columns = column_losses(matrices, loss)
    ranked = np.sort(np.pad(columns, ((0, 0), (1, 0))), axis=1)
    largest, runner_up = ranked[:, -1:], ranked[:, -2:-1]
    return largest[:, 0], np.where(columns == largest, runner_up, largest)


def _largest_direction(inputs: Inputs, attack: Norm, loss: Norm) -> Losses:
    """Along one direction the loss is linear in the attack, so its worst is a dual norm."""
    count, horizon, columns = inputs.matrices.shape
    rows = directions(horizon, loss)
    share = np.square if attack == "l2" else np.abs
    before, after = np.empty(count), np.empty((count, columns))
    step = max(1, _VALUES_AT_ONCE // (len(rows) * columns))
    for begin in range(0, count, step):
        part = slice(begin, begin + step)
        totals = share(rows @ inputs.matrices[part]).sum(axis=2, keepdims=True)
        before[part] = totals.max(axis=(1, 2))
        after[part] = (totals - share(rows @ inputs.removed[part])).max(axis=1)
    return (before, after) if attack == "l2" else (before**2, after**2)


def _decorrelate(matrices: Floats, rho: float, free: Flags, exists: Flags) -> Inputs:
    """`A G⁻¹`, and the columns of `A K / √diag(K)`, where `K⁻¹ = C = GᵀG` on the free prices.

    The inverse of the correlation matrix is tridiagonal, and stays so when verified prices
    are cut out, so two passes along the prices replace every matrix inverse.
    """
    neighbours = np.zeros(exists.shape)
    neighbours[:, 1:] += exists[:, :-1]
    neighbours[:, :-1] += exists[:, 1:]
    pivots = np.where(free, (1 + rho**2 * (neighbours - 1)) / (1 - rho**2), 1.0).T.copy()
    coupling = (free[:, 1:] & free[:, :-1]).T * (rho / (1 - rho**2))
    forward = matrices.transpose(2, 1, 0).copy()
    for at, link in enumerate(coupling):
        forward[at + 1] += link / pivots[at] * forward[at]
        pivots[at + 1] -= link**2 / pivots[at]
    backward, variances = forward / pivots[:, None], 1 / pivots
    for at in reversed(range(len(coupling))):
        backward[at] += coupling[at] / pivots[at] * backward[at + 1]
        variances[at] += (coupling[at] / pivots[at]) ** 2 * variances[at + 1]
    whitened, removed = forward / np.sqrt(pivots[:, None]), backward / np.sqrt(variances[:, None])
    return Inputs(whitened.transpose(2, 1, 0).copy(), removed.transpose(2, 1, 0).copy())

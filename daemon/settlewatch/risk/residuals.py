"""What is left of a loss once some prices are verified."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.errors import InvalidInput
from settlewatch.risk.arrays import Floats, as_finite, require_shape
from settlewatch.risk.losses import (
    best_check,
    compiled_downdates,
    plain_downdates,
    threat_losses,
    unit_half_widths,
)
from settlewatch.risk.model import DEFAULT_THREAT, Threat, check_threat

_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Residual:
    """The loss that is left, and the next best check.

    The first three fields are numbers for one window, and arrays of `n` for a stack.
    """

    loss: Any
    best: Any
    """The unverified column whose check leaves the least, or -1 if none is left."""
    loss_after_best: Any
    loss_after: Floats
    """What checking each column leaves; NaN where it is verified already."""


def residual(
    sensitivity: ArrayLike,
    verified: ArrayLike,
    attack_size: ArrayLike,
    threat: Threat = DEFAULT_THREAT,
    *,
    compiled: bool = False,
) -> Residual:
    """The loss of `sensitivity[h, k]` with the prices flagged in `verified[k]` beyond attack.

    It also takes a stack, `[n, h, k]`, `[n, k]` and `[n]`, whose trailing columns of zeros count
    as padding if they are flagged. `compiled=True` is many times faster on a stack, but loads
    Numba, which a command that only reads should not wait for.
    """
    given = as_finite("sensitivity", sensitivity, 2, 3)
    *stacked, horizon, columns = given.shape
    if not horizon * columns:
        raise InvalidInput(f"sensitivity is empty: it has shape {given.shape}")
    flags, sizes = (
        np.asarray(verified, bool),
        as_finite("attack_size", attack_size, 0, len(stacked)),
    )
    require_shape("verified", flags, *stacked, columns)
    if sizes.ndim:
        require_shape("attack_size", sizes, *stacked)
    check_threat(threat, horizon)

    stack, flags = given.reshape(-1, horizon, columns), flags.reshape(-1, columns)
    downdates = compiled_downdates if compiled else plain_downdates
    loss, after = np.empty(len(stack)), np.empty(flags.shape)
    step = max(1, _VALUES_AT_ONCE // (horizon * horizon * columns))
    for begin in range(0, len(stack), step):
        part = slice(begin, begin + step)
        loss[part], after[part] = threat_losses(stack[part], threat, downdates, flags[part])
    loss *= sizes**2
    after *= sizes.reshape(-1, 1) ** 2
    after[flags] = np.nan
    best, left = best_check(loss, after)
    if stacked:
        return Residual(loss, best, left, after)
    return Residual(float(loss[0]), int(best[0]), float(left[0]), after[0])


def half_widths(
    sensitivity: ArrayLike, attack_size: ArrayLike, threat: Threat = DEFAULT_THREAT
) -> Floats:
    """How far an attack can move each step of `sensitivity[n, h, k]`, to first order: `[n, h]`.

    Each step has its own worst attack. A price whose column is zero has no effect.
    """
    stack, sizes = (
        as_finite("sensitivity", sensitivity, 3),
        as_finite("attack_size", attack_size, 1),
    )
    require_shape("attack_size", sizes, len(stack))
    return unit_half_widths(stack, threat) * sizes[:, None]

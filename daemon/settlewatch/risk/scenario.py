"""A linear predictor, its loss, and the attacks that it faces (Alfeld, Zhu and Barford 2017)."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.errors import InvalidInput
from settlewatch.risk.arrays import (
    Floats,
    Indexes,
    as_finite,
    require_choice,
    require_count,
    require_shape,
    require_size,
)
from settlewatch.risk.losses import column_losses
from settlewatch.risk.model import (
    POWERS,
    Norm,
    Threat,
    as_weights,
    check_horizon,
    row_scales,
)

_SYMMETRY = 1e-9


class Scenario:
    """The predictor `f(x) = M x`, attacked by any `α` with `‖G α‖ ≤ c`, for a loss `‖V M α‖²`.

    matrix: `M[h, k]`.
    size: `c`.
    weights: `W = VᵀV`, positive definite, for the l2 loss; or `h` weights, for any loss.
    ellipsoid: `C = GᵀG`, positive definite, or its diagonal; for the l2 attack only.
    verified: the columns that the attacker cannot touch.
    """

    def __init__(
        self,
        matrix: ArrayLike,
        size: float = 1.0,
        *,
        weights: ArrayLike | None = None,
        ellipsoid: ArrayLike | None = None,
        attack_norm: Norm = "l2",
        loss_norm: Norm = "l2",
        verified: Iterable[int] = (),
    ) -> None:
        self.matrix = as_finite("matrix", matrix, 2).copy()
        if not self.matrix.size:
            raise InvalidInput(f"matrix is empty: it has shape {self.matrix.shape}")
        horizon = len(self.matrix)
        require_size(size)
        require_choice("attack_norm", attack_norm, get_args(Norm))
        require_choice("loss_norm", loss_norm, get_args(Norm))
        check_horizon(horizon, attack_norm, loss_norm)
        self.size, self.attack_norm, self.loss_norm = float(size), attack_norm, loss_norm
        self._loss_root = _loss_root(weights, horizon, loss_norm)
        self.ellipsoid = None if ellipsoid is None else self._square("ellipsoid", ellipsoid)
        if self.ellipsoid is not None:
            _cholesky("ellipsoid", self.ellipsoid)
        self.verified = self._days(verified)

    @classmethod
    def under(
        cls, threat: Threat, sensitivity: Floats, attack_size: float, verified: Iterable[int] = ()
    ) -> "Scenario":
        """The scenario that `assess` and `residual` solve for one window."""
        return cls(
            sensitivity,
            attack_size,
            weights=threat.horizon_weights,
            ellipsoid=_inverse_correlation(threat.correlation, sensitivity.shape[1]),
            attack_norm=threat.attack_norm,
            loss_norm=threat.loss_norm,
            verified=verified,
        )

    def verifying(self, *days: int) -> "Scenario":
        """With these columns verified too, which cuts their rows and columns out of `C`."""
        changed = self._copy()
        changed.verified = self._days((*self.verified, *days))
        return changed

    def tightened(self, penalty: ArrayLike) -> "Scenario":
        """With the ellipsoid `C + penalty`: a positive semidefinite matrix, or its diagonal."""
        extra = self._square("penalty", penalty)
        if np.linalg.eigvalsh(extra)[0] < -_SYMMETRY * np.abs(extra).max():
            raise InvalidInput("penalty is not positive semidefinite, so it would widen the attack")
        changed = self._copy()
        changed.ellipsoid = extra + (
            np.eye(len(extra)) if self.ellipsoid is None else self.ellipsoid
        )
        return changed

    def predicting_with(self, matrix: ArrayLike) -> "Scenario":
        """The same loss and attacks against another predictor of the same shape."""
        changed = self._copy()
        changed.matrix = as_finite("matrix", matrix, 2).copy()
        require_shape("matrix", changed.matrix, *self.matrix.shape)
        return changed

    def loss(self, attack: ArrayLike) -> float:
        """The loss that one attack causes, whether or not it is allowed."""
        return float(self.shift_losses(self.matrix @ self._attack(attack)[:, None])[0])

    def size_of(self, attack: ArrayLike) -> float:
        """The norm that `size` limits."""
        change = self._attack(attack)
        if self.ellipsoid is None:
            return float(np.linalg.norm(change, POWERS[self.attack_norm]))
        return float(np.sqrt(change @ self.ellipsoid @ change))

    def shift_losses(self, shifts: Floats) -> Floats:
        """The loss of each column of `shifts[h, m]`, a change in the prediction."""
        return column_losses(self.weigh(shifts), self.loss_norm)

    def weigh(self, columns: Floats) -> Floats:
        """`V` times `columns[h, m]`."""
        root = self._loss_root
        return root @ columns if root.ndim == 2 else root[:, None] * columns

    @cached_property
    def free(self) -> Indexes:
        return np.delete(np.arange(self.matrix.shape[1]), list(self.verified))

    @cached_property
    def inverse_root(self) -> Floats | None:
        """`G⁻¹` on the free columns; None stands for the identity."""
        if self.ellipsoid is None:
            return None
        lower = _cholesky("ellipsoid", self.ellipsoid[np.ix_(self.free, self.free)])
        return np.asarray(np.linalg.inv(lower.T), float)

    def whiten(self, matrices: Floats) -> Floats:
        """`c V M G⁻¹`, on the free columns: how a point of the unit ball moves the loss."""
        free = self.size * self.weigh(matrices[..., self.free])
        return free if self.inverse_root is None else free @ self.inverse_root

    def attack_at(self, unit: Floats) -> Floats:
        """`c G⁻¹ s` for points `s[..., free]` of the unit ball, with zeros where verified."""
        attack = np.zeros((*unit.shape[:-1], self.matrix.shape[1]))
        stretched = unit if self.inverse_root is None else unit @ self.inverse_root.T
        attack[..., self.free] = self.size * stretched
        return attack

    def _copy(self) -> "Scenario":
        changed = copy(self)
        for cached in ("free", "inverse_root"):
            vars(changed).pop(cached, None)
        return changed

    def _attack(self, attack: ArrayLike) -> Floats:
        change = as_finite("attack", attack, 1)
        require_shape("attack", change, self.matrix.shape[1])
        return change

    def _days(self, days: Iterable[int]) -> tuple[int, ...]:
        listed = list(days)
        for day in listed:
            require_count("a verified column", day, 0, self.matrix.shape[1] - 1)
        return tuple(sorted(set(map(int, listed))))

    def _square(self, name: str, values: ArrayLike) -> Floats:
        if self.attack_norm != "l2":
            raise InvalidInput(f"{name} needs the attack norm l2")
        return _symmetric(name, as_finite(name, values, 1, 2), self.matrix.shape[1])


def _loss_root(weights: ArrayLike | None, horizon: int, loss_norm: Norm) -> Floats:
    """`V`, or its diagonal."""
    given = np.ones(horizon) if weights is None else as_finite("weights", weights, 1, 2)
    if given.ndim == 1:
        require_shape("weights", given, horizon)
        return row_scales(as_weights("weights", given.copy()), loss_norm)
    if loss_norm != "l2":
        raise InvalidInput("a matrix of weights needs the loss norm l2; give one weight a row")
    return _cholesky("weights", _symmetric("weights", given, horizon)).T


def _symmetric(name: str, given: Floats, size: int) -> Floats:
    require_shape(name, given, *[size] * given.ndim)
    if given.ndim == 1:
        return np.diag(given)
    if np.abs(given - given.T).max() > _SYMMETRY * np.abs(given).max():
        raise InvalidInput(f"{name} is not symmetric")
    return (given + given.T) / 2


def _cholesky(name: str, matrix: Floats) -> Floats:
    problem = InvalidInput(f"{name} is not positive definite")
    try:
        lower = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise problem from None
    # Rounding lets some singular matrices through, with a pivot that is only noise.
    if (lower.diagonal() ** 2 <= 4 * len(matrix) * np.spacing(matrix.diagonal())).any():
        raise problem
    return lower.astype(np.float64, copy=False)


def _inverse_correlation(rho: float, size: int) -> Floats | None:
    if not rho:
        return None
    at = np.arange(size)
    return np.linalg.inv(rho ** np.abs(at[:, None] - at))

"""The worst attack on a linear predictor, for every pair of norms."""

from dataclasses import dataclass

import numpy as np

from settlewatch.risk.arrays import Floats
from settlewatch.risk.losses import box_factors, column_losses, directions
from settlewatch.risk.model import Norm
from settlewatch.risk.scenario import Scenario

LARGEST_DIRECT = 100
"""With more rows and more columns than this, Lanczos iteration replaces the full SVD."""
_CORNER_STARTS = 16
_MOST_ROUNDS = 200
_VALUES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class WorstCase:
    """The largest loss that an allowed attack can cause, and such an attack."""

    loss: float
    """No allowed attack loses more."""
    attack: Floats
    """An allowed attack. Its negative does as much."""
    lower_bound: float
    """The loss of `attack`: equal to `loss` if `exact`."""
    exact: bool
    """False only for an l∞ attack with an l2 loss, where `loss` is an upper bound."""


def worst_case(scenario: Scenario) -> WorstCase:
    """`max ‖V M α‖²` over the allowed attacks; under l2 norms `c² σ_max(V M G⁻¹)²` (Theorem 2)."""
    matrix = scenario.whiten(scenario.matrix)
    if not matrix.any():
        return WorstCase(0.0, np.zeros(scenario.matrix.shape[1]), 0.0, exact=True)
    unit = _unit_attack(matrix, scenario.attack_norm, scenario.loss_norm)
    shift = matrix @ unit
    # Of the two equally bad attacks, return the one that raises the prediction.
    attack = scenario.attack_at(unit if shift.sum() >= 0 else -unit) + 0.0
    attained = float(column_losses(shift[:, None], scenario.loss_norm)[0])
    if (scenario.attack_norm, scenario.loss_norm) != ("linf", "l2"):
        return WorstCase(attained, attack, attained, exact=True)
    lengths, factors = box_factors(matrix)
    bound = float(lengths.sum() * ((factors @ _top_singular_vector(factors)) ** 2).sum())
    return WorstCase(max(bound, attained), attack, attained, exact=False)


def furthest_along(slopes: Floats, norm: Norm) -> Floats:
    """For each row, the point `s` of the unit ball with the largest `slopes · s`."""
    if norm == "linf":
        return np.sign(slopes)
    if norm == "l1":
        steepest = np.abs(slopes).argmax(axis=-1)[..., None]
        return np.asarray(np.sign(slopes) * (np.arange(slopes.shape[-1]) == steepest))
    lengths = np.linalg.norm(slopes, axis=-1, keepdims=True)
    return np.asarray(slopes / np.where(lengths > 0, lengths, 1.0))


def _unit_attack(matrix: Floats, attack: Norm, loss: Norm) -> Floats:
    if attack == "l1":
        return furthest_along(column_losses(matrix, loss), attack)
    if loss != "l2":
        return furthest_along(_steepest_slope(matrix, attack, loss), attack)
    return _top_singular_vector(matrix) if attack == "l2" else _best_corner(matrix)


def _steepest_slope(matrix: Floats, attack: Norm, loss: Norm) -> Floats:
    """Of the rows `s A` over the loss's directions `s`, the longest in the attack's dual norm."""

    def longest(slopes: Floats) -> Floats:
        lengths = np.linalg.norm(slopes, 2 if attack == "l2" else 1, axis=1)
        return np.array(slopes[lengths.argmax()])

    if loss == "linf":
        return longest(matrix)
    signs = directions(len(matrix), loss)
    parts = np.array_split(
        signs, min(len(signs), 1 + len(signs) * matrix.shape[1] // _VALUES_AT_ONCE)
    )
    return longest(np.array([longest(part @ matrix) for part in parts]))


def _top_singular_vector(matrix: Floats) -> Floats:
    if min(matrix.shape) <= LARGEST_DIRECT:
        return np.asarray(np.linalg.svd(matrix, full_matrices=False).Vh[0])
    from scipy.sparse.linalg import svds

    # ARPACK's tolerance has an absolute floor, hence the scaling. The seed only picks its start.
    _, _, rows = svds(matrix / np.abs(matrix).max(), k=1, rng=np.random.default_rng(0))
    return np.asarray(rows[0])


def _best_corner(matrix: Floats) -> Floats:
    """A corner of the box that its own gradient points to. Finding the best is NP-hard."""
    longest = np.argsort(-column_losses(matrix, "l2"))[:_CORNER_STARTS]
    corners = np.sign(np.vstack([_top_singular_vector(matrix), matrix[:, longest].T @ matrix]))
    for _ in range(_MOST_ROUNDS):
        previous, corners = corners, np.where(corners @ matrix.T @ matrix < 0, -1.0, 1.0)
        if (corners == previous).all():
            break
    return np.asarray(corners[column_losses(matrix @ corners.T, "l2").argmax()])

"""The attacker with a goal: the paper's equation 1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.errors import InvalidInput, SettlewatchError
from settlewatch.risk.arrays import Floats, as_finite, require_shape, require_within
from settlewatch.risk.model import POWERS, Norm
from settlewatch.risk.scenario import Scenario

LARGEST_PROGRAM = 150
"""Rows plus free columns, unless both norms are l2. The solver's time is cubic in it."""
_LARGEST_NUMBER = 1e50


@dataclass(frozen=True)
class Targeted:
    """The attack that comes nearest to a target, and what it achieves."""

    attack: Floats
    loss: float
    """The defender's: how far the prediction moves."""
    miss: float
    """The attacker's: how far the prediction stays from the target, in the same measure."""


def targeted_attack(
    scenario: Scenario, inputs: ArrayLike, target: ArrayLike, effort: float = 0.0
) -> Targeted:
    """The allowed `α` that minimises `‖V (M (inputs + α) - target)‖² + effort · ‖G α‖²`.

    `target` is a prediction, or one number for the whole horizon.
    """
    start = as_finite("inputs", inputs, 1)
    require_shape("inputs", start, scenario.matrix.shape[1])
    wanted = as_target(target, len(scenario.matrix)) - scenario.matrix @ start
    attack = attack_towards(scenario, wanted, effort)
    miss = scenario.shift_losses((scenario.matrix @ attack - wanted)[:, None])
    return Targeted(attack, scenario.loss(attack), float(miss[0]))


def as_target(target: ArrayLike, horizon: int) -> Floats:
    goal = as_finite("target", target, 0, 1)
    if goal.ndim:
        require_shape("target", goal, horizon)
    require_within("target", max(goal.flat, key=abs), -_LARGEST_NUMBER, _LARGEST_NUMBER)
    return np.broadcast_to(goal, horizon)


def attack_towards(scenario: Scenario, shift: Floats, effort: float) -> Floats:
    require_within("effort", effort, 0, _LARGEST_NUMBER)
    matrix, goal = scenario.whiten(scenario.matrix), scenario.weigh(shift[:, None])[:, 0]
    if not matrix.any() or not goal.any():
        return np.zeros(scenario.matrix.shape[1])
    # The solvers' tolerances are absolute, so they get numbers near one, whatever the prices.
    reach, distance = np.abs(matrix).max(), np.abs(goal).max()
    unit = min(reach, distance)
    problem = matrix / reach, goal / unit, effort * (scenario.size / reach) ** 2, reach / unit
    if scenario.attack_norm == scenario.loss_norm == "l2":
        point = _ridge_in_ball(*problem)
    else:
        point = _convex_program(*problem, scenario.attack_norm, scenario.loss_norm)
    point *= unit / reach
    overshoot = max(1.0, float(np.linalg.norm(point, POWERS[scenario.attack_norm])))
    return scenario.attack_at(point / overshoot)


def _ridge_in_ball(matrix: Floats, goal: Floats, effort: float, radius: float) -> Floats:
    """Ridge regression, with the penalty raised just enough to fit inside the ball."""
    from scipy.optimize import brentq

    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    rank = int((values > values[0] * max(matrix.shape) * np.finfo(float).eps).sum())
    values, pull = values[:rank], (values * (goal @ left))[:rank]

    def excess(penalty: float) -> float:
        return float(np.linalg.norm(pull / (values**2 + penalty))) / radius - 1

    if excess(effort) > 0:
        enough = 2 * np.linalg.norm(pull) / radius
        effort = brentq(excess, effort, enough, xtol=1e-300, maxiter=2_000)
    return np.asarray(pull / (values**2 + effort) @ right[:rank])


def _convex_program(
    matrix: Floats, goal: Floats, effort: float, radius: float, attack: Norm, loss: Norm
) -> Floats:
    """An l1 or l∞ norm becomes smooth as the sum of extra variables that bound the entries."""
    from scipy.optimize import minimize

    rows, columns = matrix.shape
    if rows + columns > LARGEST_PROGRAM:
        raise InvalidInput(
            f"a targeted attack under l1 or linf norms takes at most {LARGEST_PROGRAM} rows and "
            f"columns together, not {rows + columns}"
        )
    extras = [{"l1": size, "l2": 0, "linf": 1}[n] for n, size in ((attack, columns), (loss, rows))]
    point, size_bounds, miss_bounds = np.split(
        np.eye(columns + sum(extras)), [columns, columns + extras[0]]
    )
    size = _Norm(point, np.zeros(columns), size_bounds)
    miss = _Norm(matrix @ point, goal, miss_bounds)
    scale = float(np.abs(goal).max()) + effort

    def objective(z: Floats) -> tuple[float, Floats]:
        (missed, by_miss), (spent, by_size) = miss.squared(z), size.squared(z)
        return (missed + effort * spent) / scale, (by_miss + effort * by_size) / scale

    inside = {
        "type": "ineq",
        "fun": lambda z: 1 - size.squared(z)[0] / radius**2,
        "jac": lambda z: -size.squared(z)[1] / radius**2,
    }
    found = minimize(
        objective,
        miss_bounds.sum(axis=0) * np.abs(goal).max(),
        jac=True,
        method="SLSQP",
        constraints=[inside, *size.constraints(), *miss.constraints()],
        options={"ftol": 1e-12 * float(goal @ goal) / scale, "maxiter": 2_000},
    )
    # Status 8 says that rounding leaves no way downhill, which on a convex problem is the bottom.
    if found.status not in (0, 8):
        raise SettlewatchError(f"the targeted attack was not solved: {found.message}")
    return np.asarray(found.x[:columns])


@dataclass(frozen=True)
class _Norm:
    """The norm of `entries @ z - offset`: l2 without `bounds`, else the sum of `bounds @ z`."""

    entries: Floats
    offset: Floats
    bounds: Floats

    def squared(self, z: Floats) -> tuple[float, Floats]:
        if len(self.bounds):
            total = self.bounds.sum(axis=0)
            return float(total @ z) ** 2, 2 * (total @ z) * total
        values = self.entries @ z - self.offset
        return float(values @ values), 2 * values @ self.entries

    def constraints(self) -> list[dict[str, object]]:
        if not len(self.bounds):
            return []
        slopes = np.vstack([self.bounds - self.entries, self.bounds + self.entries])
        offsets = np.concatenate([self.offset, -self.offset])
        return [{"type": "ineq", "fun": lambda z: slopes @ z + offsets, "jac": lambda _: slopes}]

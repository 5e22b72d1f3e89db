"""Attacks through the real refit, which is not linear in the prices."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.errors import InvalidInput
from settlewatch.risk.arrays import Floats, as_finite, require_shape, rms_changes
from settlewatch.risk.autoregression import ignores_level
from settlewatch.risk.fitting import fit, forecast, refit
from settlewatch.risk.losses import column_losses
from settlewatch.risk.model import DEFAULT_MODEL, DEFAULT_THREAT, DUALS, Model, Threat, check
from settlewatch.risk.scenario import Scenario
from settlewatch.risk.targeted import as_target, attack_towards
from settlewatch.risk.worst import furthest_along, worst_case

_SINGLE_PRICE_STARTS = 24
_STEPS = np.array([0, 1, 1 / 2, 1 / 4, 1 / 10, 1 / 30, 1 / 100])
_MOST_ROUNDS = 60
_MOST_SOLVES = 20
_SLOW_STARTS = 2
_SLOW_ROUNDS = 4
"""A round costs a slow model a whole sensitivity for each start, so it gets few of both."""
_SETTLED = 1e-7
_SMALLEST_SHARE = 1e-11
"""Of the window's range. A smaller attack is lost in rounding, and would replay as harmless."""


@dataclass(frozen=True)
class Replay:
    """An attack, and what it does to the forecast once the model is refitted."""

    attack: Floats
    """The change to each stored price."""
    attack_size: float
    loss: float
    """The first-order worst case."""
    first_order_loss: float
    """What the sensitivity predicts for this very attack."""
    replayed_loss: float
    """What the attack does once the model is refitted on the changed prices."""
    forecast: Floats
    attacked_forecast: Floats


def strongest_attack(
    window: ArrayLike,
    model: Model = DEFAULT_MODEL,
    threat: Threat = DEFAULT_THREAT,
    *,
    splice_matrix: ArrayLike | None = None,
    verified: Iterable[int] = (),
    target: ArrayLike | None = None,
    effort: float = 0.0,
) -> Replay:
    """The allowed attack that moves the refitted forecast furthest, or nearest to `target`.

    It is a local search, so a stronger attack may exist. The attack size stays that of the
    clean window. `splice_matrix` is `S`, and `verified` lists columns of it.
    """
    refitter = _prepare(window, model, threat, splice_matrix, verified)
    scenario = refitter.scenario
    worst = worst_case(scenario)
    if not scenario.free.size:
        attack = worst.attack
    elif target is None:
        attack = _climb(refitter, _starts(scenario, worst.attack))
    else:
        attack = _approach(refitter, as_target(target, model.horizon) - refitter.origin, effort)
    shift = refitter.shifts(attack[None])
    if np.isnan(shift).any():
        raise InvalidInput("the forecaster fails under every attack of this size that was tried")
    clean = refitter.forecast + refitter.origin
    replayed = float(scenario.shift_losses(shift.T)[0])
    return Replay(
        attack, scenario.size, worst.loss, scenario.loss(attack), replayed, clean, clean + shift[0]
    )


@dataclass(frozen=True)
class _Refitter:
    """Refits one window under attacks on its stored prices."""

    origin: float
    """Prices are measured from here, so that a small attack on a large price is not rounded."""
    window: Floats
    forecast: Floats
    splice: Floats
    model: Model
    scenario: Scenario

    def shifts(self, attacks: Floats) -> Floats:
        return forecast(self.window + attacks @ self.splice.T, self.model) - self.forecast

    def losses(self, attacks: Floats) -> Floats:
        """An attack under which the forecaster fails ranks below all others."""
        return np.nan_to_num(self.scenario.shift_losses(self.shifts(attacks).T), nan=-1.0)

    def linearise(self, attacks: Floats) -> tuple[Floats, Floats]:
        fitted = refit(self.window + attacks @ self.splice.T, self.model)
        shifts = np.nan_to_num(fitted.forecast - self.forecast)
        return shifts, np.nan_to_num(fitted.sensitivity) @ self.splice


def _prepare(
    window: ArrayLike,
    model: Model,
    threat: Threat,
    splice_matrix: ArrayLike | None,
    verified: Iterable[int],
) -> _Refitter:
    check(model, threat)
    prices = as_finite("window", window, 1)
    require_shape("window", prices, model.window)
    splice = (
        np.eye(model.window)
        if splice_matrix is None
        else as_finite("splice_matrix", splice_matrix, 2)
    )
    require_shape("splice_matrix", splice, model.window, splice.shape[1])
    fitted, move = fit(prices[None], model), rms_changes(prices[None])
    if fitted.flat[0] or move[0] == 0:
        raise InvalidInput("window is flat, so there is no fit to attack")
    if fitted.reasons:
        raise InvalidInput(f"there is no fit to attack: {fitted.reasons[0]}")
    size = float(threat.attack_size(move)[0])
    if size < (least := _SMALLEST_SHARE * np.ptp(prices)):
        raise InvalidInput(
            f"an attack of {size:.3g} in price is too small to replay on this window;"
            f" it needs at least {least:.3g}"
        )
    scenario = Scenario.under(threat, fitted.sensitivity[0] @ splice, size, verified)
    origin = prices[-1] * ignores_level(model)
    relative = prices - origin
    return _Refitter(origin, relative, forecast(relative[None], model)[0], splice, model, scenario)


def _starts(scenario: Scenario, first_order: Floats) -> Floats:
    """The first-order attack, and all-in attacks on the prices that matter most; both signs."""
    effects = column_losses(scenario.whiten(scenario.matrix), scenario.loss_norm)
    singles = np.argsort(-effects)[:_SINGLE_PRICE_STARTS, None] == np.arange(len(effects))
    starts = np.vstack([first_order, scenario.attack_at(1.0 * singles)])
    return np.vstack([starts, -starts])


def _climb(refitter: _Refitter, attacks: Floats) -> Floats:
    """Frank-Wolfe ascent: step towards the allowed attack that the gradient likes best."""
    if refitter.model.is_slow:
        attacks = attacks[np.argsort(-refitter.losses(attacks))[:_SLOW_STARTS]]
    scenario, each = refitter.scenario, np.arange(len(attacks))
    for _ in range(_SLOW_ROUNDS if refitter.model.is_slow else _MOST_ROUNDS):
        shifts, sensitivities = refitter.linearise(attacks)
        outward = furthest_along(scenario.weigh(shifts.T).T, DUALS[scenario.loss_norm])
        slopes = (outward[:, None] @ scenario.whiten(sensitivities))[:, 0]
        corners = scenario.attack_at(furthest_along(slopes, scenario.attack_norm))
        tried = attacks + _STEPS[:, None, None] * (corners - attacks)
        losses = refitter.losses(tried.reshape(-1, attacks.shape[1])).reshape(len(_STEPS), -1)
        attacks, best = tried[losses.argmax(axis=0), each], losses.max(axis=0)
        if (best - losses[0]).max() <= _SETTLED * best.max():
            break
    return np.asarray(attacks[best.argmax()])


def _approach(refitter: _Refitter, target: Floats, effort: float) -> Floats:
    """Gauss-Newton: solve the linear targeted attack afresh at each point reached."""
    scenario, wanted = refitter.scenario, target - refitter.forecast
    attack, distance = np.zeros(scenario.matrix.shape[1]), scenario.shift_losses(wanted[:, None])[0]
    for _ in range(_SLOW_ROUNDS if refitter.model.is_slow else _MOST_SOLVES):
        (shift,), (sensitivity,) = refitter.linearise(attack[None])
        linear = scenario.predicting_with(sensitivity)
        aim = attack_towards(linear, wanted - shift + sensitivity @ attack, effort)
        tried = attack + _STEPS[:, None] * (aim - attack)
        costs = scenario.shift_losses((refitter.shifts(tried) - wanted).T)
        costs += [effort * scenario.size_of(each) ** 2 for each in tried]
        costs[np.isnan(costs)] = np.inf
        attack = tried[costs.argmin()]
        if costs[0] - costs.min() <= _SETTLED * (distance - costs.min()):
            break
    return attack

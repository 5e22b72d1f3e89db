"""The inspection game of Chen and Leneutre (2009): which markets to check at random.

Market `i` is worth `Wᵢ`. It is attacked with probability `pᵢ` and checked with probability `qᵢ`:

    U_A = Σ pᵢ Wᵢ (1 − 2a qᵢ − Cₐ)                                   Σp ≤ P
    U_D = Σ qᵢ Wᵢ (pᵢ (2a + b C_f) − (b C_f + Cₘ)) − Σ pᵢ Wᵢ         Σq ≤ Q

With `β = (b C_f + Cₘ) / (2a + b C_f)`, both players rank their choices as in the zero-sum game
`Σ Wᵢ (pᵢ (1 − Cₐ) − 2a qᵢ (pᵢ − β))`. So each has a safest strategy, and any two such strategies
are an equilibrium. Given the price of the other's budget, a player's problem is a fractional
knapsack, which leaves one number to search for. No regime needs a formula of its own.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.games.arguments import Floats, positive, vector, within

_GOLDEN = (math.sqrt(5) - 1) / 2
_SEARCH_STEPS = 90  # narrows the interval below the precision of a float


@dataclass(frozen=True)
class InspectionRules:
    """Costs are relative to a market's value. The defaults are those of the daily plan."""

    attacks: float = 1.0
    """`P`: how many markets the attacker can expect to strike."""
    detection_rate: float = 0.5
    false_alarm_rate: float = 0.0
    attack_cost: float = 0.0
    check_cost: float = 0.0
    false_alarm_cost: float = 0.0

    def __post_init__(self) -> None:
        positive("detection_rate", self.detection_rate, most=1)
        within("false_alarm_rate", self.false_alarm_rate, most=1)
        for name in ("attacks", "attack_cost", "check_cost", "false_alarm_cost"):
            within(name, getattr(self, name))

    @property
    def catch_gain(self) -> float:
        """What a check gains on an attacked market, beyond what it would on a quiet one."""
        return 2 * self.detection_rate + self.false_alarm_rate * self.false_alarm_cost

    @property
    def break_even(self) -> float:
        """`β`: the chance of an attack at which a check just pays for itself."""
        return (self.false_alarm_rate * self.false_alarm_cost + self.check_cost) / self.catch_gain


@dataclass(frozen=True)
class Inspection:
    attack: Floats
    """`p`: the chance that each market is attacked."""
    check: Floats
    """`q`: the chance that each market is checked."""
    attacker_payoff: float
    defender_payoff: float


def solve_inspection(
    values: ArrayLike, checks: float, rules: InspectionRules | None = None
) -> Inspection:
    """An equilibrium with at most `checks` (`Q`) checks expected. Worthless markets get none."""
    value, rules = vector("values", values), rules or InspectionRules()
    within("checks", checks)
    attack, check = np.zeros((2, value.size))
    order = np.argsort(-value, kind="stable")[: np.count_nonzero(value)]
    if order.size:
        scaled = value[order] / value[order[0]]
        attack[order] = _safest_attack(scaled, checks, rules)
        check[order] = _safest_checks(scaled, checks, rules)
    return Inspection(
        attack,
        check,
        float(value @ (attack * (1 - 2 * rules.detection_rate * check - rules.attack_cost))),
        float(value @ (check * rules.catch_gain * (attack - rules.break_even) - attack)),
    )


def coverage(values: ArrayLike, checks: float) -> Floats:
    """`q` under the default rules, in closed form: `max(0, 1 − λ/Wᵢ)` with `Σq = checks`."""
    value = vector("values", values)
    within("checks", checks)
    ranked = np.sort(value[value > 0])[::-1]
    if checks >= ranked.size or checks == 0:
        return np.where(value > 0, min(1.0, checks), 0.0)
    # Covering only the k largest markets gives a lower bound on λ, and the right k attains it.
    level = np.max((np.arange(1, ranked.size + 1) - checks) / np.cumsum(ranked[0] / ranked))
    return np.asarray(1 - level / np.maximum(value / ranked[0], level))


def _safest_checks(value: Floats, checks: float, rules: InspectionRules) -> Floats:
    """`value` falls from 1. The search is over the least gain that the attacker will accept."""
    catch, prize = 2 * rules.detection_rate, 1 - rules.attack_cost

    def respond(level: float) -> tuple[float, Floats]:
        deterring = np.clip((prize - level / value) / catch, 0, 1)
        check = _fill(deterring * (rules.break_even < 1), checks)
        excess = np.maximum(value * (prize - catch * check) - level, 0).sum()
        return rules.attacks * level + excess + catch * rules.break_even * (value @ check), check

    return _least(respond)


def _safest_attack(value: Floats, checks: float, rules: InspectionRules) -> Floats:
    """`value` falls from 1. The search is over the least gain that the defender will accept."""
    catch, prize = 2 * rules.detection_rate, 1 - rules.attack_cost
    # Attack on a market pays the first rate until it is worth checking, and then the second.
    rates = np.concatenate((value * prize, value * (prize - catch)))
    order = np.argsort(-rates, kind="stable")[: np.count_nonzero(rates > 0)]

    def respond(level: float) -> tuple[float, Floats]:
        unnoticed = np.minimum(rules.break_even + level / value, 1)
        taken = np.zeros(rates.size)
        taken[order] = _fill(np.concatenate((unnoticed, 1 - unnoticed))[order], rules.attacks)
        return checks * catch * level - float(rates @ taken), taken.reshape(2, -1).sum(axis=0)

    return _least(respond)


def _fill(room: Floats, budget: float) -> Floats:
    """Spend a budget on each place in turn."""
    return np.clip(budget - (np.cumsum(room) - room), 0, room)


def _least(respond: Callable[[float], tuple[float, Floats]]) -> Floats:
    """The strategy at the level in [0, 1] of least cost, by golden section on a convex cost."""
    low, high = 0.0, 1.0
    for _ in range(_SEARCH_STEPS):
        left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
        if respond(left)[0] <= respond(right)[0]:
            high = right
        else:
            low = left
    return respond(low)[1]

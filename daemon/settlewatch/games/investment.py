"""The investment game of Jiang, Anantharam and Walrand (2011): who pays for the checks.

Desk `i` buys `xᵢ` checks and bears `gᵢ(Σⱼ αⱼᵢ xⱼ) + cᵢ xᵢ`, where `gᵢ` is the desk's exposure
times a falling, convex curve.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.errors import InvalidInput
from settlewatch.games.arguments import Floats, vector
from settlewatch.games.complementarity import least_cover

_HALVINGS = 200


@dataclass(frozen=True)
class RiskCurve:
    """The share of exposure left at each desk's protection: non-negative, convex and falling.

    Both functions take and return one number a desk. The default curve is `exp(−y)`.
    """

    share: Callable[[Floats], Floats] = lambda protection: np.exp(-protection)
    slope: Callable[[Floats], Floats] = lambda protection: -np.exp(-protection)


@dataclass(frozen=True)
class Investment:
    alone: Floats
    """The checks that each desk buys in a Nash equilibrium. There may be other equilibria."""
    together: Floats
    """The checks that make the total cost least."""
    cost_alone: Floats
    cost_together: Floats
    """What each desk bears in either case: its risk and its own checks."""
    price_of_anarchy: float
    bound: float
    """No equilibrium has a higher price of anarchy, whatever the curve."""


@dataclass(frozen=True)
class _Desks:
    exposure: Floats
    spillover: Floats
    price: Floats
    curve: RiskCurve

    def costs(self, checks: Floats) -> Floats:
        return self.exposure * self.curve.share(checks @ self.spillover) + self.price * checks

    def gains(self, protection: Floats) -> Floats:
        """What one more unit of protection saves each desk."""
        return -self.exposure * self.curve.slope(protection)


def solve_investment(
    exposure: ArrayLike, spillover: ArrayLike, price: ArrayLike, curve: RiskCurve | None = None
) -> Investment:
    """`spillover[j, i]` (`αⱼᵢ`) is the protection that a check by desk `j` gives desk `i`."""
    desks = _desks(exposure, spillover, price, curve or RiskCurve())
    own = np.diag(desks.spillover)
    alone = least_cover((desks.spillover / own).T, _wanted_protection(desks) / own)
    together = _best_joint_choice(desks, alone)
    cost_alone, cost_together = desks.costs(alone), desks.costs(together)
    ratio = cost_alone.sum() / cost_together.sum() if cost_together.any() else 1.0
    bound = np.max(desks.spillover @ (desks.price / own) / desks.price)
    return Investment(alone, together, cost_alone, cost_together, float(ratio), float(bound))


def _desks(exposure: ArrayLike, spillover: ArrayLike, price: ArrayLike, curve: RiskCurve) -> _Desks:
    at_risk = vector("exposure", exposure)
    count = at_risk.size
    rows = [
        vector("a row of spillover", row, size=count)
        for row in np.array(spillover, object, ndmin=1)
    ]
    if not count or len(rows) != count:
        raise InvalidInput("spillover needs one row for each desk, and there must be a desk")
    desks = _Desks(at_risk, np.array(rows), vector("price", price, size=count), curve)
    if not (desks.price.all() and np.diag(desks.spillover).all()):
        raise InvalidInput("each desk's price, and its spillover on itself, must be above 0")
    return desks


def _wanted_protection(desks: _Desks) -> Floats:
    """The level up to which each desk finds its own checks worth their price."""
    unit_price = desks.price / np.diag(desks.spillover)
    # No desk spends more than its whole risk.
    low = np.zeros(len(unit_price))
    high = desks.costs(low) / unit_price
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        wants_more = desks.gains(middle) > unit_price
        low, high = np.where(wants_more, middle, low), np.where(wants_more, high, middle)
    return low


def _best_joint_choice(desks: _Desks, start: Floats) -> Floats:
    from scipy.optimize import Bounds, minimize

    # Searching over shares of the starting cost makes the units of money and checks irrelevant.
    scale = desks.costs(start).sum()
    if scale == 0:
        return start
    unit = scale / desks.price

    def total(spending: Floats) -> tuple[float, Floats]:
        checks = spending * unit
        saved = desks.spillover @ desks.gains(checks @ desks.spillover)
        return desks.costs(checks).sum() / scale, 1 - saved / desks.price

    # With no tolerance the search runs until rounding stops it, and never ends above its start.
    options = {"ftol": 0, "gtol": 1e-10, "maxls": 100}
    found = minimize(
        total, start / unit, jac=True, method="L-BFGS-B", bounds=Bounds(0, 1), options=options
    )
    return np.asarray(found.x * unit) if found.fun < 1 else start

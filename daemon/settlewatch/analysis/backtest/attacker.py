"""The gain of an attacker who knows the policy and the prices, but not the day's draw.

He strikes one series, and an error in a checked price is put right. His mean shift of the
forecast is then that of a window whose columns are scaled by their chances of escaping a check.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from settlewatch.columns import Indexes
from settlewatch.plan.choice.exposures import Exposures, Price, WindowStack
from settlewatch.plan.choice.spot_checks import market_chances, price_chances
from settlewatch.plan.choice.worklist import Budget, Worklist


def attacker_gain(exposures: Exposures, worklist: Worklist, budget: Budget) -> float:
    """`exposures` are those before the list. He foresees the items chosen before the draw."""
    most, before_draw = budget.most_in_market(exposures), worklist.listed_before_draw
    markets, chances = market_chances(exposures, worklist.spot_checks, before_draw, most)
    chance_of = dict(zip(markets.tolist(), chances.tolist(), strict=True))
    stakes, best = exposures.money(exposures.residual), 0.0
    order = np.argsort(-stakes)
    # Checks only lower a stake, so the search ends at the first that cannot beat the best.
    begin, step = 0, 8
    while begin < len(order) and stakes[order[begin]] > best:
        series = np.sort(order[begin : begin + step])
        risks = _risks(exposures, series, before_draw, chance_of)
        for stack in exposures.windows(series, before_draw):
            best = max(best, _largest(exposures, stack, risks))
        begin, step = begin + step, 2 * step
    return best


def _risks(
    exposures: Exposures, series: Indexes, listed: list[Price], chance_of: Mapping[int, float]
) -> dict[Price, float]:
    """Each price's chance of being drawn, in the markets of these series."""
    within = price_chances(exposures, exposures.market[series], listed)
    return {
        price: share * chance_of.get(market, 0.0)
        for market, (prices, shares) in within.items()
        for price, share in zip(prices, shares.tolist(), strict=True)
    }


def _largest(exposures: Exposures, stack: WindowStack, risks: Mapping[Price, float]) -> float:
    uses, sensitivity = stack.locate(list(risks)), stack.windows.sensitivity.copy()
    sensitivity[uses.row, :, uses.column] *= 1 - np.array(list(risks.values()))[uses.price, None]
    stack = replace(stack, windows=replace(stack.windows, sensitivity=sensitivity))
    moves, _ = stack.gains(np.arange(len(stack.series)), stack.verified)
    return float(exposures.money(moves, stack.series).max())

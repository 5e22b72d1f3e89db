"""The gain of an attacker who knows the policy and the prices, but not the day's draw.

He strikes one series, and an error in a checked price is put right. His mean shift of the
forecast is then that of a window whose columns are scaled by their chances of escaping a check.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from settlewatch.analysis.backtest.view import View
from settlewatch.plan.choice.book import Price, Stack
from settlewatch.plan.choice.calming import calmed
from settlewatch.plan.choice.exposure_items import choose_exposure_items
from settlewatch.plan.choice.spot_checks import market_chances, price_chances
from settlewatch.plan.choice.worklist import EXPOSURE, SUSPECT, Worklist


def attacker_gain(view: View, worklist: Worklist) -> float:
    """`view` is as it was before the list. He foresees all its items but the spot checks."""
    book, picks = calmed(view.book, view.load), worklist.picks
    suspects = [pick.price for pick in picks if pick.reason == SUSPECT]
    items = sum(pick.reason == EXPOSURE for pick in picks)
    if worklist.spot_checks:
        certain = suspects + choose_exposure_items(book, view.load, items, suspects)
    else:
        certain = [pick.price for pick in picks]
    markets, chances = market_chances(book, worklist.spot_checks)
    stakes, best = view.book.money(book.residual), 0.0
    order = np.argsort(-stakes)
    # Checks only lower a stake, so the search ends at the first that cannot beat the best.
    begin, step = 0, 8
    while begin < len(order) and stakes[order[begin]] > best:
        series = order[begin : begin + step]
        risks: dict[Price, float] = {}
        within = price_chances(book, view.load, book.market[series], suspects)
        for market in within.keys() & set(markets.tolist()):
            prices, shares = within[market]
            risks |= zip(prices, shares * chances[markets.searchsorted(market)], strict=True)
        for stack in view.load(series):
            best = max(best, _largest(view, stack, certain, risks))
        begin, step = begin + step, 2 * step
    return best


def _largest(
    view: View, stack: Stack, certain: Sequence[Price], risks: dict[Price, float]
) -> float:
    stack = replace(stack, windows=stack.windows.copy()).having_checked(view.book, certain)
    place, row, column = stack.locate(view.book, list(risks))
    escapes = 1 - np.array(list(risks.values()))
    stack.windows["sensitivity"][row, :, column] *= escapes[place, None]
    moves, _ = stack.gains(np.arange(len(stack.series)), stack.verified)
    return float(view.book.money(moves, stack.series).max())

"""What each check of a list does to the worst case, once the checks above it are made."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from settlewatch.plan.choice.exposures import Exposures, Price


class Effect(NamedTuple):
    """The effect of one check. Money is summed over the series that use the price, or is NaN."""

    removes: float
    removes_from: float
    """The residual exposure that the earlier checks leave."""
    series: int
    """The series that it helps most, to which the other fields refer."""
    hidden_error: float
    """The largest error in the price that would pass unnoticed."""
    shift: float
    """How far that error would move the forecast."""
    links_contracts: bool


def effects_in_turn(exposures: Exposures, prices: Sequence[Price]) -> dict[Price, Effect]:
    """The effect of each of the prices that is in some window."""
    found: dict[Price, list[Effect]] = {}
    series = np.flatnonzero(np.isin(exposures.market, [price.market for price in prices]))
    for stack in exposures.windows(series):
        place, row, column = stack.locate(prices)
        turn = np.where(stack.verified, -1, len(prices))
        np.minimum.at(turn, (row, column), place)
        residual, gains = stack.gains(row, turn[row] < place[:, None])
        value = exposures.value[stack.series[row]]
        fields = (
            place,
            value * np.nan_to_num(gains[np.arange(len(row)), column]),
            value * residual,
            stack.series[row],
            stack.hidden_errors()[row, column],
            stack.shifts()[row, column],
            stack.links_contracts(row, column),
        )
        for at, *effect in zip(*(each.tolist() for each in fields), strict=True):
            found.setdefault(prices[at], []).append(Effect(*effect))
    return {price: _summed(effects) for price, effects in found.items()}


def _summed(effects: list[Effect]) -> Effect:
    known = [effect for effect in effects if not math.isnan(effect.removes)]
    if not known:
        return effects[0]
    return max(known)._replace(
        removes=sum(effect.removes for effect in known),
        removes_from=sum(effect.removes_from for effect in known),
    )

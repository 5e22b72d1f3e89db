"""Of a price and its second value, blame the one that the other witnesses contradict."""

import numpy as np

from settlewatch.evidence import odds
from settlewatch.evidence.curves import Curves
from settlewatch.evidence.gross import is_same_size
from settlewatch.evidence.second_values import SecondValues
from settlewatch.evidence.verdicts import Verdicts
from settlewatch.series.panel import Floats

_PRIOR_ODDS = 0.5  # the price in force is the later one, or from the source that is trusted more
_MOVE_WITHOUT_HISTORY = 0.01  # of the price


def chance_second_is_right(values: SecondValues, curves: Curves, verdicts: Verdicts) -> Floats:
    """Given that one of the two is wrong, for each second value."""
    price = values.price
    if not price.size:
        return np.empty(0)
    settle, difference = curves.settle[price], np.zeros(len(curves) + 1)
    shift = settle - values.value
    difference[price] = np.where(is_same_size(settle, values.value), shift, 0.0)
    after = np.full(len(curves) + 1, -1)
    after[curves.before] = np.arange(len(curves))

    # A neighbour that is in dispute too is no witness.
    by_neighbour = ~np.isnan(curves.gap[price]) & ~np.isin(curves.neighbour[price, 0], price)
    residual, later = (
        np.where(by_neighbour, curves.gap[at], verdicts.residual[at]) * (1 + 0 * curves.step[at])
        for at in (price, after[price])
    )
    scale = np.where(by_neighbour, verdicts.gap_scale[price], verdicts.scale[price])
    is_blind = np.isnan(residual + scale)
    residual = np.where(is_blind, settle - values.previous, residual)
    scale = np.where(is_blind, _MOVE_WITHOUT_HISTORY * np.abs(values.previous) + 1e-12, scale)

    # Where the two also differ on the dates around, it is their moves that are compared.
    alike = difference[price] != 0
    ratio = _likelier(residual, -shift, alike * difference[curves.before[price]], scale)
    ahead = _likelier(later, shift, alike * -difference[after[price]], scale)
    # With nothing to go by, a revision to another size of price is taken for a repair.
    is_repair = values.is_revision & ~alike
    ratio = np.where(np.isnan(ratio), np.where(is_repair, 0.0, 1.0), ratio)
    ratio *= _PRIOR_ODDS * np.where((after[price] >= 0) & ~np.isnan(ahead), ahead, 1.0)
    return np.asarray(ratio / (1 + ratio))


def _likelier(residual: Floats, shift: Floats, lasting: Floats, scale: Floats) -> Floats:
    best = np.minimum(np.abs(residual + shift), np.abs(residual + shift + lasting))
    return odds.density(best, scale) / odds.density(residual, scale)

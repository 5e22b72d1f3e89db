"""The one formula for money: value per point, times a move in price units."""

import numpy as np

from settlewatch.columns import Floats


def money(value_per_point: Floats | float, move: Floats | float) -> Floats:
    """NaN where either is unknown. The move may be a forecast's, or the error in a mark."""
    return np.asarray(value_per_point * np.abs(move))


def equal_risk_values(mean_move: Floats) -> Floats:
    """The value per point at which a mean daily move is worth one."""
    return np.asarray(1 / np.where(mean_move > 0, mean_move, np.nan))

"""Bayes' rule for one price: how the odds that it is wrong follow from a residual.

Clean residuals are Student's t with four degrees of freedom. Errors have either sign, and a size
that is log-uniform from a half to sixteen of the year's mean moves.
"""

from dataclasses import dataclass

import numpy as np

from settlewatch.series.panel import Floats, Indexes

PRIOR = 0.003
"""The share of prices that are taken to be wrong, before any evidence."""

STANDS_OUT = 2.78
"""In scales: only one clean residual in twenty is larger."""

THINNER_TAILS = 1.25
"""The power of the ratio that calibrates the chance of a wrong curve, on planted errors."""

_SPREAD_OF_ERRORS = 2 * np.log(32)
_LASTING = 0.05  # the share of errors that are still there on the next date
_LONGEST_ERROR = 6  # dates
_POWER_OF_LEAPS = 0.7
_HEAVY_FROM, _POWER_OF_HEAVY = 0.02, 0.3


def density(residual: Floats, scale: Floats) -> Floats:
    """Of a clean residual."""
    base = 1 + np.square(np.minimum(np.abs(residual) / (2 * scale), 1e12))
    return np.asarray(0.375 / (scale * base * base * np.sqrt(base)))


def error_size(residual: Floats, scale: Floats, year_move: Floats) -> Floats:
    """The mean size of the error, given that there is one."""
    return np.asarray(np.sqrt(residual**2 + 2 * scale**2 + year_move**2 / 8))


def error_density(residual: Floats, scale: Floats, year_move: Floats) -> Floats:
    """Of the residual of a wrong price, in closed form. It fades out below half a move."""
    reach = np.square(4 * (residual**2 + 2 * scale**2) / year_move**2)
    size = error_size(residual, scale, year_move)
    return np.asarray(reach / (1 + reach) / (_SPREAD_OF_ERRORS * size))


def ratio(residual: Floats, scale: Floats, year_move: Floats) -> Floats:
    """How much likelier the residual is for a wrong price than for a right one."""
    return error_density(residual, scale, year_move) / density(residual, scale)


def for_curve(ratio: Floats, leaps: Floats) -> Floats:
    """The ratio, corrected for the tails of a real market's residuals.

    They are thinner than the model's, up to the leaps that the market makes by habit.
    """
    ratio = ratio / (1 + ratio * leaps) ** _POWER_OF_LEAPS
    return np.asarray(ratio**THINNER_TAILS)


def for_contract(odds: Floats) -> Floats:
    """The odds, corrected for the tails of real spreads, which are far heavier than the model's."""
    return np.asarray(odds / (1 + odds / _HEAVY_FROM) ** _POWER_OF_HEAVY)


def beside_rival(odds: Floats, rival: Floats, without: Floats) -> Floats:
    """The odds of a price, where a fault with the odds `rival` would explain the same evidence.

    `without` is what the odds would be if that fault were known. Both can be wrong at once.
    """
    return (odds + rival * without) / (1 + rival)


@dataclass(frozen=True)
class Finding:
    """What a run of residuals says about each of its prices. It is NaN where they are."""

    ratio: Floats
    """As `ratio` gives it."""
    error: Floats
    """The settle less the value expected."""
    scale: Floats
    """Of that estimate."""
    gone: Floats
    """The share of `ratio` that is for an error which the next date has undone."""


def across_dates(
    residual: Floats,
    scale: Floats,
    year_move: Floats,
    before: Indexes,
    prior: Floats,
    with_later_dates: bool,
) -> Finding:
    """Weigh each move's residual with those around it. `before` links them, or is -1.

    A wrong price is left by a move of the opposite sign. So the next date confirms or clears it,
    and the way back from an error is no new error. `prior` is zero for a verified price.
    """
    alone = ratio(residual, scale, year_move)
    now = np.flatnonzero((before >= 0) & ~np.isnan(alone + alone[before]))
    then = before[now]
    pair, error, joint = _there_and_back(residual, scale, year_move, then, now)

    rival, start = prior[then] * pair, then.copy()
    odd = np.flatnonzero(alone[now] > 1)
    earlier = then[odd]
    for _ in range(_LONGEST_ERROR - 1):
        odd, earlier = odd[before[earlier] >= 0], before[earlier][before[earlier] >= 0]
        lasting = _there_and_back(residual, scale, year_move, earlier, now[odd])[0]
        lasting *= _LASTING * prior[earlier]
        is_better = lasting > rival[odd]
        rival[odd[is_better]], start[odd[is_better]] = lasting[is_better], earlier[is_better]
    over_both, wider = residual[now] + residual[start], np.sqrt(scale[now] ** 2 + scale[start] ** 2)
    without = ratio(over_both, wider, year_move[now])

    found = Finding(alone.copy(), residual.copy(), scale.copy(), np.zeros(len(alone)))
    if with_later_dates:
        found.ratio[then] = (1 - _LASTING) * pair + _LASTING * alone[then]
        found.gone[then] = (1 - _LASTING) * pair / found.ratio[then]
        comes_back = (1 - _LASTING) * pair > _LASTING * alone[then]
        found.error[then[comes_back]] = error[comes_back]
        found.scale[then] = joint
    found.ratio[now] *= beside_rival(alone[now], rival, without) / alone[now]
    is_return = rival * without > alone[now]
    found.error[now[is_return]] = over_both[is_return]
    return found


def _there_and_back(
    residual: Floats, scale: Floats, year_move: Floats, then: Indexes, now: Indexes
) -> tuple[Floats, Floats, Floats]:
    """The ratio, size and scale of an error that comes with one move and goes with another."""
    there, back, first, second = residual[then], residual[now], scale[then], scale[now]
    total = np.sqrt(first**2 + second**2)
    error = (there * second**2 - back * first**2) / total**2
    joint = first * second / total
    wrong = error_density(error, joint, year_move[then]) * density(there + back, 1.1 * total)
    return wrong / (density(there, first) * density(back, second)), error, joint

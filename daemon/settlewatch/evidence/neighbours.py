"""Judge each price by the market's other contracts, in price units."""

from dataclasses import dataclass

import numpy as np

from settlewatch.evidence import odds
from settlewatch.evidence.curves import Curves
from settlewatch.evidence.odds import PRIOR, Finding
from settlewatch.series.panel import Floats, Indexes

_LEAST_GAP = 0.03  # in usual moves: a spread that never moves must not make one tick a surprise
_SLOPE_DOUBT = 0.04  # of the move that two contracts share
_TICKS = 0.7
_REPEATED = 4.0  # how much likelier a price is to be wrong if it did not move at all
_WATCHED_LEAN = 3.0  # the odds at which a contract that nobody watches is blamed instead


@dataclass(frozen=True)
class MarketDates:
    """One item for each `Curves.cell`, in price units."""

    usual: Floats
    year_move: Floats
    tick: Floats
    move: Floats
    residual: Floats
    """The market's move, less what its witnesses point to."""
    scale: Floats
    before: Indexes
    """The cell of the market's previous date, or -1."""
    width: int
    """The number of cells to a market."""

    def surprise(self, curves: Curves) -> Floats:
        """Each contract's own move, less what the witnesses point to."""
        return curves.step + curves.loading * (self.residual - self.move)[curves.cell]


@dataclass(frozen=True)
class SingleFaults:
    """For each row of `Curves`, the case that this price alone is wrong."""

    finding: Finding
    gap_scale: Floats
    plain_odds: Floats
    odds: Floats
    """The same, once a neighbour that may be wrong instead has had its share."""
    blamed_odds: Floats
    """Of contracts that disagree, the likeliest gets the odds of them both, and the other none."""


def judge_contracts(curves: Curves, dates: MarketDates, with_later_dates: bool) -> SingleFaults:
    """The contract to blame is the one without which the market agrees best with its witnesses."""
    gap_scale, year_move = _gap_scale(curves, dates), dates.year_move[curves.cell]
    prior = PRIOR / 2
    open_prior = np.where(curves.verified & curves.verified[curves.neighbour[:, 0]], 0.0, prior)
    found = odds.across_dates(
        curves.gap, gap_scale, year_move, curves.before, open_prior, with_later_dates
    )
    plain = np.nan_to_num(prior * found.ratio) * np.where(curves.step == 0, _REPEATED, 1.0)
    odd = np.flatnonzero(plain > PRIOR)
    shift, here = (curves.share * found.error)[odd], curves.cell[odd]
    plain[odd] *= _likelier(dates.residual[here], -shift, dates.scale[here])
    later = np.minimum(here + 1, len(dates.before) - 1)
    way_back = _likelier(dates.residual[later], shift, dates.scale[later])
    plain[odd] *= np.where(with_later_dates & (dates.before[later] == here), way_back, 1.0)
    # A verified price takes the blame only for a move of its own, which is then a real one.
    plain[curves.verified & ~(np.abs(dates.surprise(curves)) > np.abs(curves.gap) / 2)] = 0.0

    first, second = np.append(plain, 0.0)[curves.neighbour].T
    at = np.flatnonzero(np.maximum(first, second) > PRIOR)
    side = (second > first)[at].astype(np.int64)
    rival = curves.neighbour[at, side]
    without = prior * _ratio_without(curves, found, gap_scale, year_move, at, side)
    lean = plain * np.where(curves.is_watched, _WATCHED_LEAN, 1.0)
    is_blamed = (lean[at] > lean[rival]) | ((lean[at] == lean[rival]) & (at < rival))
    faults = SingleFaults(found, gap_scale, plain, plain.copy(), plain.copy())
    faults.odds[at] = odds.beside_rival(plain[at], plain[rival], without)
    faults.blamed_odds[at] = np.where(is_blamed, plain[at] + plain[rival], without)
    return faults


def _gap_scale(curves: Curves, dates: MarketDates) -> Floats:
    noise = (curves.slow_noise + curves.fast_noise) / 2
    shared = np.minimum(np.abs(curves.step), np.abs(curves.step - curves.gap))
    floor = (_LEAST_GAP * dates.usual) ** 2 + (_TICKS * dates.tick) ** 2
    return np.asarray(np.sqrt(noise**2 + (_SLOPE_DOUBT * shared) ** 2 + floor[curves.cell]))


def _likelier(residual: Floats, shift: Floats, scale: Floats) -> Floats:
    change = odds.density(residual + shift, scale) / odds.density(residual, scale)
    return np.asarray(np.nan_to_num(change, nan=1.0))


def _ratio_without(
    curves: Curves, found: Finding, gap_scale: Floats, year_move: Floats, at: Indexes, side: Indexes
) -> Floats:
    """What is left against a price, once its neighbour on this side has been put right."""
    rival, slope = curves.neighbour[at, side], curves.slope[at, side]
    gap = found.error[at] + slope * found.error[rival]
    scale = np.hypot(np.hypot(gap_scale[at], slope * gap_scale[rival]), 0.1 * found.error[at])
    return np.asarray(np.nan_to_num(odds.ratio(gap, scale, year_move[at])))

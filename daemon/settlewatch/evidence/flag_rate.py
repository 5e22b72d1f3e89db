"""Place the band of the screening game so that it flags the tolerated share of earlier prices."""

import math
from dataclasses import dataclass

import numpy as np

from settlewatch.columns import Columns
from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.evidence.doubts import CERTAIN, FLOOR
from settlewatch.evidence.examine import Examined, examine, summarise
from settlewatch.evidence.related import fit_markets
from settlewatch.evidence.summaries import Witnesses, anchor_of, places_of
from settlewatch.evidence.weigh import JudgedWindows
from settlewatch.evidence.witnesses import choose_witnesses
from settlewatch.games import Band, flag_band
from settlewatch.series.panel import Floats, Indexes, Panel, Track
from settlewatch.settings.plan import DEFAULT_FLAG_RATE

_SCORED_DATES = 220
_WIDTH = 0.25  # of the score at the middle of the band
_PRIOR_FLAGS = 8.0
_PRIOR_AT_FLOOR = 0.009  # the share of ordinary prices that score above the floor
_CONFIDENCE = 0.5
_SPELL_DAYS = 28
_BURST = 2.0  # a spell counts for at most this many times its share of the flags
_CEILING = 2.0  # times the score at which the prior alone meets the rate
_PRIOR_SHARES = np.geomspace(1e-4, 1, 200)


@dataclass(frozen=True)
class ScoredDates(Columns):
    """Earlier dates of markets, each with the highest score of its prices."""

    cell: Indexes
    """As in `Curves`."""
    day: Indexes
    score: Floats


def place_band(
    panel: Panel,
    track: Track,
    ids: Indexes,
    flag_rate: float = DEFAULT_FLAG_RATE,
    until: int = LAST_DAY,
) -> Band:
    """From the last 220 dates of these markets, which may be a sample of the store."""
    examined = examine(panel, track, ids, _SCORED_DATES, until)
    anchor = anchor_of(int(examined.summaries.last_day.max(initial=FIRST_DAY)))
    scored = score_dates(examined, choose_witnesses(summarise(panel, ids, anchor)))
    return fit_band(scored.score, scored.day, flag_rate)


def score_dates(examined: Examined, witnesses: Witnesses) -> ScoredDates:
    """The watched dates before each market's newest, without those that a source disputes.

    Each has the higher of its score on its own day, and its score once the next had arrived.
    """
    curves, values, width = examined.curves, examined.second_values, examined.usual.shape[1]
    ids = examined.summaries.market
    moves, products = fit_markets(examined.summaries, witnesses, ids, width)
    scores = np.zeros(examined.usual.size)
    for is_later in (False, True):
        judged = JudgedWindows.of(
            curves, examined.usual, moves, products, with_later_dates=is_later
        )
        is_reported = judged.is_reported()
        np.maximum.at(scores, curves.cell[is_reported], judged.verdicts.score[is_reported])
    gross = examined.gross[(examined.gross.score >= CERTAIN) & (examined.gross.age < width)]
    scores[(places_of(ids, gross.market) + 1) * width - 1 - gross.age] = CERTAIN
    cells = np.setdiff1d(curves.cell[curves.is_watched], curves.cell[values.price[values.size > 1]])
    cells = cells[(cells % width > 0) & (cells % width < width - 1)]
    return ScoredDates(cells, moves.day[: len(ids)].ravel()[cells], scores[cells])


def fit_band(scores: Floats, days: Indexes, flag_rate: float) -> Band:
    """The band for earlier prices with these scores and days.

    The scores are mixed with a prior worth a few flags, which decides where history is short.
    The band aims under the rate by half the sampling error of the count.
    """
    allowed = flag_rate * len(days)
    allowed /= 1 + _CONFIDENCE / math.sqrt(allowed + _PRIOR_FLAGS)
    # A spell of gross faults is no reason to stop looking for subtle ones.
    allowed -= min(int((scores >= CERTAIN).sum()), allowed / 2)
    graded = _without_bursts(scores * (scores < CERTAIN), days, flag_rate)

    prior_shares = _PRIOR_SHARES * min(_PRIOR_AT_FLOOR, 20 * flag_rate)  # the tail that matters
    score = np.concatenate((graded, _prior_score(prior_shares)))
    # Errors that nobody has corrected must not teach the band to let the next one through.
    score = np.minimum(score, _CEILING * _prior_score(flag_rate))
    prior_weights = _PRIOR_FLAGS / flag_rate * np.diff(prior_shares, prepend=0)
    weight = np.concatenate((np.ones(len(graded)), prior_weights))
    rate = min(1.0, (allowed + _PRIOR_FLAGS) / weight.sum())
    width = _WIDTH * flag_band(score, weight, rate, 1e-3).start
    return Band(max(FLOOR, flag_band(score, weight, rate, width).start), width)


def _without_bursts(scores: Floats, days: Indexes, flag_rate: float) -> Floats:
    """The highest scores of each four weeks: one wild month must not raise the band for a year."""
    spell = (days.max(initial=FIRST_DAY) - days) // _SPELL_DAYS
    prices = np.bincount(spell)
    scores, spell = scores[scores > FLOOR], spell[scores > FLOOR]
    order = np.lexsort((-scores, spell))
    spell = spell[order]
    rank = np.arange(len(spell)) - spell.searchsorted(spell)
    return np.asarray(scores[order[rank < 1 + _BURST * flag_rate * prices[spell]]])


def _prior_score(share: Floats | float) -> Floats:
    """The score that this share of ordinary prices passes: daily changes have a cubic tail."""
    return np.asarray(FLOOR * np.cbrt(_PRIOR_AT_FLOOR / share))

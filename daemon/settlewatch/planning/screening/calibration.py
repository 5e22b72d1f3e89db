"""Place the band of the screening game so that it flags the tolerated share of earlier prices."""

import math

import numpy as np

from settlewatch.games import Band, flag_band
from settlewatch.planning.screening.candidates import scan
from settlewatch.planning.screening.records import CERTAIN, FLOOR, Findings, Kind
from settlewatch.series.panel import HISTORY, Floats, Indexes, Panel, Track
from settlewatch.series.runs import first_of_each
from settlewatch.settings.analysis import DEFAULT_FLAG_RATE

_WIDTH = 0.25  # of the score at the middle of the band
_PRIOR_FLAGS = 8.0
_PRIOR_AT_FLOOR = 0.08
_CONFIDENCE = 1.645
_CEILING = 2.0  # times the score at which the prior alone meets the rate
_DISPUTES = (Kind.CONFLICT, Kind.REVISION, Kind.RIVAL)
_PRIOR_SHARES = np.geomspace(1e-4, 1, 200)


def calibrate(panel: Panel, track: Track, flag_rate: float = DEFAULT_FLAG_RATE) -> Band:
    """The band for today, from each series' recent dates before its latest."""
    series = np.arange(len(track.market))
    ends = np.maximum(track.offsets[:-1], track.offsets[1:] - 1)
    begins = np.maximum(track.offsets[:-1], ends - HISTORY)
    findings = scan(panel, track, series, begins, ends, HISTORY)
    findings = findings[findings["seen"] < track.day[ends[findings["series"]]]]
    return fit_band(highest_scores(findings), int((ends - begins).sum()), flag_rate)


def disputed_entries(findings: Findings) -> Indexes:
    """The dates on which a source gave a clearly different value. They do not count as clean."""
    return np.asarray(findings["entry"][np.isin(findings["kind"], _DISPUTES)])


def highest_scores(findings: Findings) -> Floats:
    """One for each undisputed date of a series that has findings."""
    findings = findings[~np.isin(findings["entry"], disputed_entries(findings))]
    order = np.lexsort((-findings["score"], findings["entry"]))
    return np.asarray(findings["score"][order[first_of_each(findings["entry"][order])]])


def fit_band(scores: Floats, prices: int, flag_rate: float) -> Band:
    """The band for `prices` earlier prices, all of which scored below the floor but `scores`.

    They are mixed with a prior worth a few flags, which decides where history is short: the cubic
    tail of daily price changes. The band aims under the rate by the sampling error of the count.
    """
    allowed = flag_rate * prices
    allowed /= 1 + _CONFIDENCE / math.sqrt(allowed + _PRIOR_FLAGS)
    # A spell of gross faults is no reason to stop looking for subtle ones.
    allowed -= min(int((scores >= CERTAIN).sum()), allowed / 2)
    graded = scores[(scores >= FLOOR) & (scores < CERTAIN)]

    prior_shares = _PRIOR_SHARES * min(_PRIOR_AT_FLOOR, 20 * flag_rate)  # the tail that matters
    score = np.concatenate((graded, _prior_score(prior_shares)))
    # Errors that nobody has corrected must not teach the band to let the next one through.
    score = np.minimum(score, _CEILING * _prior_score(flag_rate))
    prior_weights = _PRIOR_FLAGS / flag_rate * np.diff(prior_shares, prepend=0)
    weight = np.concatenate((np.ones(len(graded)), prior_weights))
    rate = min(1.0, (allowed + _PRIOR_FLAGS) / weight.sum())
    width = _WIDTH * flag_band(score, weight, rate, 1e-3).start
    return Band(max(FLOOR, flag_band(score, weight, rate, width).start), width)


def _prior_score(share: Floats | float) -> Floats:
    """The score that this share of ordinary prices passes."""
    return np.asarray(FLOOR * np.cbrt(_PRIOR_AT_FLOOR / share))

"""Place the band of the screening game so that it flags the tolerated share of earlier prices."""

import math

import numpy as np

from settlewatch.days import FIRST_DAY
from settlewatch.evidence.candidates import scan
from settlewatch.evidence.records import CERTAIN, FLOOR, Findings, Kind
from settlewatch.games import Band, flag_band
from settlewatch.series.panel import HISTORY, Codes, Floats, Indexes, Panel, Track
from settlewatch.series.runs import first_of_each, spans
from settlewatch.settings.plan import DEFAULT_FLAG_RATE

_WIDTH = 0.25  # of the score at the middle of the band
_PRIOR_FLAGS = 8.0
_PRIOR_AT_FLOOR = 0.08
_CONFIDENCE = 1.645
_SPELL_DAYS = 28
_BURST = 2.0  # a spell counts for at most this many times its share of the flags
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
    return fit_band(findings, track.day[spans(begins, ends)], flag_rate)


def disputed_entries(findings: Findings) -> Indexes:
    """The dates on which a source gave a clearly different value. They do not count as clean."""
    return np.asarray(findings["entry"][np.isin(findings["kind"], _DISPUTES)])


def fit_band(findings: Findings, days: Codes, flag_rate: float) -> Band:
    """The band for earlier prices, one for each of `days`, from the findings about them.

    They are mixed with a prior worth a few flags, which decides where history is short: the cubic
    tail of daily price changes. The band aims under the rate by the sampling error of the count.
    """
    allowed = flag_rate * len(days)
    allowed /= 1 + _CONFIDENCE / math.sqrt(allowed + _PRIOR_FLAGS)
    findings = _highest_of_each_price(findings)
    is_gross = findings["score"] >= CERTAIN
    # A spell of gross faults is no reason to stop looking for subtle ones.
    allowed -= min(int(is_gross.sum()), allowed / 2)
    graded = _without_bursts(findings[~is_gross & (findings["score"] >= FLOOR)], days, flag_rate)

    prior_shares = _PRIOR_SHARES * min(_PRIOR_AT_FLOOR, 20 * flag_rate)  # the tail that matters
    score = np.concatenate((graded, _prior_score(prior_shares)))
    # Errors that nobody has corrected must not teach the band to let the next one through.
    score = np.minimum(score, _CEILING * _prior_score(flag_rate))
    prior_weights = _PRIOR_FLAGS / flag_rate * np.diff(prior_shares, prepend=0)
    weight = np.concatenate((np.ones(len(graded)), prior_weights))
    rate = min(1.0, (allowed + _PRIOR_FLAGS) / weight.sum())
    width = _WIDTH * flag_band(score, weight, rate, 1e-3).start
    return Band(max(FLOOR, flag_band(score, weight, rate, width).start), width)


def _highest_of_each_price(findings: Findings) -> Findings:
    """One for each undisputed date of a series that has findings."""
    findings = findings[~np.isin(findings["entry"], disputed_entries(findings))]
    order = np.lexsort((-findings["score"], findings["entry"]))
    return findings[order[first_of_each(findings["entry"][order])]]


def _without_bursts(findings: Findings, days: Codes, flag_rate: float) -> Floats:
    """The highest scores of each four weeks: one wild month must not raise the band for a year."""
    last = max(days.max(initial=FIRST_DAY), findings["seen"].max(initial=FIRST_DAY))
    spell = (last - findings["seen"]) // _SPELL_DAYS
    prices = np.bincount((last - days) // _SPELL_DAYS, minlength=spell.max(initial=0) + 1)
    order = np.lexsort((-findings["score"], spell))
    spell = spell[order]
    rank = np.arange(len(spell)) - spell.searchsorted(spell)
    return np.asarray(findings["score"][order[rank < 1 + _BURST * flag_rate * prices[spell]]])


def _prior_score(share: Floats | float) -> Floats:
    """The score that this share of ordinary prices passes."""
    return np.asarray(FLOOR * np.cbrt(_PRIOR_AT_FLOOR / share))

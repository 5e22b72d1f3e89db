"""Made-up markets, laid out as the planner takes them."""

import numpy as np

from settlewatch.analysis.backtest.checked import CheckedMorning
from settlewatch.analysis.backtest.past import Past
from settlewatch.analysis.backtest.run import Liveness
from settlewatch.analysis.backtest.weighing import PastEvidence
from settlewatch.risk import Model, Threat
from settlewatch.series.panel import Panel
from settlewatch.series.track import build_track
from settlewatch.settings.attack import SpikeSettings
from settlewatch.settings.schema import Method


def walks(markets, dates, seed=0, roll_every=None, overlap=1):
    """Random walks on weekdays. With little `overlap` before a roll, windows are spliced."""
    rng = np.random.default_rng(seed)
    market, date = np.divmod(np.arange(markets * dates), dates)
    settle = 100 + rng.normal(size=(markets, dates)).cumsum(axis=1).ravel()
    held = np.zeros_like(date)
    if roll_every:
        held = (date + 3 * market) // roll_every
        last = (date + 3 * market) % roll_every >= roll_every - overlap
        market, date, settle = (np.append(each, each[last]) for each in (market, date, settle))
        held = np.append(held, held[last] + 1)
    day = 18_001 + date // 5 * 7 + date % 5
    return Panel.of(market, day, 20_300_100 + 10_000 * held, settle + 2 * held)


def related_walks(markets, dates, seed=0):
    """Markets with one price a date, in fours that share nine tenths of their variance."""
    panel, rng = walks(markets, dates, seed), np.random.default_rng(seed + 1)
    common = rng.normal(size=(markets, dates)).cumsum(axis=1)[np.arange(markets) // 4]
    panel.settle[:] += 400 + 3 * common.ravel()
    return panel


def past_of(panel, first_day=0, values=None, methods=None, track=None, counts_evidence=False):
    """Series take the methods in turn."""
    track = track or build_track(panel)
    methods = methods or [(Model(), Threat())]
    methods = [Method(*each, SpikeSettings(), counts_evidence) for each in methods]
    method_of, last_day = np.arange(len(track.market)) % len(methods), int(panel.day.max())
    values = None if values is None else np.asarray(values, float)
    is_held = None if values is None else values != 0
    liveness = Liveness(panel, track)
    return Past(panel, track, methods, method_of, values, liveness, first_day, last_day, is_held)


def evidence_of(past):
    return PastEvidence(past, 0.002, b"secret")


def exposures_of(panel, values=None, verified=None, methods=None, track=None):
    """The exposures on the last date, before any evidence. Values are 1 unless given."""
    track = track or build_track(panel)
    values = np.ones(len(track.market)) if values is None else values
    past = past_of(panel, int(panel.day.max()), values, methods, track)
    verified = np.zeros(len(panel.day), bool) if verified is None else verified
    return CheckedMorning(next(past.mornings()), panel, verified).exposures

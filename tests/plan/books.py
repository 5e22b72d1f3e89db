"""Made-up markets, laid out as the planner takes them."""

import numpy as np

from settlewatch.analysis.backtest.past import Past
from settlewatch.analysis.backtest.run import Liveness
from settlewatch.plan.choice.book import Book, Stack
from settlewatch.risk import Model, Threat, residual
from settlewatch.series.figures import describe_windows, mean_moves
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


def book_of(panel, values=None, verified=None, methods=None, track=None):
    """The book on the last date, and its loader. Series take the methods in turn."""
    track = track or build_track(panel)
    methods = methods or [(Model(), Threat())]
    count = len(track.market)
    verified = np.zeros(len(panel.day), bool) if verified is None else verified
    moves, stacks = np.empty((3, count)), []
    for first, (model, threat) in enumerate(methods):
        series = np.arange(first, count, len(methods))
        entries = track.offsets[series + 1] - 1
        windows = describe_windows(panel, track, entries, verified, model, threat)
        stacks.append(Stack(series, windows, model, threat))
        padding = np.arange(windows["day"].shape[1]) >= windows["count"][:, None]
        whole, left = (
            residual(windows["sensitivity"], flags, windows["attack_size"], threat)
            for flags in (padding, windows["verified"])
        )
        losses = np.array([whole.loss, left.loss, left.loss_after_best])
        moves[:, series] = threat.move(losses, model.horizon)

    def load(wanted):
        assert len(wanted) and (np.diff(wanted) > 0).all()
        parts = [(stack, np.isin(stack.series, wanted)) for stack in stacks]
        return [
            Stack(s.series[at], s.windows[at], s.model, s.threat) for s, at in parts if at.any()
        ]

    values = np.ones(count) if values is None else np.asarray(values, float)
    mean_move = mean_moves(track, track.offsets[1:] - 1)
    return Book(track.market, values, *moves, np.full(count, np.nan), mean_move), load


def past_of(panel, first_day=0, values=None, methods=None):
    track = build_track(panel)
    methods = [Method(*each, SpikeSettings()) for each in methods or [(Model(), Threat())]]
    method_of, last_day = np.arange(len(track.market)) % len(methods), int(panel.day.max())
    return Past(
        panel, track, methods, method_of, values, Liveness(panel, track), first_day, last_day
    )

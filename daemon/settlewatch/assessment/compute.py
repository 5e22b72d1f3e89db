"""Work out the figures of a batch of markets that share a method. This touches no store."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from settlewatch.assessment.scope import Scope
from settlewatch.assessment.spikes import SpikeInputs, mark_spikes
from settlewatch.assessment.suspects import screen_latest
from settlewatch.columns import UNKNOWN, Flags, Indexes
from settlewatch.figures import Figures, LatestFigures
from settlewatch.series.figures import compute_figures, fit_windows, has_window
from settlewatch.series.panel import NO_SOURCE, UNKNOWN_EXPIRY
from settlewatch.series.residuals import count_checks
from settlewatch.settings.schema import Method


@dataclass(frozen=True)
class Assessed:
    """The new figures of the series in a scope."""

    scope: Scope
    figures: Figures
    """For each of the scope's entries."""
    latest: LatestFigures
    was_open: Flags
    """For each series, whether a spike was open just before."""
    spike_inputs: SpikeInputs
    fit_errors: Mapping[int, str]
    """Why a market's newest window has no figures, by its id."""
    candidates: Mapping[int, bytes]


def compute(scope: Scope, earlier: SpikeInputs, method: Method) -> Assessed:
    panel, track, model = scope.history.panel, scope.history.track, method.model
    places = np.flatnonzero(has_window(track, scope.last_entries, model.window))
    newest = fit_windows(panel, track, scope.last_entries[places], model, method.threat, whole=True)
    figures = compute_figures(panel, track, scope.entries, model, method.threat, newest)
    was_open, spike_inputs = mark_spikes(scope, earlier, figures, method.spikes)
    latest = _latest(scope, figures[scope.offsets[1:] - 1], method)
    count_checks(latest, places, newest.assessed_windows(panel.verified), method.threat)
    market_ids = scope.history.market_ids[scope.series[places]]
    fit_errors = {int(market_ids[row]): why for row, why in newest.found.reasons.items()}
    candidates = screen_latest(scope.history, scope.series, method)
    return Assessed(scope, figures, latest, was_open, spike_inputs, fit_errors, candidates)


def _latest(scope: Scope, newest: Figures, method: Method) -> LatestFigures:
    panel, track = scope.history.panel, scope.history.track
    rows = track.row[scope.last_entries]
    expiry = panel.expiry[rows]
    return LatestFigures.unknown(
        len(newest),
        **newest.by_name(),
        first_day=scope.first_days,
        settle=panel.settle[rows],
        residual_loss=newest.loss,
        unit_move=method.threat.move(1.0, method.model.horizon),
        source_id=_vendors(scope),
        expiry=np.where(expiry == UNKNOWN_EXPIRY, UNKNOWN, expiry),
    )


def _vendors(scope: Scope) -> Indexes:
    """The source of each series' newest price or, where an analyst supplied it, of the last one."""
    panel, track = scope.history.panel, scope.history.track
    vendors = panel.source[track.row[scope.last_entries]].astype(np.int64)
    for at in np.flatnonzero(vendors == NO_SOURCE).tolist():
        market = scope.markets[at]
        known = np.trim_zeros(panel.source[panel.offsets[market] : panel.offsets[market + 1]], "b")
        vendors[at] = known[-1] if len(known) else NO_SOURCE
    return vendors

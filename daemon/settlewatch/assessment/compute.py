"""Work out the figures of a batch of markets that share a method. This touches no store."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from settlewatch.assessment.doubts import costliest_last
from settlewatch.assessment.evidence import Related, Rooms
from settlewatch.assessment.scope import Scope
from settlewatch.assessment.spikes import SpikeInputs, mark_spikes
from settlewatch.columns import UNKNOWN, Flags, Indexes
from settlewatch.evidence.doubts import Doubts
from settlewatch.figures import Figures, LatestFigures
from settlewatch.risk import residual
from settlewatch.series.figures import compute_figures, fit_windows, has_window
from settlewatch.series.panel import FRONT, NO_SOURCE, UNKNOWN_EXPIRY
from settlewatch.series.residuals import AssessedWindows, count_checks
from settlewatch.series.runs import ends_run, spans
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
    doubts: Doubts
    rooms: Rooms
    fit_errors: Mapping[int, str]
    """Why a market's newest window has no figures, by its id."""


def compute(scope: Scope, earlier: SpikeInputs, related: Related, method: Method) -> Assessed:
    panel, track, model = scope.history.panel, scope.history.track, method.model
    places = np.flatnonzero(has_window(track, scope.last_entries, model.window))
    newest = fit_windows(panel, track, scope.last_entries[places], model, method.threat, whole=True)
    figures = compute_figures(panel, track, scope.entries, model, method.threat, newest)
    was_open, spike_inputs = mark_spikes(scope, earlier, figures, method)
    latest = _latest(scope, figures[scope.offsets[1:] - 1], method)
    evidence, windows = (
        related.weigh(scope.history, model.window),
        newest.assessed_windows(panel.verified),
    )
    rooms = Rooms.of(scope.history, evidence)
    count_checks(latest, places, windows, method.threat)
    latest.residual_after_best[:] = latest.loss_after_best
    latest.next_day[:], latest.next_contract[:] = latest.best_day, latest.best_contract
    if method.counts_evidence:
        room = np.where(
            scope.is_live[places, None], rooms.at(scope.history, newest.windows.rows), np.nan
        )
        _count_evidence(latest, places, windows.within(room), method)
    _name_doubtful_prices(latest, scope, evidence.doubts)
    market_ids = scope.history.market_ids[scope.series[places]]
    fit_errors = {int(market_ids[row]): why for row, why in newest.found.reasons.items()}
    return Assessed(
        scope,
        figures,
        latest,
        was_open,
        spike_inputs,
        evidence.doubts,
        rooms,
        fit_errors,
    )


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


def _count_evidence(
    latest: LatestFigures, places: Indexes, windows: AssessedWindows, method: Method
) -> None:
    # By width, so that padding does not enter the sums and the result is the same in any batch.
    widths = np.where(windows.attack_size > 0, windows.count, 0)
    for width in np.unique(widths[widths > 0]).tolist():
        rows = np.flatnonzero(widths == width)
        left = residual(
            windows.sensitivity[rows, :, :width], windows.verified[rows, :width],
            windows.attack_size[rows], method.threat, compiled=True,
        )  # fmt: skip
        # Rounding must not lift a residual above the figure that it is left of.
        latest.residual_loss[places[rows]] = np.minimum(left.loss, latest.loss[places[rows]])
        latest.residual_after_best[places[rows]] = left.loss_after_best
        latest.next_day[places[rows]], latest.next_contract[places[rows]] = windows.named(
            left.best, rows
        )


def _name_doubtful_prices(latest: LatestFigures, scope: Scope, doubts: Doubts) -> None:
    """Each series gets the costliest doubtful price among the contracts that it follows."""
    doubts = costliest_last(doubts)
    markets = scope.history.market_ids[scope.series]
    begins, ends = (doubts.market.searchsorted(markets, side) for side in ("left", "right"))
    series, rows = np.repeat(np.arange(len(markets)), ends - begins), spans(begins, ends)
    follows, contract = scope.history.track.follows[scope.series][series], doubts.contract[rows]
    is_own = (contract == follows) | ((follows == FRONT) & (contract <= latest.contract[series]))
    is_own &= scope.is_live[series]
    series, rows = series[is_own], rows[is_own]
    last = ends_run(series)
    latest.next_is_doubtful[series[last]] = True
    latest.next_day[series[last]] = doubts.day[rows[last]]
    latest.next_contract[series[last]] = doubts.contract[rows[last]]


def _vendors(scope: Scope) -> Indexes:
    """The source of each series' newest price or, where an analyst supplied it, of the last one."""
    panel, track = scope.history.panel, scope.history.track
    vendors = panel.source[track.row[scope.last_entries]].astype(np.int64)
    for at in np.flatnonzero(vendors == NO_SOURCE).tolist():
        market = scope.markets[at]
        known = np.trim_zeros(panel.source[panel.offsets[market] : panel.offsets[market + 1]], "b")
        vendors[at] = known[-1] if len(known) else NO_SOURCE
    return vendors

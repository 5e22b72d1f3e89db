"""Assess a batch of markets that share a method. Nothing here touches the store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from settlewatch.assessment.recent import Recent
from settlewatch.assessment.suspects import screen_latest
from settlewatch.assessment.tails import SPIKE_INPUT, Tail, Tip, renewed_tails, tips_after
from settlewatch.prices.history import PriceHistory
from settlewatch.prices.in_force import InForce
from settlewatch.prices.keys import locate, market_of_key, price_keys
from settlewatch.risk import OK
from settlewatch.series.figures import compute_figures, describe_windows
from settlewatch.series.panel import FRONT, UNKNOWN_EXPIRY, Flags, Floats, Indexes
from settlewatch.series.records import FIGURES, count_checks
from settlewatch.series.runs import offsets_of, spans
from settlewatch.series.spikes import find_spikes
from settlewatch.settings.schema import Method
from settlewatch.store.bulk import Records, records_of


@dataclass(frozen=True)
class Outcome:
    """New figures for some series. Every array but `figures` has an entry for each series."""

    market_ids: Indexes
    follows: Indexes
    from_days: Indexes
    """The figures replace those stored from this day on."""
    was_open: Flags
    """Whether a spike was open just before."""
    offsets: Indexes
    figures: Records
    latest: Records
    windows: Mapping[int, bytes]
    candidates: Mapping[int, bytes]
    """These two are by the series' place in the arrays."""
    tails: Sequence[Tail]
    """Those that were renewed."""
    tips: Sequence[Tip]


def compute(recent: Recent, method: Method, from_days: Mapping[int, int]) -> Outcome:
    layout, track = recent.layout, recent.layout.track
    market_ids = layout.market_ids
    changed_from = np.array([from_days[market.id] for market in layout.markets])[track.market]
    lasts = track.offsets[1:] - 1
    # A front series is screened again even on a day that it missed.
    touched = np.flatnonzero((track.follows == FRONT) | (track.day[lasts] >= changed_from))
    starts = np.minimum(changed_from, track.day[lasts])
    is_new = track.day >= np.repeat(starts, track.lengths)
    counts = np.add.reduceat(is_new, track.offsets[:-1], dtype=np.int64)[touched]
    entries = spans(lasts[touched] + 1 - counts, lasts[touched] + 1)
    offsets = offsets_of(counts)

    figures = compute_figures(layout.panel, track, entries, method.model, method.threat)
    was_open, spike_series, spike_inputs = _spikes(
        recent, touched, starts, entries, figures, method
    )
    newest = figures[offsets[1:] - 1]
    latest, windows = _latest(recent, touched, newest, method)
    renewed = renewed_tails(layout, recent.tails, method, spike_series, spike_inputs)
    tails = {tail.market_id: tail for tail in (*recent.tails, *renewed)}
    return Outcome(
        market_ids[touched],
        track.follows[touched].astype(np.int64),
        starts[touched],
        was_open[touched],
        offsets,
        figures,
        latest,
        windows,
        screen_latest(layout, touched, method),
        renewed,
        tips_after(layout, list(tails.values()), spike_series, spike_inputs),
    )


def _spikes(
    recent: Recent,
    touched: Indexes,
    starts: Indexes,
    entries: Indexes,
    figures: Records,
    method: Method,
) -> tuple[Flags, Indexes, Records]:
    """Fill in the figures' spike fields. Returns the earlier state and all the spike inputs."""
    track = recent.layout.track
    count, series = len(track.market), track.series_of(entries)
    is_replaced = np.isin(np.arange(count), touched)[recent.spike_series]
    kept = ~is_replaced | (recent.spike_inputs["day"] < starts[recent.spike_series])
    known = np.bincount(recent.spike_series[kept], minlength=count)
    offsets = offsets_of(known + np.bincount(series, minlength=count))
    old, new = spans(offsets[:-1], offsets[:-1] + known), spans(offsets[:-1] + known, offsets[1:])

    inputs = np.zeros(offsets[-1], SPIKE_INPUT)
    raw = f"V{SPIKE_INPUT.itemsize}"  # copies whole records, where NumPy would go field by field
    inputs.view(raw)[old] = recent.spike_inputs.view(raw)[kept]
    inputs["follows"][new] = track.follows[series]
    for name in ("day", "window_loss", "rms_change"):
        inputs[name][new] = figures[name]
    move = np.zeros(len(inputs))
    move[new] = np.abs(track.change[entries]) / np.sqrt(track.sessions[entries])
    was_open = (known > 0) & inputs["spike_open"][np.maximum(offsets[:-1] + known - 1, 0)]

    root_loss, rms_change = np.sqrt(inputs["window_loss"]), inputs["rms_change"].copy()
    spikes = find_spikes(offsets, known, root_loss, rms_change, move, was_open, method.spikes)
    figures["spike_baseline"] = spikes.baseline[new]
    figures["spike_open"] = inputs["spike_open"][new] = spikes.is_open[new]
    return was_open, np.repeat(np.arange(count), np.diff(offsets)), inputs


def _latest(
    recent: Recent, touched: Indexes, newest: Records, method: Method
) -> tuple[Records, dict[int, bytes]]:
    layout = recent.layout
    lasts = layout.track.offsets[1:][touched] - 1
    rows = layout.track.row[lasts]
    keys = price_keys(layout.market_ids[touched], newest["day"], newest["contract"])
    expiry = layout.panel.expiry[rows]
    latest = records_of(
        **{name: newest[name] for name in FIGURES.names or ()},
        settle=layout.panel.settle[rows],
        residual_loss=newest["loss"],
        unit_move=method.threat.move(1.0, method.model.horizon),
        source_id=_feeds(recent.fresh, keys),
        expiry=np.where(expiry == UNKNOWN_EXPIRY, np.nan, expiry),
    )
    assessed = np.flatnonzero(newest["status"] == OK)
    windows = _windows(layout, lasts[assessed], method)
    count_checks(latest, assessed, windows, method.threat)
    data, size = windows.tobytes(), windows.itemsize
    return latest, {at: data[n * size : (n + 1) * size] for n, at in enumerate(assessed.tolist())}


def _feeds(fresh: InForce, keys: Indexes) -> Floats:
    """The source of each price or, where that is not at hand, of its market's nearest."""
    known = np.flatnonzero(~np.isnan(fresh.feeds))
    at, _ = locate(fresh.keys[known], keys)
    if not len(known):
        return np.full(len(keys), np.nan)
    is_own = market_of_key(fresh.keys[known[at]]) == market_of_key(keys)
    at = known[np.where(is_own, at, at - 1)]
    return np.where(market_of_key(fresh.keys[at]) == market_of_key(keys), fresh.feeds[at], np.nan)


def _windows(layout: PriceHistory, entries: Indexes, method: Method) -> Records:
    return describe_windows(
        layout.panel, layout.track, entries, layout.verified, method.model, method.threat
    )

"""Run the spike rule over new figures, from the figures of the dates just before."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.cache import MarketCache
from settlewatch.assessment.scope import Scope
from settlewatch.columns import Columns, Flags, Floats, Indexes
from settlewatch.context import Context
from settlewatch.days import FIRST_DAY
from settlewatch.figures import Figures
from settlewatch.prices.keys import contract_keys
from settlewatch.series.habits import find_habitual_jumps
from settlewatch.series.runs import offsets_of, spans
from settlewatch.series.spikes import find_spikes
from settlewatch.settings.attack import SpikeSettings
from settlewatch.settings.schema import Method
from settlewatch.store import figures as stored_figures
from settlewatch.store.bulk import as_columns

_SPARE_DATES = 10  # kept beyond the baseline, so that a recent revision needs no reading


@dataclass(frozen=True)
class SpikeInputs(Columns):
    """The last dates on which series had a figure, sorted by series and day.

    A row dated FIRST_DAY has no figure, and says that its series had none before the next row.
    """

    market: Indexes
    series: Indexes
    """The `contract_keys` of its market and what it follows."""
    day: Indexes
    window_loss: Floats
    rms_change: Floats
    spike_open: Flags


def spike_cache(context: Context) -> MarketCache[SpikeInputs]:
    """By the revision at which each market was last assessed."""
    return context.keep(SpikeInputs, lambda: MarketCache(SpikeInputs))


def earlier_inputs(
    context: Context, connection: Connection, scope: Scope, rule: SpikeSettings
) -> SpikeInputs:
    """For each series in scope, the inputs of its next baseline. Memory usually has them."""
    markets = scope.history.markets
    ids, revisions = np.array([(market.id, market.assessed_revision) for market in markets]).T
    held, _ = spike_cache(context).get(ids, revisions)
    is_new = (scope.starts <= scope.first_days) | ~scope.before.is_watched
    parts = [_beginnings(scope, is_new)]
    wanted = ~is_new
    for days in (None, 2 * (rule.baseline + _SPARE_DATES), -FIRST_DAY * 10):
        if wanted.any():
            found = held if days is None else _read(connection, scope, wanted, days)
            found, is_enough = _before_starts(scope, found, wanted, rule.baseline)
            parts.append(found)
            wanted &= ~is_enough
    return _sorted(parts)


def mark_spikes(
    scope: Scope, earlier: SpikeInputs, figures: Figures, method: Method
) -> tuple[Flags, SpikeInputs]:
    """Fill in the figures' spike columns.

    Returns whether each series had a spike open just before, and the inputs to keep.
    """
    track, keys, counts = scope.history.track, _keys(scope), np.diff(scope.offsets)
    ends = earlier.series.searchsorted(keys, "right")
    known = np.diff(ends, prepend=0)
    offsets = offsets_of(known + counts)
    old, new = spans(offsets[:-1], offsets[:-1] + known), spans(offsets[:-1] + known, offsets[1:])
    inputs = SpikeInputs.unknown(
        offsets[-1],
        market=np.repeat(scope.history.market_ids[scope.series], known + counts),
        series=np.repeat(keys, known + counts),
    )
    for name in ("day", "window_loss", "rms_change", "spike_open"):
        column = getattr(inputs, name)
        column[old], column[new] = getattr(earlier, name), getattr(figures, name)
    entries, rule = scope.entries, method.spikes
    habits = find_habitual_jumps(scope.history.panel, track, entries, method.model.window)
    move, has_roll_jump = np.zeros(len(inputs)), np.zeros(len(inputs), np.bool_)
    move[new] = np.abs(track.change[entries]) / np.sqrt(track.sessions[entries]) * ~habits.is_latest
    has_roll_jump[new] = habits.is_in_window
    # A date with no figure has no row here, and ends a spike.
    was_open = earlier.spike_open[ends - 1]
    was_open &= earlier.day[ends - 1] == track.day[scope.first_entries - 1]

    root_loss = np.sqrt(inputs.window_loss)
    spikes = find_spikes(
        offsets, known, root_loss, inputs.rms_change, move, has_roll_jump, was_open, rule
    )
    figures.spike_baseline[:] = spikes.baseline[new]
    figures.spike_open[:] = inputs.spike_open[new] = spikes.is_open[new]
    rows = np.flatnonzero(~np.isnan(root_loss) | (inputs.day == FIRST_DAY))
    begins, ends = rows.searchsorted(offsets[:-1]), rows.searchsorted(offsets[1:])
    begins = np.maximum(begins, ends - rule.baseline - _SPARE_DATES)
    return was_open, inputs[rows[spans(begins, ends)]]


def _keys(scope: Scope) -> Indexes:
    history = scope.history
    return contract_keys(history.market_ids[scope.series], history.track.follows[scope.series])


def _beginnings(scope: Scope, chosen: Flags) -> SpikeInputs:
    markets, keys = scope.history.market_ids[scope.series][chosen], _keys(scope)[chosen]
    return SpikeInputs.unknown(len(keys), market=markets, series=keys, day=FIRST_DAY)


def _before_starts(
    scope: Scope, inputs: SpikeInputs, wanted: Flags, needed: int
) -> tuple[SpikeInputs, Flags]:
    """The rows of the wanted series that have enough of them, and which series those are."""
    keys = _keys(scope)
    begins, ends = inputs.series.searchsorted(keys), inputs.series.searchsorted(keys, "right")
    rows = spans(begins, ends)
    owners = np.repeat(np.arange(len(keys)), ends - begins)
    is_earlier = inputs.day[rows] < scope.starts[owners]
    counts = np.bincount(owners[is_earlier], minlength=len(keys))
    is_whole = np.append(inputs.day, 0)[begins] == FIRST_DAY
    is_enough = wanted & (counts > 0) & (is_whole | (counts >= needed))
    return inputs[rows[is_earlier & is_enough[owners]]], is_enough


def _read(connection: Connection, scope: Scope, wanted: Flags, days: int) -> SpikeInputs:
    """From so many days before each wanted series' start."""
    since = np.maximum(scope.starts - days, FIRST_DAY)
    stored = scope.before[wanted]
    from_days = dict(zip(stored.id.tolist(), since[wanted].tolist(), strict=True))
    rows = as_columns(stored_figures.read_spike_inputs(connection, from_days), _StoredInputs)
    rows = rows[~np.isnan(rows.window_loss)]
    order = np.argsort(stored.id)
    owners = stored[order[stored.id[order].searchsorted(rows.series_id)]]
    keys = contract_keys(owners.market_id, owners.follows)
    read = SpikeInputs(
        owners.market_id, keys, rows.day, rows.window_loss, rows.rms_change, rows.spike_open
    )
    return _sorted([_beginnings(scope, wanted & (since <= scope.first_days)), read])


@dataclass(frozen=True)
class _StoredInputs(Columns):
    series_id: Indexes
    day: Indexes
    window_loss: Floats
    rms_change: Floats
    spike_open: Flags


def _sorted(parts: list[SpikeInputs]) -> SpikeInputs:
    """Each series' rows are in order of days already."""
    parts = [part for part in parts if len(part)]
    inputs = SpikeInputs.joined(parts)
    is_sorted = (inputs.series[1:] >= inputs.series[:-1]).all()
    return inputs if is_sorted else inputs[np.argsort(inputs.series, kind="stable")]

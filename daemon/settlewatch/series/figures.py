"""The figures of a series on a date that depend on prices and model settings alone."""

import numpy as np
from numpy.typing import NDArray

from settlewatch.compiled import compiled
from settlewatch.risk import Model, Threat, assess
from settlewatch.series.panel import Flags, Floats, Indexes, Panel, Track
from settlewatch.series.records import FIGURES, SHORT, blank_figures, window_type
from settlewatch.series.rolls import foresee_rolls
from settlewatch.series.windows import Columns, build_windows

MEAN_MOVE_DATES = 250
_VALUES_AT_ONCE = 2_000_000
_COPIED = (
    "status", "rms_change", "attack_size", "loss", "window_loss", "loss_after_best",
    "fixed_loss", "fixed_loss_after_best",
)  # fmt: skip


def has_window(track: Track, entries: Indexes, width: int) -> NDArray[np.bool_]:
    return np.asarray(entries - track.offsets[track.series_of(entries)] >= width - 1)


def mean_moves(track: Track, entries: Indexes) -> Floats:
    """The mean absolute daily change over the last 250 dates: the unit of equal risk."""
    means = np.full(len(entries), np.nan)
    _mean_moves(track.change, track.offsets[track.series_of(entries)], entries, means)
    return means


def compute_figures(
    panel: Panel, track: Track, entries: Indexes, model: Model, threat: Threat
) -> NDArray[np.void]:
    """One FIGURES record for each track entry, with the spike fields still blank."""
    figures = blank_figures(len(entries))
    figures["status"] = SHORT
    figures["day"] = track.day[entries]
    figures["contract"] = panel.contract[track.row[entries]]
    figures["mean_move"] = mean_moves(track, entries)
    long_enough = np.flatnonzero(has_window(track, entries, model.window))
    step = max(1, _VALUES_AT_ONCE // model.window)
    for begin in range(0, len(long_enough), step):
        part = long_enough[begin : begin + step]
        found = figures[part]
        _fill(found, panel, track, entries[part], model, threat)
        figures.view(f"V{FIGURES.itemsize}")[part] = found.view(f"V{FIGURES.itemsize}")
    return figures


def describe_windows(
    panel: Panel, track: Track, entries: Indexes, verified: Flags, model: Model, threat: Threat
) -> NDArray[np.void]:
    """One `window_type` record for each track entry. `verified` has a flag for each panel row."""
    windows = build_windows(panel, track, entries, model.window)
    found = assess(windows.values, model, threat, windows.splice, keep_sensitivity=True)
    assert found.sensitivity is not None
    rows, shape = windows.rows, (model.horizon, windows.rows.shape[1])
    records = np.zeros(len(entries), window_type(*shape))
    records["shape"], records["count"] = shape, windows.splice.columns
    records["attack_size"] = found.attack_size
    records["sensitivity"][:, :, : found.sensitivity.shape[2]] = found.sensitivity
    for name in ("settle", "day", "contract"):
        records[name] = np.where(rows >= 0, getattr(panel, name)[rows], 0)
    records["position"] = windows.positions
    records["verified"] = verified[rows] | (rows < 0)
    splice = windows.splice
    records["arrives"] = _are_named(splice.ends, shape[1])
    records["leaves"] = _are_named(np.c_[splice.starts, splice.anchor], shape[1])
    rolls = foresee_rolls(panel, track, entries, model.window)
    records["roll_wait"], records["roll_overlap"] = rolls
    return records


def _are_named(named: Columns, columns: int) -> Flags:
    flags = np.zeros((len(named), columns + 1), np.bool_)  # the spare column takes each -1
    np.put_along_axis(flags, named, True, axis=1)
    return flags[:, :-1]


def _fill(
    figures: NDArray[np.void],
    panel: Panel,
    track: Track,
    entries: Indexes,
    model: Model,
    threat: Threat,
) -> None:
    windows = build_windows(panel, track, entries, model.window)
    found = assess(windows.values, model, threat, windows.splice)
    for name in _COPIED:
        figures[name] = getattr(found, name)
    best_row = windows.rows[np.arange(len(entries)), found.best]
    figures["best_day"] = np.where(found.best >= 0, panel.day[best_row], np.nan)
    figures["best_contract"] = np.where(found.best >= 0, panel.contract[best_row], np.nan)
    fixed_best_day = track.day[entries - model.window + 1 + found.fixed_best]
    figures["fixed_best_day"] = np.where(found.fixed_best >= 0, fixed_best_day, np.nan)
    figures["filled_changes"] = (windows.splice.starts < 0).sum(axis=1)


@compiled
def _mean_moves(change: Floats, firsts: Indexes, entries: Indexes, means: Floats) -> None:
    # Summed afresh for each date, so that the result does not depend on where a run began.
    for index in range(len(entries)):
        begin = max(firsts[index] + 1, entries[index] + 1 - MEAN_MOVE_DATES)
        total = 0.0
        for at in range(begin, entries[index] + 1):
            total += abs(change[at])
        means[index] = total / (entries[index] + 1 - begin)

"""The spike rule: has the worst case, or the latest move, just left its usual range?"""

from dataclasses import dataclass

import numpy as np

from settlewatch.compiled import compiled
from settlewatch.series.panel import Flags, Floats, Indexes
from settlewatch.settings.attack import SpikeSettings


@dataclass(frozen=True)
class Spikes:
    baseline: Floats
    """The median of `sqrt(window_loss)` over the previous assessed dates; NaN with too few."""
    is_open: Flags


def find_spikes(
    offsets: Indexes,
    known: Indexes,
    root_loss: Floats,
    rms_change: Floats,
    move: Floats,
    has_roll_jump: Flags,
    was_open: Flags,
    rule: SpikeSettings,
) -> Spikes:
    """Run the rule over many series laid end to end.

    The first `known[s]` dates of series `s` only feed the baseline, and `was_open[s]` is its state
    after them. `root_loss` is NaN on a date that has no figure, which ends an open spike. `move` is
    the size of the latest change, per session. A window that `has_roll_jump` has a large loss by
    habit, which opens no spike.
    """
    found = Spikes(np.full(len(move), np.nan), np.zeros(len(move), np.bool_))
    _scan(
        offsets, known, root_loss, rms_change, move, has_roll_jump, was_open, rule.baseline,
        rule.least_baseline, rule.open_ratio, rule.close_ratio, rule.move_ratio, found.baseline,
        found.is_open,
    )  # fmt: skip
    return found


@compiled
def _scan(
    offsets: Indexes,
    known: Indexes,
    root_loss: Floats,
    rms_change: Floats,
    move: Floats,
    has_roll_jump: Flags,
    was_open: Flags,
    span: int,
    least: int,
    open_ratio: float,
    close_ratio: float,
    move_ratio: float,
    baseline: Floats,
    is_open: Flags,
) -> None:
    losses, changes = np.empty(span), np.empty(span)
    for series in range(len(known)):
        state, count = was_open[series], 0
        first, needed = offsets[series] + known[series], span
        while first > offsets[series] and needed > 0:  # earlier dates would only be dropped again
            first -= 1
            needed -= not np.isnan(root_loss[first])
        oldest = first
        for at in range(first, offsets[series + 1]):
            if at >= offsets[series] + known[series]:
                if count >= least and not np.isnan(root_loss[at]):
                    baseline[at] = level = _median(losses, count)
                    has_jumped = root_loss[at] >= open_ratio * level > 0 and not has_roll_jump[at]
                    triggered = has_jumped or move[at] >= move_ratio * _median(changes, count)
                    state = triggered or (state and root_loss[at] >= close_ratio * level > 0)
                else:
                    state = False
                is_open[at] = state
            if np.isnan(root_loss[at]):
                continue
            if count == span:
                while np.isnan(root_loss[oldest]):
                    oldest += 1
                _remove(losses, count, root_loss[oldest])
                _remove(changes, count, rms_change[oldest])
                count, oldest = count - 1, oldest + 1
            _insert(losses, count, root_loss[at])
            _insert(changes, count, rms_change[at])
            count += 1


@compiled
def _median(ordered: Floats, count: int) -> float:
    return float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2


@compiled
def _insert(ordered: Floats, count: int, value: float) -> None:
    while count > 0 and ordered[count - 1] > value:
        ordered[count] = ordered[count - 1]
        count -= 1
    ordered[count] = value


@compiled
def _remove(ordered: Floats, count: int, value: float) -> None:
    for at in range(count - 1):
        if ordered[at] >= value:
            ordered[at] = ordered[at + 1]

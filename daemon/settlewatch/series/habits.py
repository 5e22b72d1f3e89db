"""Roll jumps that a series with no contracts makes by habit, at one time of the month."""

import numpy as np

from settlewatch.compiled import compiled
from settlewatch.contracts import NO_CONTRACT
from settlewatch.series.panel import HISTORY, Codes, Flags, Floats, Indexes, Panel, Track

_MONTH = 365.25 / 12
_NEAR, _FAR = 2.2, 5.0  # days from the same time of the month: a fixed date, or a weekday's
_MOST_STRAYS = 10
_CONVINCING = 3.0  # the log of the odds for a habit, against jumps at random times
_ON_TIME = 0.8  # the share of a rolling series' jumps that are rolls


def find_habitual_jumps(panel: Panel, track: Track, entries: Indexes) -> Flags:
    """Whether the change at each entry is such a jump, going by up to 260 earlier dates."""
    is_habit = np.zeros(len(entries), np.bool_)
    places = np.flatnonzero(panel.contract[track.row[entries]] == NO_CONTRACT)
    chosen = entries[places]
    firsts = np.maximum(track.offsets[track.series_of(chosen)], chosen - HISTORY)
    is_habit[places] = _judge_each(track.day, track.change, firsts, chosen)
    return is_habit


@compiled
def _judge_each(day: Codes, change: Floats, firsts: Indexes, entries: Indexes) -> Flags:
    is_habit = np.zeros(len(entries), np.bool_)
    for at in range(len(entries)):
        is_habit[at] = is_habitual_jump(day, change, firsts[at], entries[at])
    return is_habit


@compiled
def is_habitual_jump(day: Codes, change: Floats, first: int, at: int) -> bool:
    """Did earlier changes of about this size come at this time of the month, and seldom else?"""
    for share in (0.6, 0.35, 0.2):
        least = share * abs(change[at])
        near = far = strays = 0
        last_near = last_far = day[at]
        for earlier in range(at - 1, first, -1):
            if abs(change[earlier]) >= least:
                months = (day[at] - day[earlier]) / _MONTH
                days_off = abs(months - int(months + 0.5)) * _MONTH
                # One wild week is no habit, so each month counts once.
                if days_off <= _NEAR and last_near - day[earlier] > 2 * _FAR:
                    near, last_near = near + 1, day[earlier]
                if days_off <= _FAR and last_far - day[earlier] > 2 * _FAR:
                    far, last_far = far + 1, day[earlier]
                else:
                    strays += 1
                    if strays > _MOST_STRAYS:
                        return False
        for hits, reach in ((near, _NEAR), (far, _FAR)):
            by_chance = 2 * reach / _MONTH
            support = hits * np.log(_ON_TIME / by_chance)
            support += (far + strays - hits) * np.log((1 - _ON_TIME) / (1 - by_chance))
            if support > _CONVINCING:
                return True
    return False

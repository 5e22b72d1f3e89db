"""Roll jumps that a series with no contracts makes by habit, at one time of a month or quarter."""

import math
from typing import NamedTuple

import numpy as np

from settlewatch.compiled import compiled
from settlewatch.contracts import NO_CONTRACT
from settlewatch.series.panel import HISTORY, Codes, Flags, Floats, Indexes, Panel, Track
from settlewatch.series.runs import spans

# Days in a cycle, and how far from its time a roll may fall: on a date, or on a certain weekday.
_CALENDARS = ((30.44, 2.2), (30.44, 5.0), (91.3, 4.0))
_SHARES = (0.8, 0.6, 0.45, 0.33, 0.25, 0.18, 0.12)  # of a jump: the least that counts as another
_MOST_JUMPS = 22  # changes of a size that comes more often than this are ordinary
_ON_TIME = 0.7  # the share of a rolling series' jumps that are rolls
_CONVINCING = 3.0  # the log of the odds for a habit, against jumps at random times


class HabitualJumps(NamedTuple):
    """One flag for each entry that was asked about."""

    is_latest: Flags
    """Its own change is such a jump."""
    is_in_window: Flags
    """One of the changes of its window is."""


def find_habitual_jumps(panel: Panel, track: Track, entries: Indexes, window: int) -> HabitualJumps:
    """Each change is judged by up to 260 dates before it. `entries` are in rising order."""
    places = np.flatnonzero(panel.contract[track.row[entries]] == NO_CONTRACT)
    lasts = entries[places]
    oldest = np.maximum(track.offsets[track.series_of(lasts)], lasts - window + 2)
    # Windows overlap, and each change is judged once.
    changes = spans(np.maximum(oldest, np.append(0, lasts + 1)[:-1]), lasts + 1)
    firsts = np.maximum(track.offsets[track.series_of(changes)], changes - HISTORY)
    jumps = changes[_judge_each(track.day, track.change, firsts, changes)]
    found = HabitualJumps(*np.zeros((2, len(entries)), np.bool_))
    found.is_latest[places] = np.isin(lasts, jumps)
    found.is_in_window[places] = jumps.searchsorted(oldest) < jumps.searchsorted(lasts + 1)
    return found


@compiled
def _judge_each(day: Codes, change: Floats, firsts: Indexes, entries: Indexes) -> Flags:
    is_habit = np.zeros(len(entries), np.bool_)
    for at in range(len(entries)):
        is_habit[at] = is_habitual_jump(day, change, firsts[at], entries[at])
    return is_habit


@compiled
def is_habitual_jump(day: Codes, change: Floats, first: int, at: int) -> bool:
    """Did earlier changes of about this size come at this time of a cycle, and seldom else?"""
    ages = np.empty(_MOST_JUMPS, np.int64)
    for share in _SHARES:
        least, count = share * abs(change[at]), 0
        for earlier in range(at - 1, first, -1):
            if abs(change[earlier]) >= least > 0:
                if count == _MOST_JUMPS:
                    return False
                ages[count], count = day[at] - day[earlier], count + 1
        for period, reach in _CALENDARS:
            hits = last = 0
            for jump in range(count):
                cycle = int(ages[jump] / period + 0.5)
                # One wild week is no habit, so each cycle counts once.
                if cycle > last and abs(ages[jump] - cycle * period) <= reach:
                    hits, last = hits + 1, cycle
            by_chance = 2 * reach / period
            support = hits * math.log(_ON_TIME / by_chance)
            support += (count - hits) * math.log((1 - _ON_TIME) / (1 - by_chance))
            if hits > 1 and support > _CONVINCING:
                return True
    return False

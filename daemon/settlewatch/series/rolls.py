"""When a series will next change contract, going by what is known on the day."""

import numpy as np

from settlewatch.compiled import compiled
from settlewatch.contracts import NO_CONTRACT, WEEK_BASE
from settlewatch.series.panel import HISTORY, UNKNOWN_EXPIRY, Codes, Indexes, Panel, Track
from settlewatch.series.track import eve_of_delivery, row_of, weekday_number

_PATIENCE = 5
"""A roll that is this many weekdays overdue is no longer expected."""


def foresee_rolls(panel: Panel, track: Track, entries: Indexes, width: int) -> tuple[Codes, Codes]:
    """For each entry, the weekdays until its roll, and how many dates the next contract has.

    Those are counted back from the entry without a gap, up to `width`. A series rolls as long
    before its contract ends as it did last time or, failing that, after a known expiry. Where no
    roll is foreseen, both figures are zero.
    """
    waits, overlaps = np.zeros((2, len(entries)), np.int32)
    oldest = np.maximum(track.offsets[track.series_of(entries)], entries + 1 - HISTORY)
    _foresee(
        panel.day, panel.contract, panel.expiry, track.row, track.first_row, track.end_row,
        entries, oldest, width, waits, overlaps,
    )  # fmt: skip
    return waits, overlaps


@compiled
def _foresee(
    day: Codes,
    contract: Codes,
    expiry: Codes,
    row: Indexes,
    first_row: Indexes,
    end_row: Indexes,
    entries: Indexes,
    oldest: Indexes,
    width: int,
    waits: Codes,
    overlaps: Codes,
) -> None:
    for index, entry in enumerate(entries):
        waits[index] = _wait(day, contract, expiry, row[oldest[index] : entry + 1])
        if waits[index] and row[entry] + 1 < end_row[entry]:
            successor = contract[row[entry] + 1]
            for at in range(entry, entry - width, -1):
                if row_of(contract, successor, first_row[at], end_row[at]) < 0:
                    break
                overlaps[index] += 1


@compiled
def _wait(day: Codes, contract: Codes, expiry: Codes, rows: Indexes) -> int:
    now, at = rows[-1], len(rows) - 1
    # A later contract on an earlier date stood in for a missing settle, and was no roll.
    while at >= 0 and contract[rows[at]] >= contract[now]:
        at -= 1
    if at >= 0 and contract[rows[at]] != NO_CONTRACT:
        old = rows[at]
        if expiry[old] == UNKNOWN_EXPIRY or expiry[now] == UNKNOWN_EXPIRY:
            life = _delivery(contract[now]) - _delivery(contract[old])
        else:
            life = weekday_number(expiry[now]) - weekday_number(expiry[old])
        due = weekday_number(day[rows[at + 1]]) + life
    elif expiry[now] != UNKNOWN_EXPIRY:
        due = weekday_number(expiry[now]) + 1
    else:
        return 0
    wait = due - weekday_number(day[now])
    return max(1, wait) if wait > -_PATIENCE else 0


@compiled
def _delivery(contract: int) -> int:
    """About when a monthly, weekly or daily contract's delivery begins, as a weekday's number."""
    part = contract % 100
    days = 7 * (part - WEEK_BASE) if part > WEEK_BASE else part
    return weekday_number(eve_of_delivery(contract) + days)

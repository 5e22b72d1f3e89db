"""Which price each series follows on each date, and its changes with the rolls taken out."""

import numpy as np

from settlewatch.compiled import compiled
from settlewatch.contracts import NO_CONTRACT
from settlewatch.series.panel import (
    FRONT,
    UNKNOWN_EXPIRY,
    Codes,
    Flags,
    Floats,
    Indexes,
    Panel,
    Track,
)


def build_track(
    panel: Panel,
    market: Indexes | None = None,
    follows: Codes | None = None,
    roll_days: Codes | None = None,
) -> Track:
    """One series for each entry of `market`; by default the front contract of every market."""
    market = np.arange(len(panel.offsets) - 1) if market is None else market
    follows = np.full(len(market), FRONT, np.int32) if follows is None else follows
    roll_days = np.zeros(len(market), np.int32) if roll_days is None else roll_days
    # A row is followed by one front series and one named series at the most.
    found = np.empty((3, 2 * len(panel.day)), np.int64)
    offsets = np.zeros(len(market) + 1, np.int64)
    _follow(
        panel.offsets, panel.day, panel.contract, panel.expiry, market, follows, roll_days,
        found, offsets,
    )  # fmt: skip
    row, first_row, end_row = (column[: offsets[-1]] for column in found)
    change, filled = np.full(len(row), np.nan), np.zeros(len(row), np.bool_)
    sessions = np.ones(len(row), np.int32)
    _changes(
        panel.day, panel.contract, panel.settle, offsets, row, first_row, end_row,
        change, filled, sessions,
    )  # fmt: skip
    return Track(
        offsets, market, follows, panel.day[row], row, first_row, end_row, change, filled, sessions
    )


@compiled
def weekday_number(day: int) -> int:
    """Counts weekdays, so that a difference is a number of sessions. Day -3 was a Monday."""
    return (day + 3) // 7 * 5 + min((day + 3) % 7, 4)


@compiled
def row_of(contract: Codes, wanted: int, begin: int, end: int) -> int:
    """The row of one contract among a date's rows, or -1."""
    while begin < end and contract[begin] < wanted:
        begin += 1
    return begin if begin < end and contract[begin] == wanted else -1


@compiled
def step_rows(
    contract: Codes, wanted: int, begin: int, end: int, next_begin: int, next_end: int
) -> tuple[int, int]:
    """The two rows that give the change between two dates, or (-1, -1).

    They are those of the wanted contract, else of the earliest one that has both dates.
    """
    start = row_of(contract, wanted, begin, end)
    finish = row_of(contract, wanted, next_begin, next_end)
    if start >= 0 and finish >= 0:
        return start, finish
    while begin < end and next_begin < next_end:
        if contract[begin] == contract[next_begin]:
            return begin, next_begin
        if contract[begin] < contract[next_begin]:
            begin += 1
        else:
            next_begin += 1
    return -1, -1


@compiled
def eve_of_delivery(contract: int) -> int:
    """The day before the delivery month begins."""
    year, month = contract // 10_000, contract // 100 % 100
    # Counting years from March puts the leap day last.
    year, month = (year, month - 3) if month > 2 else (year - 1, month + 9)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719_469


@compiled
def _is_rolled(contract: int, expiry: int, day: int, roll_days: int) -> bool:
    if roll_days == 0 or contract == NO_CONTRACT:
        return False
    last_day = eve_of_delivery(contract) if expiry == UNKNOWN_EXPIRY else expiry
    return weekday_number(last_day) - weekday_number(day) < roll_days


@compiled
def _front_row(
    day: Codes, contract: Codes, expiry: Codes, begin: int, end: int, held: int, roll_days: int
) -> int:
    """The front contract's row on one date, or -1 where the one `held` so far misses the day."""
    # A price with no contract sorts first, but is used only where there is no other.
    row = begin + (contract[begin] == NO_CONTRACT and end - begin > 1)
    while row < end - 1 and _is_rolled(contract[row], expiry[row], day[row], roll_days):
        row += 1
    is_gap = (
        held >= 0
        and contract[row] > contract[held]
        and expiry[held] >= day[row]
        and not _is_rolled(contract[held], expiry[held], day[row], roll_days)
    )
    return -1 if is_gap else row


@compiled
def _follow(
    market_offsets: Indexes,
    day: Codes,
    contract: Codes,
    expiry: Codes,
    market: Indexes,
    follows: Codes,
    roll_days: Codes,
    found: Indexes,
    offsets: Indexes,
) -> None:
    count = 0
    for series in range(len(market)):
        begin, stop = market_offsets[market[series]], market_offsets[market[series] + 1]
        held = np.int64(-1)
        while begin < stop:
            end = begin + 1
            while end < stop and day[end] == day[begin]:
                end += 1
            is_same = held >= 0 and contract[begin] == contract[held]
            if is_same and roll_days[series] == 0 and contract[begin] != NO_CONTRACT:
                row = begin  # the usual day, for which a call would cost more than the work
            elif follows[series] == FRONT:
                row = _front_row(day, contract, expiry, begin, end, int(held), roll_days[series])
            else:
                row = row_of(contract, follows[series], begin, end)
            if row >= 0 and count < found.shape[1]:
                found[0, count], found[1, count], found[2, count] = row, begin, end
                held = np.int64(row)
                count += 1
            begin = end
        offsets[series + 1] = count


@compiled
def _changes(
    day: Codes,
    contract: Codes,
    settle: Floats,
    offsets: Indexes,
    row: Indexes,
    first_row: Indexes,
    end_row: Indexes,
    change: Floats,
    filled: Flags,
    sessions: Codes,
) -> None:
    for series in range(len(offsets) - 1):
        for at in range(offsets[series] + 1, offsets[series + 1]):
            start, finish = row[at - 1], row[at]
            sessions[at] = max(1, weekday_number(day[finish]) - weekday_number(day[start]))
            if contract[start] != contract[finish]:
                start, finish = step_rows(
                    contract, contract[finish],
                    first_row[at - 1], end_row[at - 1], first_row[at], end_row[at],
                )  # fmt: skip
            filled[at] = start < 0
            change[at] = 0.0 if start < 0 else settle[finish] - settle[start]

"""Roll-aware windows: `x = S p`, where `p` are stored settles and a roll is never a move."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from settlewatch.compiled import compiled, on_all_cores
from settlewatch.risk import Splice
from settlewatch.series.panel import Codes, Floats, Indexes, Panel, Track
from settlewatch.series.track import step_rows

Columns = NDArray[np.int16]


@dataclass(frozen=True)
class Windows:
    entries: Indexes
    """The track entry of each window's final date."""
    values: Floats
    """`x`, one window a row, oldest date first."""
    splice: Splice
    rows: Codes
    """The panel row of each column of `p`, by date and then contract, padded with -1."""
    positions: Columns
    """The place of each column's date in the window, from 0 for the oldest."""


def build_windows(panel: Panel, track: Track, entries: Indexes, width: int) -> Windows:
    """The windows that end at `entries`. Each must have `width - 1` earlier dates in its series."""
    count = len(entries)
    values = np.empty((count, width))
    starts, ends = np.empty((2, count, width - 1), np.int16)
    anchor, columns = np.empty((2, count), np.int16)
    rows = np.full((count, 2 * width - 1), -1, np.int32)
    positions = np.zeros(rows.shape, np.int16)

    def build(begin: int, end: int) -> None:
        part = slice(begin, end)
        _build(
            panel.contract, panel.settle, track.row, track.first_row, track.end_row, entries[part],
            values[part], starts[part], ends[part], anchor[part], columns[part], rows[part],
            positions[part],
        )  # fmt: skip

    on_all_cores(build, count, smallest_share=20_000)
    widest = int(columns.max()) if count else width
    splice = Splice(starts, ends, anchor, columns)
    return Windows(entries, values, splice, rows[:, :widest], positions[:, :widest])


@compiled
def _build(
    contract: Codes,
    settle: Floats,
    row: Indexes,
    first_row: Indexes,
    end_row: Indexes,
    entries: Indexes,
    values: Floats,
    starts: Columns,
    ends: Columns,
    anchor: Columns,
    columns: Columns,
    rows: Codes,
    positions: Columns,
) -> None:
    width = values.shape[1]
    # The prices by which the window reaches and leaves each date. It ends on the front price.
    arriving, leaving = np.full(width, -1), np.full(width, -1)
    for window in range(len(entries)):
        last = entries[window]
        front = contract[row[last]]
        leaving[width - 1] = row[last]
        for step in range(width - 1):
            at = last - width + 1 + step
            if contract[row[at]] == front and contract[row[at + 1]] == front:
                leaving[step], arriving[step + 1] = row[at], row[at + 1]
            else:
                leaving[step], arriving[step + 1] = step_rows(
                    contract, front, first_row[at], end_row[at], first_row[at + 1], end_row[at + 1]
                )

        # An offset, not a running sum of changes, keeps an unspliced window exact.
        offset = 0.0
        values[window, width - 1] = settle[row[last]]
        for step in range(width - 2, -1, -1):
            if leaving[step] < 0:
                values[window, step] = values[window, step + 1]
                continue
            if arriving[step + 1] != leaving[step + 1]:
                offset = values[window, step + 1] - settle[arriving[step + 1]]
            values[window, step] = settle[leaving[step]] + offset

        count = 0
        for date in range(width):
            low, high = min(arriving[date], leaving[date]), max(arriving[date], leaving[date])
            if 0 <= low < high:
                rows[window, count], positions[window, count] = low, date
                count += 1
            if high >= 0:
                rows[window, count], positions[window, count] = high, date
                count += 1
            if date > 0:
                ends[window, date - 1] = _column(arriving[date], high, count)
            if date < width - 1:
                starts[window, date] = _column(leaving[date], high, count)
            else:
                anchor[window] = _column(leaving[date], high, count)
        columns[window] = count


@compiled
def _column(row: int, newest_row: int, count: int) -> int:
    """The column of a row that is one of the last two added."""
    if row < 0:
        return -1
    return count - 1 if row == newest_row else count - 2

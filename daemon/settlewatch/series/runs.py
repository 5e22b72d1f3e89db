"""Runs of rows that are laid end to end in one array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def offsets_of(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """Where each of several runs begins when they are laid end to end, and where the last ends."""
    return np.concatenate(([0], np.cumsum(lengths))).astype(np.int64)


def spans(begins: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.int64]:
    """`range(begin, end)` for each pair, laid end to end."""
    offsets = offsets_of(ends - begins)
    return np.repeat(begins - offsets[:-1], ends - begins) + np.arange(offsets[-1])


def first_on_or_after(
    offsets: NDArray[np.int64], days: NDArray[np.integer], runs: NDArray[np.int64], wanted: Any
) -> NDArray[np.int64]:
    """A binary search in each of some runs of ascending days, all at once."""
    low, high = offsets[runs], offsets[runs + 1]
    while (is_open := low < high).any():
        middle = (low + high) // 2
        is_before = is_open & (days.take(middle, mode="clip") < wanted)
        low, high = np.where(is_before, middle + 1, low), np.where(is_before, high, middle)
    return low


def same_as_previous(*columns: Any) -> NDArray[np.bool_]:
    """For each row, whether every column equals that of the row before."""
    same = np.zeros(len(columns[0]), np.bool_)
    same[1:] = np.logical_and.reduce([column[1:] == column[:-1] for column in columns])
    return same


def ends_run(*columns: Any) -> NDArray[np.bool_]:
    """For each row, whether the next differs in some column."""
    return ~np.roll(same_as_previous(*columns), -1)


def first_of_each(*columns: Any) -> NDArray[np.intp]:
    """Where each run of equal rows begins."""
    return np.flatnonzero(~same_as_previous(*columns))

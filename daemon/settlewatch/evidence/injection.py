"""Where an error can be put into a history, and how to keep errors from meeting each other."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from settlewatch.evidence.moves import LOOKBACK
from settlewatch.series.panel import Floats, Indexes, Panel, Track
from settlewatch.series.runs import first_of_each, spans

PLACES = ("neighbour", "no-neighbour", "other-leg", "both-legs")


@dataclass(frozen=True)
class Sites:
    """An error at `entry[i]` changes the rows `begin[i]:end[i]`."""

    entry: Indexes
    begin: Indexes
    end: Indexes

    def __getitem__(self, index: Indexes) -> "Sites":
        return Sites(self.entry[index], self.begin[index], self.end[index])


def date_numbers(panel: Panel) -> Indexes:
    """For each row, a count of dates that leaves a gap between markets."""
    step = np.diff(panel.day, prepend=0).astype(np.bool_).astype(np.int64)
    step[panel.offsets[:-1][np.diff(panel.offsets) > 0]] = 2
    return np.cumsum(step)


def sites_by_place(panel: Panel, track: Track, entries: Indexes) -> dict[str, Sites]:
    """A neighbour exists where the series' contract and the next to it both have a daily move."""
    key = (date_numbers(panel) << 32) + panel.contract
    has_move = key[np.searchsorted(key, key - (1 << 32))] == key - (1 << 32)
    row, begin, end = track.row[entries], track.first_row[entries], track.end_row[entries]
    later, earlier = np.minimum(row + 1, end - 1), np.maximum(row - 1, begin)
    mate = np.where((later > row) & has_move[later], later, earlier)
    paired = (mate != row) & has_move[mate] & has_move[row]
    followed = Sites(entries, row, row + 1)
    together, alone = np.flatnonzero(paired), np.flatnonzero(~paired)
    other, whole = Sites(entries, mate, mate + 1), Sites(entries, begin, end)
    found = followed[together], followed[alone], other[together], whole[together]
    return dict(zip(PLACES, found, strict=True))


def spoiled_panels(
    panel: Panel, sites: Sites, factor: Floats, shift: Floats, window: int
) -> Iterator[tuple[Indexes, Panel]]:
    """Groups of sites too far apart to affect each other, and the panel with their errors in it.

    The panel is one copy, put right again when the next group is asked for.
    """
    block = date_numbers(panel)[sites.begin] // (max(LOOKBACK, window) + 2)
    order = np.argsort(block, kind="stable")
    starts = first_of_each(block[order])
    rank = np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))
    turn = 2 * rank + block[order] % 2
    spoiled = replace(panel, settle=panel.settle.copy())
    for value in np.unique(turn):
        group = order[turn == value]
        rows = spans(sites.begin[group], sites.end[group])
        site = np.repeat(group, sites.end[group] - sites.begin[group])
        spoiled.settle[rows] = panel.settle[rows] * factor[site] + shift[site]
        yield group, spoiled
        spoiled.settle[rows] = panel.settle[rows]

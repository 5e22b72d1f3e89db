"""The first stage: all that can be said of a market without looking at any other."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from settlewatch.compiled import on_all_cores
from settlewatch.days import FIRST_DAY, LAST_DAY
from settlewatch.evidence.curves import Curves
from settlewatch.evidence.doubts import NONE, Doubts
from settlewatch.evidence.gross import Recent, find_gross_faults
from settlewatch.evidence.moves import OwnMoves, find_starts, scratch_for
from settlewatch.evidence.second_values import SecondValues, find_second_values
from settlewatch.evidence.spreads import Spreads, read_markets
from settlewatch.evidence.summaries import DATES, DAYS, Summaries
from settlewatch.series.panel import Codes, Flags, Floats, Indexes, Panel, Track
from settlewatch.series.runs import first_on_or_after, offsets_of, spans


@dataclass(frozen=True)
class Examined:
    """A batch of markets, ready to be weighed against their witnesses."""

    summaries: Summaries
    usual: Floats
    """Each market's usual move on the dates of its window, and on the date before them."""
    curves: Curves
    second_values: SecondValues
    gross: Doubts


def examine(
    panel: Panel, track: Track, ids: Indexes, window: int, until: int = LAST_DAY
) -> Examined:
    """Read each market's last `DATES` dates up to `until`, to judge the last `window` of them.

    `ids` names the panel's markets, and `track` has the series that are watched.
    """
    width = min(window + 1, DATES)
    own, spreads, breaks = _read(panel, until, width)
    first_rows, window_rows, end_rows = own.starts[:, [0, DATES - width + 1, DATES]].T
    series, rows = np.arange(len(track.market)), cast(Codes, track.row)
    entries = (
        first_on_or_after(track.offsets, rows, series, bounds[track.market])
        for bounds in (first_rows, window_rows, end_rows)
    )
    recent = Recent(panel, track, ids, own.starts, own.usual, *entries)
    is_watched = np.zeros(len(panel.day), np.bool_)
    is_watched[track.row[spans(recent.window_entry, recent.end_entry)]] = True
    curves = _curves(panel, own, spreads, is_watched)
    return Examined(
        _summaries(panel, ids, own), own.usual, curves,
        find_second_values(recent, curves), find_gross_faults(recent, breaks),
    )  # fmt: skip


def summarise(panel: Panel, ids: Indexes, until: int = LAST_DAY) -> Summaries:
    """The summaries alone, for markets that are only witnesses, or to choose witnesses from."""
    return _summaries(panel, ids, _read(panel, until, 1, with_spreads=False)[0])


def _read(
    panel: Panel, until: int, width: int, *, with_spreads: bool = True
) -> tuple[OwnMoves, Spreads, Codes]:
    count, begins = len(panel.offsets) - 1, panel.offsets[:-1]
    ends = panel.first_rows(np.arange(count), np.full(count, until + 1))
    own = OwnMoves(
        np.empty((count, DATES + 1), np.int64),
        np.full((count, DATES), np.nan, np.float32),
        np.full((count, DATES), 30_000, np.int16),
        np.full((count, DAYS), np.nan, np.float32),
        np.full((count, width), np.nan),
        np.full(count, np.nan),
        np.full(count, np.nan),
    )
    find_starts(panel.day, begins, ends, own.starts)
    offsets = offsets_of((ends - own.starts[:, DATES - width]) * with_spreads)
    items = offsets[-1]
    spreads = Spreads(
        before=np.full(items, NONE), step=np.full(items, np.nan), share=np.zeros(items),
        loading=np.ones(items), neighbour=np.full((items, 2), NONE), slope=np.zeros((items, 2)),
        gap=np.full(items, np.nan), slow_noise=np.full(items, np.nan),
        fast_noise=np.full(items, np.nan),
    )  # fmt: skip
    breaks = np.zeros(len(panel.day), np.int32)
    longest = int((ends - own.starts[:, 0]).max(initial=0))

    def read_share(begin: int, end: int) -> None:
        read_markets(
            panel.day, panel.contract, panel.settle, begin, end, own, scratch_for(longest), breaks,
            offsets, spreads,
        )  # fmt: skip

    on_all_cores(read_share, count, smallest_share=500)
    return own, spreads, breaks


def _summaries(panel: Panel, ids: Indexes, own: OwnMoves) -> Summaries:
    has_prices = own.starts[:, 0] < own.starts[:, -1]
    last_day = np.full(len(ids), FIRST_DAY, np.int32)
    last_day[has_prices] = panel.day[own.starts[has_prices, -1] - 1]
    year_move, tick = (np.array([own.year_move, own.tick]) / own.usual[:, -1]).astype(np.float32)
    return Summaries(np.array(ids), last_day, own.move, own.days_back, own.path, year_move, tick)


def _curves(panel: Panel, own: OwnMoves, spreads: Spreads, is_watched: Flags) -> Curves:
    starts = own.starts[:, DATES - own.usual.shape[1] :]
    rows = spans(starts[:, 0], starts[:, -1])
    lengths = np.diff(starts).ravel()
    return Curves(
        rows, np.repeat(np.arange(len(lengths)), lengths), panel.contract[rows],
        panel.settle[rows], panel.source[rows], panel.checked[rows], panel.verified[rows],
        panel.seconded[rows], is_watched[rows], *spreads,
    )  # fmt: skip

"""Run every rule over stretches of many series."""

import numpy as np
from numpy.typing import ArrayLike

from settlewatch.compiled import compiled, on_all_cores
from settlewatch.evidence.breaks import find_breaks
from settlewatch.evidence.disputes import Disputes, find_disputes
from settlewatch.evidence.findings import Notes, Prices, Stretch
from settlewatch.evidence.gaps import find_gaps
from settlewatch.evidence.moves import (
    LOOKBACK,
    MOVE,
    Moves,
    fit_moves,
    read_moves,
    usual_move,
)
from settlewatch.evidence.records import FINDING, FLOOR, Candidates, Findings, strongest
from settlewatch.evidence.repeats import find_repeats
from settlewatch.evidence.surprise import find_surprises
from settlewatch.series.panel import FRONT, Flags, Indexes, Panel, Track


def find_candidates(
    panel: Panel,
    track: Track,
    window: ArrayLike,
    verified: Flags | None = None,
    floor: float = FLOOR,
) -> Candidates:
    """The prices within each series' last `window` dates that may be suspect, one record each.

    `window` is one number, or one for each series. `verified` marks the panel rows that an analyst
    has confirmed or corrected. Scores below `floor` are dropped, except those of repeated prices,
    which `select` needs to judge their feed.
    """
    series = np.arange(len(track.market))
    width = np.broadcast_to(window, series.shape)
    ends = track.offsets[1:]
    begins = np.maximum(track.offsets[:-1], ends - width)
    findings = scan(panel, track, series, begins, ends, width, verified, floor)
    return strongest(findings, findings["entry"] >= begins[findings["series"]])


def scan(
    panel: Panel,
    track: Track,
    series: Indexes,
    begins: Indexes,
    ends: Indexes,
    window: ArrayLike,
    verified: Flags | None = None,
    floor: float = FLOOR,
) -> Findings:
    """All findings about the entries `begins[i]:ends[i]` of each series `series[i]`."""
    verified = np.zeros(len(panel.day), np.bool_) if verified is None else verified
    prices = Prices(
        panel.day, panel.contract, panel.settle, panel.expiry, verified,
        track.row, track.first_row, track.end_row, track.sessions,
    )  # fmt: skip
    stretches = np.column_stack((
        track.offsets[series], begins, ends, track.offsets[series + 1],
        panel.offsets[track.market[series] + 1], np.broadcast_to(window, series.shape),
        track.follows[series] == FRONT,
    )).astype(np.int64)[begins < ends]  # fmt: skip
    shares: dict[int, Findings] = {}

    def scan_share(begin: int, end: int) -> None:
        shares[begin] = _scan_with_room(prices, stretches[begin:end], panel.disputes, float(floor))

    on_all_cores(scan_share, len(stretches), smallest_share=1_000)
    # As raw bytes, records are joined many times faster than field by field.
    raw = [shares[begin].view(f"V{FINDING.itemsize}") for begin in sorted(shares)]
    findings = np.concatenate(raw).view(FINDING)
    findings["series"] = track.series_of(findings["entry"])
    return findings


def _scan_with_room(
    prices: Prices, stretches: Indexes, disputes: Disputes, floor: float
) -> Findings:
    lengths = stretches[:, 2] - stretches[:, 1]
    moves = np.empty(LOOKBACK + lengths.max(initial=0) + 1, MOVE)
    room = int(lengths.sum()) // 4 + 16
    while True:
        notes = Notes(np.empty(room + 1, FINDING), np.zeros(1, np.int64))
        _scan(prices, stretches, disputes, floor, moves, notes)
        if notes.total[0] <= room:
            return notes.findings[: notes.total[0]]
        room = int(notes.total[0])


@compiled
def _scan(
    prices: Prices, stretches: Indexes, disputes: Disputes, floor: float, moves: Moves, notes: Notes
) -> None:
    for job in stretches:
        stretch = Stretch(job[0], job[1], job[2], job[3], job[4], job[5], job[6] != 0)
        noted = notes.total[0]
        read_moves(prices, stretch, moves)
        fit_moves(moves, stretch.end - stretch.begin)
        find_breaks(prices, stretch, notes)
        find_surprises(prices, stretch, moves, floor, notes)
        find_repeats(prices, stretch, moves, notes)
        find_gaps(prices, stretch, notes)
        find_disputes(prices, stretch, moves, disputes, floor, notes)
        for finding in notes.findings[noted : notes.total[0]]:
            finding["usual_move"] = usual_move(moves, stretch, finding["entry"])

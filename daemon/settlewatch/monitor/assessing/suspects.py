"""Screen the newest window of each series, and place the band that decides what is flagged."""

import numpy as np
from sqlalchemy import Connection

from settlewatch.games import Band
from settlewatch.monitor.pricing.keys import same_as_previous
from settlewatch.monitor.pricing.layout import Layout, read_layout
from settlewatch.monitor.standing.board import Board
from settlewatch.planning.screening.calibration import calibrate
from settlewatch.planning.screening.candidates import find_candidates
from settlewatch.planning.screening.impact import impact
from settlewatch.planning.screening.records import CANDIDATE
from settlewatch.series.figures import has_window
from settlewatch.series.panel import HISTORY, Indexes
from settlewatch.series.windows import build_windows
from settlewatch.settings.schema import Method
from settlewatch.store import markets

_SAMPLED_MARKETS = 100
_SAMPLED_DAYS = 2 * HISTORY * 7 // 5  # the dates that are scored, and the history behind them


def screen_latest(layout: Layout, touched: Indexes, method: Method) -> dict[int, bytes]:
    """The CANDIDATE records of each series that has any, by its place in `touched`."""
    panel, track, width = layout.panel, layout.track, method.model.window
    found = find_candidates(panel, track, width, layout.verified)
    found = found[np.isin(found["series"], touched)]
    lasts = track.offsets[1:][np.unique(found["series"])] - 1
    windows = build_windows(panel, track, lasts[has_window(track, lasts, width)], width)
    found["impact"] = impact(found, panel, track, windows, method.model)

    begins = np.flatnonzero(~same_as_previous(found["series"]))
    places = touched.searchsorted(found["series"][begins]).tolist()
    data, edges = found.tobytes(), (np.append(begins, len(found)) * CANDIDATE.itemsize).tolist()
    return {place: data[edges[at] : edges[at + 1]] for at, place in enumerate(places)}


def place_band(connection: Connection, board: Board) -> Band:
    """From the recent history of an even sample of the live markets."""
    ids = np.unique(board.figures["market_id"][board.is_live]).astype(np.int64)
    sample = markets.markets_by_id(connection, ids[:: max(1, len(ids) // _SAMPLED_MARKETS)])
    since = int(np.max(board.newest_day)) - _SAMPLED_DAYS
    layout = read_layout(connection, board.settings, sample, since)
    return calibrate(layout.panel, layout.track, board.settings.plan.flag_rate)

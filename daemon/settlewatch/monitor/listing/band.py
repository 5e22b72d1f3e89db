"""Place the band of scores that decides which candidates are flagged."""

import numpy as np
from sqlalchemy import Connection

from settlewatch.games import Band
from settlewatch.monitor.pricing.layout import read_layout
from settlewatch.monitor.standing.board import Board
from settlewatch.planning.screening.calibration import calibrate
from settlewatch.series.panel import HISTORY
from settlewatch.store import markets

_SAMPLED_MARKETS = 100
_SAMPLED_DAYS = 2 * HISTORY * 7 // 5  # the dates that are scored, and the history behind them


def place_band(connection: Connection, board: Board) -> Band:
    """From the recent history of an even sample of the live markets."""
    ids = np.unique(board.figures["market_id"][board.is_live]).astype(np.int64)
    sample = markets.markets_by_id(connection, ids[:: max(1, len(ids) // _SAMPLED_MARKETS)])
    since = int(np.max(board.newest_day)) - _SAMPLED_DAYS
    layout = read_layout(connection, board.settings, sample, since)
    return calibrate(layout.panel, layout.track, board.settings.plan.flag_rate)

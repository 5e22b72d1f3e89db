"""The state of the whole desk, as an analyst needs it in the morning."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from settlewatch.monitor.desk import Desk
from settlewatch.monitor.listing.daylist import DayList, residual_once_done, stored_list
from settlewatch.monitor.standing.alerts import over_limit
from settlewatch.monitor.standing.board import Board
from settlewatch.monitor.standing.boards import read_board
from settlewatch.monitor.standing.pipeline import Pipeline, read_pipeline
from settlewatch.store import markets

_SPIKES_NAMED = 3


@dataclass(frozen=True)
class Overview:
    board: Board
    pipeline: Pipeline
    day_list: DayList | None
    once_done: float | None
    is_catching_up: bool
    """Prices have arrived that the figures do not allow for yet."""

    @property
    def statuses(self) -> Counter[str]:
        return self.board.count_statuses()

    @property
    def open_items(self) -> int:
        return len(self.day_list.open_items) if self.day_list else 0

    @property
    def spike_count(self) -> int:
        return int(self.board.spike_active.sum())

    @property
    def largest_spikes(self) -> list[tuple[str, float]]:
        """Each series' name, and its worst case as a multiple of the usual."""
        places, ratios = np.flatnonzero(self.board.spike_active), self.board.spike_ratio
        largest = places[np.argsort(-ratios[places], kind="stable")[:_SPIKES_NAMED]]
        return [(self.board.names[at], float(ratios[at])) for at in largest]

    @property
    def over_limit(self) -> set[int | None]:
        return over_limit(self.board)


def read_overview(desk: Desk) -> Overview:
    with desk.store.read() as connection:
        board = read_board(desk, connection)
        pipeline = read_pipeline(desk, connection, board)
        day_list = stored_list(desk, connection, overflow=False)
        is_catching_up = markets.any_pending(connection)
    return Overview(board, pipeline, day_list, residual_once_done(desk), is_catching_up)

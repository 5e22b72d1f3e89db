"""Search, filter and sort the watched series."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from settlewatch.monitor.standing.board import RETIRED, STATUSES, Board
from settlewatch.series.panel import Flags, Indexes

Order = Literal["name", "date", "status", "exposure", "residual", "spike"]

FILTERS = (*STATUSES, RETIRED, "spiking", "over-limit", "left-out")


def find_places(board: Board, text: str, only: str, order: Order, descending: bool) -> Indexes:
    """Places on the board. Unknown figures come last in either direction."""
    places = np.flatnonzero(_is_among(board, only))
    if wanted := text.strip().casefold():
        places = places[np.strings.find(board.roster.folded_names[places], wanted) >= 0]
    keys = _sort_keys(board, order)[places]
    return places[np.argsort(-keys if descending else keys, kind="stable")]


def filter_counts(board: Board) -> dict[str, int]:
    return {name: int(np.count_nonzero(_is_among(board, name))) for name in ("", *FILTERS)}


def _is_among(board: Board, only: str) -> Flags:
    match only:
        case "":
            return board.is_watched
        case "spiking":
            return board.spike_active
        case "over-limit":
            return board.is_over_limit
        case "left-out":
            return board.is_watched & ~board.is_counted
    return board.has_status(only)


def _sort_keys(board: Board, order: Order) -> NDArray[Any]:
    match order:
        case "name":
            return board.roster.alphabetical_rank
        case "date":
            return board.figures["day"]
        case "status":
            return board.status_codes
        case "spike":
            return board.spike_ratio
    return board.exposure if order == "exposure" else board.residual_exposure

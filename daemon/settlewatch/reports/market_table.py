"""Search, filter and sort the watched series."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from settlewatch.portfolio.watchlist import RETIRED, STATUSES, Watchlist
from settlewatch.series.panel import Flags, Indexes

Order = Literal["name", "date", "status", "exposure", "residual", "spike"]

FILTERS = (*STATUSES, RETIRED, "spiking", "over-limit", "left-out")


def find_places(
    watchlist: Watchlist, text: str, only: str, order: Order, descending: bool
) -> Indexes:
    """Return the watchlist's rows that match, in order.

    In either direction, unknown figures come last, after the old figures of stopped markets.
    """
    places = np.flatnonzero(_is_among(watchlist, only) & _is_named(watchlist, text))
    keys = _sort_keys(watchlist, order)[places]
    ranked = places[np.argsort(-keys if descending else keys, kind="stable")]
    if order in ("name", "date", "status"):
        return ranked
    is_current = watchlist.is_live[ranked] & ~np.isnan(_sort_keys(watchlist, order)[ranked])
    return np.concatenate((ranked[is_current], ranked[~is_current]))


def filter_counts(watchlist: Watchlist, text: str) -> dict[str, int]:
    """Count the series that each filter would show for this search."""
    is_named = _is_named(watchlist, text)
    return {
        name: int(np.count_nonzero(_is_among(watchlist, name) & is_named))
        for name in ("", *FILTERS)
    }


def _is_named(watchlist: Watchlist, text: str) -> Flags | bool:
    wanted = text.strip().casefold()
    return not wanted or np.strings.find(watchlist.series_names.folded_names, wanted) >= 0


def _is_among(watchlist: Watchlist, only: str) -> Flags:
    match only:
        case "":
            return watchlist.is_watched
        case "spiking":
            return watchlist.spike_active
        case "over-limit":
            return watchlist.is_over_limit
        case "left-out":
            return watchlist.is_watched & ~watchlist.is_counted
    return watchlist.has_status(only)


def _sort_keys(watchlist: Watchlist, order: Order) -> NDArray[Any]:
    match order:
        case "name":
            return watchlist.series_names.alphabetical_rank
        case "date":
            return watchlist.figures.day
        case "status":
            return watchlist.status_codes
        case "spike":
            return watchlist.spike_ratio
    return watchlist.exposure if order == "exposure" else watchlist.residual_exposure

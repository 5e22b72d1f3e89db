"""Find the positions that cannot be marked, because the day's settle has not come."""

import numpy as np

from settlewatch.contracts import NO_CONTRACT
from settlewatch.evidence.doubts import CERTAIN, Doubts, Fault
from settlewatch.portfolio.watchlist import Watchlist


def unpriced_holdings(watchlist: Watchlist) -> Doubts:
    """A doubt for each held contract that lacks a price which others have.

    The others are the market's other contracts or, once its settle is overdue, other markets.
    """
    if watchlist.holdings.is_equal_risk:
        return Doubts.of(0)
    figures = watchlist.figures
    is_overdue = watchlist.has_status("stale", "stopped") & (figures.day == figures.last_day)
    wanted = np.where(is_overdue, watchlist.newest_day, figures.last_day)
    behind = np.flatnonzero(watchlist.is_watched & watchlist.is_held & (figures.day < wanted))
    places, contracts = np.array(_never_priced(watchlist), np.int64).reshape(-1, 2).T
    unknown = np.full(len(places), np.nan)
    places = np.append(behind, places)
    return Doubts.of(
        len(places),
        market=figures.market_id[places],
        day=wanted[places],
        contract=np.append(figures.contract[behind], contracts),
        kind=Fault.MISSING,
        chance_wrong=1,
        score=CERTAIN,
        usual_move=figures.mean_move[places],
        figure=np.append(figures.settle[behind], unknown),
        source=figures.source_id[places],
    )


def _never_priced(watchlist: Watchlist) -> list[tuple[int, int]]:
    """Each held contract that has no series, with the place of a live series of its market."""
    found = []
    for key, held in watchlist.holdings.followed.items():
        places = watchlist.series_names.places.get(key, [])
        if live := [at for at in places if watchlist.is_live[at]]:
            absent = held - {NO_CONTRACT, *(watchlist.follows[at] for at in places)}
            found += [(live[0], contract) for contract in sorted(absent)]
    return found

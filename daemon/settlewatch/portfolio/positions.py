"""How a market's position is shared among its series."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from settlewatch.columns import Flags, Floats
from settlewatch.portfolio.holdings import Holdings


class SeriesPositions(NamedTuple):
    lots: Floats
    """Without their sign; NaN where no position is given."""
    value_per_point: Floats
    """NaN where the position, the point value or the exchange rate is missing."""


def series_positions(
    holdings: Holdings, keys: Sequence[str], follows: Sequence[int], is_current: Flags
) -> SeriesPositions:
    """For all of some markets' series. `is_current` marks those with their market's last date."""
    places = defaultdict(list)
    for at, key in enumerate(keys):
        if key in holdings.positions:
            places[key].append(at)
    lots, point_money, current = [np.nan] * len(keys), [np.nan] * len(keys), is_current.tolist()
    for key, own in places.items():
        nearest = min((not current[at], follows[at]) for at in own)[1]
        shares = holdings.positions_of(key, [follows[at] for at in own], nearest)
        for at, share in zip(own, shares, strict=True):
            lots[at], point_money[at] = share, holdings.point_money(key)
    return SeriesPositions(np.array(lots, float), np.multiply(lots, point_money))

"""The names of a board's series. They outlast its figures, so all derived from them is kept."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from settlewatch.contracts import series_name
from settlewatch.portfolio.holdings import Holdings
from settlewatch.series.panel import FRONT, Floats, Indexes
from settlewatch.settings.schema import Settings


class SeriesNames:
    def __init__(self, settings: Settings, markets: Sequence[str], follows: Floats) -> None:
        self._settings = settings
        self.markets = markets
        self.follows: list[int] = follows.astype(np.int64).tolist()
        self._valued: tuple[Holdings, Floats] | None = None

    @cached_property
    def names(self) -> list[str]:
        return list(map(series_name, self.markets, self.follows))

    @cached_property
    def keys(self) -> list[str]:
        return [market.casefold() for market in self.markets]

    @cached_property
    def folded_names(self) -> NDArray[Any]:
        return np.array([name.casefold() for name in self.names], np.str_)

    @cached_property
    def alphabetical_rank(self) -> Indexes:
        return np.argsort(np.argsort(self.folded_names))

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """By the case-folded name of a market, or of one of its contracts' series."""
        places: dict[str, list[int]] = {}
        for at, (key, follows) in enumerate(zip(self.keys, self.follows, strict=True)):
            places.setdefault(key, []).append(at)
            if follows not in (FRONT, 0):
                places[self.names[at].casefold()] = [at]
        return places

    @cached_property
    def named_rows(self) -> list[tuple[int, str]]:
        """The place and key of each series whose market has settings of its own."""
        named = self._settings.named_markets
        return [(at, key) for at, key in enumerate(self.keys) if key in named] if named else []

    def value_per_point(self, holdings: Holdings) -> Floats:
        valued = self._valued
        if valued is None or valued[0] is not holdings:
            values = list(map(holdings.value_per_point, self.keys, self.follows))
            valued = self._valued = holdings, np.array(values, float)
        return valued[1]

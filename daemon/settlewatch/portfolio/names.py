"""The names of the watched series, and the lookups that stay valid while only figures change."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from settlewatch.columns import Flags
from settlewatch.contracts import series_name
from settlewatch.portfolio.holdings import Holdings
from settlewatch.portfolio.positions import SeriesPositions, series_positions
from settlewatch.series.panel import FRONT, Indexes
from settlewatch.settings.schema import Settings


class SeriesNames:
    def __init__(self, settings: Settings, markets: Sequence[str], follows: Indexes) -> None:
        self._settings = settings
        self.markets = markets
        self.follows: list[int] = follows.tolist()
        self._shared: tuple[Holdings, bytes, SeriesPositions] | None = None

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

    def positions(self, holdings: Holdings, is_current: Flags) -> SeriesPositions:
        shared, current = self._shared, is_current.tobytes()
        if shared is None or shared[0] is not holdings or shared[1] != current:
            found = series_positions(holdings, self.keys, self.follows, is_current)
            shared = self._shared = holdings, current, found
        return shared[2]

"""The prices in force with their states, as other systems take them."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TypedDict

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Indexes
from settlewatch.context import Context
from settlewatch.contracts import contract_label
from settlewatch.days import FIRST_DAY, LAST_DAY, to_date, to_day
from settlewatch.errors import InvalidInput
from settlewatch.prices.in_force import Prices, prices_in_force, source_names
from settlewatch.prices.lookup import find_market
from settlewatch.reports.off_scale import DAYS_AFTER, DAYS_BEFORE, Settles
from settlewatch.reports.price_states import SuspectFinder
from settlewatch.series.runs import ends_run
from settlewatch.settings.schema import Settings
from settlewatch.snapshots.settings import settings_as_of
from settlewatch.store.review import KnownMarket, known_markets

STATES = SUSPECT, VERIFIED, PRELIMINARY, UNVERIFIED = (
    "suspect", "verified", "preliminary", "unverified",
)  # fmt: skip
"""A price has the first of these that applies."""

_PRICES_AT_ONCE = 500_000
_USUAL_CONTRACTS = 12
_LOOKS_BACK = (4, 40, 400, LAST_DAY - FIRST_DAY)


class PriceRow(TypedDict):
    """One price in force."""

    market: str
    contract: str | None
    date: dt.date
    settle: float
    source: str
    verified: bool
    state: str


def price_rows(
    context: Context,
    name: str | None = None,
    first: dt.date | None = None,
    last: dt.date | None = None,
    *,
    newest_only: bool = False,
    as_of: dt.datetime | None = None,
) -> Iterator[PriceRow]:
    """Yield the prices in force by market, date and contract, or just each market's newest date.

    With `as_of` they and their states are as they were at that moment.
    """
    since, until = to_day(first) if first else FIRST_DAY, to_day(last) if last else LAST_DAY
    with context.store.read() as connection:
        reader = _Reader(connection, settings_as_of(context, connection, as_of), as_of)
        chosen = reader.markets(name)
        newest = max((market.last_day or until for market in chosen), default=until)
        for batch in _in_batches(chosen, 0 if newest_only else max(0, min(until, newest) - since)):
            from_days = reader.newest_days(batch) if newest_only else {m.id: since for m in batch}
            yield from reader.rows(batch, from_days, until)


def date_range(
    on: dt.date | None, first: dt.date | None, last: dt.date | None
) -> tuple[dt.date | None, dt.date | None]:
    """Return the first and last date that a user means by one date, or by a range."""
    if on and (first or last):
        raise InvalidInput("give one date or a range of dates, not both")
    if first and last and first > last:
        raise InvalidInput(f"the range ends on {last}, before it begins on {first}")
    return on or first, on or last


@dataclass(frozen=True)
class _Reader:
    connection: Connection
    settings: Settings
    as_of: dt.datetime | None

    def markets(self, name: str | None) -> list[KnownMarket]:
        """A market whose only delivery has since been rejected did have prices before."""
        if name is not None and (self.as_of is None or not self._named(name)):
            find_market(self.connection, name)
        return known_markets(self.connection) if name is None else self._named(name)

    def newest_days(self, markets: Sequence[KnownMarket]) -> dict[int, int]:
        if self.as_of is None:
            return {m.id: m.last_day for m in markets if m.last_day is not None}
        latest, found = to_day(self.as_of.date()) + 1, dict[int, int]()
        ends = {m.id: latest if m.last_day is None else min(latest, m.last_day) for m in markets}
        for days in _LOOKS_BACK:
            wanted = {m: max(FIRST_DAY, end - days) for m, end in ends.items() if m not in found}
            if wanted:
                prices = self._in_force(wanted, latest)
                newest = prices[ends_run(prices.market)]
                found.update(zip(newest.market.tolist(), newest.day.tolist(), strict=True))
        return found

    def rows(
        self, markets: Sequence[KnownMarket], from_days: dict[int, int], until: int
    ) -> Iterator[PriceRow]:
        prices, states = self._with_states(from_days, until)
        names, sources = {m.id: m.name for m in markets}, source_names(self.connection)
        label, date_of = cache(contract_label), cache(to_date)
        columns = prices.market, prices.contract, prices.day, prices.settle, prices.source, states
        for market, contract, day, settle, source, state in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            yield {
                "market": names[market],
                "contract": label(contract),
                "date": date_of(day),
                "settle": settle,
                "source": sources[source],
                "verified": STATES[state] == VERIFIED,
                "state": STATES[state],
            }

    def _with_states(self, from_days: dict[int, int], until: int) -> tuple[Prices, Indexes]:
        """Nearby dates are read too, so that a state does not depend on the range asked for."""
        earlier = {market: day - DAYS_BEFORE for market, day in from_days.items()}
        prices = self._in_force(earlier, until + DAYS_AFTER)
        finder = SuspectFinder(self.connection, self.settings, self.as_of)
        is_suspect = finder.suspects(Settles.of(prices))
        states = np.select([is_suspect, prices.verified, ~prices.final], [0, 1, 2], 3)
        first_days = np.zeros(max(from_days, default=0) + 1, np.int64)
        first_days[list(from_days)] = list(from_days.values())
        is_wanted = (prices.day >= first_days[prices.market]) & (prices.day <= until)
        return prices[is_wanted], states[is_wanted]

    def _in_force(self, from_days: dict[int, int], until: int) -> Prices:
        found = prices_in_force(self.connection, self.settings, from_days, until, as_of=self.as_of)
        return found.prices

    def _named(self, name: str) -> list[KnownMarket]:
        return [] if "\0" in name else known_markets(self.connection, name.strip().casefold())


def _in_batches(chosen: Sequence[KnownMarket], days: int) -> Iterator[Sequence[KnownMarket]]:
    most = (days + DAYS_BEFORE + DAYS_AFTER) * _USUAL_CONTRACTS
    number = np.cumsum([min(market.price_count, most) for market in chosen]) // _PRICES_AT_ONCE
    edges = [0, *(np.flatnonzero(np.diff(number)) + 1).tolist(), len(chosen)]
    return (chosen[begin:end] for begin, end in pairwise(edges))

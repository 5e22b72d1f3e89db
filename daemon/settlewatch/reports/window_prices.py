"""The prices of one series as table rows, each with its change, source and marks."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from settlewatch.analysis.history import SeriesWindow
from settlewatch.context import Context
from settlewatch.contracts import contract_label
from settlewatch.days import to_date
from settlewatch.prices.quotes import revision_rows
from settlewatch.reports.prices import price_rows

_LONGEST_PAUSE = dt.timedelta(days=31)


class DatedContract(NamedTuple):
    """Names one price of a known market."""

    date: dt.date
    contract: str | None


class DeliveredValue(NamedTuple):
    source: str
    settle: float
    is_final: bool


@dataclass(frozen=True)
class SeriesPrice:
    """A price in force, as a market's page shows it."""

    market: str
    date: dt.date
    contract: str | None
    settle: float
    source: str
    is_verified: bool
    is_flagged: bool
    """It is suspect, whether or not the list has an item of its own for it."""
    previous: float | None
    """The same contract's settle on `previous_date`."""
    previous_date: dt.date | None
    delivered: list[DeliveredValue]

    @property
    def key(self) -> DatedContract:
        return DatedContract(self.date, self.contract)

    @property
    def change(self) -> float | None:
        return None if self.previous is None else self.settle - self.previous

    @property
    def relative_change(self) -> float | None:
        """None where the previous price is not positive, as a spread's may be."""
        return self.settle / self.previous - 1 if self.previous and self.previous > 0 else None

    @property
    def is_preliminary(self) -> bool:
        own = [value for value in self.delivered if value[:2] == (self.source, self.settle)]
        return bool(own) and not any(value.is_final for value in own)

    @property
    def newest_values(self) -> list[DeliveredValue]:
        """Each source's last value, a final one before a preliminary one."""
        in_order = sorted(self.delivered, key=lambda value: value.is_final)
        return list({value.source: value for value in in_order}.values())

    @property
    def other_values(self) -> list[DeliveredValue]:
        return [value for value in self.delivered if value.settle != self.settle]


def market_prices(
    context: Context, market: str, first: dt.date, last: dt.date
) -> dict[DatedContract, SeriesPrice]:
    """Read all of a market's prices in force between two dates, oldest first."""
    delivered = defaultdict(list)
    for sent in revision_rows(context, market, first, last):
        value = DeliveredValue(sent["source"], sent["settle"], sent["final"])
        delivered[sent["date"], sent["contract"]].append(value)
    found, newest = {}, dict[str | None, SeriesPrice]()
    for row in price_rows(
        context, market, max(first, dt.date.min + _LONGEST_PAUSE) - _LONGEST_PAUSE, last
    ):
        key, before = DatedContract(row["date"], row["contract"]), newest.get(row["contract"])
        newest[key.contract] = price = SeriesPrice(
            market=row["market"],
            date=key.date,
            contract=key.contract,
            settle=row["settle"],
            source=row["source"],
            is_verified=row["verified"],
            is_flagged=row["state"] == "suspect",
            previous=before.settle if before else None,
            previous_date=before.date if before else None,
            delivered=delivered[key],
        )
        if key.date >= first:
            found[key] = price
    return found


def window_prices(context: Context, window: SeriesWindow) -> list[SeriesPrice | None]:
    """Read each stored price of a window. One that has gone since the window was made is None."""
    found = market_prices(context, window.market, to_date(window.days[0]), to_date(window.days[-1]))
    keys = zip(window.price_days.tolist(), window.price_contracts.tolist(), strict=True)
    return [found.get(DatedContract(to_date(day), contract_label(code))) for day, code in keys]


def series_moves(prices: Sequence[SeriesPrice]) -> list[SeriesPrice]:
    """Keep the prices whose change is a move of the series: at a roll, the old contract's."""
    keys = {price.key for price in prices}
    return [price for price in prices if (price.previous_date, price.contract) in keys]

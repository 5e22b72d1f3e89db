"""What speaks for and against one price: its expected value, its witnesses and its sources."""

import datetime as dt
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection

from settlewatch.assessment.evidence import market_evidence
from settlewatch.columns import Floats, Indexes
from settlewatch.context import Context
from settlewatch.contracts import NO_CONTRACT, contract_label
from settlewatch.days import to_date
from settlewatch.evidence.doubts import NONE, Doubts, Evidence
from settlewatch.figures import known
from settlewatch.reports.window_prices import DatedContract, SeriesPrice, market_prices
from settlewatch.series.panel import Panel
from settlewatch.store.checks import PriceKey
from settlewatch.store.markets import market_names, markets_by_id

_DAYS_BEFORE, _DAYS_AFTER = 18, 5


@dataclass(frozen=True)
class ExpectedPrices:
    """One contract's prices on the dates around a doubted one. What is not known is NaN."""

    dates: list[dt.date]
    settle: Floats
    expected: Floats
    room: Floats


@dataclass(frozen=True)
class PriceEvidence:
    """The case for and against one price."""

    around: ExpectedPrices
    place: int
    """Of the price itself in `around`."""
    chance_wrong: float | None
    """None for a fault such as a gap, which does not say that the value is wrong."""
    own: SeriesPrice | None
    """None if the price is missing."""
    witnesses: list[SeriesPrice]
    """The nearest contracts, then the related markets, with their moves over the same days."""

    @property
    def expected(self) -> float | None:
        return known(self.around.expected[self.place])

    @property
    def room(self) -> float | None:
        """The largest error that would not stand out."""
        return known(self.around.room[self.place])


def price_evidence(context: Context, key: PriceKey) -> PriceEvidence:
    """Weigh a price with all that has arrived since. An old one is weighed as of a few days on."""
    with context.store.read() as connection:
        panel, evidence = _weighed(context, connection, key)
        doubts = evidence.doubts
        doubt = doubts[(doubts.day == key.day) & (doubts.contract == key.contract)]
        doubt = doubt[np.argsort(-doubt.chance_wrong)[:1]]
        # A price that raised no doubt of its own has the same related markets as the others.
        named = doubt.related if (doubt.related != NONE).any() else doubts.related
        related = [market for market in dict.fromkeys(named.ravel().tolist()) if market != NONE][:3]
        names = market_names(connection, [key.market_id, *related])
    on, market = to_date(key.day), names[key.market_id]
    own = market_prices(context, market, on, on).get(
        DatedContract(on, contract_label(key.contract))
    )
    since = own.previous_date if own else None
    moves = _moves(context, market, since, on)
    neighbours = [moves.get(contract_label(code)) for code in _neighbours(panel, key, doubt)]
    others = [
        next(iter(_moves(context, names[each], since, on).values()), None) for each in related
    ]
    around = _around(panel, evidence, key, doubt)
    is_weighed = len(doubt) and np.isfinite(doubt.expected[0])
    return PriceEvidence(
        around=around,
        place=around.dates.index(on),
        chance_wrong=known(doubt.chance_wrong[0]) if is_weighed else None,
        own=own,
        witnesses=[price for price in (*neighbours, *others) if price],
    )


def _weighed(context: Context, connection: Connection, key: PriceKey) -> tuple[Panel, Evidence]:
    (market,) = markets_by_id(connection, [key.market_id])
    history, evidence = market_evidence(context, connection, market)
    if not (history.panel.day[evidence.rows] < key.day).any():  # it is older than the window
        history, evidence = market_evidence(context, connection, market, key.day + _DAYS_AFTER)
    return history.panel, evidence


def _around(panel: Panel, evidence: Evidence, key: PriceKey, doubt: Doubts) -> ExpectedPrices:
    is_near = (panel.day >= key.day - _DAYS_BEFORE) & (panel.day <= key.day + _DAYS_AFTER)
    rows = np.flatnonzero(is_near & (panel.contract == key.contract))
    days = np.union1d(panel.day[rows], [key.day])
    weighed = np.isin(evidence.rows, rows)

    def by_date(of_rows: Indexes, values: Floats) -> Floats:
        spread = np.full(len(days), np.nan)
        spread[days.searchsorted(panel.day[of_rows])] = values
        return np.where(np.isfinite(spread), spread, np.nan)

    expected = by_date(evidence.rows[weighed], evidence.expected[weighed])
    if len(doubt) and np.isfinite(doubt.expected[0]):  # a gross fault says more than the model
        expected[days == key.day] = doubt.expected[0]
    return ExpectedPrices(
        dates=[to_date(day) for day in days],
        settle=by_date(rows, panel.settle[rows]),
        expected=expected,
        room=by_date(evidence.rows[weighed], evidence.room[weighed]),
    )


def _neighbours(panel: Panel, key: PriceKey, doubt: Doubts) -> list[int]:
    """Return the contracts that the price was compared with, or else those next to it."""
    if named := sorted(set(doubt.neighbours.ravel().tolist()) - {NO_CONTRACT}):
        return named
    others = panel.contract[(panel.day == key.day) & (panel.contract != key.contract)]
    return [
        *others[others < key.contract][-1:].tolist(),
        *others[others > key.contract][:1].tolist(),
    ]


def _moves(
    context: Context, market: str, since: dt.date | None, on: dt.date
) -> dict[str | None, SeriesPrice]:
    """Read each contract's price of a date, with its value on `since` as the previous one.

    A price that follows a pause has moved for several days, so its witnesses must be given as many.
    """
    prices, moves = market_prices(context, market, since or on, on), {}
    for price in prices.values():
        if price.date != on:
            continue
        first = next(each for each in prices.values() if each.contract == price.contract)
        # If it had no price that day, its last one before counts.
        start = first.settle if first.date == since else first.previous
        start_date = since if first.date == since else first.previous_date
        if start is not None:
            moves[price.contract] = replace(price, previous=start, previous_date=start_date)
    return moves

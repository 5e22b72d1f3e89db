"""What speaks for and against one price: its expected value, its witnesses and its sources."""

import datetime as dt
from dataclasses import dataclass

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
    own: SeriesPrice | None
    """None if the price is missing."""
    witnesses: list[SeriesPrice]
    """The same date's prices of the nearest contracts, then of the related markets."""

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
    on = to_date(key.day)
    own = market_prices(context, names[key.market_id], on, on)
    neighbours = [
        own.get(DatedContract(on, contract_label(c))) for c in _neighbours(panel, key, doubt)
    ]
    others = [_leading_price(context, names[market], on) for market in related]
    around = _around(panel, evidence, key, doubt)
    return PriceEvidence(
        around=around,
        place=around.dates.index(on),
        chance_wrong=known(doubt.chance_wrong[0]) if len(doubt) else None,
        own=own.get(DatedContract(on, contract_label(key.contract))),
        witnesses=[p for p in (*neighbours, *others) if p and p.previous is not None],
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


def _leading_price(context: Context, market: str, on: dt.date) -> SeriesPrice | None:
    prices = market_prices(context, market, on, on).values()
    return next((price for price in prices if price.previous is not None), None)

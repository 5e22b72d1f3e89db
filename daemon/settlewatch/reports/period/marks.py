"""The price that each position was marked at, and how much of the money had been verified."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import UNKNOWN, Floats, Indexes
from settlewatch.context import Context
from settlewatch.contracts import NO_CONTRACT
from settlewatch.portfolio.money import money
from settlewatch.prices.in_force import Prices, prices_in_force, source_names
from settlewatch.prices.keys import contract_keys, look_up
from settlewatch.reports.off_scale import Settles
from settlewatch.reports.price_states import SuspectFinder
from settlewatch.series.runs import ends_run, first_of_each
from settlewatch.snapshots.settings import settings_as_of
from settlewatch.store import checks
from settlewatch.store.checks import APPROVED, CONFIRMED, CORRECTED, PriceKey
from settlewatch.store.day_totals import DayTotals
from settlewatch.store.versions import PastPositions

NO_ROW = -1

_OLDEST_MARK_DAYS = 10


@dataclass(frozen=True)
class Coverage:
    """How a day's held money divided. With no positions set, each market counts as one."""

    held: float
    by_analyst: dict[str, float]
    by_reference: dict[str, float]
    suspect: float
    unvalued: int
    """The number of positions with no recent price, point value or exchange rate."""

    @property
    def verified(self) -> float:
        return sum(self.by_analyst.values()) + sum(self.by_reference.values())


def mark_rows(
    prices: Prices, market: Indexes, contract: Indexes, fronts: Mapping[int, int]
) -> Indexes:
    """Find the newest price of each position, or NO_ROW.

    Lots with no contract go to the front contract, and so do all lots in a market whose prices
    name none. That is the earliest of the market's newest date, unless `fronts` has another.
    """
    if not len(prices):
        return np.full(len(market), NO_ROW)
    dates = first_of_each(prices.market, prices.day)
    newest = dates[ends_run(prices.market[dates])]
    # A price with no contract sorts first, but is used only where there is no other.
    has_next = ~ends_run(prices.market)[newest]
    newest += (prices.contract[newest] == NO_CONTRACT) & has_next
    front = look_up(prices.market[newest], prices.contract[newest], market, NO_CONTRACT)
    is_loose = (contract == NO_CONTRACT) | (front == NO_CONTRACT)
    if fronts:
        early = look_up(np.array(list(fronts)), np.array(list(fronts.values())), market, UNKNOWN)
        front = np.where(early == UNKNOWN, front, early)
    keys = contract_keys(prices.market, prices.contract)
    order = np.argsort(keys, kind="stable")
    last = order[ends_run(keys[order])]
    wanted = contract_keys(market, np.where(is_loose, front, contract))
    return np.asarray(look_up(keys[last], last, wanted, NO_ROW), np.int64)


def read_coverage(
    context: Context,
    connection: Connection,
    totals: DayTotals,
    held: PastPositions,
    moment: datetime,
    *,
    is_equal_risk: bool,
) -> Coverage:
    """Value the positions at the day's settles, with the prices and checks of one moment."""
    settings = settings_as_of(context, connection, moment)
    fronts = {pair[0]: pair[1] for pair in totals.fronts}
    rows, parts = np.full(len(held), NO_ROW), list[Prices]()
    # Only a market that was closed or late needs a look at earlier dates.
    for since in (totals.trade_day, totals.trade_day - _OLDEST_MARK_DAYS):
        at = np.flatnonzero((rows == NO_ROW) & (held.market != UNKNOWN))
        from_days = dict.fromkeys(held.market[at].tolist(), since)
        prices = prices_in_force(connection, settings, from_days, totals.trade_day, as_of=moment)
        found = mark_rows(prices.prices, held.market[at], held.contract[at], fronts)
        rows[at] = np.where(found == NO_ROW, NO_ROW, found + sum(map(len, parts)))
        parts.append(prices.prices)
    finder = SuspectFinder(connection, settings, moment)
    is_flagged = [finder.flagged(Settles.of(part)) for part in parts]
    priced, rows = held[rows != NO_ROW], rows[rows != NO_ROW]
    marks, is_suspect = Prices.joined(parts)[rows], np.concatenate(is_flagged)[rows]
    values = money(np.abs(priced.lots) * priced.point_money, marks.settle)
    if is_equal_risk:
        values, held = np.ones(len(marks)), priced
    is_valued = ~np.isnan(values)
    by_analyst, by_reference = (is_valued & own for own in (marks.checked, marks.verified))
    by_reference &= ~by_analyst & ~is_suspect
    return Coverage(
        held=float(np.nansum(values)),
        by_analyst=_by_analyst(connection, marks[by_analyst], values[by_analyst], moment),
        by_reference=_by_source(connection, marks.source[by_reference], values[by_reference]),
        suspect=float(np.nansum(values[is_suspect])),
        unvalued=len(held) - int(is_valued.sum()),
    )


def _by_source(connection: Connection, source: Indexes, values: Floats) -> dict[str, float]:
    names = source_names(connection)
    return {names[each]: float(values[source == each].sum()) for each in np.unique(source).tolist()}


def _by_analyst(
    connection: Connection, marks: Prices, values: Floats, moment: datetime
) -> dict[str, float]:
    """Each price counts for the author of the newest check that then vouched for its value."""
    keys = list(map(PriceKey, marks.market.tolist(), marks.contract.tolist(), marks.day.tolist()))
    made = checks.checks_of_prices(connection, keys)
    decisions, totals = checks.decisions_on_prices(connection, keys), defaultdict[str, float](float)
    for key, settle, value in zip(keys, marks.settle.tolist(), values.tolist(), strict=True):
        last = {entry.check_id: entry.action for entry in decisions[key] if entry.at <= moment}
        counting = [c for c in made[key] if last.get(c.id) in (CONFIRMED, CORRECTED, APPROVED)]
        totals[next(c.made_by for c in counting[::-1] if c.settle == settle)] += value
    return dict(totals)

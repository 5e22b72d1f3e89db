"""Rows whose date cannot be right: on a weekend, far ahead, or long after the contract ended."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from settlewatch.columns import Codes, Flags, Indexes
from settlewatch.contracts import NO_CONTRACT, series_name
from settlewatch.days import to_date
from settlewatch.prices.faults.faulty_rows import FaultyRows, named
from settlewatch.prices.keys import price_keys
from settlewatch.prices.values import Values
from settlewatch.series.runs import ends_run, first_of_each, same_as_previous
from settlewatch.store.deliveries import HELD, REJECTED
from settlewatch.wording import first_few

WEEKEND_REACH = 15
"""How many days of stored prices show whether a market trades at weekends."""

_MONDAY, _FRIDAY, _SATURDAY, _SUNDAY = 0, 4, 5, 6
# A strip for a calendar year is named by its January, and settles until the year is over.
_LONGEST_DELIVERY = 15
_FAR_AHEAD, _FEWEST_MARKETS, _FEW = 5, 5, 0.1


def weekday_of(day: Codes) -> Codes:
    return (day + 3) % 7


def on_weekend(rows: Values) -> Flags:
    return weekday_of(rows.day) >= _SATURDAY


def long_expired(rows: Values) -> Flags:
    """Which rows are dated more months after their contract's month than any delivery lasts."""
    if not len(rows):
        return np.zeros(0, np.bool_)
    first = int(rows.day.min())
    months = np.arange(first, rows.day.max() + 1).astype("M8[D]").astype("M8[M]").astype(np.int32)
    months -= _LONGEST_DELIVERY
    oldest = (1970 + months // 12) * 10_000 + (months % 12 + 1) * 100
    return np.asarray((rows.contract < oldest[rows.day - first]) & (rows.contract != NO_CONTRACT))


def expired_contracts(
    rows: Values, is_news: Flags, names: Mapping[int, str]
) -> Iterator[FaultyRows]:
    wrong = long_expired(rows) & is_news
    if wrong.any():
        pairs = set(zip(rows.market[wrong].tolist(), rows.contract[wrong].tolist(), strict=True))
        series = first_few(sorted(series_name(names[market], code) for market, code in pairs))
        reason = f"{series} had expired more than a year before {to_date(rows.day[wrong].max())}."
        yield FaultyRows("expired", reason, wrong)


def ends_in_a_leap(days: Codes) -> bool:
    """Whether the last of these days comes well after all the others."""
    earlier = days[days < days.max(initial=0)]
    return bool(len(earlier) and days.max() - earlier.max() > _FAR_AHEAD)


def _far_ahead(rows: Values) -> Flags:
    """The rows of a few markets that are dated well after all the rest of their file."""
    if not ends_in_a_leap(rows.day):
        return np.zeros(len(rows), np.bool_)
    ahead: Flags = rows.day == rows.day.max()
    before = rows.day == rows.day[~ahead].max()
    few, others = (len(first_of_each(rows.market[at])) for at in (ahead, before))
    return ahead & (others >= _FEWEST_MARKETS - 1 and few <= max(1, _FEW * others))


def dates_far_ahead(
    rows: Values, newest_day: Callable[[], int], names: Mapping[int, str]
) -> Iterator[FaultyRows]:
    """`newest_day` gives the last stored day of the file's markets, which may vouch for a date."""
    wrong = _far_ahead(rows)
    if wrong.any() and rows.day.max() > newest_day() + _FAR_AHEAD:
        gap = rows.day.max() - rows.day[~wrong].max()
        reason = (
            f"{named(rows.market[wrong].tolist(), names)} is dated {to_date(rows.day.max())},"
            f" {gap} days after every other price in the file."
        )
        yield FaultyRows("dates", reason, wrong)


def weekend_rows(
    rows: Values,
    is_news: Flags,
    stored: Values,
    is_session: Callable[[int, int], bool],
    names: Mapping[int, str],
) -> Iterator[FaultyRows]:
    """`is_session` says whether a market's calendar has it open on a day."""
    curves = _Weeks(rows, stored)
    candidates = np.unique(rows.curve[on_weekend(rows) & is_news])
    at = curves.keys.searchsorted(candidates)
    at = at[
        [
            not is_session(*pair)
            for pair in zip(curves.market[at].tolist(), curves.day[at].tolist(), strict=True)
        ]
    ]
    for day, missing, way in ((_SUNDAY, _FRIDAY, "early"), (_SATURDAY, _MONDAY, "late")):
        off = np.intersect1d(curves.markets_with_only(day, missing), curves.market[at])
        if len(off):
            present, absent = ("Sundays", "Fridays") if day == _SUNDAY else ("Saturdays", "Mondays")
            reason = (
                f"{named(off.tolist(), names)} has prices on {present} and none on {absent}: the"
                f" dates seem to be a day {way}."
            )
            yield FaultyRows("dates", reason, np.isin(rows.market, off) & is_news)
    at = at[~curves.trades_at_weekends(at)]
    for is_copy in (True, False):
        chosen = at[curves.is_copy[at] == is_copy]
        if len(chosen):
            days = [f"{to_date(day):%A %Y-%m-%d}" for day in np.unique(curves.day[chosen])]
            reason = f"{named(curves.market[chosen].tolist(), names)} on {first_few(days)}: " + (
                "a copy of the day before, on a weekend."
                if is_copy
                else "a weekend price in a market that has had none."
            )
            wrong = np.isin(rows.curve, curves.keys[chosen])
            yield FaultyRows("weekend", reason, wrong, state=REJECTED if is_copy else HELD)


class _Weeks:
    """The days on which some markets have prices, stored or arriving, sorted by market and day."""

    def __init__(self, rows: Values, stored: Values) -> None:
        every = Values.joined((stored, rows))
        order = np.argsort(every.key, kind="stable")
        every = every[order[ends_run(every.key[order])]]
        begins = first_of_each(every.market, every.day)
        self.market, self.day = every.market[begins], every.day[begins]
        self.keys = price_keys(self.market, self.day, 0)
        self.is_copy = same_as_previous(self.market, np.add.reduceat(every.settle, begins))
        self._is_stored = np.isin(self.keys, stored.curve)
        self._weekday = weekday_of(self.day)
        self._is_traded = (self._weekday >= _SATURDAY) & ~self.is_copy

    def markets_with_only(self, weekend_day: int, missing_day: int) -> Indexes:
        """Those that have fresh prices on this day of the weekend in place of a weekday."""
        is_that_day = self._is_traded & (self._weekday == weekend_day)
        markets, count = np.unique(self.market[is_that_day], return_counts=True)
        is_against = (self._weekday == missing_day) & ~self._is_stored
        is_against |= self._is_traded & (self._is_stored | ~is_that_day)
        return np.setdiff1d(markets[count > 1], self.market[is_against])

    def trades_at_weekends(self, at: Indexes) -> Flags:
        """Whether a nearby weekend day has fresh prices, or no other weekend has been seen yet."""
        market, day, traded = self.market[at], self.day[at], self.keys[self._is_traded]
        begin, end = (traded.searchsorted(price_keys(market, day + reach, 0)) for reach in (-8, 9))
        saturday = day - (self._weekday[at] - _SATURDAY)
        first, last = self.market.searchsorted(market), self.market.searchsorted(market + 1) - 1
        is_first = (self.day[first] > saturday - 7) & (self.day[last] < saturday + 7)
        return np.asarray((end - begin > self._is_traded[at]) | (is_first & ~self.is_copy[at]))

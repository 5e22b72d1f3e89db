"""Which prices in force are suspect, now or at a past moment."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from settlewatch.columns import Flags, Indexes
from settlewatch.portfolio.lateness import sessions_between
from settlewatch.prices.in_force import Prices, prices_in_force
from settlewatch.prices.keys import locate, price_keys
from settlewatch.reports.off_scale import DAYS_BEFORE, Settles, is_same_size, is_wide, off_scale
from settlewatch.reports.wrong_units import DAYS_AROUND, LONGEST_DAYS, wrong_units
from settlewatch.series.runs import first_of_each
from settlewatch.settings.schema import Settings
from settlewatch.store import markets, review
from settlewatch.store.review import PastFlags

# The oldest dates of a window have no earlier one to be compared with.
_EDGE_DATES = 2
_LASTING_FAULTS = ("factor", "sign", "break")


@dataclass(frozen=True)
class SuspectFinder:
    """Marks the prices that must not go out as sound, unless an analyst has checked them."""

    connection: Connection
    settings: Settings
    as_of: datetime | None = None

    def suspects(self, prices: Settles) -> Flags:
        """Mark the prices that are flagged, in a wrong unit or off scale."""
        found = self.flagged(prices) | self._in_wrong_unit(prices)
        # Without the known faults around them, the good prices after a bad spell do not stand out.
        rest = prices[~found]
        found[~found] = off_scale(rest) & ~rest.checked
        return found

    def flagged(self, prices: Settles) -> Flags:
        """Mark the prices that a cycle has flagged, and those that carry such a fault on."""
        found = np.zeros(len(prices), np.bool_)
        if not len(prices):
            return found
        ids, first, last = np.unique(prices.market), int(prices.day.min()), int(prices.day.max())
        flags = self._unanswered(
            review.flags_on_days(self.connection, ids, first, last, self.as_of, _LASTING_FAULTS)
        )
        if len(flags):
            keys = prices.key
            at, is_there = locate(keys, price_keys(flags.market_id, flags.day, flags.contract))
            found[at[is_there & (prices.settle[at] == flags.settle)]] = True
            found |= np.isin(keys, self._carried_on(flags[flags.is_lasting], prices))
        return found & ~prices.checked

    def _in_wrong_unit(self, prices: Settles) -> Flags:
        """Years of prices are read only for a market that was of another size a year before."""
        if not len(prices):
            return np.zeros(0, np.bool_)
        begins = first_of_each(prices.market)
        ids, first_days = prices.market[begins], prices.day[begins]
        earlier = review.first_settles(self.connection, ids, first_days - LONGEST_DAYS)
        low, high = (
            end(end.reduceat(prices.settle, begins), earlier) for end in (np.fmin, np.fmax)
        )
        wide = is_wide(low, high)
        if not wide.any():
            return np.zeros(len(prices), np.bool_)
        around = self._around(ids[wide], first_days[wide], int(prices.day.max()))
        return np.isin(prices.key, around.key[wrong_units(Settles.of(around)).is_inside])

    def _around(self, ids: Indexes, days: Indexes, last: int) -> Prices:
        """Read these markets from long before the earliest of their `days` to long after `last`."""
        order = np.argsort(-days)
        from_days = dict(
            zip(ids[order].tolist(), (days[order] - DAYS_AROUND).tolist(), strict=True)
        )
        return prices_in_force(
            self.connection, self.settings, from_days, last + DAYS_AROUND, as_of=self.as_of
        ).prices

    def _unanswered(self, flags: PastFlags) -> PastFlags:
        """A gross fault that cleared only by growing too old for the window still counts."""
        windows = np.full(len(flags), self.settings.model.window)
        own = {key: m.model.window for key, m in self.settings.named_markets.items() if m.model}
        for key, market in markets.find_markets(self.connection, own).items() if own else ():
            windows[flags.market_id == market.id] = own[key]
        age = sessions_between(flags.day, np.maximum(flags.cleared_day, flags.day))
        return flags[flags.is_open | (age >= windows - _EDGE_DATES)]

    def _carried_on(self, flags: PastFlags, prices: Settles) -> Indexes:
        """Return the keys of the prices that stay at a flagged price's wrong size.

        A cycle flags only the first date of such a spell, since that is the one to check.
        """
        ends = (prices.market.searchsorted(flags.market_id + later) for later in (0, 1))
        reaches = [
            is_same_size(prices.settle[begin:end], settle).any()
            for begin, end, settle in zip(*ends, flags.settle, strict=True)
        ]
        flags = flags[np.array(reaches, np.bool_)]
        if not len(flags):
            return np.empty(0, np.int64)
        found = self._around(flags.market_id, flags.day, int(prices.day.max()))
        at, is_there = locate(found.key, price_keys(flags.market_id, flags.day, flags.contract))
        at = at[is_there & (found.settle[at] == flags.settle)] if len(found) else at[:0]
        # After a long spell, a cycle flags the return to the right size too.
        at = at[~wrong_units(Settles.of(found)).is_return[at]]
        return np.concatenate([at[:0], *(_spell(found, row) for row in at.tolist())])


def _spell(prices: Prices, row: int) -> Indexes:
    """The spell ends on the first date with no price of its size, or with one that is checked."""
    begin, end = prices.market.searchsorted(prices.market[row] + np.arange(2))
    own, day = prices[begin:end], prices.day[row]
    is_wrong = is_same_size(own.settle, prices.settle[row])
    was_so = is_wrong & (own.day < day) & (own.day >= day - DAYS_BEFORE)
    is_wrong &= (own.day >= day) & ~np.isin(own.contract, own.contract[was_so])
    dates = first_of_each(own.day)
    goes_on = np.logical_or.reduceat(is_wrong, dates)
    goes_on &= ~np.logical_or.reduceat(is_wrong & own.checked, dates)
    endings = own.day[dates[~goes_on & (own.day[dates] >= day)]]
    return own.key[is_wrong & (own.day < endings[0])] if len(endings) else own.key[is_wrong]

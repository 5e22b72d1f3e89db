"""When a market's next settle is overdue, and when a series has stopped or expired."""

from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from settlewatch.columns import UNKNOWN
from settlewatch.days import to_date
from settlewatch.feeds.calendars import due_day, lists_holidays
from settlewatch.figures import WatchedFigures
from settlewatch.series.panel import Flags, Indexes
from settlewatch.settings.markets import MarketDefaults
from settlewatch.settings.schema import Settings

STOPPED_AFTER_SESSIONS = 5

_LEADING_SHARE, _RECENT_DAYS = 0.1, 92

# Some contracts stop trading up to two months before the month that they are named for.
_EARLIEST_EXPIRY = np.timedelta64(62, "D")


class Timetable(NamedTuple):
    """When a market's settles are due."""

    calendar: str | None
    published_at: time
    zone: ZoneInfo
    holidays: frozenset[date]
    grace_sessions: int | None

    @classmethod
    def of(cls, market: MarketDefaults, settings: Settings) -> "Timetable":
        zone = ZoneInfo(market.timezone) if market.timezone else settings.zone
        return cls(
            market.calendar, market.published_at, zone, market.holidays, market.grace_sessions
        )

    def needed_day(self, now: datetime) -> int:
        """Return the trade date that a market must have reached by now, or else be late."""
        day = self._due(now)
        # Where the holidays are unknown, one missing weekday may be a holiday.
        by_default = 0 if lists_holidays(self.calendar, to_date(day).year) else 1
        for _ in range(by_default if self.grace_sessions is None else self.grace_sessions):
            day = self._due(datetime.combine(to_date(day) - timedelta(1), time.max, self.zone))
        return day

    def _due(self, now: datetime) -> int:
        is_listed = lists_holidays(self.calendar, now.year)
        everywhere = frozenset() if is_listed else _common_holidays(now.year)
        return due_day(
            now,
            calendar=self.calendar,
            published_at=self.published_at,
            timezone=self.zone,
            holidays=self.holidays | everywhere,
        )


def common_newest_day(last_days: Indexes) -> int:
    """Return the trade date against which markets count as stopped, given each one's newest.

    It is the newest date that two markets have reached, and a tenth of those with a price in the
    quarter before it. So a few stray dates stop no other market, and markets that ended long ago
    have no say.
    """
    days = np.sort(last_days)
    if len(days) < 2:
        return int(days.max(initial=0))
    reached = len(days) - np.searchsorted(days, days)
    recent = len(days) - np.searchsorted(days, days - _RECENT_DAYS)
    return int(days[reached >= np.maximum(2, _LEADING_SHARE * recent)][-1])


def sessions_between(earlier: Any, later: Any) -> Any:
    """Count the weekdays after one day, up to and including another."""
    begin, end = (np.asarray(day + 1, np.int64).astype("datetime64[D]") for day in (earlier, later))
    return np.busday_count(begin, end)


def have_expired(figures: WatchedFigures, newest_day: Any) -> Flags:
    """Tell for each series whether it follows one contract that has stopped trading."""
    follows = figures.follows
    months = (follows // 10_000 - 1970) * 12 + follows // 100 % 100 - 1
    near = (months.astype("datetime64[M]").astype("datetime64[D]") - _EARLIEST_EXPIRY).astype(int)
    is_left_behind = (figures.day < figures.last_day) & (figures.day >= near)
    is_over = np.where(figures.expiry == UNKNOWN, is_left_behind, figures.expiry < newest_day)
    return np.asarray((follows > 0) & is_over)


def _common_holidays(year: int) -> frozenset[date]:
    """Return the days on which most exchanges close. The grace covers a second one beside them."""
    from dateutil.easter import easter

    days = (date(year, 1, 1), easter(year) - timedelta(days=2), date(year, 12, 25))
    return frozenset((*days, date(year - 1, 12, 25)))

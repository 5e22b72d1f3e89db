"""When a market's next settle is overdue, and when a series has stopped or expired."""

from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from settlewatch.days import to_date
from settlewatch.feeds.calendars import due_day
from settlewatch.series.panel import Flags
from settlewatch.settings.markets import MarketDefaults
from settlewatch.settings.schema import Settings
from settlewatch.store.bulk import Records

STOPPED_AFTER_SESSIONS = 5

# Some contracts stop trading up to two months before the month that they are named for.
_EARLIEST_EXPIRY = np.timedelta64(62, "D")


class Timetable(NamedTuple):
    calendar: str | None
    published_at: time
    zone: ZoneInfo
    holidays: frozenset[date]
    grace_sessions: int

    @classmethod
    def of(cls, market: MarketDefaults, settings: Settings) -> "Timetable":
        zone = ZoneInfo(market.timezone) if market.timezone else settings.zone
        grace = market.grace_sessions
        grace = int(market.calendar is None) if grace is None else grace
        return cls(market.calendar, market.published_at, zone, market.holidays, grace)

    def needed_day(self, now: datetime) -> int:
        """A market whose newest price is older than this is late."""
        day = self._due(now)
        for _ in range(self.grace_sessions):
            day = self._due(datetime.combine(to_date(day) - timedelta(1), time.max, self.zone))
        return day

    def _due(self, now: datetime) -> int:
        everywhere = frozenset() if self.calendar else _common_holidays(now.year)
        return due_day(
            now,
            calendar=self.calendar,
            published_at=self.published_at,
            timezone=self.zone,
            holidays=self.holidays | everywhere,
        )


def sessions_between(earlier: Any, later: Any) -> Any:
    """Weekdays after one day, up to and including another."""
    begin, end = (np.asarray(day + 1, np.int64).astype("datetime64[D]") for day in (earlier, later))
    return np.busday_count(begin, end)


def have_expired(figures: Records, newest_day: Any) -> Flags:
    """For each series, whether it follows one contract that has stopped trading."""
    follows = figures["follows"].astype(np.int64)
    months = (follows // 10_000 - 1970) * 12 + follows // 100 % 100 - 1
    near = (months.astype("datetime64[M]").astype("datetime64[D]") - _EARLIEST_EXPIRY).astype(int)
    is_left_behind = (figures["day"] < figures["last_day"]) & (figures["day"] >= near)
    is_over = np.where(np.isnan(figures["expiry"]), is_left_behind, figures["expiry"] < newest_day)
    return np.asarray((follows > 0) & is_over)


def _common_holidays(year: int) -> frozenset[date]:
    """Days on which most exchanges close, often beside a second, which the grace then covers."""
    from dateutil.easter import easter

    days = (date(year, 1, 1), easter(year) - timedelta(days=2), date(year, 12, 25))
    return frozenset((*days, date(year - 1, 12, 25)))

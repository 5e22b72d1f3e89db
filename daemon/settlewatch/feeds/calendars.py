"""Which settle should have been published by now.

Exchange calendars have errors, so they only decide lateness and never reject a price.
"""

import logging
import re
from datetime import date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from settlewatch.days import to_day
from settlewatch.errors import InvalidInput

log = logging.getLogger(__name__)

# The library's calendars for US futures follow trading hours, and so count as open some holidays
# on which nothing settles. Its CME_TradeDate has those closed.
_US_FUTURES = re.compile(r"(cme|cbot|nymex|comex).*|ice|iceus|nyfe|iepa|us_futures")
_OTHER_NAMES = ("CME", "CBOT", "NYMEX", "COMEX")


def due_day(
    now: datetime,
    *,
    calendar: str | None,
    published_at: time,
    timezone: ZoneInfo,
    holidays: frozenset[date],
) -> int:
    """Return the newest trade date whose settle is due. With no calendar, all weekdays trade."""
    local = now.astimezone(timezone)
    day = local.date() - timedelta(days=local.time() < published_at)
    while day in holidays or not is_session(day, calendar):
        day -= timedelta(days=1)
    return to_day(day)


@cache
def lists_holidays(calendar: str | None, year: int) -> bool:
    """Tell whether there is a calendar that has the year's holidays. Some end with a fixed year."""
    if calendar is None:
        return False
    sessions, first = _sessions(calendar, year), date(year, 1, 1)
    days = (first + timedelta(n) for n in range(365))
    if any(day.weekday() < 5 and day not in sessions for day in days):
        return True
    log.warning(
        "The calendar %s has no holidays for %d, so one missing session does not count as late",
        calendar,
        year,
        extra={"event": "calendar_incomplete"},
    )
    return False


def check_calendar(name: str) -> None:
    """Raise InvalidInput unless there is such a calendar."""
    _library_name(name)


def is_session(day: date, calendar: str | None) -> bool:
    """Tell whether the exchange trades on a day. With no calendar, every weekday counts."""
    return day.weekday() < 5 if calendar is None else day in _sessions(calendar, day.year)


@cache
def _sessions(calendar: str, year: int) -> frozenset[date]:
    from pandas_market_calendars import get_calendar

    days = get_calendar(_library_name(calendar)).valid_days(f"{year}-01-01", f"{year}-12-31")
    # A year that the calendar knows nothing of must not be searched backwards for ever.
    return frozenset(days.date) or frozenset([date(year, 1, 1)])


@cache
def _library_name(name: str) -> str:
    from difflib import get_close_matches

    from pandas_market_calendars import get_calendar_names

    names: dict[str, str] = {n.casefold(): n for n in (*get_calendar_names(), *_OTHER_NAMES)}
    names["eurex"] = "XEUR"
    if (key := name.casefold()) in names:
        return "CME_TradeDate" if _US_FUTURES.fullmatch(key) else names[key]
    close = [names[near] for near in get_close_matches(key, names)]
    advice = ", ".join(dict.fromkeys(close or ["CME", "ICE", "ICEUS", "EUREX"]))
    raise InvalidInput(f"there is no calendar {name!r}; try {advice}")

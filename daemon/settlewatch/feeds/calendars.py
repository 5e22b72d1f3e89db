"""Which settle should have been published by now.

Exchange calendars have errors, so they only decide lateness and never reject a price.
"""

from datetime import date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from settlewatch.days import to_day
from settlewatch.errors import InvalidInput

# The library's calendars of these names follow trading hours, and so count as open some
# holidays on which nothing settles.
_SETTLEMENT_CALENDARS = {
    **dict.fromkeys(["cme", "cbot", "nymex", "comex"], "CME_TradeDate"),
    "eurex": "XEUR",
}


def due_day(
    now: datetime,
    *,
    calendar: str | None,
    published_at: time,
    timezone: ZoneInfo,
    holidays: frozenset[date],
) -> int:
    """The newest trade date whose settle is due. With no calendar, every weekday trades."""
    local = now.astimezone(timezone)
    day = local.date() - timedelta(days=local.time() < published_at)
    while day in holidays or not _trades(day, calendar):
        day -= timedelta(days=1)
    return to_day(day)


def check_calendar(name: str) -> None:
    """Raise InvalidInput unless there is such a calendar."""
    _library_name(name)


def _trades(day: date, calendar: str | None) -> bool:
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

    names: dict[str, str] = {known.casefold(): known for known in get_calendar_names()}
    names |= _SETTLEMENT_CALENDARS
    if name.casefold() in names:
        return names[name.casefold()]
    close = [names[key] for key in get_close_matches(name.casefold(), names)]
    advice = ", ".join(dict.fromkeys(close or ["CME", "ICE", "ICEUS", "EUREX"]))
    raise InvalidInput(f"there is no calendar {name!r}; try {advice}")

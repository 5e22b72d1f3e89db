from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import pytest

from settlewatch.days import to_date
from settlewatch.errors import InvalidInput
from settlewatch.feeds.calendars import check_calendar, due_day


@pytest.mark.parametrize(
    ("now", "calendar", "holidays", "due"),
    [
        ("2024-07-02T20:59Z", None, [], "2024-07-01"),
        ("2024-07-02T21:00Z", None, [], "2024-07-02"),
        ("2024-01-09T21:30Z", None, [], "2024-01-08"),  # winter time
        ("2024-07-08T12:00Z", None, [], "2024-07-05"),
        ("2024-07-08T12:00Z", None, [date(2024, 7, 5)], "2024-07-04"),
        ("2024-07-05T12:00Z", "nymex", [], "2024-07-03"),
        ("2024-01-16T12:00Z", "CME_TradeDate", [], "2024-01-12"),  # Globex trades, nothing settles
        ("2025-01-02T12:00Z", "EUREX", [], "2024-12-30"),
    ],
)
def test_the_newest_settle_that_is_due(now, calendar, holidays, due):
    found = due_day(
        datetime.fromisoformat(now),
        calendar=calendar,
        published_at=time(16),
        timezone=ZoneInfo("America/Chicago"),
        holidays=frozenset(holidays),
    )
    assert str(to_date(found)) == due


def test_an_unknown_calendar_gets_a_suggestion():
    with pytest.raises(InvalidInput, match="try CME_TradeDate"):
        check_calendar("CME_TradeDat")

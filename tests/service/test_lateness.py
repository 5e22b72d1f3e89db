"""When a settle is due, and which date the markets as a whole have reached."""

from datetime import UTC, datetime

import numpy as np
import pytest

from settlewatch.days import to_date
from settlewatch.portfolio.lateness import Timetable, common_newest_day
from settlewatch.settings.markets import MarketDefaults
from settlewatch.settings.schema import Settings


@pytest.mark.parametrize(
    ("markets_by_day", "reached"),
    [
        ({}, 0),
        ({500: 1}, 500),
        ({500: 1, 509: 1}, 500),
        ({500: 98, 509: 1}, 500),
        ({500: 98, 2000: 1}, 500),
        ({500: 95, 509: 4}, 500),
        ({500: 80, 509: 19}, 509),
        ({100: 5000, 500: 3}, 500),
    ],
)
def test_the_date_that_the_markets_have_reached(markets_by_day, reached):
    days = np.repeat(list(markets_by_day), list(markets_by_day.values())).astype(np.int64)
    assert common_newest_day(np.random.default_rng(1).permutation(days)) == reached


def needed(now, **market):
    timetable = Timetable.of(MarketDefaults(**market), Settings(timezone="UTC"))
    return str(to_date(timetable.needed_day(datetime.fromisoformat(now).replace(tzinfo=UTC))))


@pytest.mark.parametrize(
    "calendar", ["ICE", "ICEUS", "IEPA", "CME_Equity", "CMEGlobex_Energy", "CME_Bond", "CMES"]
)
def test_no_settle_is_due_for_a_us_holiday(calendar):
    assert needed("2027-01-19T12:00", calendar=calendar) == "2027-01-15"  # Martin Luther King Day
    assert needed("2027-11-26T12:00", calendar=calendar) == "2027-11-24"  # Thanksgiving
    assert needed("2027-01-20T12:00", calendar=calendar) == "2027-01-19"


@pytest.mark.parametrize("calendar", ["NSE", "XBOM"])
def test_a_year_that_a_calendar_lacks_is_treated_as_with_no_calendar(calendar):
    assert needed("2024-01-31T12:00", calendar=calendar) == "2024-01-30"
    assert needed("2049-01-27T12:00", calendar=calendar) == "2049-01-25"  # Republic Day
    assert needed("2049-01-27T12:00", calendar=calendar, grace_sessions=0) == "2049-01-26"

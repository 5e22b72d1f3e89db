from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from settlewatch.reports.daylist import read_list
from settlewatch.service.schedule import next_run
from settlewatch.settings.load import load_settings
from tests.desks import simulated
from tests.service.runners import running

LONDON = ZoneInfo("Europe/London")
FORWARD, BACK = datetime(2024, 3, 31, tzinfo=UTC), datetime(2024, 10, 27, tzinfo=UTC)


def firings(schedule, now, count):
    times = [now]
    for _ in range(count):
        times.append(next_run(schedule, LONDON, times[-1]))
    return times[1:]


def test_weekdays_are_counted_as_cron_counts_them():
    times = firings("0 18 * * 1-5", datetime(2024, 6, 9, tzinfo=UTC), 6)
    assert " ".join(f"{time:%a}" for time in times) == "Mon Tue Wed Thu Fri Mon"
    assert {time.hour for time in times} == {17}


@pytest.mark.parametrize("midnight", [FORWARD, BACK])
def test_a_frequent_schedule_keeps_its_pace_when_the_clocks_change(midnight):
    times = firings("* * * * *", midnight - timedelta(hours=1), 300)
    assert {later - earlier for earlier, later in pairwise(times)} == {timedelta(minutes=1)}


@pytest.mark.parametrize(
    ("midnight", "expected"),
    [(FORWARD, ["30 01:30", "31 01:00", "01 00:30"]), (BACK, ["26 00:30", "27 00:30", "28 01:30"])],
)
def test_a_skipped_or_repeated_time_runs_once(midnight, expected):
    times = firings("30 1 * * *", midnight - timedelta(days=1), 3)
    assert [f"{time:%d %H:%M}" for time in times] == expected


def test_a_restart_in_the_repeated_hour_is_not_due_in_the_past():
    now = BACK + timedelta(hours=1, minutes=10)
    assert firings("30 1 * * *", now, 1)[0] > now


@pytest.mark.parametrize(("midnight", "issued"), [(FORWARD, "01:30"), (BACK, "00:30")])
def test_the_list_is_issued_once_on_the_night_of_a_change(second_office, midnight, issued):
    office = second_office
    path = office.folder / "london.yaml"
    path.write_text("timezone: Europe/London\nplan: {issue_at: '01:30', working_days: [sat, sun]}")
    office.context = replace(office.context, settings=load_settings(path))
    office.now = midnight - timedelta(hours=2)
    office.load(simulated(last_date=midnight.date() - timedelta(days=2)))
    lists = set()
    with running(office) as runner:
        for _ in range(12):
            runner.tick()
            found = read_list(office.context)
            lists.add((found.day, f"{found.issued_at.astimezone(UTC):%H:%M}"))
            assert runner.readiness_fault() is None
            office.wait(minutes=30)
    saturday = midnight.date() - timedelta(days=1)
    assert lists == {(saturday, "22:00"), (midnight.date(), issued)}

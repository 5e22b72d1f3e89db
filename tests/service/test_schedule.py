from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from settlewatch.reports.daylist import read_list
from settlewatch.service.cycles import Cycles
from settlewatch.service.runner import STUCK_AFTER
from settlewatch.service.schedule import CronTrigger
from settlewatch.settings.load import load_settings
from tests.desks import simulated
from tests.servers import wait_for
from tests.service.runners import running, scrape

LONDON = ZoneInfo("Europe/London")
FORWARD, BACK = datetime(2024, 3, 31, tzinfo=UTC), datetime(2024, 10, 27, tzinfo=UTC)


def firings(schedule, now, count):
    trigger, times = CronTrigger(schedule, LONDON), [None]
    for _ in range(count):
        times.append(trigger.get_next_fire_time(times[-1], times[-1] or now))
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


def test_cycles_go_on_when_the_clock_is_set_back(second_office):
    office = second_office
    office.configure("schedule: '0 0 29 2 *'")
    with running(office) as runner, closing(Cycles(runner, retry_seconds=0.01)):
        wait_for(lambda: scrape(runner)("authoritative"))
        office.wait(hours=-1)
        finished = "cycle_last_success_timestamp_seconds"
        assert wait_for(lambda: scrape(runner)(finished) < office.now.timestamp() + 600, 20)


def test_a_clock_that_was_ahead_hides_no_stall(second_office):
    office = second_office
    office.wait(days=365)
    with running(office) as runner:
        runner.tick()
        office.wait(days=-365)
        assert runner.liveness_fault() is None
        office.now += 1.1 * STUCK_AFTER
        assert runner.liveness_fault() == "no cycle has made progress since 2024-06-13 08:00 UTC"

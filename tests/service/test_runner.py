"""Leadership and health, with the failure placed at a chosen step."""

import threading
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest

from settlewatch.service.runner import STUCK_AFTER
from tests.desks import Office, simulated
from tests.servers import wait_for
from tests.service.runners import running, scrape

# Markets with different models are assessed in different batches.
FIVE_BATCHES = "markets:\n" + "".join(
    f"  M00000{n}: {{model: {{window: 2{n}}}}}\n" for n in range(5)
)


@pytest.fixture
def postgres_office(tmp_path, postgres_url):
    office = Office(tmp_path, postgres_url)
    yield office
    office.context.store.close()


def once(action):
    """A progress callback that acts when the first batch has been stored."""
    left = [action]
    return lambda done, total: left.pop()() if done and left else None


def test_postgresql_restarting_mid_cycle_fails_it_and_heals(
    postgres_office, second_office, postgres_server
):
    office, prices = postgres_office, simulated(markets=5)
    for each in (office, second_office):
        each.configure(FIVE_BATCHES)
        each.load(prices)
    with running(office, progress=once(postgres_server.stop)) as runner:
        try:
            runner.tick()
            runner.retry()
            away = scrape(runner)
            assert [away(name) for name in ("cycle_failed", "store_up", "leader")] == [1, 0, 0]
            assert away("cycles_total", outcome="failed") == 2
            assert runner.readiness_fault()
            assert runner.liveness_fault() is None
        finally:
            postgres_server.start()
        runner.retry()
        assert runner.readiness_fault() is None
        assert scrape(runner)("authoritative") == 1
    second_office.cycle()
    assert office.exposures(history=True) == second_office.exposures(history=True)


def test_a_leader_that_loses_its_session_stops_and_stands_by(postgres_office):
    office = postgres_office
    office.configure(FIVE_BATCHES)
    office.load(simulated(markets=5))

    def cut_off():
        with psycopg.connect(office.database, autocommit=True) as connection:
            connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE query = 'SELECT 1' AND datname = current_database()"
            )
        wait_for(rival.leadership.acquire)

    with running(office) as rival, running(office, progress=once(cut_off)) as runner:
        runner.tick()
        assert scrape(runner)("cycle_failed") == 1
        assert len(office.statuses()) < 5
        runner.retry()
        assert (scrape(runner)("leader"), runner.readiness_fault()) == (0, None)
        rival.tick()
        assert len(office.statuses()) == 5


def test_deleting_the_lock_file_does_not_make_two_leaders(second_office):
    with running(second_office) as first, running(second_office) as second:
        first.tick()
        Path(f"{second_office.database}.lock").unlink()
        second.tick()
        first.retry()
        assert (first.is_leader, second.is_leader) == (False, True)


def test_an_old_daemon_gives_way_once_the_store_is_upgraded(office):
    with running(office) as runner, running(office) as newer:
        runner.tick()
        with office.context.store.write() as connection:
            connection.exec_driver_sql("UPDATE settlewatch_version SET version_num = '9999'")
        runner.tick()
        assert runner.readiness_fault() == "the last cycle failed"
        assert wait_for(newer.leadership.acquire)


def test_a_stuck_cycle_fails_liveness_and_is_never_authoritative(second_office):
    office, seen = second_office, []

    def hang():
        seen.append((runner.liveness_fault(), scrape(runner)("authoritative")))
        office.now += 1.1 * STUCK_AFTER
        seen.append((runner.liveness_fault(), runner.readiness_fault()))

    with running(office, progress=once(hang)) as runner:
        runner.tick()
        office.load(simulated())
        runner.tick()
        assert seen == [(None, 0), ("no cycle has made progress since 2024-06-13 08:00 UTC",) * 2]
        assert runner.liveness_fault() is None


def test_liveness_follows_the_schedule_and_not_the_vendor(second_office):
    office = second_office
    office.configure("schedule: '0 8 * * 1-5'")
    office.load(simulated())
    office.wait(days=15)  # a Friday, with the prices long overdue
    with running(office) as runner:
        runner.tick()
        office.wait(days=3)
        assert (runner.liveness_fault(), runner.readiness_fault()) == (None, None)
        assert scrape(runner)("markets", status="stale") == 3
        office.wait(hours=1)
        assert runner.liveness_fault()


def test_a_store_that_stops_answering_is_not_up(postgres_office):
    office = postgres_office
    office.load(simulated())
    with running(office) as runner, psycopg.connect(office.database) as blocker:
        runner.tick()
        exposure = scrape(runner)("total_exposure")
        blocker.execute("LOCK TABLE store_state")
        try:
            assert scrape(runner)("total_exposure") == exposure
            office.wait(minutes=2)
            assert runner.readiness_fault() == "the store cannot be read"
        finally:
            blocker.rollback()
        assert scrape(runner)("store_up") == 1


def test_a_leader_whose_figures_came_late_vouches_again_before_the_next_cycle(
    second_office, monkeypatch
):
    office = second_office
    office.load(simulated())
    answered = threading.Event()

    def slow_for_the_publisher():
        if threading.current_thread().name.startswith("publisher"):
            answered.wait(60)
        return office.now

    with running(office) as runner:
        runner.context = replace(runner.context, clock=slow_for_the_publisher)
        with monkeypatch.context() as patch:
            patch.setattr("settlewatch.service.runner.SILENT_AFTER", timedelta(0))
            runner.tick()
        answered.set()
        assert scrape(runner)("authoritative") == 0
        runner.retry()
        assert scrape(runner)("authoritative") == 1


def test_a_stopped_cycle_is_no_success_and_the_next_start_finishes_it(second_office):
    office = second_office
    office.configure(FIVE_BATCHES)
    office.load(simulated(markets=5))
    stopping = threading.Event()
    with running(office, progress=once(stopping.set)) as runner:
        runner.stopping = stopping
        runner.tick()
        assert scrape(runner)("cycles_total", outcome="succeeded") == 0
    assert 0 < len(office.statuses()) < 5
    with running(office) as runner:
        runner.tick()
        assert scrape(runner)("markets", status="ok") == 5

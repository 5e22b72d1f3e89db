"""The real process: signals, a second daemon, a hung source and a full disk."""

import json
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing, suppress

import pytest

from settlewatch.service.daemon import reload_settings
from settlewatch.store.migrate import open_store
from tests.servers import free_port, wait_for
from tests.service.daemons import HTTP, Daemon, Scrape, configure, drop, recent_prices, run_command
from tests.service.runners import running


def test_it_loads_the_inbox_follows_a_check_and_stops_cleanly(tmp_path, database):
    prices = recent_prices()
    configure(tmp_path, database, schedule="0 0 1 1 *")
    drop(tmp_path / "inbox", "history.csv", prices)
    with Daemon(tmp_path) as daemon:
        before = daemon.until("authoritative", 1)
        before.lint()
        assert before("markets", status="ok") == 3
        assert (daemon.status("/-/healthy"), daemon.status("/-/ready")) == (200, 200)

        run_command(tmp_path, "verify", "M000000", prices["date"].max())
        after = daemon.scrape()
        assert after("total_residual_exposure") < before("total_residual_exposure")
        assert after("cycles_total", outcome="succeeded") == 1

        daemon.signal(signal.SIGTERM)
        assert daemon.wait() == 0
        assert daemon.logged("stopping")
        assert not daemon.logged("step_abandoned")


def test_a_reload_takes_good_settings_and_keeps_the_old_ones_otherwise(tmp_path):
    configure(tmp_path, schedule="0 0 1 1 *")
    drop(tmp_path / "inbox", "history.csv", recent_prices())
    with Daemon(tmp_path) as daemon:
        cycles = daemon.until("authoritative", 1)("cycles_total", outcome="succeeded")
        for limit, database, fault in ((7, "other.db", "restart"), (8, "settlewatch.db", "budgte")):
            more = f"total_residual_limit: {limit}\n"
            configure(tmp_path, more=more)
            daemon.signal(signal.SIGHUP)
            assert (
                daemon.until("total_residual_exposure_limit", limit)("settings_reload_failed") == 0
            )

            bad = "plan: {budgte: 1}" if fault == "budgte" else ""
            configure(tmp_path, database, f"total_residual_limit: 99\n{bad}")
            daemon.signal(signal.SIGHUP)
            refused = daemon.until("settings_reload_failed", 1)
            assert refused("total_residual_exposure_limit") == limit
            assert fault in daemon.logged("reload_refused")[-1]
        # More than the three that the start and the reloads set off: the new schedule runs.
        wait_for(lambda: daemon.scrape()("cycles_total", outcome="succeeded") > cycles + 2)
        assert daemon.status("/-/ready") == 200


def test_a_second_daemon_on_sqlite_is_refused_while_commands_work(tmp_path):
    configure(tmp_path)
    drop(tmp_path, "history.csv", recent_prices())
    with Daemon(tmp_path) as daemon:
        for arguments in (["--listen", "127.0.0.1:0"], ["--once"]):
            refused = run_command(tmp_path, "run", *arguments, status=1)
            assert "another Settlewatch is running cycles" in refused.err
        run_command(tmp_path, "ingest", "history.csv")
        daemon.until("markets", 3, status="ok")
    run_command(tmp_path, "run", "--once")


def test_an_address_in_use_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        refused = run_command(tmp_path, "run", "--listen", address, status=1)
    assert f"cannot listen on {address}" in refused.err


def test_a_failure_to_start_is_an_event_and_keeps_the_password_out(tmp_path):
    configure(tmp_path, f"postgresql://desk:hunter2@127.0.0.1:{free_port()}/desk")
    refused = run_command(tmp_path, "run", "--listen", "127.0.0.1:0", status=1)
    entry = json.loads(refused.err)
    assert (entry["event"], "connection failed" in entry["message"]) == ("start_failed", True)
    assert "hunter2" not in refused.err


def test_where_scrapes_need_a_token_readiness_tells_of_a_lost_database(
    tmp_path, postgres_url, postgres_server
):
    configure(tmp_path, postgres_url, "metrics: {require_token: true}")
    with Daemon(tmp_path, environment={"SETTLEWATCH_METRICS_TOKEN": "own"}) as daemon:
        wait_for(lambda: daemon.status("/-/ready") == 200)
        postgres_server.stop()
        try:
            scraped = HTTP.get(f"{daemon.url}/metrics", headers={"Authorization": "Bearer any"})
            assert scraped.status_code == 503
            scraped = HTTP.get(f"{daemon.url}/metrics", headers={"Authorization": "Bearer own"})
            assert Scrape(scraped.content)("store_up") == 0
            assert (daemon.status("/-/healthy"), daemon.status("/-/ready")) == (200, 503)
        finally:
            postgres_server.start()


def test_a_standby_serves_reads_and_takes_over_from_a_killed_leader(tmp_path, postgres_url):
    prices = recent_prices(markets=4)
    configure(tmp_path, postgres_url)
    drop(tmp_path / "inbox", "first.csv", prices.filter(market="M000000"))
    with Daemon(tmp_path, "leader") as leader:
        leader.until("authoritative", 1)
        with Daemon(tmp_path, "standby") as standby:
            wait_for(lambda: standby.status("/-/ready") == 200)
            waiting = standby.scrape()
            assert waiting("total_exposure") == leader.scrape()("total_exposure") > 0
            assert (waiting("leader"), waiting("authoritative")) == (0, 0)
            assert waiting("cycles_total", outcome="succeeded") == 0

            leader.kill()
            drop(tmp_path / "inbox", "second.csv", prices)
            assert standby.until("markets", 4, status="ok")("leader") == 1


@pytest.fixture
def silent_server():
    """It takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server


def hung_source(server, seconds):
    url = f"http://127.0.0.1:{server.getsockname()[1]}/settles.csv"
    return f"sources: [{{name: vendor, url: '{url}', timeout_seconds: {seconds}}}]"


def test_a_hung_source_times_out_and_spares_the_rest(tmp_path, silent_server):
    configure(tmp_path, more=hung_source(silent_server, 0.5))
    drop(tmp_path / "inbox", "history.csv", recent_prices())
    with Daemon(tmp_path) as daemon:
        found = daemon.until("authoritative", 1)
        assert found.by("source_up", "source") == {"vendor": 0, "inbox": 1}
        assert found("markets", status="ok") == 3
        assert (daemon.status("/-/healthy"), daemon.status("/-/ready")) == (200, 200)
        assert "timeout_seconds" in daemon.logged("source_failed")[0]


def test_a_hung_source_does_not_hold_up_a_stop(tmp_path, silent_server):
    configure(tmp_path, more=hung_source(silent_server, 3600))
    with Daemon(tmp_path) as daemon, silent_server.accept()[0]:
        assert (daemon.status("/-/healthy"), daemon.status("/-/ready")) == (200, 503)
        daemon.signal(signal.SIGTERM)
        assert daemon.wait(30) == 0
        assert daemon.logged("step_abandoned")


def test_systemd_hears_of_the_start_the_pulse_and_the_stop(tmp_path):
    configure(tmp_path)
    with (
        tempfile.TemporaryDirectory() as folder,  # a socket's path must be short
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
    ):
        manager.bind(f"{folder}/notify")
        manager.settimeout(60)
        with Daemon(tmp_path, environment={"NOTIFY_SOCKET": f"{folder}/notify"}) as daemon:
            assert [manager.recv(99), manager.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
            daemon.signal(signal.SIGINT)
            wait_for(lambda: manager.recv(99) == b"STOPPING=1")
            assert daemon.wait() == 0


class Disk:
    """A small file system where one can be mounted. Elsewhere, a limit on the size of files."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        command = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
        can_try = shutil.which("mount") is not None
        self._is_real = can_try and subprocess.run(command, capture_output=True).returncode == 0

    def fill(self, pid):
        if self._is_real:
            with suppress(OSError):
                (self.folder / "filler").write_bytes(bytes(2**24))
        else:
            self._limit(pid, 2**16)

    def free(self, pid):
        if self._is_real:
            (self.folder / "filler").unlink()
        else:
            self._limit(pid, resource.RLIM_INFINITY)

    def close(self):
        if self._is_real:
            subprocess.run(["umount", "--lazy", self.folder], check=True)

    def _limit(self, pid, size):
        if not hasattr(resource, "prlimit"):
            pytest.skip("a full disk cannot be arranged here")
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_full_disk_fails_the_cycle_visibly_and_heals(tmp_path):
    prices = recent_prices(markets=8, dates=500)
    drop(tmp_path / "inbox", "first.csv", prices.filter(market="M000000"))
    with closing(Disk(tmp_path / "disk")) as disk:
        configure(tmp_path, "disk/settlewatch.db")
        with Daemon(tmp_path) as daemon:
            daemon.until("authoritative", 1)
            disk.fill(daemon.pid)
            drop(tmp_path / "inbox", "second.csv", prices)
            failing = daemon.until("cycle_failed", 1)
            assert failing("markets", status="ok") == 1
            assert (daemon.status("/-/healthy"), daemon.status("/-/ready")) == (200, 503)
            assert "disk" in daemon.logged("cycle_failed")[0].rpartition(":")[2]

            disk.free(daemon.pid)
            daemon.until("markets", 8, status="ok")
            wait_for(lambda: daemon.status("/-/ready") == 200)
            assert daemon.logged("cycle_recovered")
        with closing(open_store(str(disk.folder / "settlewatch.db"))) as store, store.read() as db:
            assert db.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        stored = json.loads(run_command(tmp_path, "prices", "--format", "json").out)
        assert len(stored) == prices.height


def test_a_reload_of_unchanged_settings_keeps_what_the_daemon_holds(second_office):
    path = second_office.folder / "settlewatch.yaml"
    with running(second_office) as runner:
        before = runner.context
        path.write_text(f"# A new comment.\n{path.read_text()}")
        assert reload_settings(runner, path) and runner.context is before
        path.write_text("timezone: UTC\nmarkets: {GOLD: {model: {window: 30}}}")
        assert reload_settings(runner, path) and runner.context is not before

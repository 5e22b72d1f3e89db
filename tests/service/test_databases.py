"""The store as operators name it, pool it and replace it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import pytest

from settlewatch.errors import SettingsError, StoreError
from settlewatch.settings.load import load_settings
from settlewatch.store.backup import copy_store
from settlewatch.store.database import Store
from settlewatch.store.migrate import open_store
from tests.desks import LAST_DATE, Office, simulated
from tests.servers import free_port, require_program, wait_for
from tests.service.runners import running, scrape

TIME_OUTS = "SELECT current_setting('statement_timeout'), current_setting('lock_timeout')"


def time_outs(database):
    with closing(Store(database)) as store, store.read() as connection:
        return tuple(connection.exec_driver_sql(TIME_OUTS).one())


@pytest.mark.parametrize(
    "database",
    [
        "host=db user=ana password=hunter2",
        "Server=db;Uid=ana;Pwd=hunter2",
        "postgresql:/ana:hunter2@db/prices",
        "postgresql//ana:hunter2@db/prices",
        "ana:hunter2@db/prices",
        " postgresql://ana:hunter2@db/prices",
        "jdbc:postgresql://db/prices?password=hunter2",
        "mysql://ana:hunter2@db/prices",
        "postgresql://ana:x@hunter2@db/prices",
        "postgresql://ana:12/hunter2@db/prices",
        "postgresql://ana:hunter2?x@db/prices",
    ],
)
def test_a_mistyped_address_is_refused_and_never_repeated(database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "settlewatch.yaml").write_text(f"database: '{database}'")
    with pytest.raises(SettingsError, match="database: ") as in_settings:
        load_settings(file)
    monkeypatch.setenv("SETTLEWATCH_DATABASE_URL", database)
    with pytest.raises(SettingsError, match="SETTLEWATCH_DATABASE_URL: ") as in_environment:
        load_settings(None)
    with pytest.raises(StoreError) as in_backup:
        copy_store("settlewatch.db", database)
    assert "hunter2" not in f"{in_settings.value}{in_environment.value}{in_backup.value}"
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("name", ["postgres.db", "/srv/ana@desk/store.db", "at 10:30.db", "a=b.db"])
def test_an_odd_file_name_is_still_a_file(name):
    assert Store(name).file == Path(name)


def test_a_list_of_hosts_is_tried_in_turn(postgres_url):
    listed = postgres_url.replace("@", f":hunter2@127.0.0.1:{free_port()},")
    assert time_outs(listed) == ("15min", "5min")
    assert "hunter2" not in Store(listed).name


def test_the_users_options_replace_only_the_time_outs_that_they_name(postgres_url):
    assert time_outs(f"{postgres_url}?options=-csearch_path%3Dpublic") == ("15min", "5min")
    assert time_outs(f"{postgres_url}?options=-clock_timeout%3D7s") == ("15min", "7s")


@pytest.fixture
def pooled_url(postgres_server, postgres_url):
    """The database through PgBouncer, in session mode and otherwise as it comes."""
    program, port = require_program("pgbouncer", "/usr/sbin"), free_port()
    url = postgres_url.replace(f":{postgres_server.port}/", f":{port}/")

    def is_ready():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "users").write_text('"postgres" ""\n')
        (folder / "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres_server.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "pool_mode = session\nauth_type = trust\nauth_file = users\n"
        )
        user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        with subprocess.Popen([program, "-q", "pool.ini"], cwd=folder, user=user) as pool:
            try:
                wait_for(is_ready, 20)
                yield url
            finally:
                pool.kill()


def test_daemons_lead_and_hand_over_through_pgbouncer(pooled_url, tmp_path):
    office = Office(tmp_path, pooled_url)
    office.load(simulated())
    assert time_outs(pooled_url) == ("15min", "5min")
    with closing(office.context.store), running(office) as standby:
        with running(office) as leader:
            leader.tick()
            standby.tick()
            assert (scrape(leader)("markets", status="ok"), standby.is_leader) == (3, False)
        assert wait_for(standby.leadership.acquire, 20)


@pytest.mark.parametrize("command", ["mv backup.db", "cp backup.db", "cp stopped.db", "rm"])
def test_a_store_replaced_under_the_daemon_takes_no_more_checks(second_office, command):
    office, file = second_office, Path(second_office.database)
    office.cycle(simulated(markets=["GOLD"]))
    copy_store(office.database, str(file.with_name("backup.db")))
    office.context.store.close()
    shutil.copy(file, file.with_name("stopped.db"))
    office.cycle(simulated(markets=20))
    office.context.store.close()
    with running(office) as runner:
        runner.tick()
        office.context = runner.context
        subprocess.run([*command.split(), file.name], cwd=file.parent, check=True)
        with pytest.raises(StoreError, match="replaced or removed"):
            office.verify("GOLD", LAST_DATE)
        runner.tick()
        assert runner.readiness_fault() == "the last cycle failed"
        assert scrape(runner)("authoritative") == 0


def test_a_backup_put_beside_the_old_stores_log_is_left_untouched(second_office):
    office, file = second_office, Path(second_office.database)
    copy_store(office.database, str(backup := file.with_name("backup.db")))
    office.load(simulated())
    before = backup.read_bytes()
    backup.replace(file)
    with pytest.raises(StoreError, match="-wal is still the old store's"):
        open_store(office.database)
    assert file.read_bytes() == before

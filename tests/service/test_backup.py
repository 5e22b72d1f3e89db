import sqlite3
import threading
from contextlib import closing

import pytest
from sqlalchemy import select

from settlewatch.errors import Conflict, NotFound, StoreError
from settlewatch.service.tokens import ANALYST, create_token
from settlewatch.signatures import Signature
from settlewatch.store import tables
from settlewatch.store.backup import _new_file, copy_store
from settlewatch.store.database import Store
from tests.desks import LAST_DATE, Office, simulated
from tests.service.daemons import drop, run_command


def contents(database):
    with closing(Store(database)) as store, store.read() as connection:
        return {
            name: sorted(map(repr, connection.execute(select(table))))
            for name, table in tables.metadata.tables.items()
        }


def work_a_day(office):
    drop(office.folder / "inbox", "history.csv", simulated(dates=300))
    office.cycle()
    first, second = office.items()[:2]
    office.check(first, note="Per the exchange: ½ tick, “final”")
    office.check(second, price=second["settle"] * 1.001)
    create_token(office.context, "ana", ANALYST, Signature("ana"))


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_copy_holds_every_row_and_carries_on_as_the_original_does(office, kind, request):
    work_a_day(office)
    destination = str(office.folder / "copy.db")
    if kind == "postgresql":
        destination = request.getfixturevalue("postgres_server").new_database()
    copy_store(office.database, destination)
    assert contents(destination) == contents(office.database)
    with pytest.raises(Conflict, match="never overwrites"):
        copy_store(office.database, destination)

    moved = Office(office.folder, destination)
    with closing(moved.context.store):
        for each in (office, moved):
            each.wait(days=1)
            each.cycle(simulated(markets=4, dates=300, seed=2))
            each.verify("M000003", LAST_DATE)
            create_token(each.context, "ben", ANALYST, Signature("ana"))
        assert moved.exposures() == office.exposures()
        assert [i["detail"] for i in moved.items()] == [i["detail"] for i in office.items()]


def test_a_copy_made_during_loads_holds_whole_loads(office):
    office.load(simulated(markets=["FIRST"]))
    is_done, copies = threading.Event(), []

    def keep_loading():
        while not is_done.is_set():
            office.load(simulated(markets=[f"NEW{office.files}"]))

    loader = threading.Thread(target=keep_loading)
    loader.start()
    try:
        while len(copies) < 3 or office.files < 4:
            assert loader.is_alive()
            copies.append(copy_store(office.database, str(office.folder / f"{len(copies)}.db")))
    finally:
        is_done.set()
        loader.join()
    for copy in map(contents, copies):
        assert len(copy["prices"]) == 240 * len(copy["deliveries"]) == 240 * len(copy["markets"])


def test_a_file_is_copied_as_it_is_even_from_another_version(second_office, tmp_path):
    with second_office.context.store.write() as connection:
        connection.exec_driver_sql("UPDATE settlewatch_version SET version_num = '9999'")
    copy = copy_store(second_office.database, str(tmp_path / "it's 100%?.db"))
    with closing(sqlite3.connect(copy)) as connection:
        assert connection.execute("SELECT * FROM settlewatch_version").fetchall() == [("9999",)]


def test_a_missing_store_is_neither_copied_nor_created(database, tmp_path):
    with pytest.raises(NotFound, match="there is no store"):
        copy_store(database, str(tmp_path / "copy.db"))
    assert not list(tmp_path.iterdir())


def test_a_failed_copy_leaves_nothing(second_office, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    (damaged := tmp_path / "damaged.db").write_text("not a database" * 100)
    with pytest.raises(StoreError, match="no copy was made"):
        copy_store(str(damaged), str(folder / "copy.db"))
    with pytest.raises(StoreError, match="cannot write"):
        copy_store(second_office.database, str(folder / "missing" / "copy.db"))
    assert not list(folder.iterdir())


def test_the_command_puts_a_private_dated_file_in_a_folder(tmp_path):
    office = Office(tmp_path, str(tmp_path / "settlewatch.db"))
    with closing(office.context.store):
        office.load(simulated())
        (tmp_path / "backups").mkdir()
        said = run_command(tmp_path, "backup", "backups").out
    (copy,) = (tmp_path / "backups").iterdir()
    assert copy.name in said
    assert copy.stat().st_mode & 0o077 == 0
    assert contents(str(copy)) == contents(office.database)


def test_a_file_that_appears_during_the_copy_is_not_overwritten(tmp_path):
    file = tmp_path / "copy.db"
    with pytest.raises(Conflict, match="never overwrites"), _new_file(file):
        file.write_text("another store")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["another store"]

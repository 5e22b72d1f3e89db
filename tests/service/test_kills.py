"""SIGKILL at seeded moments of a desk's first day. SETTLEWATCH_FULL_TESTS=1 makes it 200 kills."""

import itertools
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
from sqlalchemy import inspect, update

from settlewatch.checks.audit import audit_rows
from settlewatch.cli.main import main
from settlewatch.prices.quotes import revision_rows
from settlewatch.store import tables
from settlewatch.store.database import Store
from settlewatch.store.migrate import open_store
from tests.desks import LAST_DATE, Office, simulated
from tests.service.daemons import FORKS, IS_FULL, Process, drop

KILLS = 200 if IS_FULL else 6
MARKETS, DATES = 6, 400

# Three models make three batches, so a kill can fall between the commits of a backfill.
SETTINGS = "markets: {M000000: {model: {window: 30}}, M000001: {model: {window: 42}}}\n"
STEPS = {
    "migration": [],
    "ingest": ["ingest", "history.csv"],
    "backfill": ["run", "--once"],
    "confirmation": ["verify", "M000001", str(LAST_DATE), "--by", "ana"],
    "correction": ["verify", "M000002", "2024-06-05", "--price", "7", "--yes", "--by", "ana"],
    "inbox": ["run", "--once"],
}


def perform(step, database, channel):
    """Sending the duration is the acknowledgement."""
    channel.send("begun")
    started = time.monotonic()
    if step == "migration":
        open_store(database).close()
    else:
        try:
            main(STEPS[step])
        except SystemExit as ending:
            assert not ending.code
    channel.send(time.monotonic() - started)


class Day:
    def __init__(self, folder, database):
        self.folder, self.database = folder, database
        folder.mkdir()
        (folder / "run.yaml").write_text(f"database: {database}\ntimezone: UTC\n{SETTINGS}")
        self.prices = simulated(MARKETS, DATES)
        drop(folder, "history.csv", self.prices)

    def prepare(self, step):
        if step == "ingest":
            # So that every day draws the same spot checks.
            with closing(Store(self.database)) as store, store.write() as connection:
                connection.execute(update(tables.state.store_state).values(secret=bytes(32)))
        if step == "inbox":
            revised = self.prices.filter(date=LAST_DATE).with_columns(pl.col("settle") * 1.002)
            drop(self.folder / "inbox", "revised.csv", revised)

    def attempt(self, step, kill_after=None):
        """How long the step took, or None if it was killed before it was acknowledged."""
        listener, channel = FORKS.Pipe(duplex=False)
        environment = {"SETTLEWATCH_CONFIG": "run.yaml"}
        with listener:
            with channel:
                child = Process(
                    self.folder, perform, step, self.database, channel, environment=environment
                )
            listener.recv()
            if kill_after is not None:
                time.sleep(kill_after)
                child.kill()
            assert child.wait() in (0, -9), child.err
            try:
                return listener.recv()
            except EOFError:
                return None

    def facts(self):
        """What users were told is stored. None while there is no schema."""
        with closing(Store(self.database)) as store, store.read() as connection:
            if not inspect(connection).get_table_names():
                return None
            return [
                sorted(map(repr, connection.exec_driver_sql(query)))
                for query in (
                    "SELECT market, contract, date, settle FROM price_revisions",
                    "SELECT day, contract, settle, state FROM checks",
                    "SELECT action, old_value, new_value FROM audit",
                )
            ]

    def state(self):
        office = Office(self.folder, self.database)
        office.configure(SETTINGS)
        with closing(office.context.store):
            parts = (
                office.prices(),
                revision_rows(office.context),
                audit_rows(office.context),
                office.exposures(),
                office.exposures(history=True),
                office.alerts(history=True),
                office.items(),
            )
            return [list(map(lasting, rows)) for rows in parts]


def lasting(row):
    """Without times, paths, and the ids that a transaction uses up even if it is rolled back."""
    passing = {"at", "arrived_at", "done_at", "list_date", "first_listed", "file", "id", "check_id"}
    return {key: value for key, value in row.items() if key not in passing}


def test_a_kill_loses_nothing_acknowledged_and_the_rerun_ends_the_same(tmp_path, database, request):
    def new_day(number):
        if "://" in database:
            return Day(
                tmp_path / str(number), request.getfixturevalue("postgres_server").new_database()
            )
        return Day(tmp_path / str(number), str(Path(database).with_stem(str(number))))

    calm, seconds, facts = new_day(0), {}, {}
    for step in STEPS:
        calm.prepare(step)
        before = calm.facts()
        seconds[step] = calm.attempt(step)
        facts[step] = (before, calm.facts())
    expected = calm.state()
    assert all(expected[:5])
    assert expected[-1]

    generator, kills = np.random.default_rng(7), Counter()
    for number in itertools.count(1):
        day = new_day(number)
        for step in STEPS:
            day.prepare(step)
            took = day.attempt(step, kill_after=generator.uniform(0, seconds[step]))
            if took is None:
                kills[step] += 1
                assert day.facts() in facts[step], f"{step} was left half done"
                took = day.attempt(step)
            else:
                seconds[step] = took
            assert day.facts() == facts[step][1]
        for rows, expected_rows in zip(day.state(), expected, strict=True):
            for row, expected_row in zip(rows, expected_rows, strict=True):
                assert row == expected_row
        if kills.total() >= KILLS:
            break
    print(f"{kills.total()} kills in {number} runs: {dict(kills)}")

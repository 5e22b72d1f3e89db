"""Migrations and the promises of the schema, on both databases."""

from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, select, text

from settlewatch.errors import StoreError
from settlewatch.store import bulk, tables
from settlewatch.store.checks import add_audit_entry, audit_entries
from settlewatch.store.database import secret
from settlewatch.store.migrate import open_store
from tests.desks import LAST_DATE, simulated


def test_replayed_migrations_equal_the_declared_schema(office):
    with office.context.store.read() as connection:
        options = {"version_table": "settlewatch_version", "compare_type": True}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []
        for table in tables.metadata.sorted_tables:
            stored = inspect(connection)
            assert [c["name"] for c in stored.get_columns(table.name)] == table.c.keys()
            key = stored.get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_a_store_from_a_newer_version_is_refused_untouched(office):
    with office.context.store.write() as connection:
        connection.execute(text("UPDATE settlewatch_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match="newer Settlewatch"):
        open_store(office.database)
    with office.context.store.read() as connection:
        assert connection.execute(text("SELECT * FROM settlewatch_version")).scalar() == "9999"


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE prices SET settle = 0",
        "DELETE FROM prices",
        "UPDATE audit SET actor = 'x'",
        "DELETE FROM audit",
    ],
)
def test_prices_and_the_audit_trail_cannot_be_rewritten(office, statement):
    office.load(simulated(1, 1))
    office.verify("M000000", LAST_DATE)
    with pytest.raises(StoreError, match="append-only"), office.context.store.write() as connection:
        connection.execute(text(statement))


def test_the_view_shows_prices_with_names_and_dates(office):
    office.load("GOLD,2024-08,2024-06-12,2354.8")
    with office.context.store.read() as connection:
        (row,) = connection.execute(text("SELECT * FROM price_revisions"))
    assert (row.market, str(row.date), row.settle, row.source) == (
        "GOLD",
        "2024-06-12",
        2354.8,
        "inbox",
    )


def test_each_store_has_a_secret_of_its_own(database, tmp_path):
    secrets = []
    for place in (database, str(tmp_path / "other.db")):
        with closing(open_store(place)) as store, store.read() as connection:
            secrets.append(secret(connection))
    assert len(secrets[0]) == 32
    assert secrets[0] != secrets[1]


def test_floats_come_back_bit_for_bit_and_nan_is_null(office):
    random = np.random.default_rng(0)
    loss = random.normal(size=777) * 10.0 ** random.integers(-300, 300, 777)
    loss[::7] = np.nan
    rows = bulk.records_of(
        period=0, series_id=1, day=np.arange(777), contract=20241200, status=0, loss=loss
    )
    own = tables.figures.assessments.c
    with office.context.store.write() as connection:
        bulk.insert_records(connection, tables.figures.assessments, rows)
        back = bulk.read_records(connection, select(own.loss).order_by(own.day))
        nulls = connection.execute(select(own.day).where(own.loss.is_(None))).scalars().all()
    np.testing.assert_array_equal(back["loss"], loss)
    assert sorted(nulls) == list(range(0, 777, 7))


def test_a_moment_keeps_its_meaning_in_any_zone(office):
    moment = datetime(2024, 6, 12, 7, tzinfo=timezone(timedelta(hours=9)))
    with office.context.store.write() as connection:
        add_audit_entry(connection, moment, "ana", "confirmed")
        assert audit_entries(connection)[0].at == datetime(2024, 6, 11, 22, tzinfo=UTC)


@pytest.mark.parametrize("name", ['O\'Neil "x"; DROP TABLE prices--', "größe %s :a ?", "原油\\"])
def test_any_market_name_is_only_a_name(office, name):
    office.assess(simulated([name], 30))
    assert office.exposure(name)["market"] == name


def test_failures_name_the_store_but_not_its_password(tmp_path, postgres_server):
    (tmp_path / "text.db").write_text("not a database" * 100)
    with pytest.raises(StoreError, match=r"text\.db: file is not a database"):
        open_store(str(tmp_path / "text.db"))
    with pytest.raises(StoreError, match="absent") as failure:
        open_store(postgres_server.url("absent").replace("postgres@", "postgres:hunter2@"))
    assert "hunter2" not in str(failure.value)

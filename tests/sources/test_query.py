"""SQL sources, on real SQLite and PostgreSQL."""

import os
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa

from settlewatch.errors import FeedError
from settlewatch.settings.load import load_settings
from settlewatch.settings.sources import Source
from tests.feeds.readers import listing
from tests.sources.polls import fetch

RECENT = "SELECT * FROM settles WHERE trade_date BETWEEN :since AND :today AND symbol LIKE 'CL%'"


def execute(url, statement):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.execute(sa.text(statement))


@pytest.fixture
def url(database):
    url = database if "://" in database else f"sqlite:///{database}"
    execute(url, "CREATE TABLE settles (symbol text, trade_date date, settle numeric(9, 3))")
    execute(
        url,
        "INSERT INTO settles VALUES ('CLZ24', '2024-11-19', 1.234), ('CLZ24', '2024-11-20', NULL),"
        " ('CLZ24', '2024-01-02', 70)",
    )
    return url


def test_rows_are_read_when_they_change(url):
    source, seen = Source(name="db", database=url, query=RECENT), {}
    [item] = fetch(source, seen)
    assert listing(item.reading) == [("CL", "2024-12", "2024-11-19", 1.234)]
    assert item.reading.skipped == {"no price": 1}
    assert fetch(source, seen) == []
    execute(url, "UPDATE settles SET settle = 2")
    assert fetch(source, seen)[0].reading.prices["settle"].to_list() == [2, 2]
    execute(url, "DELETE FROM settles")
    assert fetch(source, seen)[0].reading.prices.is_empty()


def test_a_query_cannot_write(url):
    with pytest.raises(FeedError, match="the query failed"):
        fetch(Source(name="db", database=url, query="DELETE FROM settles"))
    assert fetch(Source(name="db", database=url, query=RECENT))[0].reading.prices.height == 1


def test_an_endless_query_is_given_up(url):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
    with pytest.raises(FeedError, match="timeout_seconds"):
        fetch(Source(name="db", database=url, query=endless, timeout_seconds=0.2))


def test_unreadable_rows_are_refused(url):
    [item] = fetch(Source(name="db", database=url, query="SELECT symbol, settle FROM settles"))
    assert "The columns are 'symbol', 'settle'" in item.error


def test_a_failed_login_shows_no_secret(postgres_url, monkeypatch):
    monkeypatch.setenv("DB_USER", "hidden_user")
    url = sa.make_url(postgres_url).set(username="USER", password="hunter2")
    database = url.render_as_string(hide_password=False).replace("USER", "${DB_USER}")
    with pytest.raises(FeedError, match="does not exist") as raised:
        fetch(Source(name="db", database=database, query=RECENT))
    assert "hunter2" not in str(raised.value) and "hidden_user" not in str(raised.value)


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    with pytest.raises(FeedError, match="does not exist"):
        fetch(Source(name="db", database=f"sqlite:///{tmp_path}/typo.db", query=RECENT))
    assert not list(tmp_path.iterdir())


def test_a_relative_sqlite_file_lies_beside_the_settings(tmp_path):
    folder = tmp_path / "desk 100%25?"
    folder.mkdir()
    execute(
        sa.URL.create("sqlite", database=str(folder / "own.db")),
        "CREATE TABLE settles AS SELECT 'CL' symbol, '2024-11-19' trade_date, 74.5 settle",
    )
    settings = folder / "settlewatch.yaml"
    settings.write_text(f'sources: [{{name: db, database: "sqlite:///own.db", query: "{RECENT}"}}]')
    [item] = fetch(load_settings(settings).sources[0])
    assert listing(item.reading) == [("CL", None, "2024-11-19", 74.5)]


@pytest.mark.parametrize("server_zone", ["America/New_York", "UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("offset", ["+00", ""], ids=["utc", "local"])
def test_a_timestamp_at_midnight_keeps_its_date_on_any_server(postgres_url, server_zone, offset):
    name = sa.make_url(postgres_url).database
    execute(postgres_url, f"ALTER DATABASE {name} SET timezone = '{server_zone}'")
    week = [f"2024-09-0{day}" for day in range(3, 7)]  # after a Monday holiday
    rows = ", ".join(f"('{day} 00:00{offset}'::timestamptz)" for day in week)
    query = f"SELECT 'CL' AS symbol, trade_date, 70 AS settle FROM (VALUES {rows}) t (trade_date)"
    [item] = fetch(Source(name="db", database=postgres_url, query=query))
    assert [row[2] for row in listing(item.reading)] == week


def test_the_dates_can_be_cast_as_postgresql_casts(postgres_url):
    query = "SELECT 'CL' AS symbol, unnest(ARRAY[:since::date, :today::date]) AS date, 70 AS settle"
    [item] = fetch(Source(name="db", database=postgres_url, query=query))
    assert [row[2] for row in listing(item.reading)] == ["2024-11-13", "2024-11-20"]


@contextmanager
def unable_to_write(folder):
    """Root ignores permissions, so it becomes another user meanwhile."""
    user = os.geteuid()
    folder.chmod(0o555)
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)


def test_a_wal_file_is_read_in_a_read_only_folder_with_or_without_its_writer():
    with tempfile.TemporaryDirectory(suffix=" 100%") as name:
        file = Path(name) / "own.db"
        url = sa.URL.create("sqlite", database=str(file)).render_as_string()
        source = Source(name="db", database=url, query=RECENT)
        with closing(sqlite3.connect(file, isolation_level=None)) as writer:
            writer.execute("PRAGMA journal_mode = WAL")
            writer.execute(
                "CREATE TABLE settles AS SELECT 'CL' symbol, '2024-11-19' trade_date, 74.5 settle"
            )
            assert listing(fetch(source)[0].reading)[0][3] == 74.5
            writer.execute("UPDATE settles SET settle = 75")
        with unable_to_write(file.parent):
            assert listing(fetch(source)[0].reading)[0][3] == 75

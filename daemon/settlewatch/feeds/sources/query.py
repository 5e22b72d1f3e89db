"""A query on the user's own database, which is only ever read."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl
import sqlalchemy as sa

from settlewatch.errors import FeedError
from settlewatch.feeds import limits
from settlewatch.feeds.files import read_tables
from settlewatch.feeds.parsing.tables import Table, frame_of, records_table
from settlewatch.feeds.reading import Fetched
from settlewatch.feeds.sources.common import Poll, digest, within
from settlewatch.feeds.sources.secrets import Secrets
from settlewatch.settings.databases import sqlalchemy_url

KEY = "query"
_BATCH_ROWS = 50_000


def poll_query(query: str, database: str, poll: Poll) -> Iterator[Fetched]:
    secrets, source = Secrets(), poll.source
    try:
        url = _url(secrets.url(database))
        table = within(source.timeout_seconds, lambda: _run_on_file_or_server(query, url, poll))
    except TimeoutError:
        raise FeedError("the query did not finish within timeout_seconds") from None
    except ImportError as error:
        raise FeedError(f"the database's driver is not installed ({error})") from None
    except sa.exc.SQLAlchemyError as error:
        reason = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise FeedError(f"the query failed: {secrets.redact(reason)}") from None
    content = f"{table.headings}{table.cells.write_csv()}"
    fingerprint = f"{poll.rules} {digest(content.encode())}"
    if poll.last_fingerprint(KEY) == fingerprint:
        return
    try:
        reading = poll.read(source.name, read_tables, [table], source.name)
    except FeedError as error:
        yield poll.refusal(KEY, fingerprint, error, secrets.redact(error))
    else:
        yield Fetched(KEY, fingerprint, reading)


def _url(text: str) -> sa.URL:
    try:
        text = sqlalchemy_url(text)
    except ValueError as error:
        raise FeedError(f"database: {error}") from None
    try:
        return sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise FeedError("database is not a URL such as postgresql://user@host/name") from None


def _run_on_file_or_server(query: str, url: sa.URL, poll: Poll) -> Table:
    if url.get_backend_name() != "sqlite" or "uri" in url.query:
        return _run(query, url, poll)
    file = Path(url.database or "")
    if not file.is_file():  # Connecting would create it.
        raise FeedError("the SQLite file that database names does not exist")
    # To read a WAL file that nobody has open, SQLite makes two files beside it, which a read-only
    # folder forbids. `immutable` needs neither, but takes no lock: so look for a writer afterwards.
    if before := _idle_wal_state(file):
        uri = f"file:{quote(str(file))}"
        unlocked = url.set(database=uri).update_query_dict({"uri": "true", "immutable": "1"})
        with suppress(sa.exc.DatabaseError):
            table = _run(query, unlocked, poll)
            if _idle_wal_state(file) == before:
                return table
    return _run(query, url, poll)


def _idle_wal_state(file: Path) -> tuple[int, int] | None:
    """Return the size and time of a WAL-mode file that nobody has open, and None for any other."""
    if Path(f"{file.resolve()}-wal").exists():
        return None
    with file.open("rb") as opened:
        is_wal = opened.read(19)[18:] == b"\x02"
    status = file.stat()
    return (status.st_size, status.st_ctime_ns) if is_wal else None


def _run(query: str, url: sa.URL, poll: Poll) -> Table:
    name, seconds = poll.source.name, poll.source.timeout_seconds
    deadline = time.monotonic() + seconds
    patience = {
        "postgresql": {"connect_timeout": math.ceil(seconds)},
        "sqlite": {"timeout": seconds},
    }
    arguments: Any = patience.get(url.get_backend_name(), {})
    engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)
    # The transaction is never committed, which is what guards any other kind of database.
    with engine.connect() as connection:
        _restrict(connection, seconds)
        result = connection.execution_options(stream_results=True).execute(_statement(query, poll))
        headings = list(result.keys())
        batches, rows = [frame_of(name, [], len(headings))], 0
        for batch in result.partitions(_BATCH_ROWS):
            rows += len(batch)
            limits.check_shape(name, rows, len(headings))
            if time.monotonic() > deadline:
                raise TimeoutError
            batches.append(frame_of(name, batch))
    return records_table(name, headings, pl.concat(batches))


def _statement(query: str, poll: Poll) -> sa.TextClause:
    # SQLAlchemy takes no parameter that a colon follows, as in PostgreSQL's `:since::date`.
    statement = sa.text(re.sub(r"(?<![:\w\\])(:since|:today)(?=::)", r"(\1)", query))
    used = statement.compile().params
    dates = {"since": poll.since, "today": poll.today}
    return statement.bindparams(
        *(sa.bindparam(k, v, sa.Date) for k, v in dates.items() if k in used)
    )


def _restrict(connection: sa.Connection, seconds: float) -> None:
    """Forbid writes, and have the database drop the query soon after we stop waiting for it."""
    seconds += 0.5
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        connection.exec_driver_sql(f"SET LOCAL statement_timeout = {math.ceil(seconds * 1000)}")
    elif connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA query_only = ON")
        deadline, driver = time.monotonic() + seconds, connection.connection.driver_connection
        assert driver is not None
        driver.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
